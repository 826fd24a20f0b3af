'use strict'

/**
 * Calls the user's code, which may return a value, a promise or a thenable, or throw.
 * @param {() => unknown} call
 * @param {(value: any) => void} succeeded
 * @param {(error: unknown) => void} failed
 */
function attempt(call, succeeded, failed) {
  try {
    Promise.resolve(call()).then(succeeded, failed)
  } catch (error) {
    failed(error)
  }
}

module.exports = { attempt }
