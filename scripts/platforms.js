'use strict'

// Builds a debug addon for another platform, and tests it on this one. See docs/platforms.md.

const { spawn } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { HOME, RUST, installDebian, installRust } = require('./platforms/install.js')
const { ROOT, fail, npm, run } = require('./tools.js')

/**
 * @typedef {object} Platform
 * @property {string} target Rust's name for it.
 * @property {string} compiler For C, and for linking.
 * @property {string[]} debianPackages
 * @property {boolean} buildsStd Whether Rust's own library has to be compiled too.
 * @property {() => NodeJS.ProcessEnv} install Gives what the build and the tests need in their environment.
 * @property {string[]} moreTests Files in __test__, beyond those that every platform gets.
 * @property {(addon: string, files: string[]) => string[]} command What runs these test files.
 */

const NAMES = ['arm64', 'windows', 'musl']
const TESTS = ['platforms', 'store/directory.test.js', 'store/keep-both.test.js', 'store/resume.test.js']

/**
 * @param {Platform} platform
 * @param {string} folder
 * @param {NodeJS.ProcessEnv} environment
 */
function build({ target, compiler, buildsStd }, folder, environment) {
  const suffix = target.replaceAll('-', '_')
  const env = {
    ...environment,
    PATH: `${RUST}/bin:${environment.PATH}`,
    // For -Zbuild-std. Every platform has it, so that they can share the compiled macros.
    RUSTC_BOOTSTRAP: '1',
    CARGO_TARGET_DIR: path.join(HOME, 'build'),
    CARGO_PROFILE_DEV_DEBUG: 'false',
    [`CARGO_TARGET_${suffix.toUpperCase()}_LINKER`]: compiler,
    [`CC_${suffix}`]: compiler,
  }
  const outputs = ['--platform', '--output-dir', folder, '--js', 'binding.js', '--dts', 'binding.d.ts']
  const cargoFlags = ['--locked', ...(buildsStd ? ['-Zbuild-std'] : [])]
  run('npx', ['napi', 'build', '--target', target, ...outputs, '--', ...cargoFlags], { env })
  // The loader is the same for every platform.
  fs.copyFileSync(path.join(folder, 'binding.js'), path.join(ROOT, 'binding.js'))
  run(process.execPath, ['scripts/bundle.js'])
  return path.join(folder, String(fs.readdirSync(folder).find((name) => name.endsWith('.node'))))
}

/** @param {string} name */
function testFiles(name) {
  const place = path.join('__test__', name)
  if (name.endsWith('.js')) return [place]
  const files = fs.readdirSync(path.join(ROOT, place)).filter((file) => file.endsWith('.test.js'))
  return files.map((file) => path.join(place, file))
}

/**
 * Under Wine, Node can write to a file but not to a Unix pipe.
 * @param {string[]} command
 * @param {string} log
 * @param {NodeJS.ProcessEnv} env
 */
function runWithLog([program, ...args], log, env) {
  const output = fs.openSync(log, 'w')
  const tests = spawn(program, args, { cwd: ROOT, env, stdio: ['ignore', output, output] })
  spawn('tail', ['--follow', '--lines=+1', `--pid=${tests.pid}`, log], { stdio: 'inherit' })
  tests.on('exit', (status) => {
    process.exitCode = status ?? 1
  })
}

const [name, ...chosen] = process.argv.slice(2)
if (!NAMES.includes(name)) fail(`Usage: node scripts/platforms.js ${NAMES.join('|')} [FILE or FOLDER in __test__]...`)
if (process.platform !== 'linux' || process.arch !== 'x64') fail('This needs Debian on x64.')

/** @type {Platform} */
const platform = require(`./platforms/${name}.js`)
const files = (chosen.length > 0 ? chosen : [...TESTS, ...platform.moreTests]).flatMap(testFiles)
if (!fs.existsSync(path.join(ROOT, 'node_modules'))) npm(['ci', '--ignore-scripts', '--include=dev'])
installDebian(['build-essential', ...platform.debianPackages])
installRust()
const env = { ...process.env, ...platform.install() }
const addon = build(platform, path.join(HOME, name), env)
runWithLog(platform.command(addon, files), path.join(HOME, `${name}.log`), env)
