'use strict'

// Taken now and from the module, so that a test's fake timers cannot stop a run.
const { setImmediate } = require('timers')
const { EventCode } = require('./addon.js')
const { ORIGINS, gatherOrigins } = require('./origins.js')
const { deleteRange } = require('./delete-range.js')
const { describe } = require('./text.js')

/**
 * What a list needs of its run.
 * @typedef {object} Run
 * @property {boolean} halted
 * @property {(values: unknown[]) => void} announce
 * @property {(event: number) => void} reportNow
 * @property {(event: number, error: unknown) => void} interrupt
 */

/** An endless iterable would otherwise fill the heap and crash the process. */
const MOST_ITEMS = 10_000_000

/** A list that was read whole at the call. */
class WholeList {
  #values
  #supplied = 0

  /** @param {Iterable<unknown>} iterable */
  constructor(iterable) {
    this.#values = copy(iterable)
    this.length = this.#values.length
  }

  /** @param {number} item */
  get(item) {
    return this.#values[item]
  }

  /**
   * @param {number} until
   * @param {Run} run
   */
  read(until, run) {
    run.announce(this.#values.slice(this.#supplied, until))
    this.#supplied = until
  }

  origins() {
    return [...gatherOrigins(this.#values)]
  }

  release() {}

  stop() {}
}

/** @param {Iterable<unknown>} iterable */
function copy(iterable) {
  const tooLong = () =>
    new RangeError(`Expected \`list\` to have at most ${MOST_ITEMS} items; pass an async iterable for more`)
  if (Array.isArray(iterable)) {
    if (iterable.length > MOST_ITEMS) throw tooLong()
    return Array.from(iterable)
  }
  const values = []
  for (const value of iterable) {
    if (values.push(value) > MOST_ITEMS) throw tooLong()
  }
  return values
}

/** An async iterable, read as far as the scheduler says. */
class StreamedList {
  length = undefined

  #iterator
  /** @type {Map<number, unknown>} */
  #values = new Map()
  #read = 0
  /** @type {unknown[]} */
  #unannounced = []
  /** @type {NodeJS.Immediate | undefined} */
  #announcement
  #until = 0
  #isReading = false
  #isOver = false

  /** @param {AsyncIterable<unknown>} iterable */
  constructor(iterable) {
    this.#iterator = iterable[Symbol.asyncIterator]()
    /** @returns {string[]} */
    this.origins = () => [...(Reflect.get(iterable, ORIGINS) ?? [])]
  }

  /** @param {number} item */
  get(item) {
    return this.#values.get(item)
  }

  /**
   * @param {number} first
   * @param {number} end
   */
  release(first, end) {
    deleteRange(this.#values, first, end)
  }

  /**
   * @param {number} until
   * @param {Run} run
   */
  async read(until, run) {
    this.#until = until
    if (this.#isReading || this.#isOver) return
    this.#isReading = true
    try {
      while (this.#read < this.#until && !run.halted && !this.#isOver) {
        const step = this.#takeThoseAtHand(run)
        if (step === undefined) break
        // Items that come in a burst are announced together.
        if (this.#unannounced.length > 0) this.#announcement ??= setImmediate(this.#announce, run)
        const { done, value } = await step
        if (done) {
          this.#end(run)
          run.reportNow(EventCode.ListEnded)
        } else {
          this.#take(value)
        }
      }
      this.#announce(run)
    } catch (error) {
      this.#end(run)
      run.interrupt(EventCode.ListFailed, error)
    }
    this.#isReading = false
  }

  /**
   * Returns the first step that has to be awaited or ends the list, if it comes to one.
   * @param {Run} run
   * @returns {IteratorResult<unknown> | Promise<IteratorResult<unknown>> | undefined}
   */
  #takeThoseAtHand(run) {
    while (this.#read < this.#until && !run.halted) {
      /** @type {any} */
      const step = this.#iterator.next()
      if (step.then || step.done) return step
      this.#take(step.value)
    }
    return undefined
  }

  /** @param {unknown} value */
  #take(value) {
    this.#values.set(this.#read++, value)
    this.#unannounced.push(value)
  }

  /** Lets the iterator clean up after a run that ended early. */
  stop() {
    if (this.#isOver) return
    this.#isOver = true
    // The run has failed already, and that error is the one to report.
    const returned = (async () => this.#iterator.return?.())().catch(() => {})
    // A generator answers `return` only after a pending `next`, which may be never.
    return this.#isReading ? undefined : returned
  }

  /** @param {Run} run */
  #end(run) {
    this.#announce(run)
    this.#isOver = true
  }

  /** @param {Run} run */
  #announce = (run) => {
    this.#announcement = undefined
    if (!this.#isOver && this.#unannounced.length > 0) run.announce(this.#unannounced.splice(0))
  }
}

/** @param {any} list */
function openList(list) {
  if (typeof list !== 'string' && !(list instanceof String)) {
    if (typeof list?.[Symbol.iterator] === 'function') return new WholeList(list)
    if (typeof list?.[Symbol.asyncIterator] === 'function') return new StreamedList(list)
  }
  throw new TypeError(`Expected \`list\` to be an array or another iterable of items, got ${describe(list)}`)
}

module.exports = { openList }
