'use strict'

const { pooledDownload, http, toDirectory } = require('../../index.js')
const { MOST_FAILURES } = require('../failures.js')
const { Display } = require('./display.js')
const { FailedList } = require('./failed-list.js')
const { flatten } = require('./flatten.js')
const { ListReader } = require('./list-reader.js')
const { printResult } = require('./output.js')
const { explain, failureLine, summaryJson, summaryLine } = require('./report.js')

/** @typedef {import('./list-format.js').Entry} Entry */
/** @typedef {import('./report.js').Failure} Failure */

/** The shell's convention: 128 and the signal's number. */
const STATUS_AFTER = { SIGINT: 130, SIGTERM: 143 }

/** One run of the command line. The constructor throws for wrong usage. */
class Download {
  #options
  #connect
  #save
  #lists
  #failedList
  #display = new Display()
  #controller = new AbortController()
  /** @type {Failure[]} */
  #failures = []
  /** @type {import('../../index.js').Progress} */
  #progress = { total: 0, saved: 0, failed: 0, connections: 0 }
  /** @type {number | undefined} */
  #total
  #hasReadAll = false
  #isCounting = false
  /** @type {number | undefined} */
  #signalStatus

  /** @param {ReturnType<typeof import('./options.js').parseOptions>} options */
  constructor(options) {
    this.#options = options
    this.#connect = http(options.http)
    this.#save = toDirectory(options.dir, options.directory)
    this.#lists = options.inputs.map((path) => new ListReader(path))
    this.#failedList = options.failed === undefined ? undefined : new FailedList(options.failed, this.#lists)
  }

  /** Returns the exit status. */
  async run() {
    const options = this.#options
    for (const [name, status] of Object.entries(STATUS_AFTER)) {
      // Once only, so that a second Ctrl-C ends the process at once.
      process.once(name, () => {
        this.#signalStatus = status
        this.#controller.abort(new Error('Interrupted'))
      })
    }
    const error = await pooledDownload(this.#connect, this.#save, flatten(this.#batches()), options.jobs, {
      signal: this.#controller.signal,
      retries: options.retries,
      stopOnError: options['fail-fast'] === true,
      distribution: options.even ? 'even' : 'fastest',
      onProgress: (progress) => this.#show(progress),
      onFailed: ({ item, path, cause }) => {
        const { code, status } = /** @type {import('../../index.js').DownloadError} */ (cause)
        this.#fail({ entry: { ...item, path: path ?? item.path }, code, status, message: explain(cause) })
      },
    }).catch((/** @type {Error} */ error) => error)
    this.#isCounting = false
    for (const list of this.#lists) list.close()
    return this.#conclude(error ?? undefined)
  }

  /** @param {Error | undefined} error */
  async #conclude(error) {
    const { total, saved, failed, bytes = 0 } = this.#progress
    const isComplete = this.#hasReadAll && saved + failed === total
    const reason = explain(error)
    const isReported = this.#failures.some(({ message }) => message === reason)
    const stoppedBy = isComplete ? undefined : isReported ? 'Stopped at the first failure' : reason
    const summary = { saved, failures: this.#failures, bytes, seconds: this.#display.seconds, stoppedBy }
    const { json, quiet } = this.#options
    this.#display.removeBar()
    try {
      if (json) await printResult(`${summaryJson(summary)}\n`)
      else if (!quiet || stoppedBy) this.#display.print(summaryLine(summary))
    } finally {
      this.#failedList?.write(summary)
    }
    return this.#signalStatus ?? (isComplete && this.#failures.length === 0 ? 0 : 1)
  }

  /** @returns {AsyncGenerator<Entry[]>} */
  async *#batches() {
    yield this.#options.urls.map((url) => ({ url }))
    for (const list of this.#lists) {
      for await (const batch of list.batches()) {
        yield batch.filter(this.#isUsable)
        // A long stretch of bad lines must not keep Ctrl-C waiting.
        if (batch.at(-1)?.problem !== undefined) await new Promise(setImmediate)
        if (this.#controller.signal.aborted) return
      }
    }
    this.#hasReadAll = true
  }

  /** @param {Entry} entry */
  #isUsable = (entry) => {
    if (entry.problem === undefined) return true
    this.#fail({ entry, code: 'ERR_INVALID_ITEM', message: entry.problem })
    if (this.#options['fail-fast']) throw new Error(entry.problem)
    if (this.#failures.length > MOST_FAILURES) throw new Error(`More than ${MOST_FAILURES} lines failed`)
    return false
  }

  /** @param {Failure} failure */
  #fail(failure) {
    this.#failures.push(failure)
    this.#display.print(failureLine(failure))
  }

  /** @param {import('../../index.js').Progress} progress */
  #show(progress) {
    this.#progress = progress
    if (this.#options.quiet || this.#options.json || !this.#display.isDue) return
    if (!this.#hasReadAll && !this.#isCounting) this.#count().catch(() => {})
    this.#display.update(progress, this.#hasReadAll ? progress.total : this.#total, this.#failures.length)
  }

  /** The run reads only a little ahead, so the total for the display takes a pass of its own. */
  async #count() {
    this.#isCounting = true
    if (!this.#lists.every((list) => list.canBeReadTwice)) return
    let total = this.#options.urls.length
    for (const list of this.#lists) {
      for await (const batch of list.batches()) {
        total += batch.filter((entry) => entry.problem === undefined).length
        await new Promise(setImmediate)
        if (!this.#isCounting) return
      }
    }
    this.#total = total
  }
}

module.exports = { Download }
