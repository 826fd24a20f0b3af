'use strict'

// How failures and the end of a run are told.

const { statSync, writeFileSync } = require('fs')
const { messageOf, printable, showUrl } = require('../text.js')
const { plural, size } = require('./format.js')
const { formatEntry } = require('./list-format.js')

/** @typedef {import('./list-format.js').Entry} Entry */
/** @typedef {{ entry: Entry, code: string, status?: number, message: string }} Failure */

/**
 * @typedef {object} Summary
 * @property {number} saved
 * @property {Failure[]} failures
 * @property {number} bytes
 * @property {number} seconds
 * @property {string} [stoppedBy] Why some files were not tried.
 */

/**
 * The library's message, in the command line's terms.
 * @param {any} error
 */
function explain(error) {
  const message = messageOf(error)
  if (error?.code === 'ERR_CONNECTION_FAILED') return `${messageOf(error.cause)} (${showUrl(error.url)})`
  return message.replace("existing: 'overwrite' or 'skip'", '--overwrite or --skip-existing')
}

/** @param {Failure} failure */
function failureLine({ entry, message }) {
  return `pooled-download: ${entry.list ? `${printable(entry.list)}, line ${entry.line}: ` : ''}${message}`
}

/** @param {Summary} summary */
function summaryLine({ saved, failures, bytes, seconds, stoppedBy }) {
  const failed = failures.length > 0 ? `, ${failures.length} failed` : ''
  const stopped = stoppedBy ? ` ${stoppedBy}; run the same command to go on.` : ''
  return `${plural(saved, 'file')} done${failed}, ${size(bytes)} in ${seconds.toFixed(1)} s (${size(bytes / seconds)}/s).${stopped}`
}

/** @param {Summary} summary */
function summaryJson({ saved, failures, bytes, seconds, stoppedBy }) {
  const details = failures.map(({ entry: { url, path, line }, ...rest }) => ({
    url: showUrl(url),
    path,
    line,
    ...rest,
  }))
  const ok = failures.length === 0 && !stoppedBy
  return JSON.stringify({ ok, saved, failed: failures.length, bytes, seconds, stoppedBy, failures: details })
}

/**
 * @param {string} path
 * @param {Summary} summary
 * @param {import('./list-reader.js').ListReader[]} lists
 */
function writeFailedList(path, { failures, stoppedBy }, lists) {
  const target = statSync(path, { throwIfNoEntry: false })
  const isInput = lists.some(({ stats }) => stats.dev === target?.dev && stats.ino === target?.ino)
  // Replacing the list that is being retried would lose the files that were not reached.
  if (isInput && stoppedBy) return
  // Its URLs are whole, passwords included.
  writeFileSync(path, failures.map(({ entry }) => formatEntry(entry)).join(''), { mode: 0o600 })
}

module.exports = { explain, failureLine, summaryJson, summaryLine, writeFailedList }
