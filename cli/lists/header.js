'use strict'

// Finds a table's header and separator among the first lines of a list.

const { parse } = require('csv-parse/sync')
const { describe } = require('../../lib/text.js')
const { checksumKind, isPathName, urlRank } = require('./columns.js')
const { ListError, STARTS_WITH_URL } = require('./entry.js')

/** @typedef {{ delimiter: string, names: string[], line: number, rank: number, hasRows: boolean }} Header */
/** @typedef {{ cells: string[], line: number }} Row */

const DELIMITERS = ['\t', ',', ';', '|']
const DIALECT = { record_delimiter: '\n', relax_quotes: true, relax_column_count: true, ltrim: true }

/** @param {string} cell */
const isUrl = (cell) => STARTS_WITH_URL.test(cell)

/**
 * @param {string} list
 * @param {string[]} lines
 * @returns {Header | undefined}
 */
function findHeader(list, lines) {
  const readings = DELIMITERS.map((delimiter) => ({ delimiter, rows: rowsOf(lines, delimiter) }))
  const headers = readings
    .flatMap(({ delimiter, rows }) => headerAmong(rows, delimiter) ?? [])
    .sort((a, b) => Number(b.hasRows) - Number(a.hasRows) || b.rank - a.rank || b.names.length - a.names.length)
  const [header] = headers
  if (header?.hasRows && header.names.length === 1 && header.rank === 1) {
    const words = header.names[0].split(/\s+/)
    if (words.length > 1 && words.every((word) => urlRank(word) || isPathName(word) || checksumKind(word))) {
      throw new ListError(`${list}, line ${header.line}: Separate the columns with commas or tabs, not spaces`)
    }
  }
  // With an unclosed quote in the first row, only a wrong separator finds rows.
  const usable = headers.find(({ rank, hasRows, names }) => rank > 1 || (hasRows && names.length > 1))
  if (usable) return usable
  for (const { rows } of readings) refuseUnnamed(list, rows)
  return undefined
}

/**
 * @param {string[]} lines
 * @param {string} delimiter
 */
function rowsOf(lines, delimiter) {
  /** @type {Row[]} */
  const rows = []
  parse(lines.join('\n'), {
    ...DIALECT,
    delimiter,
    // The last line may end inside a cell.
    skip_records_with_error: true,
    on_record: (cells, { lines: line }) => {
      if (cells.some((cell) => cell.trim()) && !/^#./.test(cells[0])) rows.push({ cells, line })
      return null
    },
  })
  return rows
}

/**
 * A title may mention links too, so the header is the best name above the first URL of its column.
 * @param {Row[]} rows
 * @param {string} delimiter
 */
function headerAmong(rows, delimiter) {
  /** @type {Header | undefined} */
  let header
  for (const { cells, line } of rows) {
    const names = header?.names ?? []
    if (header && cells.some((cell, column) => isUrl(cell) && urlRank(names[column] ?? '') > 0)) {
      return { ...header, hasRows: true }
    }
    if (isUrl(cells[0]) && header === undefined) break
    const rank = cells.some(isUrl) ? 0 : cells.reduce((best, cell) => Math.max(best, urlRank(cell)), 0)
    const isAfterTitle = names.filter(Boolean).length < 2
    if (rank > 0 && (isAfterTitle || rank >= (header?.rank ?? 0))) {
      header = { delimiter, names: cells.map((cell) => cell.trim()), line, rank, hasRows: false }
    }
  }
  return header
}

/**
 * Throws if the first URL is in a table whose header does not name its column.
 * @param {string} list
 * @param {Row[]} rows
 */
function refuseUnnamed(list, rows) {
  const first = rows.findIndex(({ cells }) => cells.some(isUrl))
  const [above, row] = [rows[first - 1], rows[first]]
  if (above === undefined || row.cells.length < 2 || above.cells.length !== row.cells.length) return
  const name = describe(above.cells[row.cells.findIndex(isUrl)])
  throw new ListError(`${list}, line ${above.line}: No column is named url; the URLs seem to be under ${name}`)
}

module.exports = { DIALECT, findHeader }
