'use strict'

// Tells a list's format from its first lines, or that it is no list.

const { describe } = require('../../lib/text.js')
const { ListError, STARTS_WITH_URL, withoutValue } = require('./entry.js')
const { OPTION, PlainParser } = require('./plain.js')

/** With this many lines, a file that is nearly all something else is refused and not reported line by line. */
const MANY_LINES = 20

/** @type {[RegExp, string][]} */
const OTHER_FORMATS = [
  [/^PK\p{Cc}/u, 'it is a workbook or a zip file. Save the sheet as CSV'],
  [/^<[a-z!?]/i, 'it is HTML or XML'],
  [/^\[\s*([{"]|$)/, "it is a JSON array. Write one item a line, as jq -c '.[]' does"],
  [/^\{\s*$/, 'its JSON is spread over several lines. Write one item a line, as jq -c does'],
]

/** @param {string} line */
const isBinary = (line) => /[^\P{Cc}\t\f\u0080-\u009f]/u.test(line)

/**
 * @param {string} list
 * @param {string} reason
 */
const notAList = (list, reason) => new ListError(`${list} is not a list of URLs: ${reason}`)

/**
 * Returns the parser and how many lines it skips, or nothing if more lines are needed.
 * @param {string} list
 * @param {string[]} head The lines so far.
 * @param {boolean} isAll Whether no more will be given.
 * @returns {{ parser: import('./entry.js').Parser, skip: number } | undefined}
 */
function detect(list, head, isAll) {
  const lines = head.map((line) => line.trim()).filter((line) => line !== '' && !/^#(?![,;|\t])/.test(line))
  const plain = (skip = 0) => ({ parser: new PlainParser(list, skip), skip })
  if (lines.length === 0) return isAll ? plain() : undefined
  if (STARTS_WITH_URL.test(lines[0])) return plain()

  const other = OTHER_FORMATS.find(([start]) => start.test(lines[0]))
  if (other) throw notAList(list, other[1])
  if (lines.filter(isBinary).length > lines.length / 3) {
    throw notAList(list, 'it is binary data, or text that is neither UTF-8 nor UTF-16 with a byte order mark')
  }
  if (/^\{\s*"/.test(lines[0])) return { parser: new (require('./json-lines.js').JsonLinesParser)(list), skip: 0 }

  // The last row may end inside quotes.
  if (!isAll && lines.join('').split('"').length % 2 === 0) return undefined
  const header = require('./header.js').findHeader(list, head)
  if (header && (header.hasRows || isAll)) {
    if (header.names.length === 1) return plain(header.line)
    return { parser: new (require('./table.js').TableParser)(list, header), skip: header.line }
  }
  // The first row may end inside quotes.
  if (header && header.names.length > 1) return undefined
  const urls = lines.filter((line) => STARTS_WITH_URL.test(line)).length
  const others = lines.filter((line) => !OPTION.test(line)).length - urls
  if (urls > 0 && (others < MANY_LINES || urls > others / 10)) return plain()
  if (!isAll) return undefined
  if (lines.some((line) => /[,;|\t]\s*"?[a-z]+:\/\//i.test(line))) {
    throw notAList(list, 'if it is a table, it needs a header that names the url column')
  }
  const start = describe(withoutValue(lines[0]))
  throw notAList(list, `it starts with ${start}, and not with a URL such as https://example.com/file`)
}

module.exports = { detect, isBinary, notAList }
