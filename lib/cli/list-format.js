'use strict'

// The format of lists: one URL a line, # comments, and aria2's out= and checksum= lines.

const { describe, printable } = require('../text.js')

/**
 * @typedef {object} Entry
 * @property {string} url
 * @property {string} [path]
 * @property {string} [sha256]
 * @property {string} [list] The name of the list that it is from.
 * @property {number} [line] Where its URL is, or its problem.
 * @property {string} [problem] Why it cannot be downloaded.
 */

/** In characters. */
const LONGEST_LINE = 65_536

/** Takes a list's text in pieces of any size. */
class ListParser {
  #name
  #line = 0
  #unfinished = ''
  #endedInReturn = false
  /**
   * The last URL, which option lines may still follow.
   * @type {Entry | undefined}
   */
  #open
  /** @type {Entry[]} */
  #entries = []

  /** @param {string} name */
  constructor(name) {
    this.#name = name
  }

  /**
   * Returns the entries that `text` completes.
   * @param {string} text
   */
  push(text) {
    if (text === '') return []
    const lines = (this.#endedInReturn && text[0] === '\n' ? text.slice(1) : text).split(/\r\n?|\n/)
    this.#endedInReturn = text.endsWith('\r')
    lines[0] = this.#unfinished + lines[0]
    this.#unfinished = (lines.pop() ?? '').slice(0, LONGEST_LINE + 1)
    for (const line of lines) this.#take(line)
    return this.#entries.splice(0)
  }

  /** Stops waiting for the last URL's options, unless one is on its way. */
  release() {
    if (this.#unfinished === '') this.#begin(undefined)
    return this.#entries.splice(0)
  }

  end() {
    this.#take(this.#unfinished)
    this.#unfinished = ''
    return this.release()
  }

  /** @param {Entry | undefined} entry */
  #begin(entry) {
    if (this.#open) this.#entries.push(this.#open)
    this.#open = entry
  }

  /** @param {string} raw */
  #take(raw) {
    const line = ++this.#line
    const list = this.#name
    if (raw.length > LONGEST_LINE) {
      return this.#begin({ url: '', list, line, problem: `The line is longer than ${LONGEST_LINE} characters` })
    }
    const text = raw.trim()
    if (text === '' || text[0] === '#') return
    if (/^https?:\/\/[!-~]+$/.test(text)) return this.#begin({ url: text, list, line })

    const option = /^([a-z][a-z\d-]*)\s*=\s*(.*)$/is.exec(text)
    if (option === null) return this.#begin({ ...parseUrlLine(text), list, line })
    const entry = this.#open ?? { url: '', list, problem: `Expected a URL right before ${option[1]}=`, line }
    const problem = encodingProblem(text) ?? applyOption(entry, option[1].toLowerCase(), option[2])
    this.#open = entry
    if (problem && !entry.problem) Object.assign(entry, { problem, line })
  }
}

/** @param {string} text */
function encodingProblem(text) {
  return text.includes('\ufffd') || text.includes('\0')
    ? 'The line is not UTF-8 text; save the list as UTF-8'
    : undefined
}

/** @param {string} text */
function parseUrlLine(text) {
  // Spreadsheets put quotes around a cell with a comma.
  const url = text
    .split(/\s#/, 1)[0]
    .trimEnd()
    .replace(/^"(.*)"$/s, '$1')
  const problem =
    encodingProblem(url) ??
    (!/^https?:\/\/./i.test(url)
      ? `Expected an http or https URL, got ${describe(url)}`
      : /\t|\shttps?:\/\//i.test(url)
        ? 'Expected one URL on the line, and nothing else'
        : undefined)
  return problem ? { url, problem } : { url }
}

/**
 * Returns the problem, if there is one.
 * @param {Entry} entry
 * @param {string} name
 * @param {string} value
 */
function applyOption(entry, name, value) {
  if (name === 'out') {
    if (entry.path !== undefined) return 'The URL has two out= lines'
    entry.path = value
  } else if (name === 'checksum') {
    if (entry.sha256 !== undefined) return 'The URL has two checksum= lines'
    entry.sha256 = /^sha-256\s*=\s*([\da-f]{64})$/i.exec(value)?.[1]
    if (entry.sha256 === undefined) return 'Expected checksum=sha-256= and 64 hexadecimal digits'
  } else {
    return `Unknown option ${name}=; a list can have out= and checksum=`
  }
  return undefined
}

/**
 * An entry as lines of a list. One with a problem becomes a comment, to be mended by hand.
 * @param {Entry} entry
 */
function formatEntry({ url, path, sha256, problem }) {
  const lines = [printable(url.replaceAll(' ', '%20'))]
  // Spaces around a name do not survive in a list, but the URL gives that name again.
  if (path !== undefined && path === path.trim() && !/\p{Cc}/u.test(path)) lines.push(`  out=${path}`)
  if (sha256 !== undefined) lines.push(`  checksum=sha-256=${sha256}`)
  return (problem ? [problem, ...lines].map((line) => `# ${line}`) : lines).map((line) => `${line}\n`).join('')
}

module.exports = { ListParser, formatEntry }
