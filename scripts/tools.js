'use strict'

const { spawnSync } = require('node:child_process')
const path = require('node:path')

const ROOT = path.join(__dirname, '..')

/**
 * Runs a command, and ends this process with its status if it fails.
 * @param {string} command
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 */
function run(command, args, options = {}) {
  const { status, error, stdout } = spawnSync(command, args, { cwd: ROOT, stdio: 'inherit', ...options })
  if (error) console.error(`Cannot run ${command}: ${error.message}`)
  if (status !== 0) process.exit(status ?? 1)
  return stdout
}

/**
 * Like `run`, and gives what the command printed.
 * @param {string} command
 * @param {string[]} args
 */
const outputOf = (command, args) => String(run(command, args, { stdio: ['ignore', 'pipe', 2], maxBuffer: Infinity }))

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(message)
  process.exit(1)
}

/**
 * Its output goes to standard error, to keep standard output for what the user asked for.
 * @param {string[]} args
 * @param {string} [cwd]
 */
function npm(args, cwd = ROOT) {
  run('npm', args, { cwd, stdio: ['ignore', 2, 2], shell: process.platform === 'win32' })
}

module.exports = { ROOT, fail, npm, outputOf, run }
