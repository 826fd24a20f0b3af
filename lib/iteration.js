'use strict'

// Taken now and from the module, so that a test's fake timers cannot stop a run.
const { setTimeout: sleep } = require('timers/promises')
const { EventCode, FIRST_FOUND } = require('./addon.js')
const { Loan } = require('./loan.js')
const { isStream } = require('./streams.js')

/** @typedef {{ item: number, result?: any, loan?: Loan, hasFailed?: boolean }} Entry Without a result, it is passed over. */

/** The most bytes of later streams that are read into memory, to free a connection for the file whose turn it is. */
const MOST_SPOOLED = 2 ** 30
const LOOK_INTERVAL = 50

/** The files of a run, on their way to a `for await` loop. */
class Iteration {
  /**
   * What has arrived and not been taken, in the order of its arrival.
   * @type {Map<number, Entry>}
   */
  #entries = new Map()
  /** In list order: the next of the listed items, and of those found in folders. */
  #cursors = [0, Number(FIRST_FOUND)]
  /** @type {Set<Loan>} */
  #loans = new Set()
  #isDiscarding = false
  /** @type {(() => void) | undefined} */
  #wake
  #options

  /** @param {{ isOrdered: boolean, stopsOnError: boolean, patience: number }} options */
  constructor(options) {
    this.#options = options
  }

  /** @type {import('./saver.js').Receive} */
  receive = (contents, value, item) => {
    const loan = isStream(contents) ? new Loan(contents) : undefined
    if (loan) this.#loans.add(loan)
    this.#add({ item, result: { item: value, contents }, loan })
    return loan?.done.finally(() => this.#loans.delete(loan))
  }

  /** @type {NonNullable<import('./run.js').Reader['saved']>} */
  saved = (result, item) => this.#add({ item, result })

  /** @type {NonNullable<import('./run.js').Reader['passed']>} */
  passed = (item, hasFailed) => {
    // A stream that broke has had its turn.
    if (!this.#streamed.delete(item)) this.#add({ item, hasFailed })
  }

  /** @type {Set<number>} */
  #streamed = new Set()

  /** @param {unknown} [reason] */
  aborted = (reason) => {
    this.#discard()
    for (const loan of this.#loans) loan.withdraw(reason)
  }

  #discard() {
    this.#isDiscarding = true
    for (const { loan } of this.#entries.values()) loan?.withdraw()
    this.#entries.clear()
  }

  /** @param {Entry} entry */
  #add(entry) {
    if (this.#isDiscarding) return entry.loan?.withdraw()
    entry.loan?.done.catch(() => this.#streamed.add(entry.item))
    this.#entries.set(entry.item, entry)
    this.#wake?.()
  }

  #take() {
    const [listed, found] = this.#cursors
    const entry = this.#options.isOrdered
      ? (this.#entries.get(listed) ?? this.#entries.get(found))
      : this.#entries.values().next().value
    if (entry === undefined) return undefined
    this.#entries.delete(entry.item)
    this.#cursors[Number(entry.item >= FIRST_FOUND)]++
    return entry
  }

  /** @param {() => import('./run.js').Run} begin Called when the loop first asks. */
  async *results(begin) {
    const run = begin()
    let isOver = false
    const ended = () => {
      isOver = true
      this.#wake?.()
    }
    const promise = run.start()
    promise.then(ended, ended)
    try {
      for (;;) {
        // Once the run is over, it no longer listens.
        if (isOver && run.options.signal?.aborted && this.#entries.size > 0) throw run.options.signal.reason
        const entry = this.#take()
        if (entry === undefined) {
          if (isOver) return void (await promise)
          await this.#arrival(run)
          continue
        }
        run.report(EventCode.Taken, 0, entry.item)
        // Nothing that follows a gap is given in list order.
        if (entry.hasFailed && this.#options.isOrdered && this.#options.stopsOnError) this.#discard()
        if (entry.result === undefined) continue
        const resume = entry.loan && this.#makeWayForOthers(run)
        try {
          yield entry.loan ? { ...entry.result, contents: entry.loan.contents } : entry.result
        } finally {
          resume?.()
        }
        if (entry.loan?.isTouched === false) entry.loan.withdraw()
      }
    } finally {
      if (!isOver) run.abort(new Error('The loop was left'))
      this.#discard()
      await promise.catch(() => {})
    }
  }

  /** @param {import('./run.js').Run} run */
  #arrival(run) {
    /** @type {Promise<void>} */
    const arrival = new Promise((resolve) => {
      this.#wake = resolve
    })
    if (!this.#options.isOrdered || this.#loans.size === 0) return arrival
    // Later streams may have every connection, while the file whose turn it is waits for one.
    return this.#makeWay(arrival, () => !this.#cursors.some((item) => run.isUnderWay(item)))
  }

  /**
   * The loop's body may be waiting for another call, which needs a connection too. Returns what ends this.
   * @param {import('./run.js').Run} run
   */
  #makeWayForOthers(run) {
    let resume = () => {}
    const resumed = new Promise((resolve) => {
      resume = () => resolve(undefined)
    })
    this.#makeWay(resumed, () => run.keepsOtherWaiting).catch((error) => run.abort(error))
    return resume
  }

  /**
   * Until `arrival`, reads the streams that wait for the loop into memory while they are in the way.
   * @param {Promise<void>} arrival
   * @param {() => boolean} areInTheWay
   */
  async #makeWay(arrival, areInTheWay) {
    let hasArrived = false
    const arrived = arrival.then(() => (hasArrived = true))
    const pause = () => Promise.race([arrived, sleep(LOOK_INTERVAL)])
    await pause()
    for (let stuckFor = 0; !hasArrived; ) {
      const loans = [...this.#entries.values()].flatMap(({ loan }) => loan ?? [])
      const next = loans.find((loan) => !loan.isSpooledWhole)
      if (next === undefined || !areInTheWay()) await pause()
      else if (loans.reduce((sum, loan) => sum + loan.spooled, 0) < MOST_SPOOLED)
        await Promise.race([arrived, next.spool()])
      else if (stuckFor++ * LOOK_INTERVAL < this.#options.patience) await pause()
      else
        throw new RangeError(
          'Over 1 GiB of later streams holds every connection, while the loop waits for one; use a `save`',
        )
    }
  }
}

module.exports = { Iteration }
