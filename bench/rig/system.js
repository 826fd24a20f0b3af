'use strict'

// Running programs, and undoing what the rig has done to the machine.

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const { constants } = require('node:os')
const path = require('node:path')

/**
 * Runs a program to its end, and gives its output.
 * @param {(string | number)[]} command
 */
const run = (...command) =>
  execFileSync(String(command[0]), command.slice(1).map(String), { encoding: 'utf8', stdio: 'pipe' })

/** @type {(() => unknown)[]} */
const cleanUps = []

/**
 * Has `cleanUp` run when the process ends, by an error or a signal too. The last one given runs first.
 * @param {() => unknown} cleanUp
 */
const atExit = (cleanUp) => cleanUps.unshift(cleanUp)

process.on('exit', () => {
  for (const cleanUp of cleanUps) {
    try {
      cleanUp()
    } catch (error) {
      console.error(error)
    }
  }
})
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]))
}

/** @param {string} folder */
const remove = (folder) => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 })

/** @param {string} parent */
function temporaryFolder(parent) {
  fs.mkdirSync(parent, { recursive: true })
  const folder = fs.mkdtempSync(path.join(parent, 'pooled-download-bench-'))
  atExit(() => remove(folder))
  return folder
}

/**
 * Builds one of the C programs in bench/, and gives its path.
 * @param {string} name
 * @param {string} folder
 */
function compile(name, folder) {
  const program = path.join(folder, name)
  run('cc', '-O2', '-pthread', '-Wall', '-Wextra', '-o', program, path.join(__dirname, '..', `${name}.c`))
  return program
}

module.exports = { atExit, compile, remove, run, temporaryFolder }
