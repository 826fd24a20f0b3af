'use strict'

// Repeats a seeded run, and counts what the runs did.

const { setTimeout: sleep } = require('node:timers/promises')
const { range } = require('./borrowed.js')

/** Far longer than anything takes on a loaded machine. */
const HANG = 180_000
const MOST_FAILURES = 10

/**
 * @typedef {import('./borrowed.js').Scope} Scope
 * @typedef {(scope: Scope, size: number, seed: number) => Promise<string>} Part It resolves with its report.
 */

/**
 * @template T
 * @param {(scope: Scope) => Promise<T>} work
 */
async function scoped(work) {
  /** @type {Array<() => unknown>} */
  const cleanUps = []
  try {
    return await work({ after: (cleanUp) => cleanUps.push(cleanUp) })
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp()
  }
}

/**
 * @param {() => unknown} condition
 * @param {string} otherwise
 */
async function until(condition, otherwise) {
  for (const deadline = Date.now() + HANG / 3; !condition(); await sleep(5)) {
    if (Date.now() > deadline) throw new Error(otherwise)
  }
}

/**
 * Runs the seeds from `first` on, and prints each one that fails or hangs.
 * @param {{ first: number, runs: number, atOnce: number }} plan
 * @param {(scope: Scope, seed: number) => Promise<unknown>} run
 */
async function forEachSeed({ first, runs, atOnce }, run) {
  let [next, failures] = [first, 0]
  /** @param {Scope} scope */
  const hang = (scope) =>
    new Promise((_, reject) => {
      const timer = setTimeout(() => reject(new Error('It hangs')), HANG)
      scope.after(() => clearTimeout(timer))
    })
  const lane = async () => {
    while (next < first + runs && failures < MOST_FAILURES) {
      const seed = next++
      await scoped((scope) => Promise.race([hang(scope), run(scope, seed)])).catch((error) => {
        failures++
        console.error(`--seed ${seed} --size 1 fails: ${error.message}\n `, error.cause?.message ?? '')
      })
    }
  }
  await Promise.all(range(atOnce).map(lane))
  if (failures > 0) throw new Error(`${failures} of ${next - first} runs failed`)
}

class Counts {
  /** @type {Map<string, Map<string, number>>} */
  #rows = new Map()

  /**
   * @param {string} row
   * @param {string} column
   */
  add(row, column, count = 1) {
    const columns = this.#rows.get(row) ?? new Map()
    this.#rows.set(row, columns.set(column, (columns.get(column) ?? 0) + count))
  }

  /** @param {string} row */
  total(row) {
    return [...(this.#rows.get(row)?.values() ?? [])].reduce((sum, count) => sum + count, 0)
  }

  toString() {
    const line = (/** @type {string} */ row) => {
      const columns = [...(this.#rows.get(row) ?? [])].sort().map((column) => column.join(' '))
      return `\n  ${row}: ${this.total(row)} (${columns.join(', ')})`
    }
    return [...this.#rows.keys()].sort().map(line).join('')
  }
}

module.exports = { Counts, HANG, forEachSeed, scoped, until }
