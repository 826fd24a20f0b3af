'use strict'

// How failures and the end of a run are told.

const { messageOf, printable, showUrl } = require('../text.js')
const { plural, size } = require('./format.js')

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
  return message
    .replace("existing: 'overwrite' or 'skip'", '--overwrite or --skip-existing')
    .replace('`ca`', '--cacert')
    .replace('`headers`', '--header')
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

module.exports = { explain, failureLine, summaryJson, summaryLine }
