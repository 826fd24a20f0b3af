'use strict'

const { attempt } = require('./attempt.js')

/** The calls of `onProgress` and its like. A run does not wait for one to go on, but it does to settle. */
class Observers {
  #unsettled = 0
  /** @type {(() => void) | undefined} */
  #onIdle
  #onError

  /** @param {(error: unknown) => void} onError */
  constructor(onError) {
    this.#onError = onError
  }

  /**
   * @template T
   * @param {((news: T) => unknown) | undefined} observer
   * @param {T} news
   */
  notify(observer, news) {
    if (observer === undefined) return
    this.#unsettled++
    attempt(() => observer(news), this.#settled, this.#failed)
  }

  /** @returns {Promise<void> | undefined} */
  idle() {
    if (this.#unsettled === 0) return undefined
    return new Promise((resolve) => {
      this.#onIdle = resolve
    })
  }

  #settled = () => {
    if (--this.#unsettled === 0) this.#onIdle?.()
  }

  /** @param {unknown} error */
  #failed = (error) => {
    this.#onError(error)
    this.#settled()
  }
}

module.exports = { Observers }
