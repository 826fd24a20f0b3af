'use strict'

// The servers that .ci/install-tools unpacks and does not install.

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { ROOT } = require('../util.js')
const { startDaemon } = require('./daemon.js')

const unpacked = (file) => path.join(ROOT, 'target', 'tools', 'debian', file)

/** The folders of libraries are named after the processor. */
function libraryPath() {
  const parents = ['lib', 'usr/lib'].map(unpacked).filter((parent) => fs.existsSync(parent))
  const folders = parents.flatMap((parent) => fs.readdirSync(parent).map((name) => path.join(parent, name)))
  return folders.filter((folder) => path.basename(folder).includes('-linux-')).join(':')
}

/** As `startDaemon`, for a program of `usr/sbin` or a path from there. `env` is an object. */
function startUnpacked(name, { env, ...options }, configure) {
  const withLibraries = () => ({ LD_LIBRARY_PATH: libraryPath(), ...env })
  return startDaemon(unpacked(`usr/sbin/${name}`), { ...options, env: withLibraries }, configure)
}

/** Runs a program of `usr/bin` to its end. */
const runUnpacked = (name, args) =>
  execFileSync(unpacked(`usr/bin/${name}`), args, { env: { ...process.env, LD_LIBRARY_PATH: libraryPath() } })

module.exports = { runUnpacked, startUnpacked, unpacked }
