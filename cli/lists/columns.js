'use strict'

// What the name of a table's column, or of a JSON property, stands for.

const { fieldNear } = require('../../lib/near-miss.js')
const { ALGORITHMS } = require('./entry.js')

/** @param {string} name */
function wordsOf(name) {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/sha[\W_]+(?=\d)/g, 'sha')
    .split(/[^\p{L}\d]+/u)
    .filter(Boolean)
}

/**
 * 3 for "URL", 2 for "Download link", 1 for "Mirror URL", and 0 for a name that is no URL's.
 * @param {string} name
 */
function urlRank(name) {
  if (name.includes('://')) return 0
  const words = wordsOf(name)
  if (words.join('') === 'url') return 3
  if (/^(download|file)?(url|uri|link|href)s?$/.test(words.join(''))) return 2
  return words.some((word) => /^(url|uri|link)$/.test(word)) ? 1 : 0
}

/** @param {string} name */
function isPathName(name) {
  return /^((file|local|relative|output)?(path|name)|file|out|output|saveas)$/.test(wordsOf(name).join(''))
}

/**
 * `any` if the values must tell the algorithm, and `unsupported` for a checksum that cannot be verified.
 * @param {string} name
 * @returns {import('./entry.js').Algorithm | 'any' | 'unsupported' | undefined}
 */
function checksumKind(name) {
  const words = wordsOf(name).map((word) => word.replace(/^file(?=.)|(?<=\d)(sum|checksum|hash)$/g, ''))
  if (words.some((word) => /^(type|algorithm|algo|method|url|link)$/.test(word))) return undefined
  if (words.some((word) => /^(sha(224|384|3)|md[24]|crc\d*c?|adler\d*|blake\d\w*|xxh\w*)$/.test(word))) {
    return 'unsupported'
  }
  const isGeneric = /^(file|content)?(checksums?|hash|hashes|digest|sha|integrity)(value)?$/.test(words.join(''))
  const named = ALGORITHMS.find((algorithm) => words.includes(algorithm)) ?? (isGeneric ? 'any' : undefined)
  // A slip such as `sha265` must not leave files unverified.
  return (
    named ??
    (/\d/.test(name) && ALGORITHMS.some((algorithm) => algorithm === fieldNear(name)) ? 'unsupported' : undefined)
  )
}

module.exports = { checksumKind, isPathName, urlRank }
