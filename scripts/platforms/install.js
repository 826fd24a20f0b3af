'use strict'

const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { ROOT, npm, run } = require('../tools.js')

const HOME = path.join(ROOT, 'target', 'platforms')
const RUST_VERSION = '1.94.0'
const RUST = path.join(HOME, `rust-${RUST_VERSION}`)

/**
 * Has `fill` make a folder in target/platforms, unless an earlier run got to the end of that.
 * @param {string} name
 * @param {(folder: string) => void} fill
 */
function once(name, fill) {
  const folder = path.resolve(HOME, name)
  const mark = path.join(folder, '.installed')
  if (!fs.existsSync(mark)) {
    fs.rmSync(folder, { recursive: true, force: true })
    fs.mkdirSync(folder, { recursive: true })
    fill(folder)
    fs.writeFileSync(mark, '')
  }
  return folder
}

/** @param {string[]} packages */
function installDebian(packages) {
  const missing = packages.filter((name) => !/ ok installed/.test(String(spawnSync('dpkg', ['-s', name]).stdout)))
  if (missing.length === 0) return
  const apt = ['DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq']
  const asRoot = process.getuid?.() === 0 ? 'env' : 'sudo'
  run(asRoot, [...apt, 'update'])
  run(asRoot, [...apt, 'install', '-y', '--no-install-recommends', ...missing])
}

/**
 * @param {string} name
 * @param {string[]} args
 */
const installConda = (name, args) =>
  once(name, (folder) => {
    fs.rmdirSync(folder)
    run('micromamba', ['create', '-y', '-q', '-p', folder, '-c', 'conda-forge', ...args])
  })

/**
 * Gives the package's folder. npm has to be forced to install one that is for another platform.
 * @param {string} name
 * @param {string} version
 */
function installNpm(name, version) {
  const flags = ['--force', '--no-save', '--ignore-scripts', '--no-audit']
  const install = (/** @type {string} */ folder) => npm(['install', '--prefix', folder, ...flags, `${name}@${version}`])
  return path.join(once(`${path.basename(name)}-${version}`, install), 'node_modules', name)
}

function installRust() {
  const packages = ['rust', 'rust-src', 'rust-std-aarch64-unknown-linux-gnu']
  installConda(
    RUST,
    packages.map((name) => `${name}=${RUST_VERSION}`),
  )
}

/**
 * Where rustc looks for what it links into every binary of a target.
 * @param {string} target
 */
const librariesOf = (target) => path.join(RUST, 'lib', 'rustlib', target, 'lib')

module.exports = { HOME, RUST, installConda, installDebian, installNpm, installRust, librariesOf, once }
