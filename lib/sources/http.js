'use strict'

const { aBoolean } = require('../arguments.js')
const { describe } = require('../text.js')
const network = require('./network.js')

const { expectingSecret, isText, optionError, textOf } = network

/** @type {(value: unknown) => boolean} */
const isObject = (value) => typeof value === 'object' && value !== null

const OPTIONS = {
  headers: expectingSecret(
    'an object, an iterable of pairs or a function',
    (value) => typeof value === 'function' || (isObject(value) && typeof value.then !== 'function'),
  ),
  cookies: expectingSecret('the text or bytes of a cookies.txt', isText),
  http2: aBoolean,
  compress: aBoolean,
  ...network.NETWORK_OPTIONS,
  ...network.TLS_OPTIONS,
}

/**
 * @param {any} headers
 * @returns {[string, string][]}
 */
function headerPairs(headers) {
  if (!isObject(headers)) throw optionError('headers', `must give an object, got a value of type ${typeof headers}`)
  return Array.from(Symbol.iterator in headers ? headers : Object.entries(headers), (pair) => {
    if (!Array.isArray(pair)) throw optionError('headers', `must hold pairs, got a value of type ${typeof pair}`)
    const [name, value] = pair
    if (typeof name === 'string' && typeof value === 'string') return [textOf(name), textOf(value)]
    const shown = isObject(value) || typeof value === 'string' ? `a value of type ${typeof value}` : describe(value)
    throw optionError('headers', `must pair names with strings, got ${shown} for ${describe(name)}`)
  })
}

/**
 * What `source::http` parses, beside the network's settings.
 * @param {import('../../types/http.js').HttpOptions} options
 */
function settingsOf(options) {
  const { headers = {}, cookies = '', http2 = true } = options
  return {
    headers: typeof headers === 'function' ? [] : headerPairs(headers),
    hookTakesUrl: typeof headers === 'function' && headers.length > 0,
    cookies: textOf(cookies),
    http2,
    compress: options.compress,
  }
}

module.exports = { OPTIONS, headerPairs, settingsOf }
