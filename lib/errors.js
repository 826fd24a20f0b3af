'use strict'

// Errors are made here and not in Rust, so that they are instances of the caller's `Error`.

const { number } = require('./arguments.js')
const { urlOf } = require('./item.js')
const { showUrl, withoutCredentials } = require('./text.js')
const { Event } = require('./wire.js')

/** @typedef {import('../binding.js').FailureFields} FailureFields */

/**
 * The event that each of our errors is reported by. Looking a value up here runs none of its code.
 * @type {WeakMap<object, { event: number, failure?: FailureFields }>}
 */
const origins = new WeakMap()

// NaN is let through: it is what a missing header converts to, and means "not said".
const aDelay = number('a number of milliseconds', () => true)

class ServerBusyError extends Error {
  code = 'ERR_SERVER_BUSY'

  /**
   * @param {string} [message]
   * @param {{ retryAfter?: number | undefined, cause?: unknown }} [options]
   */
  constructor(message = 'The server is busy', options = {}) {
    super(message, options)
    if (options.retryAfter !== undefined) aDelay('retryAfter', options.retryAfter)
    this.retryAfter = options.retryAfter
    origins.set(this, { event: Event.busy })
  }
}
Object.defineProperty(ServerBusyError.prototype, 'name', {
  value: 'ServerBusyError',
  writable: true,
  configurable: true,
})

/**
 * How to report a thrown value to the scheduler.
 * @param {any} error
 */
function hintOf(error) {
  const event = origins.get(error)?.event ?? Event.downloadFailed
  return { event, retryAfter: event === Event.busy && typeof error.retryAfter === 'number' ? error.retryAfter : 0 }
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
  return Object.assign(new Error(message), { name: 'TimeoutError', code: 'ERR_TIMEOUT' })
}

/**
 * @param {string} message
 * @param {unknown} cause
 */
function connectionFailed(message, cause) {
  return Object.assign(new Error(message, { cause }), { code: 'ERR_CONNECTION_FAILED' })
}

/**
 * The error for a failure of `http()` or `toDirectory()`.
 * @param {FailureFields} failure
 * @param {unknown} value The item.
 * @param {string} [connectionFailedMessage]
 */
function errorFrom(failure, value, connectionFailedMessage = 'Connection Failed') {
  const url = urlOf(value)
  const message = url ? `${failure.message} (${showUrl(url)})` : failure.message
  const error = withoutStack(() => instantiate(failure, message, connectionFailedMessage))
  Object.assign(error, { code: failure.code, status: failure.status })
  // Not enumerable, so that printing the error does not print a signed query.
  Object.defineProperty(error, 'url', { value: withoutCredentials(url), writable: true, configurable: true })
  origins.set(error, { event: failure.event, failure })
  return error
}

/**
 * @param {FailureFields} failure
 * @param {string} message
 * @param {string} connectionFailedMessage
 */
function instantiate({ code, message: reason, systemCode, retryAfter }, message, connectionFailedMessage) {
  const cause = () => Object.assign(new Error(reason), { code: systemCode })
  switch (code) {
    case 'ERR_CONNECTION_FAILED':
      return connectionFailed(connectionFailedMessage, systemCode === 'ETIMEDOUT' ? timeoutError(reason) : cause())
    case 'ERR_SERVER_BUSY':
      return new ServerBusyError(message, { retryAfter })
    case 'ERR_TIMEOUT':
      return timeoutError(message)
    case 'ERR_INVALID_ITEM':
      return new TypeError(message)
    default:
      return new Error(message, systemCode ? { cause: cause() } : {})
  }
}

/**
 * What an error of `errorFrom` was made from.
 * @param {any} error
 */
const failureOf = (error) => origins.get(error)?.failure

/**
 * The same failure, told of another item on the same server.
 * @param {any} error
 * @param {unknown} value
 */
function restate(error, value) {
  const failure = failureOf(error)
  return failure ? errorFrom(failure, value, error.message) : error
}

module.exports = {
  ServerBusyError,
  connectionFailed,
  errorFrom,
  failureOf,
  hintOf,
  restate,
  timeoutError,
  withoutStack,
}
