'use strict'

// The cost of the pool itself, with the user's own callbacks.

const { setTimeout: sleep } = require('node:timers/promises')
const { POOLS, runPool } = require('./callback-pools.js')
const { median, rotated } = require('./measure.js')
const { run } = require('./rig/system.js')
const { range } = require('./support.js')

/**
 * @typedef {import('./types.js').Table} Table
 * @typedef {(names: string[], options: import('./types.js').Options) => Promise<Table>} Measure
 */

/**
 * Gives each contender's samples, in the order of `names`, after one round to warm up.
 * @template T
 * @param {string[]} names
 * @param {number} rounds
 * @param {(name: string) => T | Promise<T>} runOne
 */
async function takeTurns(names, rounds, runOne) {
  const samples = names.map(() => /** @type {T[]} */ ([]))
  for (let round = 0; round <= rounds; round++) {
    for (const [index, name] of rotated([...names.entries()], round)) {
      const sample = await runOne(name)
      if (round > 0) samples[index].push(sample)
    }
  }
  return samples
}

/** @type {(usual: number, scale: number) => number} */
const scaled = (usual, scale) => Math.ceil(usual * scale)

/** @param {number} count */
const files = (count) => `${count.toLocaleString('en')} files`

/** @type {Measure} */
async function costPerFile(names, { rounds, scale, against = '' }) {
  const [list, maxes] = [range(scaled(100_000, scale)), [1, 8, 64, 512]]
  const rows = names.map((name) => [name])
  for (const max of maxes) {
    const samples = await takeTurns(names, rounds, async (name) => runPool(await POOLS[name](against), list, max))
    for (const [index, times] of samples.entries()) rows[index].push(((1000 * median(times)) / list.length).toFixed(2))
  }
  return {
    title: `Microseconds per file, for ${files(list.length)} and callbacks that resolve at once`,
    head: ['', ...maxes.map((max) => `max ${max}`)],
    rows,
  }
}

/** @type {Measure} */
async function growth(names, { rounds, scale, against = '' }) {
  // Through a shell, because a process inherits the peak memory of the one that it is forked from.
  const script = ['sh', '-c', '"$@"; exit', '-', process.execPath, require.resolve('./callback-pools.js')]
  /** @type {(length: number) => Promise<{ ms: number, late: number, mib: number }[][]>} */
  const alone = (length) => takeTurns(names, rounds, (name) => JSON.parse(run(...script, name, length, 64, against)))
  const lengths = [scaled(100_000, scale), scaled(1_000_000, scale)]
  const [short, long] = [await alone(lengths[0]), await alone(lengths[1])]
  return {
    title: 'One run in a new process, at max 64',
    head: ['', ...lengths.map(files), 'ratio', 'peak memory', 'worst delay of a 1 ms timer'],
    rows: names.map((name, index) => {
      const times = [short, long].map((samples) => median(samples[index].map(({ ms }) => ms)))
      return [
        name,
        ...times.map((ms) => `${ms.toFixed(0)} ms`),
        (times[1] / times[0]).toFixed(1),
        `${median(long[index].map(({ mib }) => mib)).toFixed(0)} MiB`,
        `${Math.max(...long[index].map(({ late }) => late)).toFixed(0)} ms`,
      ]
    }),
  }
}

/** @type {Measure} */
async function overlap(names, { rounds, against = '' }) {
  const samples = await takeTurns(names, rounds, async (name) =>
    runPool(await POOLS[name](against), range(50), 1, (value) => sleep(5, value)),
  )
  return {
    title: '50 files on one connection, with downloads and saves of 5 ms each',
    head: ['', 'time'],
    rows: names.map((name, index) => [name, `${median(samples[index]).toFixed(0)} ms`]),
  }
}

/** @param {import('./types.js').Options} options */
async function measureCallbacks(options) {
  const builds = ['pooled-download', ...(options.against ? ['other build'] : [])]
  return [
    await costPerFile(
      [...builds, 'p-map', 'a plain loop', 'pool.download', 'generic-pool with p-map', 'pool.iterate', 'pMapIterable'],
      options,
    ),
    await growth([...builds, 'p-map'], options),
    await overlap([...builds, 'a plain loop'], options),
  ]
}

module.exports = { measureCallbacks }
