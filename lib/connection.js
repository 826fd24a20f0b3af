'use strict'

const { attempt } = require('./attempt.js')
const { hintOf, timeoutError } = require('./errors.js')
const { describe } = require('./text.js')
const { Event } = require('./wire.js')

/** Makes the calls on one of the user's connections, and reports how each ends. */
class Connection {
  /** @type {unknown} */
  closeError

  #run
  #slot
  /** @type {any} */
  #handle
  /**
   * The operation whose outcome is still wanted.
   * @type {'connect' | 'download' | 'close' | undefined}
   */
  #awaited
  #item = 0
  /** @type {unknown} */
  #value

  /**
   * @param {import('./run.js').Run} run
   * @param {number} slot
   */
  constructor(run, slot) {
    this.#run = run
    this.#slot = slot
  }

  open() {
    this.#awaited = 'connect'
    attempt(this.#run.connect, this.#opened, (error) => this.#refused(Event.connectFailed, error))
  }

  /** @param {any} handle */
  #opened = (handle) => {
    const { bridge } = this.#run
    // One that was given up on can arrive after the end, when nothing is listening any more.
    if (this.#awaited !== 'connect' || this.#run.isAborted) bridge.listen()
    this.#awaited = undefined
    this.#handle = handle
    try {
      if (typeof handle?.download !== 'function' || typeof handle.close !== 'function') {
        throw new TypeError(
          `Expected \`connect\` to give an object with \`download\` and \`close\` functions, got ${describe(handle)}`,
        )
      }
    } catch (error) {
      this.#run.interrupt(Event.faulted, error)
    }
    bridge.reportNow(Event.connected, this.#slot)
  }

  /**
   * @param {number} event
   * @param {unknown} error
   */
  #refused(event, error) {
    if (this.#awaited === 'connect') this.#run.lastRefusal = error
    this.#awaited = undefined
    this.#run.bridge.reportNow(event, this.#slot, hintOf(error).retryAfter)
  }

  /**
   * @param {number} item
   * @param {unknown} value
   */
  download(item, value) {
    this.#awaited = 'download'
    this.#item = item
    this.#value = value
    attempt(this.#callDownload, this.#downloaded, this.#downloadFailed)
  }

  #callDownload = () => this.#handle.download(this.#value)

  /** @param {unknown} contents */
  #downloaded = (contents) => {
    const run = this.#run
    if (this.#awaited !== 'download' || run.isAborted) return
    this.#awaited = undefined
    const { bridge, save } = run
    const item = this.#item
    const value = this.#value
    bridge.report(Event.downloaded, this.#slot)
    attempt(
      () => save(contents, value),
      () => {
        run.forget(item)
        bridge.report(Event.saved, this.#slot)
      },
      (error) => {
        run.failures.record(item, error)
        bridge.reportNow(Event.saveFailed, this.#slot, item)
      },
    )
  }

  /** @param {unknown} error */
  #downloadFailed = (error) => {
    if (this.#awaited !== 'download') return
    this.#awaited = undefined
    const { event, retryAfter } = hintOf(error)
    this.#run.failures.record(this.#item, error)
    this.#run.bridge.reportNow(event, this.#slot, retryAfter)
  }

  close() {
    this.#awaited = 'close'
    attempt(
      () => (typeof this.#handle?.close === 'function' ? this.#handle.close() : undefined),
      () => this.#closed(Event.closed),
      (error) => this.#closed(Event.closeFailed, error),
    )
  }

  /**
   * @param {number} event
   * @param {unknown} [error]
   */
  #closed(event, error) {
    if (this.#awaited !== 'close') return
    this.#awaited = undefined
    this.closeError = error
    this.#run.bridge.report(event, this.#slot)
  }

  /** @param {number | undefined} timeout */
  expire(timeout) {
    const operation = this.#awaited
    if (operation === undefined) return
    const error = timeoutError(`The ${operation} took longer than ${timeout} ms`)
    if (operation === 'connect') this.#refused(Event.connectAbandoned, error)
    else if (operation === 'download') this.#downloadFailed(error)
    else this.#closed(Event.closeFailed, error)
  }
}

module.exports = { Connection }
