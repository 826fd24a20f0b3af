'use strict'

// Who gets the secrets in the options depends on every host of a list, so those are gathered before it starts.

const { urlOf } = require('./item.js')

/** Under this key, an async iterable of the command line's has the origins of what it will give. */
const ORIGINS = Symbol.for('pooled-download.origins')
/** A scheme, a login and a host. */
const ORIGIN = /^[^/]*\/\/[^/?#]*/

/** @param {any} item */
function mayGetSecrets(item) {
  try {
    return item?.withoutSecrets !== true
  } catch {
    return false
  }
}

/**
 * @param {Iterable<unknown>} items
 * @param {Set<string>} [origins]
 */
function gatherOrigins(items, origins = new Set()) {
  for (const item of items) origins.add((mayGetSecrets(item) && ORIGIN.exec(urlOf(item))?.[0]) || '')
  return origins
}

module.exports = { ORIGINS, gatherOrigins }
