'use strict'

const { deleteRange } = require('./delete-range.js')
const { defineHidden, withoutStack } = require('./errors.js')
const { urlOf } = require('./item.js')
const { messageOf, showUrl } = require('./text.js')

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

  /**
   * @param {number} first
   * @param {number} end
   */
  forget(first, end) {
    deleteRange(this.#errors, first, end)
  }

  /**
   * @param {number} item
   * @param {unknown} value
   * @param {{ path: string | undefined, isListed: boolean }} about
   */
  giveUp(item, value, { path, isListed }) {
    const cause = this.errorOf(item)
    const [reason, name] = [messageOf(cause), showUrl(urlOf(value))]
    const subject = isListed ? `Item ${item + 1} of the list` : 'An item'
    const message = `${subject} failed: ${reason}${name === '' || reason.includes(`(${name})`) ? '' : ` (${name})`}`
    const error = withoutStack(() => new Error(message, { cause }))
    // A URL may have a password.
    defineHidden(error, 'item', value)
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

module.exports = { Failures }
