'use strict'

// The two ways in: one call with a pool of its own, and a pool that calls share.

const {
  CALL_OPTIONS,
  ITERATE_OPTIONS,
  POOL_OPTIONS,
  SINGLE_CALL_OPTIONS,
  aFunction,
  aMax,
  checkOptions,
} = require('./arguments.js')
const { DEFAULT_GIVE_UP_AFTER } = require('./core.js')
const { Pool } = require('./pool.js')
const { isStream } = require('./streams.js')

/** @typedef {import('../index.js').CallOptions<any>} CallOptions */
/** @typedef {(contents: any, item: any) => unknown} Save */

const DEFAULT_IDLE_TIMEOUT = 30_000
/** `iterate` is ahead of its loop by twice `max` files, up to this many. */
const LONGEST_LEAD = 2048

/**
 * @param {() => unknown} connect
 * @param {Save} save
 * @param {unknown} list
 * @param {number} max
 * @param {import('../index.js').Options<any>} [given]
 * @returns {Promise<void>}
 */
async function pooledDownload(connect, save, list, max, given = {}) {
  aFunction('connect', connect)
  aFunction('save', save)
  aMax('max', max)
  const options = checkOptions(given, SINGLE_CALL_OPTIONS)
  const pool = new Pool(connect, max, options)
  const promise = pool.begin({ save, list, options, ownsPool: true }).start()
  pool.close()
  await promise
}

/**
 * @param {() => unknown} connect
 * @param {number} max
 * @param {import('../index.js').PoolOptions<any>} [given]
 */
function createPool(connect, max, given = {}) {
  aFunction('connect', connect)
  aMax('max', max)
  const defaults = checkOptions(given, { ...POOL_OPTIONS, ...CALL_OPTIONS })
  const pool = new Pool(connect, max, { ...defaults, idleTimeout: defaults.idleTimeout ?? DEFAULT_IDLE_TIMEOUT })

  /**
   * @template {CallOptions} T
   * @param {T | undefined} own
   * @returns {T}
   */
  function optionsOf(own, checks = CALL_OPTIONS) {
    if (own === undefined) return /** @type {any} */ (defaults)
    const misplaced = Object.keys(own ?? {}).find((name) => Object.hasOwn(POOL_OPTIONS, name))
    if (misplaced) throw new TypeError(`\`${misplaced}\` belongs to the pool: give it to createPool`)
    /** @type {any} */
    const options = checkOptions(own, checks)
    for (const name in CALL_OPTIONS) options[name] ??= Reflect.get(defaults, name)
    return options
  }

  /**
   * @param {any} item
   * @param {CallOptions} [own]
   */
  const download = (item, own) =>
    new Promise((resolve, reject) => {
      const options = optionsOf(own)
      if (pool.client && item?.recursive)
        throw new TypeError('`download` gives one file; use `run` or `iterate` for a folder')
      /** @type {unknown} */
      let result
      /** @type {import('./loan.js').Loan | undefined} */
      let loan
      /** @type {import('./run.js').Reader} */
      const reader = {
        receive(contents) {
          result = contents
          if (!isStream(contents)) return undefined
          loan = new (require('./loan.js').Loan)(contents)
          if (run.isAborted) loan.withdraw()
          else resolve(loan.contents)
          return loan.done
        },
        aborted: (reason) => loan?.withdraw(reason),
      }
      const strict = options.stopOnError === false ? { ...options, stopOnError: true } : options
      const run = pool.begin({ save: undefined, list: [item], options: strict, reader })
      run.start().then(() => resolve(result), reject)
    })

  /**
   * @param {Save} save
   * @param {unknown} list
   * @param {CallOptions} [own]
   */
  async function run(save, list, own) {
    aFunction('save', save)
    return pool.begin({ save, list, options: optionsOf(own) }).start()
  }

  /**
   * @param {unknown} list
   * @param {CallOptions & { ordered?: boolean, save?: Save }} [own]
   */
  const iterate = (list, own) => resultsOf(list, optionsOf(own, ITERATE_OPTIONS))

  /**
   * @param {any} folder
   * @param {CallOptions} [own]
   */
  async function* list(folder, own) {
    if (!pool.client) throw new TypeError('`list` needs a built-in source')
    const item = { ...(folder?.url === undefined ? { url: folder } : folder), recursive: true }
    const looking = { dryRun: true, describes: true, removeSource: false, moveSourceTo: undefined, delete: false }
    const options = { ...optionsOf(own), ...looking, maxFileSize: undefined, onSaved: undefined, ordered: true }
    for await (const result of resultsOf([item], options)) yield result.item
  }

  /**
   * @param {unknown} list
   * @param {CallOptions & { ordered?: boolean, save?: Save }} all
   */
  function resultsOf(list, { ordered = false, save, ...options }) {
    const iteration = new (require('./iteration.js').Iteration)({
      isOrdered: ordered,
      stopsOnError: options.stopOnError ?? true,
      patience: defaults.giveUpAfter ?? DEFAULT_GIVE_UP_AFTER,
    })
    const { receive, saved, passed, aborted } = iteration
    const reader = {
      lead: Math.min(2 * max, LONGEST_LEAD),
      passed,
      aborted,
      ...(save || options.dryRun ? { saved } : { receive }),
    }
    // Shares of a short stretch of the list would have every connection wait for the slowest.
    options.distribution ??= 'fastest'
    return iteration.results(() => pool.begin({ save, list, options, reader }))
  }

  async function close() {
    const failure = await pool.close()
    await pool.drain()
    if (failure) throw failure.error
  }

  return { download, run, iterate, list, close, [Symbol.asyncDispose ?? Symbol.for('nodejs.asyncDispose')]: close }
}

module.exports = { createPool, pooledDownload }
