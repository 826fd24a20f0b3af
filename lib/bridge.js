'use strict'

// Taken now and from the module, so that a test's fake timers cannot stop a run.
const { setImmediate } = require('timers')
const { COMMAND_LENGTH, CommandCode, EVENT_LENGTH, FaultCode, Flag, NONE } = require('./addon.js')
const { attempt } = require('./attempt.js')

/** @typedef {import('async_hooks').AsyncResource} Context */
/** @typedef {import('./errors.js').Hint} Hint */

/**
 * A pool, or a run on it.
 * @typedef {object} Recipient
 * @property {Context} context In which its callbacks are called.
 * @property {(code: number, number: number, item: number, detail: any) => unknown} carryOut
 */

const SETTLED = Promise.resolve()
const FIRST_WITH_DETAIL = CommandCode.Expire
/** @type {Hint} */
const NO_HINT = { fault: FaultCode.Unknown, retryAfter: 0 }

/** Carries events to the scheduler and its commands back, both in batches. */
class Bridge {
  /** Whether the scheduler has stopped starting things for every run. Commands on their way may predate that. */
  allHalted = false
  #pool
  #runs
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
   * The context in which the dispatching goes on.
   * @type {Context | undefined}
   */
  #ambient

  /**
   * @param {import('../binding.js').Pool} core
   * @param {Recipient} pool
   * @param {(Recipient | undefined)[]} runs By their numbers.
   */
  constructor(core, pool, runs) {
    this.core = core
    this.#pool = pool
    this.#runs = runs
  }

  listen() {
    this.core.listen((commands, details) => {
      if (this.#batches.push({ commands, details }) > 1) return
      this.#hasCalledUser = false
      this.#ambient = undefined
      this.#dispatch()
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
   * @param {number} run
   * @param {number} [connection]
   * @param {number} [item]
   */
  report(code, run, connection = 0, item = NONE) {
    this.#add(code, run, connection, item)
    if (!this.#flushIsDue && this.#batches.length === 0) {
      this.#flushIsDue = true
      SETTLED.then(this.flushIfDue)
    }
  }

  /**
   * For an event that may halt a run, so that nothing starts between it and the next batch. Returns whether it has.
   * @param {number} code
   * @param {number} run
   * @param {number} [connection]
   * @param {number} [item]
   * @param {Hint} [hint] It is read only for a failure, and every failure comes this way.
   */
  reportNow(code, run, connection = 0, item = NONE, hint = NO_HINT) {
    const at = this.#add(code, run, connection, item)
    this.#events[at + 4] = hint.fault
    this.#events[at + 5] = hint.retryAfter
    return this.flush(run)
  }

  /**
   * Returns whether the run has halted.
   * @param {number} run
   */
  flush(run) {
    const length = this.#length
    this.#length = 0
    return this.note(this.core.step(Math.max(run, 0), this.#events, length))
  }

  flushIfDue = () => {
    this.#flushIsDue = false
    if (this.#length > 0) this.flush(NONE)
  }

  /**
   * For what a step returns. Returns whether the run that was named has halted.
   * @param {number} flags
   */
  note(flags) {
    this.allHalted = (flags & Flag.AllHalted) !== 0
    if (flags & Flag.TurnIsOver) setImmediate(() => this.core.resume())
    return (flags & Flag.Halted) !== 0
  }

  /**
   * @param {number} code
   * @param {number} run
   * @param {number} connection
   * @param {number} item
   * @returns {number} Where the event starts.
   */
  #add(code, run, connection, item) {
    if (this.#length === this.#events.length) {
      const larger = new Float64Array(this.#length * 4)
      larger.set(this.#events)
      this.#events = larger
    }
    const events = this.#events
    const at = this.#length
    events[at] = code
    events[at + 1] = run
    events[at + 2] = connection
    events[at + 3] = item
    this.#length += EVENT_LENGTH
    return at
  }

  /** Whom the next command is for, if there is one. */
  #next() {
    while (this.#batches.length > 0) {
      const { commands } = this.#batches[0]
      if (this.#commandAt < commands[0]) {
        const run = commands[this.#commandAt + 1]
        return run < 0 ? this.#pool : (this.#runs[run] ?? this.#pool)
      }
      // Rust may now fill it again.
      commands[0] = 0
      this.#batches.shift()
      this.#commandAt = 1
      this.#detailAt = 0
    }
    return undefined
  }

  /** Not an async function, whose pauses cost more. */
  #dispatch = () => {
    const ambient = this.#ambient
    if (this.#hasCalledUser) return this.#pause()
    for (let recipient = this.#next(); recipient !== undefined; recipient = this.#next()) {
      const { context } = recipient
      if (context === ambient ? this.#carryOut(recipient) : context.runInAsyncScope(this.#carryOut, this, recipient))
        return
    }
    this.flushIfDue()
  }

  /**
   * Carries out the commands that come next for one recipient. Returns whether the dispatching has paused.
   * @param {Recipient} recipient
   */
  #carryOut(recipient) {
    while (!this.#hasCalledUser && this.#next() === recipient) {
      const { commands, details } = this.#batches[0]
      const at = this.#commandAt
      this.#commandAt += COMMAND_LENGTH
      const detail = commands[at] >= FIRST_WITH_DETAIL ? details?.[this.#detailAt++] : undefined
      recipient.carryOut(commands[at], commands[at + 2], commands[at + 3], detail)
    }
    if (!this.#hasCalledUser) return false
    this.#ambient = recipient.context
    this.#pause()
    return true
  }

  /** What has settled already reacts before the dispatching goes on, and may make the next call. */
  #pause() {
    this.#hasCalledUser = false
    SETTLED.then(this.#dispatch)
  }
}

module.exports = { Bridge }
