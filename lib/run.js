'use strict'

const addon = require('./addon.js')
const { checkCall } = require('./arguments.js')
const { attempt } = require('./attempt.js')
const { Bridge } = require('./bridge.js')
const { Connection } = require('./connection.js')
const { directorySessionOf } = require('./directory.js')
const { connectionFailed, errorFrom } = require('./errors.js')
const { Failures } = require('./failures.js')
const { httpSessionOf } = require('./http.js')
const { openList } = require('./list.js')
const { Command, Event, Outcome } = require('./wire.js')

/** @typedef {import('../index.js').Options<any>} Options */

/**
 * @typedef {object} Call
 * @property {() => unknown} connect
 * @property {(contents: any, item: any) => unknown} save
 * @property {unknown} list
 * @property {number} max
 * @property {Options} options
 * @property {string} connectionFailedMessage
 */

/** The JavaScript half of one call. It does what the scheduler says, and decides nothing. */
class Run {
  failures = new Failures()
  isAborted = false
  /** @type {unknown} */
  lastRefusal

  #list
  #http
  #directory
  #connectionFailedMessage
  #resolve
  #reject
  /** @type {Connection[]} */
  #connections = []
  /** @type {{ error: unknown } | undefined} */
  #interruption
  #totals = { total: 0, saved: 0 }
  /** @type {Set<Promise<void>>} */
  #observers = new Set()

