'use strict'

const { EventCode } = require('./addon.js')
const { hintOf } = require('./errors.js')
const { discardStream, endOfReading, guardStream } = require('./streams.js')

/** @typedef {import('../binding.js').SavedFields} Saved */
/** @typedef {{ error: unknown }} Breakage Why a stream did not give its whole file. */

/**
 * Hands contents to a reader. For a stream it settles once that is done with, and tells whether it was left unfinished.
 * @typedef {(contents: unknown, value: unknown, item: number) => Promise<boolean> | undefined} Receive
 */

/**
 * What a saver needs of its run.
 * @typedef {object} Host
 * @property {import('./bridge.js').Bridge} bridge
 * @property {import('./failures.js').Failures} failures
 * @property {boolean} tellsSaves
 * @property {boolean} disposes Whether a file's source goes once it is saved.
 * @property {(code: number, connection?: number, item?: number) => void} report
 * @property {(code: number, connection?: number, item?: number, hint?: import('./errors.js').Hint) => void} reportNow
 * @property {(code: number, connection: number, item: number, error: unknown) => void} downloadFailed
 * @property {(item: number) => unknown} itemOf
 * @property {(failure: import('../binding.js').FailureFields, item: number) => Error} errorFrom
 * @property {(item: number, saved: Saved) => void} tellSaved
 * @property {(item: number) => void} forget
 */

/** Calls a run's `save` for what JavaScript has in hand, and reports how each call ends. */
class Saver {
  #run
  #save
  #receive
  #openWriter
  /**
   * For each of the user's connections, what stops the wait for its latest stream.
   * @type {Map<number, (error: unknown) => void>}
   */
  #stops = new Map()

  /**
   * @param {Host} run
   * @param {((contents: any, item: any) => unknown) | undefined} save
   * @param {Receive | undefined} receive
   * @param {((item: number, answer?: import('../binding.js').AnswerFields) => import('../binding.js').FileWriter) | undefined} openWriter With `toDirectory()`.
   */
  constructor(run, save, receive, openWriter) {
    this.#run = run
    this.#receive = receive
    this.#save = save
    this.#openWriter = openWriter
  }

  /**
   * @param {number} connection
   * @param {number} item
   * @param {unknown} contents
   * @param {number} [bytes]
   */
  save(connection, item, contents, bytes) {
    this.#run.bridge.call(
      () => this.#call(item, contents),
      (result) => this.#saved(connection, item, result, bytes),
      (error) => this.#failed(connection, item, error),
    )
  }

  /**
   * For a stream from the user's own `download`.
   * @param {number} connection
   * @param {number} item
   * @param {unknown} stream
   */
  saveStream(connection, item, stream) {
    const guard = guardStream(stream)
    /** @type {Breakage | undefined} */
    let breakage
    /** @type {import('./write-file.js').StreamWatch} */
    const watch = {
      onBroken: (error) => {
        breakage ??= { error }
      },
      stopped: new Promise((_, reject) => this.#stops.set(connection, reject)),
    }
    watch.stopped.catch(() => {})
    /** @param {unknown} error */
    const stopReading = (error) => {
      watch.onBroken(error)
      discardStream(stream)
    }
    this.#run.bridge.call(
      () => this.#call(item, stream, watch),
      async (result) => {
        if (this.#openWriter) return this.#saved(connection, item, result)
        // The rest of it may still be on its way down the connection.
        if (this.#receive && result) this.#run.report(EventCode.Lost, connection)
        const reading = endOfReading(stream)
        const dropped = reading && (await Promise.race([reading, watch.stopped.catch(stopReading)]))
        const missed = breakage ?? guard.unheard
        if (missed) this.#broken(connection, item, missed)
        else if (dropped) this.#failed(connection, item, dropped.error)
        else this.#saved(connection, item, result)
      },
      (error) => (breakage ? this.#broken(connection, item, breakage) : this.#failed(connection, item, error)),
    )
  }

  /**
   * Stops waiting for the stream of one of the user's connections. The user's own `save` is still awaited.
   * @param {number} connection
   * @param {unknown} error
   */
  stop(connection, error) {
    this.#stops.get(connection)?.(error)
  }

  /** @param {unknown} error */
  stopAll(error) {
    for (const stop of this.#stops.values()) stop(error)
  }

  /**
   * For a stream from a built-in source.
   * @param {number} connection
   * @param {number} item
   * @param {import('../binding.js').StreamReader} reader
   */
  saveNativeStream(connection, item, reader) {
    const stream = new (require('./native-stream.js').NativeStream)(reader, (failure) =>
      this.#run.errorFrom(failure, item),
    )
    /** @param {() => void} conclude */
    const end = (conclude) => {
      stream.readable.destroy()
      if (stream.breakage) this.#broken(connection, item, stream.breakage)
      else conclude()
    }
    this.#run.bridge.call(
      () => this.#call(item, stream.readable),
      async () => {
        const dropped = await endOfReading(stream.readable)
        const unread = 'Expected `save` to read its stream or destroy it, but it returned and did neither'
        const error = dropped?.error ?? (stream.isUntouched && new TypeError(unread))
        if (!error && this.#run.disposes && !stream.readable.readableEnded) {
          const partly = 'Expected `save` to read its stream to the end, since the file is to go from its server'
          return end(() => this.#failed(connection, item, new TypeError(partly)))
        }
        if (error) end(() => this.#failed(connection, item, error))
        else end(() => this.#saved(connection, item, undefined, stream.bytes))
      },
      (error) => end(() => this.#failed(connection, item, error)),
    )
  }

  /**
   * @param {number} item
   * @param {unknown} contents
   * @param {import('./write-file.js').StreamWatch} [watch]
   */
  #call(item, contents, watch) {
    const save = this.#save
    const openWriter = this.#openWriter
    const value = this.#run.itemOf(item)
    if (openWriter === undefined) return save ? save(contents, value) : this.#receive?.(contents, value, item)
    return require('./write-file.js').writeFile(openWriter.bind(undefined, item), contents, value, watch)
  }

  /**
   * @param {number} connection
   * @param {number} item
   * @param {any} result
   * @param {number} [bytes]
   */
  #saved(connection, item, result, bytes) {
    /** @type {Saved | undefined} */
    const saved = this.#openWriter && result
    this.#run.report(EventCode.Saved, connection, item)
    if (this.#run.tellsSaves) this.#run.tellSaved(item, saved ?? { status: 'downloaded', bytes })
    else this.#run.forget(item)
  }

  /**
   * @param {number} connection
   * @param {number} item
   * @param {unknown} error
   */
  #failed(connection, item, error) {
    this.#run.failures.record(item, error)
    this.#run.reportNow(EventCode.SaveFailed, connection, item, hintOf(error))
  }

  /**
   * @param {number} connection
   * @param {number} item
   * @param {Breakage} breakage
   */
  #broken(connection, item, { error }) {
    // A reader has been given the stream, and cannot be given another.
    if (this.#receive) return this.#failed(connection, item, error)
    this.#run.report(EventCode.SaveAbandoned, connection, item)
    this.#run.downloadFailed(
      hintOf(error).isRefusal ? EventCode.DownloadFailed : EventCode.StreamFailed,
      connection,
      item,
      error,
    )
  }
}

module.exports = { Saver }
