'use strict'

const { describe, messageOf } = require('./text.js')

/**
 * A `URL` is known by its `href`, since a test runner may bring a `URL` class of its own.
 * @param {any} value
 */
const textOf = (value) => (typeof value === 'string' ? value : value?.href)

/**
 * A wrong item is no exception: it fails in its turn, like any other file.
 * @param {any} value
 * @returns {string | import('../binding.js').ItemFields}
 */
function toAddonItem(value) {
  if (typeof value === 'string') return value
  try {
    const url = textOf(value?.url ?? value)
    if (typeof url !== 'string') {
      return { url: '', problem: `Expected a string, a URL or { url, path?, sha256? }, got ${describe(value)}` }
    }
    const path = value.path ?? undefined
    const sha256 = value.sha256 ?? undefined
    if (path === undefined && sha256 === undefined) return url
    for (const [name, field] of Object.entries({ path, sha256 })) {
      if (field !== undefined && typeof field !== 'string') {
        return { url, problem: `Expected \`${name}\` to be a string, got ${describe(field)}` }
      }
    }
    return { url, path, sha256 }
  } catch (error) {
    return { url: '', problem: `The item cannot be read: ${messageOf(error)}` }
  }
}

/** @param {unknown} value */
function urlOf(value) {
  const item = toAddonItem(value)
  return typeof item === 'string' ? item : item.url
}

module.exports = { toAddonItem, urlOf }