  /**
   * @param {Call} call
   * @param {(value: undefined) => void} resolve
   * @param {(error: unknown) => void} reject
   */
  constructor({ connect, save, list, max, options, connectionFailedMessage }, resolve, reject) {
    this.#list = openList(list)
    this.#http = httpSessionOf(connect, connectionFailedMessage)
    this.#directory = directorySessionOf(save)
    this.#connectionFailedMessage = connectionFailedMessage
    this.#resolve = resolve
    this.#reject = reject
    this.options = options
    this.connect = this.#http?.connect ?? connect
    this.save = this.#directory?.save ?? save
    const core = new addon.Run(
      {
        max,
        length: this.#list.length,
        even: options.distribution !== 'fastest',
        timeout: options.timeout,
        retries: options.retries ?? 0,
        asksBeforeRetry: options.shouldRetry !== undefined,
        stopOnError: options.stopOnError ?? true,
        reports: options.onProgress !== undefined,
      },
      this.#http?.client,
      this.#directory?.directory,
    )
    this.bridge = new Bridge(core, this.#obey)
  }

  start() {
    const { signal } = this.options
    this.bridge.listen()
    if (signal?.aborted) return this.#abort()
    this.bridge.flush()
    signal?.addEventListener('abort', this.#abort)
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

  /** @param {unknown[]} values The next items of the list. Only `http()` needs to see them. */
  announce(values) {
    if (this.#http) this.bridge.supply(values)
    else for (const _ of values) this.bridge.report(Event.listed)
  }

  /** @param {number} item */
  forget(item) {
    this.#list.release(item)
    this.failures.forget(item)
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  #forgetRange(start, end) {
    for (let item = start; item < end; item++) this.forget(item)
  }

  #abort = () => {
    this.isAborted = true
    this.interrupt(Event.aborted, this.options.signal?.reason)
  }

  /** @type {import('./bridge.js').Obey} */
  #obey = (code, a, b, failures) => {
    switch (code) {
      case Command.download:
        return this.#download(a, b)
      case Command.nativeSaved:
        return this.#forgetRange(a, b)
      case Command.connect:
        return this.#open(a)
      case Command.close:
        return this.#connections[a].close()
      case Command.expire:
        return this.#connections[a]?.expire(this.options.timeout)
      case Command.read:
        return this.#list.read(a, this)
      case Command.askRetry:
        return this.#askRetry(a)
      case Command.giveUp:
        return this.#giveUp(a, b)
      case Command.nativeFailed:
        return (
          failures && this.failures.record(a, errorFrom(failures[b], this.#list.get(a), this.#connectionFailedMessage))
        )
      case Command.totals:
        return Object.assign(this.#totals, { total: a, saved: b })
      case Command.progress:
        return this.#reportProgress(a, b)
      case Command.settle:
        return this.#settle(a, b)
    }
  }

  /** @param {number} slot */
  #open(slot) {
    if (this.bridge.halted) return this.bridge.report(Event.skipped, slot)
    this.#connections[slot] = new Connection(this, slot)
    this.#connections[slot].open()
  }

  /**
   * @param {number} slot
   * @param {number} item
   */
  #download(slot, item) {
    if (this.bridge.halted) return this.bridge.report(Event.skipped, slot)
    const value = this.#list.get(item)
    // Downloads start in list order and end in any, so names are given out here.
    this.#directory?.claim(value)
    this.#connections[slot].download(item, value)
  }

  /** @param {number} item */
  #askRetry(item) {
    if (this.bridge.halted) return this.bridge.report(Event.retryAnswered, 0, item)
    const { shouldRetry } = this.options
    attempt(
      () => shouldRetry?.(this.failures.errorOf(item), this.#list.get(item)),
      (retry) => this.bridge.reportNow(Event.retryAnswered, retry ? 1 : 0, item),
      (error) => {
        this.interrupt(Event.faulted, error)
        this.bridge.report(Event.retryAnswered, 0, item)
      },
    )
  }

  /**
   * @param {number} item
   * @param {number} causeItem
   */
  #giveUp(item, causeItem) {
    const value = this.#list.get(item)
    const failure = this.failures.giveUp(item, causeItem, value, () => this.#directory?.claim(value))
    this.#notify(this.options.onFailed, failure)
    const overflow = this.failures.overflow()
    if (overflow) this.interrupt(Event.faulted, overflow)
  }

  /**
   * @param {number} failed
   * @param {number} connections
   */
  #reportProgress(failed, connections) {
    const bytes = (this.#http ?? this.#directory)?.byteCounts()
    this.#notify(this.options.onProgress, { ...this.#totals, failed, connections, ...bytes })
  }

  /**
   * The run does not wait for an observer to go on, but it does to settle.
   * @template T
   * @param {((news: T) => unknown) | undefined} observer
   * @param {T} news
   */
  #notify(observer, news) {
    if (observer === undefined) return
    /** @type {Promise<void>} */
    const call = new Promise((resolve) =>
      attempt(
        () => observer(news),
        resolve,
        (error) => resolve(this.interrupt(Event.faulted, error)),
      ),
    )
    this.#observers.add(call)
    call.then(() => this.#observers.delete(call))
  }

  /**
   * @param {number} outcome
   * @param {number} which
   */
  async #settle(outcome, which) {
    this.options.signal?.removeEventListener('abort', this.#abort)
    await Promise.all([this.#list.stop(), ...this.#observers])
    // The last `onProgress` can throw after the scheduler has found nothing wrong.
    if (outcome === Outcome.done && this.#interruption === undefined) this.#resolve(undefined)
    else this.#reject(this.#errorOf(outcome, which))
  }

  /**
   * @param {number} outcome
   * @param {number} which
   */
  #errorOf(outcome, which) {
    switch (outcome) {
      case Outcome.itemFailed:
        return this.failures.errorOf(which)
      case Outcome.someFailed:
        return this.failures.aggregate()
      case Outcome.connectionFailed:
        return connectionFailed(this.#connectionFailedMessage, this.lastRefusal)
      case Outcome.closeFailed:
        return this.#connections[which].closeError
      default:
        return this.#interruption?.error
    }
  }
}

/** @param {string} connectionFailedMessage */
function createPooledDownload(connectionFailedMessage) {
  /**
   * @param {Call['connect']} connect
   * @param {Call['save']} save
   * @param {unknown} list
   * @param {number} max
   * @param {Options} [given]
   * @returns {Promise<void>}
   */
  return function pooledDownload(connect, save, list, max, given = {}) {
    return new Promise((resolve, reject) => {
      const options = checkCall(connect, save, max, given)
      new Run({ connect, save, list, max, options, connectionFailedMessage }, resolve, reject).start()
    })
  }
}

module.exports = { Run, createPooledDownload }
