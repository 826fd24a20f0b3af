'use strict'

/** @typedef {import('../binding.js').FailureFields} FailureFields */

/** What a stream is destroyed with when its reader stops early. */
const STOPPED_CODES = ['ABORT_ERR', 'ERR_STREAM_PREMATURE_CLOSE']

/**
 * @param {any} value
 * @returns {value is Response}
 */
const isResponse = (value) => typeof value?.ok === 'boolean' && typeof value.arrayBuffer === 'function'

/** @param {any} value */
const isNodeStream = (value) => typeof value?.pipe === 'function' && typeof value.on === 'function'

/**
 * Whether a file is still arriving through `value`.
 * @param {any} value
 */
function isStream(value) {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false
  try {
    return typeof value[Symbol.asyncIterator] === 'function' || isNodeStream(value) || isResponse(value)
  } catch {
    return false
  }
}

/**
 * Keeps a stream's errors from ending the process, now and after its end. `unheard` is one that cut it short
 * while nobody else was listening.
 * @param {any} stream
 */
function guardStream(stream) {
  /** @type {{ unheard?: { error: unknown } }} */
  const guard = {}
  if (isStream(stream) && isNodeStream(stream)) {
    stream.on('error', (/** @type {any} */ error) => {
      const isHeard = stream.listenerCount?.('error') > 1
      if (!isHeard && !stream.readableEnded && !STOPPED_CODES.includes(error?.code)) guard.unheard ??= { error }
    })
  }
  return guard
}

/**
 * Lets go of contents that will not be saved.
 * @param {any} contents
 */
async function discardStream(contents) {
  if (!isStream(contents)) return
  guardStream(contents)
  try {
    const stream = isResponse(contents) ? contents.body : contents
    await (stream.destroy ?? stream.cancel ?? stream.return).call(stream)
  } catch {
    // There is nobody left to tell.
  }
}

/** A file from a built-in source, as a Node `Readable`. */
class NativeStream {
  bytes = 0
  /** @type {{ error: unknown } | undefined} */
  breakage

  /**
   * @param {import('../binding.js').StreamReader} reader
   * @param {(failure: FailureFields) => Error} errorFrom
   */
  constructor(reader, errorFrom) {
    /** @type {Parameters<typeof reader.read>[0]} */
    const receive = (failure, chunk) => {
      if (this.readable.destroyed) return
      if (failure) {
        const error = errorFrom(failure)
        this.breakage = { error }
        this.readable.destroy(error)
      } else {
        this.bytes += chunk?.length ?? 0
        this.readable.push(chunk ?? null)
      }
    }
    this.readable = new (require('stream').Readable)({
      read: () => reader.read(receive),
      destroy: (error, done) => {
        reader.close()
        done(error)
      },
    })
    guardStream(this.readable)
  }

  /**
   * Calls back at once if nothing is reading it, and otherwise when it has ended.
   * @param {() => void} callback
   */
  afterFlow(callback) {
    const { readable } = this
    const isRead = readable.readableFlowing || readable.listenerCount('data') + readable.listenerCount('readable') > 0
    if (isRead && !readable.destroyed) readable.once('close', callback)
    else callback()
  }
}

module.exports = { NativeStream, discardStream, guardStream, isNodeStream, isResponse, isStream }
