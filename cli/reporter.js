'use strict'

const { printable, showUrl } = require('../lib/text.js')
const { Display } = require('./display.js')
const { plural } = require('./format.js')
const { printResult } = require('./output.js')

/** A quiet run that succeeds never loads it. */
const report = () => require('./report.js')

/** @typedef {import('./lists/entry.js').Entry} Entry */
/** @typedef {import('./report.js').Failure} Failure */

/** These fail all of a server's files alike. */
const SERVER_CODES = ['ERR_CONNECTION_FAILED', 'ERR_HOST_KEY', 'ERR_LOGIN', 'ERR_PROXY', 'ERR_SERVER_BUSY', 'ERR_TLS']

/** Tells what becomes of each file, and of the run. */
class Reporter {
  #flags
  /** @type {Map<string, { server: string, reason: string, untold: number }>} */
  #serverFailures = new Map()
  #unprinted = ''
  /** @type {Promise<unknown> | undefined} */
  #written
  /** @type {Promise<unknown>} */
  #outputError = Promise.resolve()
  display = new Display()
  /** @type {Failure[]} */
  failures = []
  planned = 0
  plannedBytes = 0
  /** The planned files whose length is not known. */
  unsized = 0
  uncovered = 0

  /** @param {import('./flags.js').Flags} flags */
  constructor(flags) {
    this.#flags = flags
  }

  /**
   * Settles once its line has been written, so that a slow reader slows the run.
   * @param {import('../index.js').ItemResult<Entry>} saved
   */
  saved({ item: { url, line }, path = '', status, bytes }) {
    if (status === 'planned') {
      this.planned++
      this.plannedBytes += bytes ?? 0
      this.unsized += Number(bytes === undefined)
    }
    if (this.#flags.ndjson) this.print(JSON.stringify({ status, url: showUrl(url), path, line, bytes }))
    else if (status === 'planned' && !this.#flags.json) this.print(`${printable(path)}\t${showUrl(url)}`)
    return this.#written
  }

  /**
   * @param {Entry} entry
   * @param {any} error
   */
  failed(entry, error) {
    const advice = require('./advice.js').adviceFor(error, entry.url, this.#flags)
    const message = `${report().explain(error)}${advice ? `. ${advice}` : ''}`
    const failure = { entry, code: error.code, status: error.status, keptAs: error.keptAs, message }
    this.failures.push(failure)
    if (!this.#isRepeat(entry, error)) this.display.print(report().lineAbout(entry, failure.message))
    if (this.#flags.ndjson) {
      const { status: serverStatus, ...rest } = report().failureJson(failure)
      this.print(JSON.stringify({ status: 'failed', ...rest, serverStatus }))
    }
  }

  /** @param {import('../index.js').Removal} removal */
  removed({ action, url, path = '', movedTo }) {
    const isPlanned = this.#flags['dry-run']
    if (this.#flags.ndjson) {
      return this.print(
        JSON.stringify({ status: isPlanned ? 'planned-removal' : action, action, url: showUrl(url), path, movedTo }),
      )
    }
    const line = `Would ${action.slice(0, -1)} ${action === 'deleted' ? printable(path) : showUrl(url)}`
    if (isPlanned && !this.#flags.json) return this.print(line)
    return this.#flags.verbose && action === 'deleted' && this.display.print(`* Deleted ${printable(path)}`)
  }

  /**
   * @param {{ url: unknown }} folder
   * @param {number} filteredOut
   */
  noMatch({ url }, filteredOut) {
    const why = filteredOut > 0 ? `the filters left out all ${filteredOut} of its entries` : 'it has no files'
    this.hint(`Nothing matched in ${showUrl(String(url))}: ${why}`)
  }

  /** @param {string} text */
  hint(text) {
    if (!this.#flags.quiet) this.display.print(`pooled-download: ${text}`)
  }

  /** @param {Entry} entry */
  notCovered(entry) {
    this.uncovered++
    this.display.print(report().lineAbout(entry, `Not covered by --checksums (${showUrl(entry.url)})`))
  }

  /**
   * Rejects if standard output could not be written.
   * @param {import('./report.js').Summary} summary
   */
  async conclude(summary) {
    this.display.removeBar()
    for (const { server, reason, untold } of this.#serverFailures.values()) {
      if (untold === 0) continue
      this.display.print(`pooled-download: ${plural(untold, 'more file')} on ${server} failed the same way: ${reason}`)
    }
    if (this.#flags.json) this.print(report().summaryJson(summary))
    await this.finishOutput().finally(() => {
      if (!this.#flags.json && (!this.#flags.quiet || summary.stoppedBy))
        this.display.print(report().summaryLine(summary))
    })
  }

  /** Rejects if standard output could not be written. */
  async finishOutput() {
    this.#flush()
    const error = await this.#outputError
    if (error) throw error
  }

  /**
   * Whether this failure of a whole server has been told already.
   * @param {Entry} entry
   * @param {import('../index.js').DownloadError} error
   */
  #isRepeat({ url }, { code, status, reason }) {
    if (!(SERVER_CODES.includes(code) || status === 401) || !URL.canParse(url)) return false
    const server = new URL(url).host
    const key = `${server} ${reason}`
    const known = this.#serverFailures.get(key)
    if (known) known.untold++
    else this.#serverFailures.set(key, { server, reason: printable(reason).split('. ')[0], untold: 0 })
    return known !== undefined
  }

  /**
   * Lines that come together take one write.
   * @param {string} line
   */
  print(line) {
    if (this.#unprinted === '') this.#written = new Promise(setImmediate).then(() => this.#flush())
    this.#unprinted += `${line}\n`
    return this.#written
  }

  #flush() {
    if (this.#unprinted === '') return undefined
    if (process.stdout.isTTY) this.display.removeBar()
    const error = printResult(this.#unprinted).catch((error) => error)
    this.#outputError = this.#outputError.then((earlier) => earlier ?? error)
    this.#unprinted = ''
    return error
  }
}

module.exports = { Reporter }
