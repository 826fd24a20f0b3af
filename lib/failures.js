'use strict'

const { failureOf, restate, withoutStack } = require('./errors.js')
const { messageOf } = require('./text.js')

/** @typedef {import('../index.js').ItemFailure} ItemFailure */

/** Each is kept until the end, in about 1 KiB, so a long enough list would fill the heap. */
const MOST_FAILURES = 1_000_000

/** The errors of a run's items. They stay on this side, which keeps their identity. */
class Failures {
  /** @type {Map<number, unknown>} */
  #errors = new Map()
  /** @type {[number, ItemFailure][]} */
  #givenUp = []

  /**
   * @param {number} item
   * @param {unknown} error
   */
  record(item, error) {
    this.#errors.set(item, error)
  }

  /** @param {number} item */
  errorOf(item) {
    return this.#errors.get(item)
  }

  /** @param {number} item */
  forget(item) {
    if (this.#errors.size > 0) this.#errors.delete(item)
  }

  /**
   * @param {number} item
   * @param {number} causeItem Another item, if this one is given up because its server is.
   * @param {unknown} value
   * @param {() => string | null | undefined} findPath
   */
  giveUp(item, causeItem, value, findPath) {
    const cause = causeItem === item ? this.errorOf(item) : restate(this.errorOf(causeItem), value)
    const message = `Item ${item + 1} of the list failed: ${messageOf(cause)}`
    const error = withoutStack(() => new Error(message, { cause }))
    // Not enumerable, so that printing the error does not print a URL's password.
    Object.defineProperty(error, 'item', { value, writable: true, configurable: true })
    const path = failureOf(cause)?.code === 'ERR_INVALID_ITEM' ? undefined : findPath()
    const failure = /** @type {ItemFailure} */ (Object.assign(error, path ? { path } : {}))
    this.#givenUp.push([item, failure])
    return failure
  }

  /** The error that ends the run, when the last file given up was one too many. */
  overflow() {
    if (this.#givenUp.length !== MOST_FAILURES + 1) return undefined
    return new RangeError(`More than ${MOST_FAILURES} files failed`, { cause: this.aggregate() })
  }

  aggregate() {
    const errors = this.#givenUp.sort(([a], [b]) => a - b).map(([, failure]) => failure)
    return new AggregateError(errors, `${errors.length} ${errors.length === 1 ? 'file' : 'files'} failed`)
  }
}

module.exports = { Failures, MOST_FAILURES }
