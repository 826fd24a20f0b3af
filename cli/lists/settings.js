'use strict'

// The option lines of a plain list that each set one field of an entry. Their values are those of the flags.

const { parsePeriod, parseSize, wrongValue } = require('../values.js')

/**
 * @param {string} name
 * @param {string} text
 */
function parseFlag(name, text) {
  if (text === 'true' || text === 'false') return text === 'true'
  throw wrongValue(name, 'true or false', text)
}

/** @type {Map<string, { field: string, parse: (name: string, text: string) => unknown, unit?: string }>} */
const SETTINGS = new Map([
  ['recursive', { field: 'recursive', parse: parseFlag }],
  ['min-age', { field: 'minAge', parse: parsePeriod, unit: 'ms' }],
  ['max-age', { field: 'maxAge', parse: parsePeriod, unit: 'ms' }],
  ['min-size', { field: 'minSize', parse: parseSize }],
  ['max-size', { field: 'maxSize', parse: parseSize }],
  ['without-secrets', { field: 'withoutSecrets', parse: parseFlag }],
])

module.exports = { SETTINGS }
