'use strict'

const { EventCode } = require('./addon.js')
const { hintOf } = require('./errors.js')
const { NativeStream, guardStream } = require('./streams.js')
const { writeFile } = require('./write-file.js')

/** @typedef {import('../binding.js').SavedFields} Saved */
/** @typedef {{ error: unknown }} Breakage Why a stream did not give its whole file. */

/** Calls a run's `save` for what JavaScript has in hand, and reports how each call ends. */
class Saver {
  #run
  #save
  #openWriter

  /**
   * @param {import('./run.js').Run} run
   * @param {(contents: any, item: any) => unknown} save
   * @param {((item: number) => import('../binding.js').FileWriter) | undefined} openWriter With `toDirectory()`.
   */
  constructor(run, save, openWriter) {
    this.#run = run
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
    /** @param {unknown} error */
    const onBroken = (error) => {
      breakage = { error }
    }
    this.#run.bridge.call(
      () => this.#call(item, stream, onBroken),
      (result) => {
        const missed = this.#openWriter ? undefined : guard.unheard
        if (missed) this.#broken(connection, item, missed)
        else this.#saved(connection, item, result)
      },
      (error) => (breakage ? this.#broken(connection, item, breakage) : this.#failed(connection, item, error)),
    )
  }

  /**
   * For a stream from a built-in source.
   * @param {number} connection
   * @param {number} item
   * @param {import('../binding.js').StreamReader} reader
   */
  saveNativeStream(connection, item, reader) {
    const stream = new NativeStream(reader, (failure) => this.#run.errorFrom(failure, item))
    /** @param {() => void} conclude */
    const end = (conclude) => {
      stream.readable.destroy()
      if (stream.breakage) this.#broken(connection, item, stream.breakage)
      else conclude()
    }
    this.#run.bridge.call(
      () => this.#call(item, stream.readable),
      // A `save` may start a pipe and return.
      () => stream.afterFlow(() => end(() => this.#saved(connection, item, undefined, stream.bytes))),
      (error) => end(() => this.#failed(connection, item, error)),
    )
  }

  /**
   * @param {number} item
   * @param {unknown} contents
   * @param {(error: unknown) => void} [onBroken]
   */
  #call(item, contents, onBroken) {
    const [save, value] = [this.#save, this.#run.itemOf(item)]
    return this.#openWriter ? writeFile(this.#openWriter(item), contents, value, onBroken) : save(contents, value)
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
    this.#run.bridge.report(saved?.status === 'unchanged' ? EventCode.Unchanged : EventCode.Saved, connection, item)
    if (this.#run.options.onSaved) this.#run.tellSaved(item, saved ?? { status: 'downloaded', bytes })
    else this.#run.forget(item)
  }

  /**
   * @param {number} connection
   * @param {number} item
   * @param {unknown} error
   */
  #failed(connection, item, error) {
    this.#run.failures.record(item, error)
    this.#run.bridge.reportNow(EventCode.SaveFailed, connection, item, hintOf(error))
  }

  /**
   * @param {number} connection
   * @param {number} item
   * @param {Breakage} breakage
   */
  #broken(connection, item, { error }) {
    const { bridge, failures } = this.#run
    const hint = hintOf(error)
    failures.recordDownload(item, error)
    bridge.report(EventCode.SaveAbandoned, connection)
    bridge.reportNow(hint.isRefusal ? EventCode.DownloadFailed : EventCode.StreamFailed, connection, item, hint)
  }
}

module.exports = { Saver }
