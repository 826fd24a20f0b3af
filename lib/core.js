'use strict'

// Makes the Rust half of a run from the user's options.

const addon = require('./addon.js')

const DEFAULT_GIVE_UP_AFTER = 120_000

/**
 * @typedef {object} Ends The built-in ones, if any.
 * @property {import('./sources/client.js').Client | undefined} client
 * @property {import('../binding.js').DirectorySettings | undefined} directory
 */

/**
 * @param {Ends} ends
 * @param {ReturnType<typeof import('./list.js').openList>} list
 * @param {number} max
 * @param {import('../index.js').Options<any>} options
 */
function createCore({ client, directory }, list, max, options) {
  if (options.dryRun && !client && !directory) {
    throw new TypeError('`dryRun` needs a built-in source or toDirectory()')
  }
  if (options.maxFileSize !== undefined && !client && !directory) {
    throw new TypeError('`maxFileSize` needs a built-in source or toDirectory()')
  }
  for (const name of /** @type {const} */ (['bytesPerSecond', 'stillFor', 'ignoreSize'])) {
    if (options[name] !== undefined && !client) throw new TypeError(`\`${name}\` needs a built-in source`)
  }
  const settings = {
    max,
    maxSockets: options.maxSockets ?? Infinity,
    length: list.length,
    foreseen: client?.hasSecrets ? list.origins() : [],
    stillFor: options.stillFor,
    ignoreSize: options.ignoreSize ?? false,
    maxFileSize: options.maxFileSize === Infinity ? undefined : options.maxFileSize,
    even: options.distribution !== 'fastest',
    split: options.split ?? true,
    timeout: options.timeout,
    retries: options.retries ?? 0,
    asksBeforeRetry: options.shouldRetry !== undefined,
    stopOnError: options.stopOnError ?? true,
    giveUpAfter: options.giveUpAfter ?? DEFAULT_GIVE_UP_AFTER,
    requestsPerSecond: options.requestsPerSecond ?? Infinity,
    bytesPerSecond: options.bytesPerSecond === Infinity ? undefined : options.bytesPerSecond,
    dryRun: options.dryRun ?? false,
    reports: options.onProgress !== undefined,
    tellsSaves: options.onSaved !== undefined,
    traces: options.onTrace !== undefined,
    bufferLimit: client?.bufferLimit,
    directory,
  }
  return new addon.Run(settings, client?.sources, client?.hook)
}

module.exports = { createCore }
