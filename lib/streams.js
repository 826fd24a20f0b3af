'use strict'

// Streams of every kind that a user's `download` may give.

// Taken now and from the module, so that a test's fake timers cannot stop a run.
const { clearInterval, setInterval } = require('timers')
const { attempt } = require('./attempt.js')

const POLL_INTERVAL = 20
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
 * @typedef {object} Answer
 * @property {number} status
 * @property {string | undefined} url
 * @property {[string, string][]} headers With names in lower case.
 */

/**
 * What a server said about a stream, if it is a response of `fetch` or of Node's `http`.
 * @param {any} stream
 * @returns {Answer | undefined}
 */
function answerOf(stream) {
  if (!isStream(stream)) return undefined
  if (isResponse(stream)) return { status: stream.status, url: stream.url, headers: [...stream.headers] }
  if (typeof stream.statusCode !== 'number' || !Array.isArray(stream.rawHeaders)) return undefined
  const headers = Object.entries(stream.headers).map(([name, value]) => [name, String(value)])
  return { status: stream.statusCode, url: undefined, headers: /** @type {[string, string][]} */ (headers) }
}

/**
 * Whether another reader has taken bytes that we will never see.
 * @param {any} stream
 */
const hasLostBytes = (stream) =>
  isNodeStream(stream) && stream.readableDidRead && (stream.readableEnded || stream.listenerCount('data') > 0)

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
 * Node has no public way to tell where a stream is piped to.
 * @param {any} stream
 * @returns {any[]}
 */
const pipesOf = (stream) => [stream._readableState?.pipes ?? []].flat()

/**
 * Whether something is taking its bytes, if only slowly. A transform that nobody reads takes none.
 * @param {any} stream
 * @returns {boolean}
 */
const isDrained = (stream) =>
  stream.readableFlowing === true || pipesOf(stream).some((next) => !next._transform || isDrained(next))

/**
 * A `save` may set a Node stream going and return. This waits while that goes on, and gives an error if a reader
 * that had yet to begin lets go before the end.
 * @param {any} stream
 * @returns {Promise<{ error: Error } | undefined> | undefined}
 */
function endOfReading(stream) {
  if (!isNodeStream(stream) || stream.readableEnded || stream.destroyed) return undefined
  const isUnbegun = !stream.readableDidRead
  const isRead = () => (isUnbegun ? stream.listenerCount?.('data') > 0 || stream.readableFlowing : isDrained(stream))
  if (!isRead()) return undefined
  return new Promise((resolve) => {
    /** @param {{ error: Error }} [failure] */
    const end = (failure) => {
      clearInterval(poll)
      stopListening()
      resolve(failure)
    }
    const stopListening = require('stream').finished(stream, { writable: false, error: false }, () => end())
    // A paused stream has no event for the loss of its pipe.
    const poll = setInterval(() => {
      if (isRead() || stream.readableEnded || stream.destroyed) return
      end(isUnbegun ? { error: new Error('The pipe that `save` started broke off before the end') } : undefined)
    }, POLL_INTERVAL)
  })
}

module.exports = {
  STOPPED_CODES,
  answerOf,
  discardStream,
  endOfReading,
  guardStream,
  hasLostBytes,
  isNodeStream,
  isResponse,
  isStream,
  openStream,
}
