'use strict'

const { EventCode, NONE } = require('./addon.js')
const { attempt } = require('./attempt.js')
const { hintOf, timeoutError } = require('./errors.js')
const { discardStream, isStream } = require('./streams.js')
const { describe } = require('./text.js')

/**
 * What a connection needs of its pool.
 * @typedef {object} Owner
 * @property {import('./bridge.js').Bridge} bridge
 * @property {() => unknown} connect
 * @property {(error: unknown) => void} interruptAll
 * @property {{ connect?: unknown, download?: unknown }} lastErrors
 */

/**
 * What it needs of the run whose file it carries.
 * @typedef {object} Customer
 * @property {boolean} isAborted
 * @property {import('./saver.js').Saver} saver
 * @property {import('./saver.js').Host['report']} report
 * @property {import('./saver.js').Host['downloadFailed']} downloadFailed
 */

/** Makes the calls on one of the user's connections, and reports how each ends. */
class Connection {
  /** @type {unknown} */
  closeError
  #pool
  #id
  /** @type {any} */
  #handle
  /**
   * The operation whose outcome is still wanted.
   * @type {'connect' | 'isUsable' | 'download' | 'stream' | 'close' | undefined}
   */
  #awaited
  /** @type {Customer | undefined} */
  #run
  #item = NONE
  /** @type {unknown} */
  #value

  /**
   * @param {Owner} pool
   * @param {number} id
   */
  constructor(pool, id) {
    this.#pool = pool
    this.#id = id
  }

  /** @param {'connect' | 'isUsable' | 'close'} operation */
  #begin(operation) {
    this.#awaited = operation
    this.#item = NONE
    this.#run = undefined
  }

  /** @param {number} event */
  #report(event) {
    this.#pool.bridge.report(event, NONE, this.#id)
  }

  open() {
    this.#begin('connect')
    attempt(this.#pool.connect, this.#opened, (error) => this.#refused(EventCode.ConnectFailed, error))
  }

  /** @param {any} handle */
  #opened = (handle) => {
    const { bridge } = this.#pool
    // One that was given up on can arrive after the end, when nothing is listening any more.
    if (this.#awaited !== 'connect' || bridge.allHalted) bridge.listen()
    this.#awaited = undefined
    this.#handle = handle
    try {
      if (typeof handle?.download !== 'function' || typeof handle.close !== 'function') {
        throw new TypeError(
          `Expected \`connect\` to give an object with \`download\` and \`close\` functions, got ${describe(handle)}`,
        )
      }
      if (typeof handle.isUsable === 'function') this.#report(EventCode.Verifiable)
    } catch (error) {
      this.#pool.interruptAll(error)
      this.#report(EventCode.Connected)
      return bridge.reportNow(EventCode.Lost, NONE, this.#id)
    }
    return bridge.reportNow(EventCode.Connected, NONE, this.#id)
  }

  /**
   * @param {number} event
   * @param {unknown} error
   */
  #refused(event, error) {
    if (this.#awaited === 'connect') this.#pool.lastErrors.connect = error
    this.#awaited = undefined
    this.#pool.bridge.reportNow(event, NONE, this.#id, NONE, hintOf(error))
  }

  verify() {
    this.#begin('isUsable')
    attempt(
      () => this.#handle.isUsable(),
      this.#verified,
      () => this.#verified(false),
    )
  }

  /** @param {unknown} isUsable */
  #verified = (isUsable) => {
    if (this.#awaited !== 'isUsable') return
    this.#awaited = undefined
    this.#report(isUsable ? EventCode.Usable : EventCode.Unusable)
  }

  /**
   * @param {Customer} run
   * @param {number} item
   * @param {unknown} value
   */
  download(run, item, value) {
    this.#awaited = 'download'
    this.#run = run
    this.#item = item
    this.#value = value
    this.#pool.bridge.call(this.#callDownload, this.#downloaded, this.#downloadFailed)
  }

  #callDownload = () => {
    const value = this.#value
    this.#value = undefined
    return this.#handle.download(value)
  }

  /** @param {unknown} contents */
  #downloaded = (contents) => {
    const run = this.#run
    if (this.#awaited !== 'download' || run === undefined || run.isAborted) return discardStream(contents)
    this.#awaited = undefined
    if (isStream(contents)) {
      this.#awaited = 'stream'
      run.report(EventCode.Streaming, this.#id, this.#item)
      run.saver.saveStream(this.#id, this.#item, contents)
    } else {
      this.#run = undefined
      run.report(EventCode.Downloaded, this.#id, this.#item)
      run.saver.save(this.#id, this.#item, contents)
    }
  }

  /** @param {unknown} error */
  #downloadFailed = (error) => {
    if (this.#awaited !== 'download') return
    this.#awaited = undefined
    this.#run?.downloadFailed(EventCode.DownloadFailed, this.#id, this.#item, error)
  }

  close() {
    this.#begin('close')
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
    this.#handle = undefined
    this.closeError = error
    this.#report(event)
  }

  /** @param {number} item */
  ping(item) {
    if (this.#awaited === undefined || this.#item !== item) return
    if (item === NONE) this.#report(EventCode.Running)
    else this.#run?.report(EventCode.Running, this.#id, item)
  }

  /**
   * @param {number} item
   * @param {string} limit In milliseconds.
   */
  expire(item, limit) {
    const operation = this.#awaited
    if (operation === undefined || this.#item !== item) return
    const error = timeoutError(`The ${operation === 'stream' ? 'download' : operation} took longer than ${limit} ms`)
    if (operation === 'connect') this.#refused(EventCode.ConnectAbandoned, error)
    else if (operation === 'isUsable') this.#verified(false)
    else if (operation === 'stream') this.#run?.saver.stop(this.#id, error)
    else if (operation === 'close') this.#closed(EventCode.CloseFailed, error)
    else {
      // Whatever `isUsable` may say, it is still at work on this file.
      this.#report(EventCode.Lost)
      this.#downloadFailed(error)
    }
  }
}

module.exports = { Connection }
