'use strict'

// Worker.terminate() in the middle of transfers, from every source to every kind of `save`.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { Worker } = require('node:worker_threads')
const { startServers } = require('./servers/process.js')
const { MIB } = require('./servers/site.js')
const { range, seeded, tempDir } = require('./support/borrowed.js')
const { allClosed, assertFlat } = require('./support/usage.js')

const SLACK_MIB = 64

/** @type {import('./support/runs.js').Part} */
module.exports = async (scope, workers, seed) => {
  const random = seeded(`workers ${seed}`)
  const sizes = range(40).map((index) => (index % 8 === 1 ? 3 * MIB : 4096))
  const { servers, site } = await startServers(scope, { sizes, seed: String(seed), pause: 15 })
  const folder = tempDir(scope)
  let checked = 0

  /** @param {number} index */
  async function terminateOne(index) {
    const { access, list } = servers[index % servers.length]
    const target = random.pick(['directory', 'directory', 'wrapped', 'memory'])
    const workerData = { access: { ...access, stream: random() < 0.5 }, list, folder, target }
    const worker = new Worker(require.resolve('./support/worker-run.js'), { workerData })
    await once(worker, 'message')
    await sleep(random.below(random.pick([20, 400])))
    await worker.terminate()
    await allClosed(`Worker ${index} (${access.source} to ${target})`)
    for (const name of fs.readdirSync(folder)) {
      const file = path.join(folder, name)
      if (!name.startsWith('.')) {
        assert.ok(site.find(name)?.hasBeen(fs.readFileSync(file)), `${name} has wrong bytes`)
        checked++
      }
      fs.rmSync(file, { force: true })
    }
  }
  const report = await assertFlat(workers, terminateOne, SLACK_MIB)
  return `${checked} files checked; ${report}`
}
