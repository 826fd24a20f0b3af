'use strict'

/**
 * The items of a stream of arrays. An async generator would do, but optimising it takes V8 a
 * twentieth of the CPU time of a run with many small files.
 * @template T
 * @param {AsyncIterator<T[]>} batches
 * @returns {AsyncIterableIterator<T>}
 */
function flatten(batches) {
  /** @type {T[]} */
  let batch = []
  let taken = 0

  /**
   * What is at hand needs no promise, as `for await` takes either.
   * @returns {any}
   */
  const next = () => (taken < batch.length ? { value: batch[taken++], done: false } : refill())

  async function refill() {
    const result = await batches.next()
    if (result.done) return result
    batch = result.value
    taken = 0
    return next()
  }

  return {
    next,
    [Symbol.asyncIterator]() {
      return this
    },
  }
}

module.exports = { flatten }
