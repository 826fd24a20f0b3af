'use strict'

// JSON Lines: each line is an item of the library.

const { fieldNear, nearMissProblem } = require('../../lib/near-miss.js')
const { describe } = require('../../lib/text.js')
const { checksumKind } = require('./columns.js')
const { addChecksum, encodingProblem, readUrl } = require('./entry.js')
const { LONGEST_LINE, TOO_LONG } = require('./lines.js')

/** @typedef {import('./entry.js').Entry} Entry */
/** @typedef {(entry: any, value: any, item: any) => string | undefined} Setter Returns the problem, if any. */

/** @param {unknown} value */
const isText = (value) => typeof value === 'string'
/** @param {unknown} value */
const isTexts = (value) => Array.isArray(value) && value.every(isText)

const ISO_TIME = /^\d{4}-\d\d-\d\d([T ]\d|$)/

/** @typedef {[string, (value: unknown) => boolean]} Kind */
/** @type {Kind} */
const FLAG = ['true or false', (value) => typeof value === 'boolean']
/** @type {Kind} */
const NUMBER = ['a number', (value) => typeof value === 'number']

/** @type {Record<string, Kind>} */
const FIELDS = {
  url: ['a string', isText],
  path: ['a string', isText],
  size: ['a whole number', (value) => /^\d+$/.test(String(value))],
  modified: ['an ISO 8601 time or milliseconds', (value) => typeof value === 'number' || ISO_TIME.test(String(value))],
  mirrors: ['an array of strings', isTexts],
  recursive: FLAG,
  withoutSecrets: FLAG,
  minAge: NUMBER,
  maxAge: NUMBER,
  minSize: NUMBER,
  maxSize: NUMBER,
  include: ['an array of strings', isTexts],
  exclude: ['an array of strings', isTexts],
}
const MOST_KNOWN_KEYS = 1000

class JsonLinesParser {
  #list
  #line = 0
  /** @type {Map<string, Setter>} */
  #setters = new Map()

  /** @param {string} list */
  constructor(list) {
    this.#list = list
  }

  /** @param {string[]} lines */
  push(lines) {
    const entries = []
    for (const line of lines) {
      this.#line++
      const text = line.trim()
      if (text === '' || text[0] === '#') continue
      /** @type {Entry} */
      const entry = { url: '', list: this.#list, line: this.#line }
      const problem = line.length > LONGEST_LINE ? TOO_LONG : this.#fill(entry, text)
      entries.push(problem ? { ...entry, problem } : entry)
    }
    return entries
  }

  flush() {
    return []
  }

  /**
   * Returns the problem, if there is one.
   * @param {Entry} entry
   * @param {string} text
   */
  #fill(entry, text) {
    let item
    try {
      item = JSON.parse(text)
    } catch {
      // The parser's own message quotes the line, which may hold a secret.
      return 'The line is not valid JSON; each line must hold one whole item'
    }
    if (isText(item)) item = { url: item }
    let problem
    for (const key in item) {
      if (item[key] === null || item[key] === '') continue
      const found = this.#setterOf(key)(entry, item[key], item)
      problem ??= found
    }
    if (entry.url === '') return problem ?? 'Expected an item with a "url"'
    const checked = readUrl(entry.url.trim())
    entry.url = checked.url
    return problem ?? checked.problem ?? encodingProblem(entry.path ?? '')
  }

  /** @param {string} key */
  #setterOf(key) {
    const setter = this.#setters.get(key) ?? createSetter(key)
    if (this.#setters.size < MOST_KNOWN_KEYS) this.#setters.set(key, setter)
    return setter
  }
}

/**
 * @param {string} key
 * @returns {Setter}
 */
function createSetter(key) {
  const typed = key.trim().toLowerCase()
  const field = Object.keys(FIELDS).find((name) => name.toLowerCase() === typed) ?? typed
  if (Object.hasOwn(FIELDS, field)) {
    const [expected, isValid] = FIELDS[field]
    return (entry, value) => {
      if (!isValid(value)) return `Expected "${field}" to be ${expected}, got ${describe(value)}`
      entry[field] = field === 'modified' ? new Date(value) : field === 'size' ? Number(value) : value
      return undefined
    }
  }
  const kind = checksumKind(key)
  if (kind === undefined) return (_, __, item) => nearMissProblem(key, fieldNear(field), item)
  return (entry, value) =>
    kind === 'unsupported' || !isText(value)
      ? `Cannot verify ${describe(key)}; give md5, sha1, sha256 or sha512 as hexadecimal digits`
      : addChecksum(entry, value, kind === 'any' ? undefined : kind)
}

module.exports = { JsonLinesParser }
