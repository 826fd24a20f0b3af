'use strict'

const { AsyncResource } = require('async_hooks')
// Taken now and from the module, so that a test's fake timers cannot stop a run.
const { setImmediate } = require('timers')
const { COMMAND_LENGTH, CommandCode, EVENT_LENGTH, FaultCode, Flag, NO_ITEM } = require('./addon.js')
const { attempt } = require('./attempt.js')
const { toAddonItem } = require('./item.js')

/** @typedef {(code: number, number: number, item: number, detail: any) => unknown} CarryOut */
/** @typedef {import('./errors.js').Hint} Hint */

const SETTLED = Promise.resolve()
const FIRST_WITH_DETAIL = CommandCode.Found
/** @type {Hint} */
const NO_HINT = { fault: FaultCode.Unknown, retryAfter: 0 }

/** Carries events to the scheduler and its commands back, both in batches. */
class Bridge {
  /** Whether the scheduler has stopped starting things. Commands on their way may predate that. */
  halted = false

  #core
  #carryOut
  #context = new AsyncResource('pooledDownload')
  #events = new Float64Array(8 * EVENT_LENGTH)
  #length = 0
  #flushIsDue = false
  #hasCalledUser = false
  /** @type {{ commands: Float64Array, details: any[] | null }[]} */
  #batches = []
  /** How far the first batch has been carried out. Its first number says where its commands end. */
  #commandAt = 1
  #detailAt = 0

  /**
   * @param {import('../binding.js').Run} core
   * @param {CarryOut} carryOut
   */
  constructor(core, carryOut) {
    this.#core = core
    this.#carryOut = carryOut
  }

  listen() {
    this.#core.listen((commands, details) => {
      if (this.#batches.push({ commands, details }) > 1) return
      this.#hasCalledUser = false
      this.#context.runInAsyncScope(this.#dispatch)
    })
  }

  /**
   * Calls a `download` or a `save`. If it fails at once, that is known before the next command is carried out.
   * @type {typeof attempt}
   */
  call(call, succeeded, failed) {
    this.#hasCalledUser = true
    attempt(call, succeeded, failed)
  }

  /**
   * @param {number} code
   * @param {number} [connection]
   * @param {number} [item]
   */
  report(code, connection = 0, item = NO_ITEM) {
    this.#add(code, connection, item)
    if (!this.#flushIsDue && this.#batches.length === 0) {
      this.#flushIsDue = true
      SETTLED.then(this.#flushIfDue)
    }
  }

  /**
   * For an event that may halt the run, so that nothing starts between it and the next batch.
   * @param {number} code
   * @param {number} [connection]
   * @param {number} [item]
   * @param {Hint} [hint] It is read only for a failure, and every failure comes this way.
   */
  reportNow(code, connection = 0, item = NO_ITEM, hint = NO_HINT) {
    const at = this.#add(code, connection, item)
    this.#events[at + 3] = hint.fault
    this.#events[at + 4] = hint.retryAfter
    this.flush()
  }

  flush() {
    const length = this.#length
    this.#length = 0
    this.#note(this.#core.step(this.#events, length))
  }

  /** @param {number} count Of the next items, if both ends are the user's. */
  count(count) {
    this.#note(this.#core.list(count))
  }

  /** @param {unknown[]} values The next items, if an end is built in. */
  supply(values) {
    this.#note(this.#core.supply(values.map(toAddonItem)))
  }

  /** @param {number} flags */
  #note(flags) {
    this.halted = (flags & Flag.Halted) !== 0
    if (flags & Flag.TurnIsOver) setImmediate(() => this.#core.resume())
  }

  /**
   * @param {number} code
   * @param {number} connection
   * @param {number} item
   * @returns {number} Where the event starts.
   */
  #add(code, connection, item) {
    if (this.#length === this.#events.length) {
      const larger = new Float64Array(this.#length * 4)
      larger.set(this.#events)
      this.#events = larger
    }
    const events = this.#events
    const at = this.#length
    events[at] = code
    events[at + 1] = connection
    events[at + 2] = item
    this.#length += EVENT_LENGTH
    return at
  }

  #flushIfDue = () => {
    this.#flushIsDue = false
    if (this.#length > 0) this.flush()
  }

  /** Not an async function, whose pauses cost more. */
  #dispatch = () => {
    while (this.#batches.length > 0) {
      const { commands, details } = this.#batches[0]
      while (!this.#hasCalledUser && this.#commandAt < commands[0]) {
        const at = this.#commandAt
        this.#commandAt += COMMAND_LENGTH
        const detail = commands[at] >= FIRST_WITH_DETAIL ? details?.[this.#detailAt++] : undefined
        this.#carryOut(commands[at], commands[at + 1], commands[at + 2], detail)
      }
      if (this.#hasCalledUser) {
        // What has settled already reacts before this goes on, and may make the next call.
        this.#hasCalledUser = false
        SETTLED.then(this.#dispatch)
        return
      }
      // Rust may now fill it again.
      commands[0] = 0
      this.#batches.shift()
      this.#commandAt = 1
      this.#detailAt = 0
    }
    this.#flushIfDue()
  }
}

module.exports = { Bridge }
