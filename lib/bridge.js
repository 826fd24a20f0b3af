'use strict'

const { AsyncResource } = require('async_hooks')
// Taken now and from the module, so that a test's fake timers cannot stop a run.
const { setImmediate } = require('timers')
const { Command, Flag } = require('./wire.js')

/** @typedef {import('../binding.js').FailureFields} FailureFields */
/** @typedef {(code: number, a: number, b: number, failures: FailureFields[] | null) => unknown} Obey */

const SETTLED = Promise.resolve()

/** Carries events to the scheduler and its commands back, both in batches. */
class Bridge {
  /** Whether the scheduler has stopped starting things. Commands on their way may predate that. */
  halted = false

  #core
  #obey
  #context = new AsyncResource('pooledDownload')
  #events = new Float64Array(24)
  #length = 0
  #flushIsDue = false
  #turnIsOver = false
  /** @type {[Float64Array, FailureFields[] | null][]} */
  #batches = []

  /**
   * @param {import('../binding.js').Run} core
   * @param {Obey} obey
   */
  constructor(core, obey) {
    this.#core = core
    this.#obey = obey
  }

  listen() {
    this.#core.listen((commands, failures) => {
      if (this.#batches.push([commands, failures]) === 1) this.#context.runInAsyncScope(this.#dispatch, this)
    })
  }

  /**
   * @param {number} code
   * @param {number} [a]
   * @param {number} [b]
   */
  report(code, a = 0, b = 0) {
    this.#add(code, a, b)
    if (!this.#flushIsDue && this.#batches.length === 0) {
      this.#flushIsDue = true
      SETTLED.then(this.#flushOrYield)
    }
  }

  /**
   * For an event that may halt the run, so that nothing starts between it and the next batch.
   * @param {number} code
   * @param {number} [a]
   * @param {number} [b]
   */
  reportNow(code, a = 0, b = 0) {
    this.#add(code, a, b)
    this.flush()
  }

  flush(isNewTurn = false) {
    const flags = this.#core.step(this.#events, this.#length, isNewTurn)
    this.#length = 0
    this.halted = (flags & Flag.halted) !== 0
    this.#turnIsOver = (flags & Flag.turnIsOver) !== 0
  }

  /**
   * @param {number} code
   * @param {number} a
   * @param {number} b
   */
  #add(code, a, b) {
    if (this.#length === this.#events.length) {
      const larger = new Float64Array(this.#length * 4)
      larger.set(this.#events)
      this.#events = larger
    }
    this.#events[this.#length++] = code
    this.#events[this.#length++] = a
    this.#events[this.#length++] = b
  }

  #flushOrYield = () => {
    if (this.#turnIsOver) setImmediate(this.#flushDue, true)
    else this.#flushDue(false)
  }

  /** @param {boolean} isNewTurn */
  #flushDue = (isNewTurn) => {
    this.#flushIsDue = false
    if (this.#length > 0) this.flush(isNewTurn)
  }

  async #dispatch() {
    for (; this.#batches.length > 0; this.#batches.shift()) {
      const [commands, failures] = this.#batches[0]
      for (let at = 0; at < commands.length; at += 3) {
        this.#obey(commands[at], commands[at + 1], commands[at + 2], failures)
        // A download that has failed already gets to say so before the next one starts.
        if (commands[at] === Command.download) await SETTLED
      }
      // One more tick lets a save that resolves at once join the same report.
      await SETTLED
    }
    if (this.#length > 0 && !this.#flushIsDue) {
      this.#flushIsDue = true
      this.#flushOrYield()
    }
  }
}

module.exports = { Bridge, setImmediate }
