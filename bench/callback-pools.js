'use strict'

// One job, done by each contender. As a script it does one run, and prints its figures.

/**
 * @typedef {{ download(item: number): unknown, close(): Promise<void> }} Connection
 * @typedef {(contents: unknown, item: number) => unknown} Save
 * @typedef {(connect: () => Promise<Connection>, save: Save, list: number[], max: number) => Promise<unknown>} Pool
 */

/**
 * Each loads only its own modules, so that a process's memory is that contender's.
 * @type {Record<string, (against: string) => Promise<Pool>>}
 */
const POOLS = {
  'pooled-download': async () => require(`${__dirname}/..`),
  'other build': async (against) => require(against),
  'pool.download': async () => async (connect, save, list, max) => {
    const pool = require(`${__dirname}/..`).createPool(connect, max)
    const items = list.values()
    const caller = async () => {
      for (const item of items) await save(await pool.download(item), item)
    }
    await Promise.all(Array.from({ length: max }, caller))
    await pool.close()
  },
  'pool.iterate': async () => async (connect, save, list, max) => {
    const pool = require(`${__dirname}/..`).createPool(connect, max)
    for await (const { contents, item } of pool.iterate(list, { ordered: true })) save(contents, item)
    await pool.close()
  },
  async pMapIterable() {
    const { pMapIterable } = await import('p-map')
    return async (connect, save, list, concurrency) => {
      const connection = await connect()
      const download = async (/** @type {number} */ item) => ({ item, contents: await connection.download(item) })
      for await (const { contents, item } of pMapIterable(list, download, { concurrency })) save(contents, item)
    }
  },
  async 'p-map'() {
    const { default: pMap } = await import('p-map')
    return async (connect, save, list, concurrency) => {
      const connection = await connect()
      await pMap(list, async (item) => save(await connection.download(item), item), { concurrency })
    }
  },
  async 'generic-pool with p-map'() {
    const [{ default: pMap }, { createPool }] = [await import('p-map'), require('generic-pool')]
    return async (connect, save, list, max) => {
      const pool = createPool({ create: connect, destroy: (connection) => connection.close() }, { max })
      /** @param {number} item */
      const download = (item) => pool.use((connection) => /** @type {Promise<unknown>} */ (connection.download(item)))
      await pMap(list, async (item) => save(await download(item), item), { concurrency: max })
      await pool.drain().then(() => pool.clear())
    }
  },
  'a plain loop': async () => async (connect, save, list) => {
    const connection = await connect()
    for (const item of list) await save(await connection.download(item), item)
  },
}

/**
 * Gives the milliseconds that it took.
 * @param {Pool} pool
 * @param {number[]} list
 * @param {number} max
 * @param {(value: unknown) => Promise<unknown>} step what a download and a save each do
 */
async function runPool(pool, list, max, step = async (value) => value) {
  let saves = 0
  const connect = async () => ({ download: step, close: async () => {} })
  /** @type {Save} */
  const save = (contents) => {
    saves++
    return step(contents)
  }
  const began = performance.now()
  await pool(connect, save, list, max)
  const ms = performance.now() - began
  if (saves !== list.length) throw new Error(`${saves} saves for ${list.length} items`)
  return ms
}

/** @type {(name: string, length: number, max: number, against: string) => Promise<void>} */
async function runAlone(name, length, max, against) {
  const [pool, list] = [await POOLS[name](against), Array.from({ length }, (_, index) => index)]
  let [last, late] = [performance.now(), 0]
  const tick = () => {
    late = Math.max(late, performance.now() - last - 1)
    last = performance.now()
  }
  const timer = setInterval(tick, 1)
  const ms = await runPool(pool, list, max)
  tick()
  clearInterval(timer)
  console.log(JSON.stringify({ ms, late, mib: process.resourceUsage().maxRSS / 1024 }))
}

if (require.main === module) {
  const [name, length, max, against] = process.argv.slice(2)
  runAlone(name, Number(length), Number(max), against)
}

module.exports = { POOLS, runPool }
