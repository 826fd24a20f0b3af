'use strict'

const { AsyncResource } = require('async_hooks')
const { CommandCode, EventCode, NONE } = require('./addon.js')
const { Bridge } = require('./bridge.js')
const { Connection } = require('./connection.js')
const { createCore } = require('./core.js')
const { DownloadError, errorFrom } = require('./errors.js')
const { openList } = require('./list.js')
const { Run } = require('./run.js')
const { clientOf } = require('./sources/index.js')

/** The JavaScript half of a pool. It does what the scheduler says, and decides nothing. */
class Pool {
  context = new AsyncResource('pooledDownload')
  /** @type {Connection[]} */
  connections = []
  /** @type {{ connect?: unknown, download?: unknown }} */
  lastErrors = {}
  /**
   * The runs whose calls have yet to settle.
   * @type {Set<Run>}
   */
  #unsettled = new Set()
  /**
   * Those that the scheduler knows, by their numbers.
   * @type {(Run | undefined)[]}
   */
  #runs = []
  /** @type {number[]} */
  #freeNumbers = []
  /** @type {Promise<{ error: unknown } | undefined> | undefined} */
  #closed
  /** @type {(failure: { error: unknown } | undefined) => void} */
  #onClosed = () => {}

  /**
   * @param {() => unknown} connect
   * @param {number} max
   * @param {import('../index.js').PoolOptions<any>} options
   */
  constructor(connect, max, options) {
    this.connect = connect
    this.client = clientOf(connect)
    this.bridge = new Bridge(createCore(this.client, max, options), this, this.#runs)
  }

  /**
   * Nothing is called back before the run has been started.
   * @param {import('./run.js').Call} call
   */
  begin(call) {
    // First, since reading it runs the user's code, which may call the pool.
    const list = openList(call.list)
    if (this.#closed) throw Object.assign(new DownloadError('The pool is closed'), { code: 'ERR_POOL_CLOSED' })
    // What is still to be reported may be of the run that last had the number.
    this.bridge.flushIfDue()
    const run = new Run(this, this.#freeNumbers.at(-1) ?? this.#runs.length, call, list)
    if (this.#runs.length === 0) this.bridge.listen()
    this.#freeNumbers.pop()
    this.#runs[run.id] = run
    this.#unsettled.add(run)
    return run
  }

  /** @param {Run} run One that the scheduler is done with. */
  release(run) {
    this.#runs[run.id] = undefined
    this.#freeNumbers.push(run.id)
  }

  /** @param {Run} run */
  settled(run) {
    this.#unsettled.delete(run)
  }

  /**
   * Whether another run has no file under way.
   * @param {Run} own
   */
  keepsOtherWaiting(own) {
    return this.#runs.some((run) => run !== undefined && run !== own && !run.isUnderWay())
  }

  /** @param {unknown} error */
  interruptAll(error) {
    for (const run of this.#unsettled) run.interrupt(EventCode.Faulted, error)
  }

  /** Resolves once every connection is closed, with the error of the first that failed to. */
  close() {
    this.#closed ??= new Promise((resolve) => {
      this.#onClosed = resolve
      if (this.#runs.length === 0) return resolve(undefined)
      this.bridge.reportNow(EventCode.Closing, NONE)
    })
    return this.#closed
  }

  /** Resolves once every call has settled. */
  async drain() {
    await Promise.allSettled([...this.#unsettled].map((run) => run.promise))
  }

  /** @type {import('./bridge.js').Recipient['carryOut']} */
  carryOut(code, id, item, detail) {
    switch (code) {
      case CommandCode.Connect:
        if (this.bridge.allHalted) return this.bridge.report(EventCode.Skipped, NONE, id)
        this.connections[id] = new Connection(this, id)
        return this.connections[id].open()
      case CommandCode.Verify:
        return this.connections[id].verify()
      case CommandCode.Close:
        return this.connections[id].close()
      case CommandCode.Ping:
        return this.connections[id]?.ping(item)
      case CommandCode.Expire:
        return this.connections[id]?.expire(item, detail)
      case CommandCode.End:
        return this.#onClosed(id === NONE ? undefined : { error: this.connections[id].closeError })
      case CommandCode.Crashed:
        this.#closed ??= Promise.resolve(undefined)
        this.#onClosed(undefined)
        for (const run of this.#runs) run?.crash(errorFrom(detail, undefined))
    }
  }
}

module.exports = { Pool }
