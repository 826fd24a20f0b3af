'use strict'

// Errors are made here and not in Rust, so that they are instances of the caller's `Error`.

const { FaultCode, failureOfAnswer } = require('./addon.js')
const { number } = require('./arguments.js')
const { urlOf } = require('./item.js')
const { showUrl, withoutCredentials } = require('./text.js')

/** @typedef {import('../binding.js').FailureFields} FailureFields */
/** @typedef {{ fault: number, retryAfter: number, isRefusal?: boolean }} Hint How to report an error to the scheduler. */

/**
 * What is known of each of our errors. Looking a value up here runs none of its code.
 * @type {WeakMap<object, { fault: number, code: string, status?: number | undefined }>}
 */
const origins = new WeakMap()

/**
 * By a failure's remedy, or else by its code.
 * @type {Record<string, string>}
 */
const ADVICE = {
  ERR_FILE_EXISTS: "Use existing: 'overwrite', 'keep-both' or 'skip'",
  ERR_HOST_KEY: 'A confirmed fingerprint can also be passed as `hostKey`',
  ERR_HTML_PAGE: 'To save a page, give it a `path` that ends in .html',
  ignoreSize: 'To accept what comes, use `ignoreSize`',
  maxBufferSize: 'Raise `maxBufferSize`, or use `stream: true` or toDirectory()',
  maxFileSize: 'That is `maxFileSize`',
  ownPath: "To keep both, give this item a `path` of its own; existing: 'overwrite' would replace the other",
  recursive: 'To fetch its files, pass { url, recursive: true }',
  wildcard: 'A * is not expanded. To choose among files, pass their folder as { url, recursive: true, include }',
  secretsFor: 'Name the hosts that get them in `secretsFor`',
}

// NaN is let through: it is what a missing header converts to, and means "not said".
const aDelay = number('a number of milliseconds', () => true)

class DownloadError extends Error {}

// An item that cannot be used is a `TypeError`, and one of these as well.
Object.defineProperty(DownloadError, Symbol.hasInstance, {
  /** @param {any} value */
  value(value) {
    const isInvalidItem = this === DownloadError && origins.get(value)?.code === 'ERR_INVALID_ITEM'
    return isInvalidItem || Function.prototype[Symbol.hasInstance].call(this, value)
  },
})

class ServerBusyError extends DownloadError {
  code = 'ERR_SERVER_BUSY'

  /**
   * @param {string} [message]
   * @param {{ retryAfter?: number | undefined, cause?: unknown }} [options]
   */
  constructor(message = 'The server is busy', options = {}) {
    super(message, options)
    if (options.retryAfter !== undefined) aDelay('retryAfter', options.retryAfter)
    this.retryAfter = options.retryAfter
    origins.set(this, { fault: FaultCode.Busy, code: this.code })
  }
}

/**
 * Gives an object a property that is not printed with it.
 * @param {object} object
 * @param {string} name
 * @param {unknown} value
 */
const defineHidden = (object, name, value) =>
  Object.defineProperty(object, name, { value, writable: true, configurable: true })

defineHidden(ServerBusyError.prototype, 'name', 'ServerBusyError')

/**
 * @param {any} error
 * @returns {Hint}
 */
function hintOf(error) {
  const { fault = FaultCode.Unknown, code } = origins.get(error) ?? {}
  const retryAfter = fault === FaultCode.Busy && typeof error.retryAfter === 'number' ? error.retryAfter : 0
  return { fault, retryAfter, isRefusal: code === 'ERR_HTTP_STATUS' || code === 'ERR_SERVER_BUSY' }
}

/**
 * For errors that a run may keep by the million. Their stacks would show only our own frames.
 * @template T
 * @param {() => T} create
 */
function withoutStack(create) {
  const limit = Error.stackTraceLimit
  // Reflect, because an assignment throws under --frozen-intrinsics.
  Reflect.set(Error, 'stackTraceLimit', 0)
  try {
    return create()
  } finally {
    Reflect.set(Error, 'stackTraceLimit', limit)
  }
}

/** @param {string} message */
function timeoutError(message) {
  return Object.assign(new DownloadError(message), { name: 'TimeoutError', code: 'ERR_TIMEOUT' })
}

/** @param {unknown} cause */
function connectionFailed(cause) {
  const code = 'ERR_CONNECTION_FAILED'
  const error = Object.assign(new DownloadError('Connection Failed', { cause }), { code })
  origins.set(error, { fault: FaultCode.Unknown, code })
  return error
}

/**
 * The error for a failure of a built-in source or of `toDirectory()`.
 * @param {FailureFields} failure
 * @param {unknown} item
 * @param {{ cause: unknown }} [options]
 */
function errorFrom(failure, item, options) {
  const { code, message: reason, status, fault, keptAs } = failure
  const url = urlOf(item)
  const isRefused = code.endsWith('_STATUS') && fault === FaultCode.Permanent && status !== 401
  const remedy = failure.remedy ?? (isRefused && /^[^?]*\*/.test(withoutCredentials(url)) ? 'wildcard' : undefined)
  const advice = ADVICE[remedy ?? code]
  const message = `${reason}${url ? ` (${showUrl(url)})` : ''}${advice ? `. ${advice}` : ''}`
  const error = withoutStack(() => instantiate(failure, message, options))
  Object.assign(error, { code, status }, keptAs && { keptAs })
  defineHidden(error, 'remedy', remedy)
  // Its query may be a signature.
  defineHidden(error, 'url', withoutCredentials(url))
  defineHidden(error, 'reason', reason)
  origins.set(error, { fault, code })
  return error
}

/**
 * @param {FailureFields} failure
 * @param {string} message
 * @param {{ cause: unknown } | undefined} options
 * @returns {Error}
 */
function instantiate({ code, message: reason, systemCode, retryAfter }, message, options) {
  const cause = () => Object.assign(new Error(reason), { code: systemCode })
  switch (code) {
    case 'ERR_CONNECTION_FAILED':
      return connectionFailed(systemCode === 'ETIMEDOUT' ? timeoutError(reason) : cause())
    case 'ERR_SERVER_BUSY':
      return new ServerBusyError(message, { retryAfter })
    case 'ERR_TIMEOUT':
      return timeoutError(message)
    case 'ERR_INVALID_ITEM':
      return new TypeError(message)
    default:
      return new DownloadError(message, systemCode ? { cause: cause() } : options)
  }
}

/**
 * For a request of the user's own that did not give the file.
 * @param {import('./streams.js').Answer} answer
 * @param {unknown} item
 */
function errorOfAnswer({ status, headers }, item) {
  return errorFrom(failureOfAnswer(status, headers), item)
}

module.exports = {
  DownloadError,
  ServerBusyError,
  connectionFailed,
  defineHidden,
  errorFrom,
  errorOfAnswer,
  hintOf,
  timeoutError,
  withoutStack,
}
