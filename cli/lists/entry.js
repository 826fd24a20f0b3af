'use strict'

// What every format of list gives, and the checks that they share.

const { describe } = require('../../lib/text.js')

/**
 * An item of the library, and where it came from.
 * @typedef {object} Entry
 * @property {string} url
 * @property {string} [path]
 * @property {string} [md5]
 * @property {string} [sha1]
 * @property {string} [sha256]
 * @property {string} [sha512]
 * @property {string[]} [mirrors]
 * @property {boolean} [recursive]
 * @property {boolean} [withoutSecrets]
 * @property {number} [minAge]
 * @property {number} [maxAge]
 * @property {number} [minSize]
 * @property {number} [maxSize]
 * @property {string[]} [include]
 * @property {string[]} [exclude]
 * @property {string} [list] The name of the list that it is from.
 * @property {number} [line] Where its URL is, or its problem.
 * @property {string} [problem] Why it cannot be downloaded.
 */

/**
 * Turns a list's lines into entries. Both methods return the entries that are complete.
 * @typedef {object} Parser
 * @property {(lines: string[]) => Entry[] | Promise<Entry[]>} push
 * @property {(isEnd: boolean) => Entry[] | Promise<Entry[]>} flush Called when a pipe pauses, and at the end.
 */

/** @typedef {keyof typeof DIGITS} Algorithm */

const DIGITS = { md5: 32, sha1: 40, sha256: 64, sha512: 128 }
const ALGORITHMS = /** @type {Algorithm[]} */ (Object.keys(DIGITS))
const STARTS_WITH_URL = /^["']?[a-z][a-z\d+]*:\/\//i
const SUPPORTED_URL = /^(https?|ftps?|ftpes|sftp):\/\/./i
/** The start of `name=value`, `Name: value` or `--flag value`, but not of a URL or of `host:80/path`. */
const SETTING = /^["']?(?:-[\w-]+[\s=]|[\w-]+\s*(?:=|:(?!\/|\d+\/)))/

/** The whole list is of no use. */
class ListError extends Error {}

/** @param {string} text */
function encodingProblem(text) {
  return text.includes('\ufffd') || text.includes('\0')
    ? 'The line is not UTF-8 text; save the list as UTF-8'
    : undefined
}

/**
 * Of a header or an option where a URL should be, the name alone, since the value may be a secret.
 * @param {string} text
 */
function withoutValue(text) {
  const name = SETTING.exec(text)?.[0]
  return name === undefined ? text : `${name}…`
}

/** @param {string} text */
function notAUrl(text) {
  return `Expected an http, https, ftp, ftpes, ftps or sftp URL, got ${describe(withoutValue(text))}`
}

/**
 * A URL as a person wrote it.
 * @param {string} text
 */
function readUrl(text) {
  const entry = readShape(text)
  if (text.includes('@') && /^\w+:\/\/[^/?#:[]*:[^/?#]*[/?#\\].*@/.test(entry.url) && !URL.canParse(entry.url)) {
    entry.problem = "The URL's password needs escaping: write / as %2F, # as %23, ? as %3F and \\ as %5C"
  }
  return entry
}

/**
 * @param {string} text
 * @returns {Entry}
 */
function readShape(text) {
  const problem = encodingProblem(text) ?? shapeProblem(text)
  if (problem) return { url: text, problem }
  if (!text.includes('#')) return { url: text }
  // Only http has fragments, and a URL with a bare space was put together from a file's name.
  if (!/^http/i.test(text) || /^[^#]* /.test(text)) return { url: text.replaceAll('#', '%23') }
  if (/^[^?#]*\/[^/.?#]+#[^/=]*\.[a-z][a-z\d]{1,3}$/i.test(text)) {
    return { url: text, problem: "If the # is part of the file's name, write it as %23; if not, remove what follows" }
  }
  return { url: text }
}

/** @param {string} text */
function shapeProblem(text) {
  if (!SUPPORTED_URL.test(text)) return notAUrl(text)
  return /[\t\n\r]| [a-z]+:\/\//i.test(text) ? 'Expected one URL, and nothing else' : undefined
}

/**
 * Takes `HEX`, `sha-256=HEX` or `sha256:HEX`. Returns the problem, if there is one.
 * @param {Entry} entry
 * @param {string} text
 * @param {Algorithm} [expected] Without it or a prefix, the length tells the algorithm.
 */
function addChecksum(entry, text, expected) {
  const [, prefix, digits] = /^(?:([\w-]+)\s*[=:]\s*)?(.*)$/s.exec(text.trim().toLowerCase()) ?? []
  const named = prefix?.replace(/[-_]/g, '') ?? expected
  const algorithm = ALGORITHMS.find((name) => (named ? name === named : DIGITS[name] === digits.length))
  if (algorithm === undefined || algorithm !== (expected ?? algorithm)) {
    return `Expected a checksum of type ${expected ?? 'md5, sha-1, sha-256 or sha-512'}, got ${describe(text)}`
  }
  if (digits.length !== DIGITS[algorithm] || /[^\da-f]/.test(digits)) {
    return `Expected ${algorithm} to be ${DIGITS[algorithm]} hexadecimal digits, got ${describe(digits)}`
  }
  if ((entry[algorithm] ?? digits) !== digits) return `The file has two different ${algorithm} checksums`
  entry[algorithm] = digits
  return undefined
}

module.exports = {
  ALGORITHMS,
  ListError,
  STARTS_WITH_URL,
  SUPPORTED_URL,
  addChecksum,
  encodingProblem,
  notAUrl,
  readUrl,
  withoutValue,
}
