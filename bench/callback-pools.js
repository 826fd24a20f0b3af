'use strict'

// One job, done by each contender. As a script it does one run, and prints its figures.

const { timed } = require('./measure.js')

/** Each loads only its own modules, so that a process's memory is that contender's. */
const POOLS = {
  'pooled-download': async () => require('..'),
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
      await pMap(list, async (item) => save(await pool.use((c) => c.download(item)), item), { concurrency: max })
      await pool.drain().then(() => pool.clear())
    }
  },
  'a plain loop': async () => async (connect, save, list) => {
    const connection = await connect()
    for (const item of list) await save(await connection.download(item), item)
  },
}

/** `step` is what a download and a save each do. */
async function runPool(pool, list, max, step = async (value) => value) {
  let saves = 0
  const connect = async () => ({ download: step, close: async () => {} })
  const save = (contents) => {
    saves++
    return step(contents)
  }
  const figures = await timed(() => pool(connect, save, list, max))
  if (saves !== list.length) throw new Error(`${saves} saves for ${list.length} items`)
  return figures
}

async function runAlone(name, length, max) {
  const [pool, list] = [await POOLS[name](), Array.from({ length }, (_, index) => index)]
  let [last, late] = [performance.now(), 0]
  const tick = () => {
    late = Math.max(late, performance.now() - last - 1)
    last = performance.now()
  }
  const timer = setInterval(tick, 1)
  const { ms } = await runPool(pool, list, max)
  tick()
  clearInterval(timer)
  console.log(JSON.stringify({ ms, late, mib: process.resourceUsage().maxRSS / 1024 }))
}

if (require.main === module) runAlone(process.argv[2], Number(process.argv[3]), Number(process.argv[4]))

module.exports = { POOLS, runPool }
