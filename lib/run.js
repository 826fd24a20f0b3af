'use strict'

const { CommandCode, EventCode, OutcomeCode } = require('./addon.js')
const { checkCall } = require('./arguments.js')
const { attempt } = require('./attempt.js')
const { Bridge } = require('./bridge.js')
const { Connection } = require('./connection.js')
const { createCore } = require('./core.js')
const { deleteRange } = require('./delete-range.js')
const { directoryOf } = require('./directory.js')
const { connectionFailed, errorFrom } = require('./errors.js')
const { Failures } = require('./failures.js')
const { itemFrom } = require('./item.js')
const { openList } = require('./list.js')
const { Observers } = require('./observers.js')
const { Saver } = require('./saver.js')
const { clientOf } = require('./sources/index.js')

/** @typedef {import('../index.js').Options<any>} Options */

/**
 * @typedef {object} Call
 * @property {() => unknown} connect
 * @property {(contents: any, item: any) => unknown} save
 * @property {unknown} list
 * @property {number} max
 * @property {Options} options
 */

/** The JavaScript half of one call. It does what the scheduler says, and decides nothing. */
class Run {
  failures = new Failures()
  isAborted = false
  /** @type {unknown} */
  lastRefusal

  #list
  /**
   * The items from folders that are under way here.
   * @type {Map<number, unknown>}
   */
  #found = new Map()
  #ends
  #resolve
  #reject
  /** @type {Connection[]} */
  #connections = []
  /** @type {{ error: unknown } | undefined} */
  #interruption
  /**
   * Of the item that is given up next.
   * @type {string | undefined}
   */
  #path
  #observers = new Observers((error) => this.interrupt(EventCode.Faulted, error))

