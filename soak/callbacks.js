'use strict'

// Runs with random options, and random faults in every callback. Node itself fails the process on
// an unhandled rejection.

const assert = require('node:assert/strict')
const { setTimeout: sleep } = require('node:timers/promises')
const { pooledDownload, ServerBusyError } = require('..')
const { never, range, seeded } = require('./support/borrowed.js')
const { forEachSeed, until } = require('./support/runs.js')

/** @typedef {(value?: any, weight?: number, mayHang?: boolean) => any} Act Gives `value` sooner or later, or fails. */

const AT_ONCE = 100

/** @param {unknown} error */
function raise(error) {
  throw error
}

/**
 * @param {import('./support/borrowed.js').Random} random
 * @param {Act} act
 * @returns {import('..').Options<number>}
 */
function randomOptions(random, act) {
  /** @type {<const T>(value: T) => T | undefined} */
  const some = (value) => (random() < 0.4 ? value : undefined)
  return {
    signal: random() < 0.15 ? AbortSignal.timeout(random.below(150)) : undefined,
    timeout: some(20 + random.below(60)),
    retries: some(random.below(3)),
    shouldRetry: some(() => act(random() < 0.8, 0.2)),
    stopOnError: some(false),
    distribution: some('fastest'),
    onProgress: some(() => act(undefined, 0.1)),
    onFailed: some(() => act(undefined, 0.1)),
  }
}

/** @param {number} seed */
async function trial(seed) {
  const random = seeded(`callbacks ${seed}`)
  const rate = random.pick([0, 0.02, 0.1, 0.3])
  const fault = new Error('injected')
  /** @type {Act} */
  const act = (value, weight = 1, mayHang = false) => {
    if (random() >= rate * weight)
      return random.pick([() => value, async () => value, () => sleep(random.below(8), value)])()
    const ways = [
      () => raise(fault),
      () => Promise.reject(fault),
      () => sleep(3).then(() => raise(fault)),
      () => sleep(90, value),
    ]
    return random.pick(mayHang && options.timeout ? [...ways, never] : ways)()
  }
  const options = randomOptions(random, act)
  const [items, max, slots] = [range(random.below(30)), random.pick([1, 2, 3, 8, Infinity]), 1 + random.below(8)]
  /** @type {Array<{ closes: number }>} */
  const connections = []
  /** @type {number[]} */
  const saves = []
  const delivered = new Set()
  // Callbacks cannot assert, since what they throw is the run's to handle.
  /** @type {string[]} */
  const violations = []
  /** @type {(holds: unknown, what: string) => unknown} */
  const expect = (holds, what) => holds || violations.push(what)
  let [isSettled, connecting, saving] = [false, 0, 0]

  async function connect() {
    expect(!isSettled, 'a connect after the end')
    const open = connections.filter(({ closes }) => closes === 0).length
    expect(open + connecting < max || options.timeout, 'more connections than max')
    connecting++
    try {
      await act()
    } finally {
      connecting--
    }
    if (open >= slots) throw fault
    const state = { closes: 0, isDownloading: false }
    connections.push(state)
    return {
      /** @param {number} item */
      async download(item) {
        expect(!isSettled && !state.closes && !state.isDownloading, 'a download on a connection that is not free')
        if (random() < rate / 4) throw new ServerBusyError('', { retryAfter: random.below(20) })
        state.isDownloading = true
        try {
          await act(undefined, 1, true)
        } finally {
          state.isDownloading = false
        }
        delivered.add(item)
        return `contents ${item}`
      },
      close() {
        state.closes++
        return act(undefined, 1, true)
      },
    }
  }
  /** @type {(contents: string, item: number) => Promise<void>} */
  async function save(contents, item) {
    expect(!isSettled && contents === `contents ${item}` && !saves.includes(item), 'a late, wrong or doubled save')
    saves.push(item)
    saving++
    try {
      await act(undefined, 0.3)
    } finally {
      saving--
    }
  }
  async function* stream() {
    for (const item of items) yield act(item, 0.1)
  }

  const error = await pooledDownload(connect, save, random() < 0.3 ? stream() : items, max, options).catch(
    (thrown) => thrown,
  )
  isSettled = true

  const mayAbandon = options.timeout || options.signal?.aborted
  expect(saving === 0, 'a save outlived the call')
  expect(mayAbandon || saves.length === delivered.size, 'a download was not saved')
  expect(error || saves.length === items.length, 'a file was lost')
  if (error instanceof AggregateError) {
    expect(
      new Set([...saves, ...error.errors.map(({ item }) => item)]).size === items.length,
      'a file is unaccounted for',
    )
  } else if (error) {
    expect(
      error === fault || error.name === 'TimeoutError' || error.message === 'Connection Failed',
      `a foreign error: ${error}`,
    )
  }
  if (mayAbandon)
    await until(() => connecting === 0 && connections.every(({ closes }) => closes > 0), 'A connection was left open')
  expect(
    connections.every(({ closes }) => closes === 1),
    'a connection was not closed exactly once',
  )
  assert.deepEqual(violations, [], String(violations))
  return !error
}

/** @type {import('./support/runs.js').Part} */
module.exports = async (_, runs, first) => {
  let resolved = 0
  await forEachSeed({ first, runs, atOnce: AT_ONCE }, async (_, seed) => {
    if (await trial(seed)) resolved++
  })
  return `${resolved} runs resolved; no lost or doubled save, unclosed connection or hang`
}
