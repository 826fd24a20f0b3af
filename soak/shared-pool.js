'use strict'

// One pool serves every request, from many callers at once, while its servers fail and its callers give up.

const assert = require('node:assert/strict')
const { createPool } = require('..')
const { startServers } = require('./servers/process.js')
const { range, seeded } = require('./support/borrowed.js')
const { Counts, HANG } = require('./support/runs.js')
const { connectWith } = require('./support/sources.js')
const { allClosed, assertFlat } = require('./support/usage.js')

/** @typedef {import('./support/sources.js').Item} Item */

const CALLERS = 32
const REQUESTS_IN_A_STEP = 2_000
const SLACK_MIB = 32
/** The test servers of these are slow, so they get few of the requests. */
const RARE = ['ftp', 'sftp']

/** @type {import('./support/runs.js').Part} */
module.exports = async (scope, requests, seed) => {
  const random = seeded(`shared pool ${seed}`)
  const faults = { faults: /** @type {const} */ (['cut', 'refusal']), faultRate: 0.001, budget: requests }
  const { servers, site } = await startServers(scope, { sizes: [10, 500, 5_000], seed: String(seed), ...faults })
  const pool = createPool(connectWith({ ...servers[0].access, source: 'http2' }), 64, { retries: 3 })
  const counts = new Counts()

  /** @returns {Item} */
  function drawItem() {
    const isRare = random() < 0.02
    const { list } = random.pick(servers.filter(({ access }) => RARE.includes(access.source) === isRare))
    const { url } = random.pick(list)
    return { url: random() < 0.002 ? `${url}.missing` : url }
  }

  /** @type {(contents: unknown, item: Item) => void} */
  function check(contents, { url }) {
    assert.ok(Buffer.isBuffer(contents) && site.find(url)?.hasBeen(contents), `Wrong bytes for ${url}`)
    counts.add('files', 'checked')
  }

  /** @type {Record<string, (list: Item[], signal?: AbortSignal) => Promise<unknown>>} */
  const calls = {
    download: (list, signal) =>
      Promise.all(list.map(async (item) => check(await pool.download(item, { signal }), item))),
    run: (list, signal) => pool.run(check, list, { signal }),
    async iterate(list, signal) {
      for await (const { item, contents } of pool.iterate(list, { signal, ordered: random() < 0.5 })) {
        check(contents, item)
        if (random() < 0.005) break
      }
    },
  }

  /** @param {Item[]} list */
  async function call(list) {
    const method = random.pick(Object.keys(calls))
    const signal = random() < 0.02 ? AbortSignal.timeout(random.below(20)) : undefined
    const hang = setTimeout(() => assert.fail(`A call of ${method} hangs`), HANG)
    try {
      await calls[method](list, signal)
      counts.add('calls', 'resolved')
    } catch (error) {
      const { code } = /** @type {NodeJS.ErrnoException} */ (error)
      const isMissing = code !== 'ERR_ASSERTION' && list.some(({ url }) => url.endsWith('.missing'))
      if (error !== signal?.reason && !isMissing) throw error
      counts.add('calls', error === signal?.reason ? 'aborted' : 'with a missing file')
    } finally {
      clearTimeout(hang)
    }
  }

  function step() {
    let left = REQUESTS_IN_A_STEP
    const caller = async () => {
      while (left > 0) {
        const length = Math.min(left, 1 + random.below(8))
        left -= length
        await call(range(length).map(drawItem))
      }
    }
    return Promise.all(range(CALLERS).map(caller))
  }

  // Its sockets come and go with the load, so they are counted once it is closed.
  const report = await assertFlat(Math.ceil(requests / REQUESTS_IN_A_STEP), step, SLACK_MIB, () => pool.close())
  await allClosed('The pool')
  return `${report}${counts}`
}
