'use strict'

// The rows of a CSV or TSV file, below its header.

const { Parser } = require('csv-parse')
const { describe } = require('../../lib/text.js')
const { checksumKind, isPathName, urlRank } = require('./columns.js')
const { ListError, STARTS_WITH_URL, addChecksum, encodingProblem, readUrl } = require('./entry.js')
const { DIALECT } = require('./header.js')
const { LONGEST_LINE, TOO_LONG } = require('./lines.js')

/** @typedef {import('./entry.js').Entry} Entry */
/** @typedef {import('./header.js').Header} Header */

class TableParser {
  #list
  #header
  #columns
  #csv
  /** The last line of the last row. */
  #line
  #linesRead
  #hasQuotes = false

  /**
   * @param {string} list
   * @param {Header} header
   */
  constructor(list, header) {
    this.#list = list
    this.#header = header
    this.#line = this.#linesRead = header.line
    this.#columns = columnsOf(header, `${list}, line ${header.line}`)
    // A row of LONGEST_LINE characters fits, at four bytes each.
    this.#csv = new Parser({ ...DIALECT, delimiter: header.delimiter, max_record_size: 4 * LONGEST_LINE })
    this.#csv.on('error', () => {})
  }

  /** @param {string[]} lines */
  push(lines) {
    for (const { length } of lines) {
      this.#linesRead++
      if (length > LONGEST_LINE) throw new ListError(`${this.#list}, line ${this.#linesRead}: ${TOO_LONG}`)
    }
    // Up to the first quote a row is a line, and splitting it is several times as fast as the parser.
    this.#hasQuotes ||= lines.some((line) => line.includes('"'))
    if (!this.#hasQuotes) {
      const { delimiter } = this.#header
      return lines.map((line) => this.#entryOf(line.split(delimiter))).filter((entry) => entry !== undefined)
    }
    if (lines.length > 0) this.#csv.write(`${lines.join('\n')}\n`)
    return this.#drain()
  }

  /** @param {boolean} isEnd */
  async flush(isEnd) {
    // The parser looks a few bytes ahead before it gives a row. Spaces before the next one are trimmed.
    if (isEnd) this.#csv.end()
    else this.#csv.write(' '.repeat(8))
    await new Promise(setImmediate)
    return this.#drain()
  }

  #drain() {
    const entries = []
    for (let cells = this.#csv.read(); cells !== null; cells = this.#csv.read()) {
      const entry = this.#entryOf(cells)
      if (entry) entries.push(entry)
    }
    if (this.#csv.errored) {
      throw new ListError(`${this.#list}, line ${this.#line + 1}: A cell starts with a quote that is never closed`)
    }
    return entries
  }

  /** @param {string[]} cells */
  #entryOf(cells) {
    const { url, path, checksums } = this.#columns
    const { names, delimiter } = this.#header
    const line = ++this.#line
    const moreLines = cells.filter((cell) => cell.includes('\n')).flatMap((cell) => cell.split('\n').slice(1))
    this.#line += moreLines.length

    const text = cells[url]?.trim() ?? ''
    const entry = text ? readUrl(text) : { url: '', problem: 'The row has no URL' }
    if (
      entry.problem &&
      (text === names[url] || cells[0].trimStart()[0] === '#' || cells.every((cell) => !cell.trim()))
    ) {
      return undefined
    }
    entry.list = this.#list
    entry.line = line
    let problem
    if (moreLines.some((more) => more.includes(delimiter) && STARTS_WITH_URL.test(more.split(delimiter)[url] ?? ''))) {
      problem = `A cell starts with a quote that is not closed until line ${this.#line}, and holds the rows between`
    } else if (cells.length > names.length && cells.slice(names.length).some((cell) => cell.trim())) {
      problem = `The row has ${cells.length} cells and the header ${names.length}; put quotes around a cell that holds the separator`
    }
    const name = cells[path]?.trim()
    if (name) {
      entry.path = name
      problem ??= encodingProblem(name)
    }
    for (const { column, algorithm } of checksums) {
      const checksum = cells[column]?.trim()
      if (checksum) problem ??= addChecksum(entry, checksum, algorithm)
    }
    if (problem) entry.problem ??= problem
    return entry
  }
}

/**
 * @param {Header} header
 * @param {string} where
 */
function columnsOf({ names, rank }, where) {
  /**
   * @param {string} what
   * @param {(name: string) => boolean} matches
   */
  function only(what, matches) {
    const found = names.filter(matches).map(describe)
    if (found.length < 2) return names.findIndex(matches)
    throw new ListError(`${where}: Both ${found[0]} and ${found[1]} could be the ${what}; rename one of them`)
  }
  const checksums = names.flatMap((name, column) => {
    const kind = checksumKind(name)
    if (kind === 'unsupported') {
      throw new ListError(
        `${where}: Cannot verify ${describe(name)}, only md5, sha1, sha256 and sha512; remove the column`,
      )
    }
    return kind ? { column, algorithm: kind === 'any' ? undefined : kind } : []
  })
  return { url: only('URL', (name) => urlRank(name) === rank), path: only("file's path", isPathName), checksums }
}

module.exports = { TableParser }
