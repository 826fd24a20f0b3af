'use strict'

const { printable } = require('../../lib/text.js')
const { ALGORITHMS } = require('./entry.js')
const { ROW } = require('./plain.js')
const { SETTINGS } = require('./settings.js')

/**
 * An entry as lines of a plain list. One with a problem becomes a comment, to be mended by hand.
 * @param {import('./entry.js').Entry} entry
 */
function formatEntry(entry) {
  const { url, mirrors = [], path, include = [], exclude = [], problem } = entry
  const lines = [
    [url, ...mirrors].map(problem ? printable : formatUrl).join('\t'),
    ...(path === undefined ? [] : [formatOption('out', path)]),
    ...ALGORITHMS.flatMap((name) => (entry[name] ? `  checksum=${name.replace('sha', 'sha-')}=${entry[name]}` : [])),
    ...[...SETTINGS].flatMap(([name, { field, unit = '' }]) => {
      const value = Reflect.get(entry, field)
      return value === undefined ? [] : `  ${name}=${value}${unit}`
    }),
    ...include.map((glob) => formatOption('include', glob)),
    ...exclude.map((glob) => formatOption('exclude', glob)),
  ]
  return (problem ? [problem, ...lines].map((line) => `# ${line}`) : lines).map((line) => `${line}\n`).join('')
}

/** @param {string} url */
function formatUrl(url) {
  const text = url.replace(/[\s"\p{Cc}\ufffd]/gu, encodeURIComponent)
  return ROW.test(text) ? `"${text}"` : text
}

/**
 * @param {string} name
 * @param {string} value
 */
function formatOption(name, value) {
  const needsQuotes = /^["\s]|\s$|[\p{Cc}\ufffd]/u.test(value)
  return `  ${name}=${needsQuotes ? JSON.stringify(value).replaceAll('\ufffd', '\\ufffd') : value}`
}

module.exports = { formatEntry }
