'use strict'

// Streams of every kind that a user's `download` may give.

const { attempt } = require('./attempt.js')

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
 * One way to read them all. `cancel` works during a read, and waits for nothing.
 * @param {any} given
 * @returns {{ next: () => Promise<IteratorResult<unknown>>, cancel: () => void }}
 */
function openStream(given) {
  const stream = isResponse(given) ? (given.body ?? new Blob([]).stream()) : given
  /** @type {(next: () => any, cancel: () => unknown) => ReturnType<typeof openStream>} */
  const reading = (next, cancel) => ({ next: async () => next(), cancel: () => attempt(cancel, ignore, ignore) })
  if (typeof stream.getReader === 'function') {
    const reader = stream.getReader()
    return reading(
      () => reader.read(),
      () => reader.cancel(),
    )
  }
  const iterable = stream[Symbol.asyncIterator] ? stream : new (require('stream').Readable)().wrap(stream)
  const iterator = iterable[Symbol.asyncIterator]()
  return reading(
    () => iterator.next(),
    () => (isNodeStream(stream) ? stream.destroy() : iterator.return?.()),
  )
}

const ignore = () => {}

/**
 * Lets go of contents that will not be saved.
 * @param {unknown} contents
 */
function discardStream(contents) {
  if (!isStream(contents)) return
  guardStream(contents)
  attempt(() => openStream(contents).cancel(), ignore, ignore)
}

/**
 * A `save` may start a pipe and return. This settles when such a pipe has run its course, and otherwise at once.
 * @param {any} stream
 * @returns {Promise<void> | undefined}
 */
function endOfFlow(stream) {
  if (!isNodeStream(stream) || !(stream.listenerCount?.('data') > 0) || stream.readableEnded || stream.destroyed) return
  return new Promise((resolve) => {
    const stop = require('stream').finished(stream, { writable: false, error: false }, () => resolve(stop()))
  })
}

module.exports = { discardStream, endOfFlow, guardStream, isResponse, isStream, openStream }
