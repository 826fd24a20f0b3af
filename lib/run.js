'use strict'

const { AsyncResource } = require('async_hooks')
const { setImmediate: nextTurn } = require('timers/promises')
const { CommandCode, EventCode, OutcomeCode } = require('./addon.js')
const { attempt } = require('./attempt.js')
const { disposalIn, runSettings } = require('./core.js')
const { deleteRange } = require('./delete-range.js')
const { directoryOf } = require('./directory.js')
const { connectionFailed, errorFrom, hintOf } = require('./errors.js')
const { Failures } = require('./failures.js')
const { itemFrom, toAddonItem } = require('./item.js')

const { Observers } = require('./observers.js')
const { Saver } = require('./saver.js')
const { onAbort } = require('./signals.js')

/** @typedef {import('../index.js').Progress} Progress */
/** @typedef {import('../binding.js').ProgressFields} ProgressFields */

/**
 * Who takes the files, where that is not a `save` alone. Items are known by their numbers.
 * @typedef {object} Reader
 * @property {number} [lead] How many items may start beyond those that it has taken.
 * @property {import('./saver.js').Receive} [receive] In place of `save`.
 * @property {(result: import('../index.js').ItemResult, item: number) => void} [saved]
 * @property {(item: number, hasFailed: boolean) => void} [passed] For an item that gives nothing.
 * @property {(reason: unknown) => void} [aborted]
 */

/**
 * @typedef {object} Call
 * @property {((contents: any, item: any) => unknown) | undefined} save
 * @property {unknown} list
 * @property {import('../index.js').CallOptions<any>} options
 * @property {Reader} [reader]
 * @property {boolean} [ownsPool] Whether the run settles only once its pool has closed.
 */

/**
 * What a run needs of its pool.
 * @typedef {object} Owner
 * @property {import('./bridge.js').Bridge} bridge
 * @property {AsyncResource} context
 * @property {import('./core.js').Client} client
 * @property {import('./connection.js').Connection[]} connections
 * @property {{ connect?: unknown, download?: unknown }} lastErrors
 * @property {(run: Run) => void} release
 * @property {(run: Run) => void} settled
 * @property {(run: Run) => boolean} keepsOtherWaiting
 * @property {() => Promise<{ error: unknown } | undefined>} close
 */

/** A `filter` gives way to the event loop after so many. */
const FILES_IN_A_TURN = 1024

/** The JavaScript half of one list's way through a pool. */
class Run {
  failures = new Failures()
  isAborted = false
  /** Whether the scheduler is done with it. */
  #isOver = false
  #isHalted = false
  #pool
  #list
  /**
   * The items from folders that are under way here.
   * @type {Map<number, unknown>}
   */
  #found = new Map()
  /**
   * The folders of the list, for as long as there may be news of their trees.
   * @type {Map<number, any>}
   */
  #folders = new Map()
  #directory
  #reader
  #ownsPool
  #announced = 0
  /** @type {{ error: unknown } | undefined} */
  #interruption
  /**
   * Of the item that is given up next.
   * @type {string | undefined}
   */
  #path
  #observers = new Observers((error) => this.interrupt(EventCode.Faulted, error))
  /** @type {(() => void) | undefined} */
  #stopListening
  /** @type {(ending: Promise<Progress>) => void} */
  #resolve = () => {}

