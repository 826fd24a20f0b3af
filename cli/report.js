'use strict'

// How failures and the end of a run are told.

const { messageOf, showUrl } = require('../lib/text.js')
const { plural, size } = require('./format.js')
const { withoutValue } = require('./lists/entry.js')

/** @typedef {import('./lists/entry.js').Entry} Entry */
/** @typedef {{ entry: Entry, code: string, status?: number, keptAs?: string, message: string }} Failure */

/**
 * @typedef {object} Summary
 * @property {number} downloaded
 * @property {number} unchanged
 * @property {number} [skipped] With --skip-existing.
 * @property {number} [leftOut] If folders had entries that are no files.
 * @property {number} [planned] In a dry run.
 * @property {number} [plannedBytes] Their bytes, but for those that are `unsized`.
 * @property {number} [unsized]
 * @property {number} [removed] With --remove-source.
 * @property {number} [moved] With --move-source-to.
 * @property {number} [deleted] With --delete.
 * @property {number} [uncovered] With --checksums.
 * @property {Failure[]} failures
 * @property {number} bytes
 * @property {number} seconds
 * @property {string} [stoppedBy] Why some files were not tried.
 * @property {boolean} [canGoOn] Whether the same command would get further.
 */

/** @type {Record<string, string>} */
const FLAG_OF_OPTION = {
  ca: '--cacert',
  cert: '--cert',
  key: '--key',
  headers: '--header',
  cookies: '--cookie',
  netrc: '--netrc',
  user: '--user',
  password: '--user',
  secretsFor: '--secrets-for',
  maxFileSize: '--max-filesize',
  privateKey: '--identity',
  passphrase: 'The passphrase',
  hostKey: '--host-key',
  jump: '--jump',
  jumpHostKey: '--jump-host-key',
  pinnedCert: '--pinned-cert',
  connectTimeout: '--timeout',
  stallTimeout: '--timeout',
  giveUpAfter: '--give-up-after',
  maxSockets: '--max-sockets',
  requestsPerSecond: '--rate',
  bytesPerSecond: '--limit-rate',
  retries: '--retries',
  moveSourceTo: '--move-source-to',
  max: '--jobs',
}

/**
 * An error in the command line's terms.
 * @param {any} error
 */
function explain(error) {
  if (typeof error?.reason !== 'string') return messageOf(error)
  const reason = messageOf(error.reason)
  if (error.option) return `${FLAG_OF_OPTION[error.option] ?? error.option} ${reason}`
  return `${reason}${error.url ? ` (${showUrl(error.url)})` : ''}`
}

/**
 * @param {Entry} entry
 * @param {string} message
 */
function lineAbout({ list, line }, message) {
  return `pooled-download: ${list ? `${list}, line ${line}: ` : ''}${message}`
}

/** @param {Summary} summary */
function summaryLine(summary) {
  const { downloaded, unchanged, skipped, leftOut, planned, uncovered, failures, bytes, seconds, stoppedBy, canGoOn } =
    summary
  const { plannedBytes = 0, unsized, removed, moved, deleted } = summary
  const amount =
    unsized === planned ? '' : ` (${size(plannedBytes)}${unsized ? `, and ${unsized} of unknown size` : ''})`
  const done = (/** @type {string} */ verb) => (planned === undefined ? `${verb}d` : `to ${verb}`)
  const time = `${seconds.toFixed(1)} s`
  const parts = [
    planned === undefined
      ? `${plural(downloaded, 'file')} downloaded`
      : `${plural(planned, 'file')} to download${amount}`,
    unchanged > 0 && `${unchanged} unchanged`,
    skipped && `${skipped} skipped`,
    leftOut && `${leftOut} left out (dead links, loops or special files; -v names them)`,
    removed !== undefined && `${removed} ${done('remove')} from the server`,
    moved !== undefined && `${moved} ${done('move')} on the server`,
    deleted !== undefined && `${deleted} ${done('delete')}`,
    failures.length > 0 && `${failures.length} failed`,
    uncovered && `${uncovered} not covered by --checksums`,
    planned === undefined && `${size(bytes)} in ${time} (${size(bytes / seconds)}/s)`,
  ]
  const stopped = stoppedBy ? ` ${stoppedBy}${canGoOn ? '; run the same command to go on' : ''}.` : ''
  return `${parts.filter(Boolean).join(', ')}.${stopped}`
}

/** @param {Failure} failure */
function failureJson({ entry: { url, path, line }, ...rest }) {
  return { url: showUrl(withoutValue(url)), path, line, ...rest }
}

/** @param {Summary} summary */
function summaryJson({ failures, canGoOn: _, ...rest }) {
  return JSON.stringify({
    ok: failures.length === 0 && !rest.stoppedBy,
    saved: rest.downloaded + rest.unchanged + (rest.skipped ?? 0),
    failed: failures.length,
    ...rest,
    failures: failures.map(failureJson),
  })
}

module.exports = { explain, failureJson, lineAbout, summaryJson, summaryLine }
