'use strict'

// Makes what the addon takes of the user's options.

const addon = require('./addon.js')

const DEFAULT_GIVE_UP_AFTER = 120_000

/** @typedef {import('./sources/client.js').Client | undefined} Client */

/**
 * @param {Client} client
 * @param {Record<string, unknown>} options
 */
function checkNeeds(client, options) {
  for (const name of client
    ? []
    : ['bytesPerSecond', 'stillFor', 'ignoreSize', 'removeSource', 'moveSourceTo', 'delete']) {
    if (options[name] !== undefined) throw new TypeError(`\`${name}\` needs a built-in source`)
  }
}

/**
 * The option by which sources are to go, if there is one.
 * @param {import('../index.js').CallOptions<any>} options
 */
const disposalIn = ({ removeSource, moveSourceTo }) => (removeSource ? 'removeSource' : moveSourceTo && 'moveSourceTo')

/**
 * Refuses what could destroy the only whole copy of a file.
 * @param {import('../binding.js').DirectorySettings | undefined} directory
 * @param {import('../index.js').CallOptions<any>} options
 */
function checkRemovals(directory, options) {
  if (options.delete && !directory) throw new TypeError('`delete` needs toDirectory()')
  const disposal = disposalIn(options)
  if (!disposal) return
  const other =
    (options.removeSource && options.moveSourceTo && '`moveSourceTo`') ||
    (options.ignoreSize && '`ignoreSize`, which accepts an unfinished file') ||
    (directory?.fsync === false && '`fsync: false`, since a power cut could then take the only copy') ||
    (options.delete && '`delete`, which would delete the only copies')
  if (other) throw new TypeError(`\`${disposal}\` cannot be combined with ${other}`)
}

/**
 * @param {Client} client
 * @param {number} max
 * @param {import('../index.js').PoolOptions<any>} options Without `idleTimeout`, the pool is that of a single call.
 */
function createCore(client, max, options) {
  checkNeeds(client, { ...options })
  const settings = {
    max,
    maxSockets: typeof options.maxSockets === 'number' ? options.maxSockets : Infinity,
    sparesSockets: options.maxSockets === 'auto',
    giveUpAfter: options.giveUpAfter ?? DEFAULT_GIVE_UP_AFTER,
    requestsPerSecond: options.requestsPerSecond ?? Infinity,
    bytesPerSecond: options.bytesPerSecond === Infinity ? undefined : options.bytesPerSecond,
    idleTimeout: options.idleTimeout,
    timeout: options.timeout,
  }
  return new addon.Pool(settings, client?.sources, client?.hooks)
}

/**
 * @param {Client} client
 * @param {import('../binding.js').DirectorySettings | undefined} directory
 * @param {ReturnType<typeof import('./list.js').openList>} list
 * @param {import('../index.js').CallOptions<any> & { describes?: boolean }} options
 * @returns {import('../binding.js').RunOptions}
 */
function runSettings(client, directory, list, options) {
  const { dryRun = false, maxFileSize, stillFor, ignoreSize, removeSource, moveSourceTo } = options
  checkNeeds(client, { stillFor, ignoreSize, removeSource, moveSourceTo, delete: options.delete })
  checkRemovals(directory, options)
  if (!client && !directory && (dryRun || maxFileSize !== undefined)) {
    throw new TypeError(`\`${dryRun ? 'dryRun' : 'maxFileSize'}\` needs a built-in source or toDirectory()`)
  }
  return {
    length: list.length,
    lead: undefined,
    even: options.distribution !== 'fastest',
    split: options.split ?? true,
    timeout: options.timeout,
    retries: options.retries ?? 0,
    asksBeforeRetry: options.shouldRetry !== undefined,
    stopOnError: options.stopOnError ?? true,
    reports: options.onProgress !== undefined,
    tellsSaves: options.onSaved !== undefined,
    traces: options.onTrace !== undefined,
    files: (client || directory) && {
      foreseen: client?.hasSecrets ? list.origins() : [],
      stillFor,
      ignoreSize: ignoreSize ?? false,
      maxFileSize: maxFileSize === Infinity ? undefined : maxFileSize,
      dryRun,
      describes: options.describes ?? false,
      removeSource: removeSource ?? false,
      moveSourceTo,
      delete: options.delete ?? false,
      tellsRemovals: options.onRemoved !== undefined,
      bufferLimit: client?.bufferLimit,
      directory,
    },
  }
}

module.exports = { DEFAULT_GIVE_UP_AFTER, createCore, disposalIn, runSettings }
