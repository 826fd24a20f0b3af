'use strict'

const { AsyncResource } = require('async_hooks')
// Taken now and from the module, so that a test's fake timers cannot stop a run.
const { setImmediate } = require('timers')
const { toAddonItem } = require('./item.js')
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
      SETTLED.then(this.#flushIfDue)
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

  flush() {
    const length = this.#length
    this.#length = 0
    this.#heed(this.#core.step(this.#events, length))
  }

  /** @param {unknown[]} values The next items, for a run that has `http()`. */
  supply(values) {
    this.#heed(this.#core.supply(values.map(toAddonItem)))
  }

  /** @param {number} flags */
  #heed(flags) {
    this.halted = (flags & Flag.halted) !== 0
    if (flags & Flag.turnIsOver) setImmediate(() => this.#core.resume())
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

  #flushIfDue = () => {
    this.#flushIsDue = false
    if (this.#length > 0) this.flush()
  }

  async #dispatch() {
    for (; this.#batches.length > 0; this.#batches.shift()) {
      const [commands, failures] = this.#batches[0]
      for (let at = 0; at < commands.length; at += 3) {
        this.#obey(commands[at], commands[at + 1], commands[at + 2], failures)
        if (commands[at] === Command.download) {
          // A tick each for the download and its save: if one fails at once, the next must not start.
          await SETTLED
          await SETTLED
        }
      }
    }
    this.#flushIfDue()
  }
}

module.exports = { Bridge }
