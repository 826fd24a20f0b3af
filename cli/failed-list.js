'use strict'

const { accessSync, constants, mkdirSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } = require('fs')
const { dirname } = require('path')
const { messageOf } = require('../lib/text.js')
const { formatEntry } = require('./lists/write.js')

/** The URLs are whole, passwords included. */
const PRIVATE = { mode: 0o600 }

/** The file of `--failed`. It is checked at once, so that a wrong name does not cost a whole run's list. */
class FailedList {
  #path
  #isInput

  /**
   * @param {string} path
   * @param {import('./lists/reader.js').ListReader[]} inputs
   */
  constructor(path, inputs) {
    this.#path = path
    try {
      const stats = statSync(path, { throwIfNoEntry: false })
      if (stats?.isDirectory() || /(^|\/)$/.test(path)) throw new Error('it must name a file')
      if (stats === undefined) mkdirSync(dirname(path), { recursive: true })
      accessSync(stats ? path : dirname(path), constants.W_OK)
      this.#isInput =
        stats?.isFile() && inputs.some(({ stats: { dev, ino } }) => dev === stats.dev && ino === stats.ino)
    } catch (error) {
      throw new Error(`Cannot write the list of --failed: ${messageOf(error)}`)
    }
  }

  /** @param {import('./report.js').Summary} summary */
  write({ failures, stoppedBy }) {
    // Replacing the list that is being retried would lose the files that were not reached.
    if (this.#isInput && stoppedBy) return
    const text = failures.map(({ entry }) => formatEntry(entry)).join('')
    if (this.#isInput) replace(realpathSync(this.#path), text)
    else writeFileSync(this.#path, text, PRIVATE)
  }
}

/**
 * In one step, so that a full disk leaves the old list whole.
 * @param {string} path
 * @param {string} text
 */
function replace(path, text) {
  const staged = `${dirname(path)}/.pooled-download-${process.pid}.list`
  try {
    writeFileSync(staged, text, { ...PRIVATE, flag: 'wx' })
    renameSync(staged, path)
  } finally {
    rmSync(staged, { force: true })
  }
}

module.exports = { FailedList }
