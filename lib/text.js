'use strict'

// Text that is safe to put in a message: short, free of secrets, and harmless on a terminal.

const LONGEST = 200

/** @param {string} text */
function printable(text) {
  // Control characters, and those that reorder what follows them.
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  })
}

/** @param {string} text */
function shorten(text) {
  return printable(text.length > LONGEST ? `${text.slice(0, LONGEST)}…` : text)
}

/** @param {string} text */
function parseUrl(text) {
  try {
    const url = new URL(text)
    return url.host === '' ? undefined : url
  } catch {
    return undefined
  }
}

/** @param {string} text */
function withoutCredentials(text) {
  if (!text.includes('@')) return text
  const url = parseUrl(text)
  // What cannot be parsed may still have a password, after a scheme or a user. A path with an @ has none.
  if (url === undefined) return text.replace(/^(?:(\s*[a-z]+:\/\/)|[^/@:]*:).*@/is, '$1')
  if (url.username === '' && url.password === '') return text
  return Object.assign(url, { username: '', password: '' }).href
}

/**
 * A URL without its user, password and query, any of which may be a secret.
 * @param {string} text
 */
function showUrl(text) {
  return shorten(withoutCredentials(text).replace(/([?#]).+/s, '$1…'))
}

/**
 * A wrong value, for an "expected, got" message. It never runs the value's own code.
 * @param {unknown} value
 */
function describe(value) {
  switch (typeof value) {
    case 'string':
      return `"${showUrl(value)}"`
    case 'function':
      return 'a function'
    case 'object':
      return value === null ? 'null' : Array.isArray(value) ? 'an array' : 'an object'
    case 'bigint':
      return `${value}n`
    default:
      return String(value)
  }
}

/** @param {any} thrown */
function messageOf(thrown) {
  try {
    return printable(typeof thrown?.message === 'string' ? thrown.message : String(thrown))
  } catch {
    return 'a value that cannot be shown'
  }
}

module.exports = { describe, messageOf, printable, showUrl, withoutCredentials }
