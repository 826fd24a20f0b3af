'use strict'

// The plain list: one URL a line, # comments, and aria2's mirrors and option lines.

const { messageOf } = require('../../lib/text.js')
const { ListError, STARTS_WITH_URL, addChecksum, encodingProblem, readUrl } = require('./entry.js')
const { LONGEST_LINE, TOO_LONG } = require('./lines.js')
const { SETTINGS } = require('./settings.js')

/** @typedef {import('./entry.js').Entry} Entry */

/** Nearly every line is such a URL, and needs no further look. */
const SIMPLE_URL = /^(?:https?|s?ftp):\/\/[!$-+\--:<-?A-{}~]{1,8000}$/
const OPTION = /^([a-z][a-z\d-]*)\s*=\s*(.*)$/is
/** "Track #1.mp3" is a name, so one space and a # start a comment only if a space follows. */
const COMMENT = /\s#(?:\s|$)|(?:\t|\s\s)#/
/** A separator after a file's extension, before a checksum or a quote, or at the end. */
const ROW =
  /^[^?]*[^/]\/[^/?]*\.[a-z][a-z\d]{1,3}(?:[, |]|;(?!\w+=))|[,;| ][\da-f]{32,}(?:[,;|]|$)|[,;|]"|"[,;|]|[,;|]$/
const HEADER = /(?:^|[,;|\t]) *"?url"? *(?:[,;|\t]|$)/i

class PlainParser {
  #list
  #line
  #isTable
  /**
   * The last URL, which option lines may still follow.
   * @type {Entry | undefined}
   */
  #open
  /** @type {string | undefined} */
  #dir
  /**
   * A comment since the last URL that holds a URL too.
   * @type {string | undefined}
   */
  #comment
  /** @type {Entry[]} */
  #entries = []

  /**
   * @param {string} list
   * @param {number} [linesBefore]
   */
  constructor(list, linesBefore = 0) {
    this.#list = list
    this.#line = linesBefore
    this.#isTable = /\.[ct]sv$/i.test(list)
  }

  /** @param {string[]} lines */
  push(lines) {
    const areSimple = lines.length > 1 && lines.every(SIMPLE_URL.test, SIMPLE_URL)
    if (!areSimple) {
      for (const line of lines) this.#take(line)
      return this.#entries.splice(0)
    }
    const [list, first] = [this.#list, this.#line + 1]
    const entries = lines.map((url, index) => ({ url, list, line: first + index }))
    this.#line += lines.length
    this.#begin(entries.pop())
    return this.#entries.splice(0).concat(entries)
  }

  flush() {
    this.#begin(undefined)
    return this.#entries.splice(0)
  }

  /** @param {Entry | undefined} entry */
  #begin(entry) {
    if (this.#open) this.#entries.push(this.#dir ? placeIn(this.#dir, this.#open) : this.#open)
    this.#open = entry
    this.#dir = undefined
    if (entry) this.#comment = undefined
  }

  /** @param {string} raw */
  #take(raw) {
    const line = ++this.#line
    const list = this.#list
    if (raw.length > LONGEST_LINE) return this.#begin({ url: '', list, line, problem: TOO_LONG })
    const text = raw.trim()
    if (SIMPLE_URL.test(text)) return this.#begin({ url: text, list, line })
    if (/^[\s,;"]*$/.test(text)) return
    if (text[0] === '#') {
      const comment = text.replace(/^[#\s]+/, '')
      if (STARTS_WITH_URL.test(comment)) this.#comment = comment
      else if (raw[0] === '#' && comment.includes('://')) this.#comment ??= comment
      return
    }
    const option = OPTION.exec(text)
    if (option) return this.#takeOption(option[1].toLowerCase(), option[2])
    if (!text.includes('://') && HEADER.test(text) && /[,;|\t]/.test(text)) {
      throw new ListError(`${list}, line ${line}: A table's header must come before the first URL`)
    }
    this.#begin({ ...readUrls(text, this.#isTable), list, line })
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  #takeOption(name, value) {
    // The options of a URL that is commented out go with it.
    if (STARTS_WITH_URL.test(this.#comment ?? '')) return
    this.#open ??= { url: '', list: this.#list, line: this.#line, problem: `Expected a URL right before ${name}=` }
    const problem = this.#comment
      ? `Cannot tell whether ${name}= belongs to the URL in the comment above it; move the comment`
      : (encodingProblem(value) ?? this.#apply(this.#open, name, unquote(value)))
    if (problem && !this.#open.problem) Object.assign(this.#open, { problem, line: this.#line })
  }

  /**
   * Returns the problem, if there is one.
   * @param {Entry} entry
   * @param {string} name
   * @param {string} value
   */
  #apply(entry, name, value) {
    if (name === 'checksum') return addChecksum(entry, value)
    if (name === 'out') {
      if (entry.path !== undefined) return 'The URL has two out= lines'
      entry.path = value
    } else if (name === 'dir') {
      if (this.#dir !== undefined) return 'The URL has two dir= lines'
      this.#dir = value
    } else if (name === 'include' || name === 'exclude') {
      entry[name] ??= []
      entry[name].push(value)
    } else {
      const setting = SETTINGS.get(name)
      const known = ['out', 'dir', 'checksum', 'include', 'exclude', ...SETTINGS.keys()]
      if (!setting) return `Unknown option ${name}=; a list can have ${known.join('=, ')}=`
      try {
        Reflect.set(entry, setting.field, setting.parse(`${name}=`, value))
      } catch (error) {
        return messageOf(error)
      }
    }
    return undefined
  }
}

/**
 * @param {string} line
 * @param {boolean} isTable Whether the list's name says that a comma separates cells.
 * @returns {Entry}
 */
function readUrls(line, isTable) {
  const texts = line.split(COMMENT, 1)[0].trimEnd().split(/\t+/)
  const [entry, ...mirrors] = texts.map((padded) => {
    const text = padded.trim()
    // Spreadsheets put quotes around a cell with a comma.
    const quoted = /^"([^"]*)"$/.exec(text)?.[1]
    const entry = readUrl(quoted ?? text)
    if (entry.problem || quoted || !(isTable ? /[,;|]/ : ROW).test(text)) return entry
    const problem =
      'The line looks like a row of a table. Add a header such as url,path or, if it is one URL, put it in quotes'
    return { url: text, problem }
  })
  if (mirrors.length === 0) return entry
  entry.mirrors = mirrors.map(({ url }) => url)
  const problem = mirrors.find(({ problem }) => problem)?.problem
  if (problem) entry.problem ??= `After a tab comes a mirror, unless the list has a header such as url,path. ${problem}`
  return entry
}

/**
 * A value in quotes is a JSON string, which can hold any name.
 * @param {string} value
 * @returns {string}
 */
function unquote(value) {
  try {
    return value[0] === '"' ? JSON.parse(value) : value
  } catch {
    return value
  }
}

/**
 * @param {string} dir
 * @param {Entry} entry
 * @returns {Entry}
 */
function placeIn(dir, entry) {
  if (entry.problem) return entry
  if (/^([/\\]|[a-z]:)/i.test(dir)) return { ...entry, problem: 'Expected dir= to be relative to the directory of -d' }
  const folder = dir.split('/').filter((part) => part !== '' && part !== '.')
  if (folder.length === 0) return entry
  const name = entry.path ?? (entry.recursive ? '' : require('./url-path.js').fileNameOf(entry.url))
  return { ...entry, path: (name ? [...folder, name] : folder).join('/') }
}

module.exports = { OPTION, PlainParser, ROW }