  /**
   * @param {Owner} pool
   * @param {number} id
   * @param {Call} call
   * @param {ReturnType<typeof import('./list.js').openList>} list
   */
  constructor(pool, id, { save, options, reader, ownsPool = false }, list) {
    const { bridge, client } = pool
    this.id = id
    this.options = options
    this.bridge = bridge
    this.context = ownsPool ? pool.context : new AsyncResource('pooledDownload')
    this.#pool = pool
    this.#reader = reader
    this.#ownsPool = ownsPool
    this.#list = list
    this.#directory = save && directoryOf(save, client !== undefined)
    const settings = runSettings(client, this.#directory, this.#list, options)
    settings.lead = reader?.lead
    settings.tellsSaves ||= reader?.saved !== undefined
    this.tellsSaves = settings.tellsSaves
    this.disposes = Boolean(disposalIn(options))
    if (this.disposes && !save)
      throw new TypeError(`\`${disposalIn(options)}\` needs a \`save\`, to know when a file is safe`)
    this.saver = new Saver(this, save, reader?.receive, this.#directory && bridge.core.writer.bind(bridge.core, id))
    /** @type {Promise<Progress>} */
    this.promise = new Promise((resolve) => {
      this.#resolve = resolve
    })
    bridge.core.begin(id, settings)
  }

  start() {
    const { signal } = this.options
    if (signal?.aborted) this.abort(signal.reason)
    else if (this.#list.length && !this.#hasBuiltInEnd) this.#count(this.#list.length)
    else this.#isHalted = this.bridge.flush(this.id)
    if (signal && !signal.aborted) this.#stopListening = onAbort(signal, () => this.abort(signal.reason))
    return this.promise
  }

  /** Whether the scheduler has stopped starting things for it. Commands on their way may predate that. */
  get halted() {
    return this.#isHalted || this.bridge.allHalted
  }

  get #hasBuiltInEnd() {
    return Boolean(this.#pool.client || this.#directory)
  }

  /** @type {import('./saver.js').Host['report']} */
  report(code, connection, item) {
    if (!this.#isOver) this.bridge.report(code, this.id, connection, item)
  }

  /** @type {import('./saver.js').Host['reportNow']} */
  reportNow(code, connection, item, hint) {
    if (!this.#isOver) this.#isHalted = this.bridge.reportNow(code, this.id, connection, item, hint)
  }

  /** @type {import('./saver.js').Host['downloadFailed']} */
  downloadFailed(code, connection, item, error) {
    this.failures.record(item, error)
    this.#pool.lastErrors.download = error
    this.reportNow(code, connection, item, hintOf(error))
  }

  /**
   * Ends the run with an error that belongs to no item.
   * @param {number} event
   * @param {unknown} error
   */
  interrupt(event, error) {
    this.#interruption ??= { error }
    this.reportNow(event)
  }

  /** @param {unknown} reason */
  abort(reason) {
    this.isAborted = true
    this.interrupt(EventCode.Aborted, reason)
    // Its files may all be done, while the pool waits for a `connect`.
    if (this.#ownsPool) this.bridge.reportNow(EventCode.Hurry, this.id)
    this.saver.stopAll(reason)
    this.#reader?.aborted?.(reason)
  }

  /** @param {unknown} error */
  crash(error) {
    this.#interruption = { error }
    this.#end(OutcomeCode.Interrupted, 0, undefined)
  }

  /** @param {unknown[]} values The next items of the list. */
  announce(values) {
    if (this.#isOver) return
    if (!this.#hasBuiltInEnd) return this.#count(values.length)
    const items = values.map(toAddonItem)
    items.forEach((item, index) => {
      if (typeof item !== 'string' && item.folder) this.#folders.set(this.#announced + index, values[index])
    })
    this.#announced += items.length
    this.#isHalted = this.bridge.note(this.bridge.core.supply(this.id, items))
  }

  /** @param {number} count */
  #count(count) {
    this.#announced += count
    this.#isHalted = this.bridge.note(this.bridge.core.list(this.id, this.#announced - count, count))
  }

  get keepsOtherWaiting() {
    return this.#pool.keepsOtherWaiting(this)
  }

  /** @param {number} [item] Without it, any. */
  isUnderWay(item) {
    return !this.#isOver && this.bridge.core.isUnderWay(this.id, item)
  }

  /** @param {number} item */
  itemOf(item) {
    return this.#found.size > 0 && this.#found.has(item) ? this.#found.get(item) : this.#list.get(item)
  }

  /** @type {import('./saver.js').Host['errorFrom']} */
  errorFrom(failure, item) {
    const value = this.itemOf(item)
    return this.#pool.client?.errorFrom(failure, value) ?? errorFrom(failure, value)
  }

  /** @type {import('./saver.js').Host['tellSaved']} */
  tellSaved(item, { path, status, bytes }) {
    const result = { item: this.itemOf(item), path, status, bytes }
    if (this.options.onSaved) this.#observers.notify(this.options.onSaved, result, this.#heard)
    else this.#heard()
    this.#reader?.saved?.(result, item)
    this.forget(item)
  }

  #heard = () => this.report(EventCode.Heard)

  /** @param {number} first */
  forget(first, end = first + 1) {
    this.#release(first, end)
    this.failures.forget(first, end)
  }

  /** @param {number} first */
  #release(first, end = first + 1) {
    deleteRange(this.#found, first, end)
    this.#list.release(first, end)
  }

  /** @type {import('./bridge.js').Recipient['carryOut']} */
  carryOut(code, number, item, detail) {
    switch (code) {
      case CommandCode.Download:
        if (this.halted) return this.report(EventCode.Skipped, number, item)
        return this.#pool.connections[number].download(this, item, this.#list.get(item))
      case CommandCode.Buffer:
        return this.saver.save(number, item, detail, detail.length)
      case CommandCode.Stream:
        return this.saver.saveNativeStream(number, item, detail)
      case CommandCode.Released:
        return this.forget(number, item)
      case CommandCode.Saved:
        return this.tellSaved(item, detail)
      case CommandCode.Found:
        return this.#found.has(item) || this.#found.set(item, itemFrom(detail, this.#folders.get(detail.top)))
      case CommandCode.Choose: {
        const folder = this.#folders.get(item)
        return this.#observers.notify((files) => this.#choose(folder, number, files), detail)
      }
      case CommandCode.NothingMatched:
        return this.#observers.notify(this.options.onNoMatch, { item: this.#folders.get(item), filteredOut: number })
      case CommandCode.TreeEnded:
        return this.#folders.delete(item)
      case CommandCode.Removed: {
        const { action, url, path, movedTo } = detail
        return this.#observers.notify(this.options.onRemoved, { action, url, path, movedTo })
      }
      case CommandCode.Listed:
        this.forget(item)
        return this.#reader?.passed?.(item, false)
      case CommandCode.Ping:
        return this.#pool.connections[number]?.ping(item)
      case CommandCode.Expire:
        return this.#pool.connections[number]?.expire(item, detail)
      case CommandCode.Read:
        return this.#list.read(number, this)
      case CommandCode.Failed:
        return this.failures.record(item, this.errorFrom(detail, item))
      case CommandCode.Named:
        this.#path = detail
        return
      case CommandCode.AskRetry:
        return this.#askRetry(item)
      case CommandCode.GiveUpWithServer:
        this.failures.record(item, this.#pool.lastErrors.download)
        return this.#giveUp(item)
      case CommandCode.GiveUp:
        return this.#giveUp(item)
      case CommandCode.Progress:
        return this.#observers.notify(this.options.onProgress, this.#progressOf(detail))
      case CommandCode.Trace:
        return this.#observers.notify(this.options.onTrace, detail)
      case CommandCode.Fault:
        this.#interruption ??= { error: errorFrom(detail, undefined) }
        return
      case CommandCode.Settle:
        return this.#end(number, item, detail)
    }
  }

  /**
   * @param {{ filter: (file: unknown) => unknown }} folder
   * @param {number} ticket
   * @param {import('../binding.js').FoundFields[]} files
   */
  async #choose(folder, ticket, files) {
    const answers = []
    for (const file of files) {
      if (this.halted) return
      answers.push(Boolean(await folder.filter(itemFrom(file))))
      if (answers.length % FILES_IN_A_TURN === 0) await nextTurn()
    }
    if (!this.#isOver) this.#isHalted = this.bridge.note(this.bridge.core.chosen(this.id, ticket, answers))
  }

  /** @param {number} item */
  #askRetry(item) {
    if (this.halted) return this.report(EventCode.RetryDeclined, 0, item)
    const { shouldRetry } = this.options
    attempt(
      () => shouldRetry?.(this.failures.errorOf(item), this.itemOf(item)),
      (retry) => this.reportNow(retry ? EventCode.RetryGranted : EventCode.RetryDeclined, 0, item),
      (error) => {
        this.interrupt(EventCode.Faulted, error)
        this.report(EventCode.RetryDeclined, 0, item)
      },
    )
  }

  /** @param {number} item */
  #giveUp(item) {
    const failure = this.failures.giveUp(item, this.itemOf(item), {
      path: this.#path,
      isListed: !this.#found.has(item),
    })
    this.#path = undefined
    this.#release(item)
    this.#observers.notify(this.options.onFailed, failure)
    this.#reader?.passed?.(item, true)
    const overflow = this.failures.overflow()
    if (overflow) this.interrupt(EventCode.Faulted, overflow)
  }

  /**
   * @param {ProgressFields} fields
   * @returns {Progress}
   */
  #progressOf(fields) {
    const { total, saved, failed, connections, downloaded, unchanged, skipped, leftOut, bytes, bytesLeft, waiting } =
      fields
    const active = fields.active.map(({ item, path, bytes, size }) => ({ item: this.itemOf(item), path, bytes, size }))
    const progress = { total, saved, failed, connections, active }
    if (this.#directory) Object.assign(progress, { downloaded, unchanged, bytes })
    if (this.#directory?.existing === 'skip') Object.assign(progress, { skipped })
    if (this.#pool.client) Object.assign(progress, { bytes, bytesLeft })
    if (this.disposes) Object.assign(progress, { removed: fields.removed })
    if (this.options.delete) Object.assign(progress, { deleted: fields.deleted })
    if (leftOut > 0) Object.assign(progress, { leftOut })
    return waiting ? Object.assign(progress, { waiting }) : progress
  }

  /**
   * @param {number} outcome
   * @param {number} which
   * @param {ProgressFields | undefined} fields
   */
  #end(outcome, which, fields) {
    this.#isOver = true
    this.#isHalted = true
    this.#pool.release(this)
    // Now, before another run's refusal takes its place.
    if (outcome === OutcomeCode.ConnectionFailed)
      this.#interruption = { error: connectionFailed(this.#pool.lastErrors.connect) }
    this.#resolve(this.#conclude(outcome, which, fields && this.#progressOf(fields)))
  }

  /**
   * @param {number} outcome
   * @param {number} which
   * @param {Progress | undefined} progress
   */
  async #conclude(outcome, which, progress) {
    const closing = this.#ownsPool ? await this.#pool.close() : undefined
    this.#stopListening?.()
    // These are the counts, and nothing is under way any more.
    if (progress) Object.defineProperty(progress, 'active', { enumerable: false })
    if (progress && this.#ownsPool) progress.connections = 0
    if (progress) this.#observers.notify(this.options.onProgress, progress)
    await Promise.all([this.#list.stop(), this.#observers.idle()])
    this.#pool.settled(this)
    if (outcome === OutcomeCode.ItemFailed) throw this.failures.errorOf(which)
    if (outcome === OutcomeCode.SomeFailed) throw this.failures.aggregate()
    // The last `onProgress` can throw after the scheduler has found nothing wrong.
    const failure = this.#interruption ?? closing
    if (failure || progress === undefined) throw failure?.error
    return progress
  }
}

module.exports = { Run }
