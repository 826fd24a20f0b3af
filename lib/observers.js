'use strict'

const { attempt } = require('./attempt.js')

/** The calls of `onProgress` and its like. A run goes on while they are at work, and waits for them to settle. */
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
   * @param {() => void} [heard] Called once the observer has dealt with it.
   */
  notify(observer, news, heard) {
    if (observer === undefined) return
    this.#unsettled++
    const settled = () => {
      heard?.()
      this.#settled()
    }
    attempt(() => observer(news), settled, this.#failed)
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
