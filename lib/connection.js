'use strict'

const { EventCode, NO_ITEM } = require('./addon.js')
const { attempt } = require('./attempt.js')
const { hintOf, timeoutError } = require('./errors.js')
const { discardStream, isStream } = require('./streams.js')
const { describe } = require('./text.js')

/** Makes the calls on one of the user's connections, and reports how each ends. */
class Connection {
  /** @type {unknown} */
  closeError

  #run
  #id
  /** @type {any} */
  #handle
  /**
   * The operation whose outcome is still wanted.
   * @type {'connect' | 'download' | 'stream' | 'close' | undefined}
   */
  #awaited
  #item = NO_ITEM
  /** @type {unknown} */
  #value

  /**
   * @param {import('./run.js').Run} run
   * @param {number} id
   */
  constructor(run, id) {
    this.#run = run
    this.#id = id
  }

  /**
   * @param {'connect' | 'download' | 'close'} operation
   * @param {number} item
   */
  #begin(operation, item) {
    this.#awaited = operation
    this.#item = item
    if (this.#run.options.timeout !== undefined) this.ping(item)
  }

  open() {
    this.#begin('connect', NO_ITEM)
    attempt(this.#run.connect, this.#opened, (error) => this.#refused(EventCode.ConnectFailed, error))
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
      this.#run.interrupt(EventCode.Faulted, error)
    }
    bridge.reportNow(EventCode.Connected, this.#id)
  }

  /**
   * @param {number} event
   * @param {unknown} error
   */
  #refused(event, error) {
    if (this.#awaited === 'connect') this.#run.lastRefusal = error
    this.#awaited = undefined
    this.#run.bridge.reportNow(event, this.#id, NO_ITEM, hintOf(error))
  }

  /**
   * @param {number} item
   * @param {unknown} value
   */
  download(item, value) {
    this.#begin('download', item)
    this.#value = value
    this.#run.bridge.call(this.#callDownload, this.#downloaded, this.#downloadFailed)
  }

  #callDownload = () => this.#handle.download(this.#value)

  /** @param {unknown} contents */
  #downloaded = (contents) => {
    const { bridge, saver, isAborted } = this.#run
    if (this.#awaited !== 'download' || isAborted) return discardStream(contents)
    this.#awaited = undefined
    if (isStream(contents)) {
      this.#awaited = 'stream'
      bridge.report(EventCode.Streaming, this.#id, this.#item)
      saver.saveStream(this.#id, this.#item, contents)
    } else {
      bridge.report(EventCode.Downloaded, this.#id, this.#item)
      saver.save(this.#id, this.#item, contents)
    }
  }

  /** @param {unknown} error */
  #downloadFailed = (error) => {
    if (this.#awaited !== 'download') return
    this.#awaited = undefined
    this.#run.failures.recordDownload(this.#item, error)
    this.#run.bridge.reportNow(EventCode.DownloadFailed, this.#id, this.#item, hintOf(error))
  }

  close() {
    this.#begin('close', NO_ITEM)
    attempt(
      () => (typeof this.#handle?.close === 'function' ? this.#handle.close() : undefined),
      () => this.#closed(EventCode.Closed),
      (error) => this.#closed(EventCode.CloseFailed, error),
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
    this.#run.bridge.report(event, this.#id)
  }

  /** @param {number} item */
  ping(item) {
    if (this.#awaited !== undefined && this.#item === item) this.#run.bridge.report(EventCode.Running, this.#id, item)
  }

  /** @param {number} item */
  expire(item) {
    const operation = this.#awaited
    if (operation === undefined || this.#item !== item) return
    const what = operation === 'stream' ? 'download' : operation
    const error = timeoutError(`The ${what} took longer than ${this.#run.options.timeout} ms`)
    if (operation === 'connect') this.#refused(EventCode.ConnectAbandoned, error)
    else if (operation === 'download') this.#downloadFailed(error)
    else if (operation === 'stream') this.#run.saver.stop(this.#id, error)
    else this.#closed(EventCode.CloseFailed, error)
  }
}

module.exports = { Connection }
