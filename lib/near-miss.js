'use strict'

// An item may have fields of the user's own, but one that is nearly ours is a slip, and would be ignored unseen.

/** @param {unknown} value */
const isTexts = (value) => [value].flat().every((text) => typeof text === 'string' || text instanceof URL)

/** @param {unknown} value */
const isNumber = (value) => /^\d+$/.test(String(value))
/** @param {unknown} value */
const isDigest = (value) => /^[\da-f]{32,}$/i.test(String(value))

/**
 * Each field, and the values that make a near name suspect. So `site: 'north'` is not taken for `size`.
 * @type {Record<string, (value: any) => boolean>}
 */
const FIELDS = {
  path: (value) => typeof value === 'string',
  size: isNumber,
  modified: (value) => !Number.isNaN(new Date(value).getTime()),
  mirrors: isTexts,
  recursive: (value) => typeof value === 'boolean',
  withoutSecrets: (value) => typeof value === 'boolean',
  include: isTexts,
  exclude: isTexts,
  minAge: isNumber,
  maxAge: isNumber,
  minSize: isNumber,
  maxSize: isNumber,
  filter: (value) => typeof value === 'function',
  md5: isDigest,
  sha1: isDigest,
  sha256: isDigest,
  sha512: isDigest,
  checksum: isDigest,
}

/** @param {string} text */
const lettersOf = (text) => [...text].sort().join('')

/**
 * The items of a list tend to have the same keys. The usual ones, the command line's too, need no library loaded.
 * @type {Map<string, string | undefined>}
 */
const judged = new Map(['url', 'list', 'line', ...Object.keys(FIELDS)].map((key) => [key, undefined]))
const MOST_JUDGED = 1000

/**
 * The field that `key` is one slip away from: in case, by one letter, or by two that are swapped.
 * @param {string} key
 */
function fieldNear(key) {
  if (judged.has(key)) return judged.get(key)
  const [typed, { distance }] = [key.toLowerCase(), require('fastest-levenshtein')]
  const near = Object.keys(FIELDS).find(
    (field) => distance(typed, field.toLowerCase()) <= (lettersOf(typed) === lettersOf(field.toLowerCase()) ? 2 : 1),
  )
  if (judged.size < MOST_JUDGED) judged.set(key, near)
  return near
}

/**
 * @param {string} key
 * @param {string | undefined} field As `fieldNear` gives it.
 * @param {Record<string, unknown>} item
 * @returns {string | undefined}
 */
function nearMissProblem(key, field, item) {
  if (field === undefined || item[field] !== undefined || item[key] == null || !FIELDS[field](item[key]))
    return undefined
  return `The item has a field ${JSON.stringify(key)}. Did you mean "${field}"? If it is your own, rename it`
}

module.exports = { fieldNear, nearMissProblem }