  /**
   * @param {Call} call
   * @param {(value: undefined) => void} resolve
   * @param {(error: unknown) => void} reject
   */
  constructor({ connect, save, list, max, options }, resolve, reject) {
    this.#list = openList(list)
    const client = clientOf(connect)
    this.#ends = { client, directory: directoryOf(save, client !== undefined) }
    this.#resolve = resolve
    this.#reject = reject
    this.options = options
    this.connect = connect
    const core = createCore(this.#ends, this.#list, max, options)
    this.bridge = new Bridge(core, this.#carryOut)
    this.saver = new Saver(this, save, this.#ends.directory && core.writer.bind(core))
  }

  start() {
    const { signal } = this.options
    this.bridge.listen()
    if (signal?.aborted) return this.#abort()
    if (this.#list.length && !this.#hasBuiltInEnd) this.bridge.count(this.#list.length)
    else this.bridge.flush()
    signal?.addEventListener('abort', this.#abort)
  }

  get #hasBuiltInEnd() {
    return Boolean(this.#ends.client || this.#ends.directory)
  }

  /**
   * Ends the run with an error that belongs to no item.
   * @param {number} event
   * @param {unknown} error
   */
  interrupt(event, error) {
    this.#interruption ??= { error }
    this.bridge.reportNow(event)
  }

  /** @param {unknown[]} values The next items of the list. */
  announce(values) {
    if (this.#hasBuiltInEnd) this.bridge.supply(values)
    else this.bridge.count(values.length)
  }

  /** @param {number} item */
  itemOf(item) {
    return this.#found.size > 0 && this.#found.has(item) ? this.#found.get(item) : this.#list.get(item)
  }

  /**
   * @param {import('../binding.js').FailureFields} failure
   * @param {number} item
   */
  errorFrom(failure, item) {
    const value = this.itemOf(item)
    return this.#ends.client?.errorFrom(failure, value) ?? errorFrom(failure, value)
  }

  /**
   * @param {number} item
   * @param {import('../binding.js').SavedFields} saved
   */
  tellSaved(item, { path, status, bytes }) {
    this.#observers.notify(this.options.onSaved, { item: this.itemOf(item), path, status, bytes }, this.#heard)
    this.forget(item)
  }

  #heard = () => this.bridge.report(EventCode.Heard)

  /** @param {number} first */
  forget(first, end = first + 1) {
    this.#release(first, end)
    this.failures.forget(first, end)
  }

  /** @param {number} first */
  #release(first, end = first + 1) {
    deleteRange(this.#found, first, end)
    this.#list.release(first, end)
  }

  #abort = () => {
    this.isAborted = true
    this.interrupt(EventCode.Aborted, this.options.signal?.reason)
    this.saver.stopAll(this.options.signal?.reason)
  }

  /** @type {import('./bridge.js').CarryOut} */
  #carryOut = (code, number, item, detail) => {
    switch (code) {
      case CommandCode.Download:
        if (this.bridge.halted) return this.bridge.report(EventCode.Skipped, number, item)
        return this.#connections[number].download(item, this.#list.get(item))
      case CommandCode.Buffer:
        return this.saver.save(number, item, detail, detail.length)
      case CommandCode.Stream:
        return this.saver.saveNativeStream(number, item, detail)
      case CommandCode.Released:
        return this.forget(number, item)
      case CommandCode.Saved:
        return this.tellSaved(item, detail)
      case CommandCode.Found:
        return this.#found.has(item) || this.#found.set(item, itemFrom(detail))
      case CommandCode.Connect:
        return this.#open(number)
      case CommandCode.Close:
        return this.#connections[number].close()
      case CommandCode.Ping:
        return this.#connections[number]?.ping(item)
      case CommandCode.Expire:
        return this.#connections[number]?.expire(item)
      case CommandCode.Read:
        return this.#list.read(number, this)
      case CommandCode.Failed:
        return this.failures.record(item, this.errorFrom(detail, item))
      case CommandCode.Named:
        this.#path = detail
        return
      case CommandCode.AskRetry:
        return this.#askRetry(item)
      case CommandCode.GiveUpWithServer:
        this.failures.blameServer(item)
        return this.#giveUp(item)
      case CommandCode.GiveUp:
        return this.#giveUp(item)
      case CommandCode.Progress:
        return this.#reportProgress(detail)
      case CommandCode.Trace:
        return this.#observers.notify(this.options.onTrace, detail)
      case CommandCode.Crashed:
        this.#interruption = { error: errorFrom(detail, undefined) }
        return this.#settle(OutcomeCode.Interrupted, item)
      case CommandCode.Settle:
        return this.#settle(number, item)
    }
  }

  /** @param {number} id */
  #open(id) {
    if (this.bridge.halted) return this.bridge.report(EventCode.Skipped, id)
    this.#connections[id] = new Connection(this, id)
    this.#connections[id].open()
  }

  /** @param {number} item */
  #askRetry(item) {
    if (this.bridge.halted) return this.bridge.report(EventCode.RetryDeclined, 0, item)
    const { shouldRetry } = this.options
    attempt(
      () => shouldRetry?.(this.failures.errorOf(item), this.itemOf(item)),
      (retry) => this.bridge.reportNow(retry ? EventCode.RetryGranted : EventCode.RetryDeclined, 0, item),
      (error) => {
        this.interrupt(EventCode.Faulted, error)
        this.bridge.report(EventCode.RetryDeclined, 0, item)
      },
    )
  }

  /** @param {number} item */
  #giveUp(item) {
    const failure = this.failures.giveUp(item, this.itemOf(item), {
      path: this.#path,
      isListed: !this.#found.has(item),
    })
    this.#path = undefined
    this.#release(item)
    this.#observers.notify(this.options.onFailed, failure)
    const overflow = this.failures.overflow()
    if (overflow) this.interrupt(EventCode.Faulted, overflow)
  }

  /** @param {import('../binding.js').ProgressFields} fields */
  #reportProgress({ downloaded, unchanged, skipped, leftOut, bytes, bytesLeft, waiting, ...counts }) {
    const { client, directory } = this.#ends
    this.#observers.notify(this.options.onProgress, {
      ...counts,
      ...(directory && { downloaded, unchanged, bytes }),
      ...(directory?.existing === 'skip' && { skipped }),
      ...(client && { bytes, bytesLeft }),
      ...(leftOut > 0 && { leftOut }),
      ...(waiting && { waiting }),
    })
  }

  /**
   * @param {number} outcome
   * @param {number} which
   */
  async #settle(outcome, which) {
    this.options.signal?.removeEventListener('abort', this.#abort)
    await Promise.all([this.#list.stop(), this.#observers.idle()])
    // The last `onProgress` can throw after the scheduler has found nothing wrong.
    if (outcome === OutcomeCode.Done && this.#interruption === undefined) this.#resolve(undefined)
    else this.#reject(this.#errorOf(outcome, which))
  }

  /**
   * @param {number} outcome
   * @param {number} which
   */
  #errorOf(outcome, which) {
    switch (outcome) {
      case OutcomeCode.ItemFailed:
        return this.failures.errorOf(which)
      case OutcomeCode.SomeFailed:
        return this.failures.aggregate()
      case OutcomeCode.ConnectionFailed:
        return connectionFailed(this.lastRefusal)
      case OutcomeCode.CloseFailed:
        return this.#connections[which].closeError
      default:
        return this.#interruption?.error
    }
  }
}

/**
 * @param {Call['connect']} connect
 * @param {Call['save']} save
 * @param {unknown} list
 * @param {number} max
 * @param {Options} [given]
 * @returns {Promise<void>}
 */
function pooledDownload(connect, save, list, max, given = {}) {
  return new Promise((resolve, reject) => {
    const options = checkCall(connect, save, max, given)
    new Run({ connect, save, list, max, options }, resolve, reject).start()
  })
}

module.exports = { Run, pooledDownload }
