'use strict'

const { createPool, fromUrls } = require('../index.js')
const { printable, showUrl } = require('../lib/text.js')
const { Inputs } = require('./inputs.js')
const { Reporter } = require('./reporter.js')

/** A run of the command line with --list. The constructor and `prepare` throw for wrong usage. */
class Listing {
  #flags
  #pool
  #inputs
  #reporter

  /**
   * @param {import('./flags.js').Flags} flags
   * @param {Awaited<ReturnType<typeof import('./options.js').optionsFrom>>} options
   */
  constructor(flags, options) {
    this.#flags = flags
    this.#inputs = new Inputs(flags, options)
    this.#reporter = new Reporter(flags)
    this.#pool = createPool(fromUrls(options.sources), options.max, options.run)
  }

  async prepare() {
    for (const list of this.#inputs.lists) await list.check()
  }

  /** Returns the exit status. */
  async run() {
    for await (const batch of this.#inputs.batches()) {
      for (const entry of batch) await this.#list(entry)
    }
    await this.#pool.close()
    await this.#reporter.finishOutput()
    return this.#reporter.failures.length === 0 ? 0 : 1
  }

  /** @param {import('./lists/entry.js').Entry} entry */
  async #list(entry) {
    const reporter = this.#reporter
    if (entry.problem) return reporter.failed(entry, { code: 'ERR_INVALID_ITEM', message: entry.problem })
    const failuresBefore = reporter.failures.length
    const files = this.#pool.list(entry, {
      onFailed: ({ item, cause }) => reporter.failed({ url: String(item.url), path: item.path }, cause),
      onNoMatch: ({ filteredOut }) => reporter.noMatch(entry, filteredOut),
      onTrace: this.#flags.verbose ? (line) => reporter.display.print(`* ${line}`) : undefined,
    })
    try {
      let count = 0
      for await (const file of files) {
        const written = reporter.print(this.#lineOf(file))
        if (++count % LINES_AT_ONCE === 0) await written
      }
    } catch (error) {
      if (reporter.failures.length === failuresBefore) reporter.failed(entry, error)
    }
  }

  /** @param {import('../index.js').FoundFile} file */
  #lineOf({ url, path, size, modified }) {
    if (this.#flags.ndjson || this.#flags.json)
      return JSON.stringify({ path, bytes: size, modified, url: showUrl(url) })
    return [printable(path), size ?? '-', modified?.toISOString().replace(/\.\d+/, '') ?? '-'].join('\t')
  }
}

/** A slow reader is waited for after so many. */
const LINES_AT_ONCE = 1024

module.exports = { Listing }
