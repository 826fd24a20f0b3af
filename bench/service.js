'use strict'

// A service's requests, each for a few small files, through one pool with few sockets.

const { median, rotated } = require('./measure.js')
const { publish } = require('./rig/files.js')
const { remove } = require('./rig/system.js')
const { range } = require('./support.js')
const { KIB } = require('./workloads/sizes.js')

/** @typedef {{ waitMs: number, requestsPerSecond: number }} Served */

/** @type {{ title: string, protocol: import('./types.js').Protocol, peers: string[] }[]} */
const SERVERS = [
  { title: 'SFTP', protocol: 'sftp', peers: ['generic-pool with ssh2-sftp-client'] },
  { title: 'HTTP/1.1', protocol: 'https', peers: ["undici's Pool"] },
  { title: 'HTTP/2', protocol: 'h2Unlimited', peers: ["undici's Pool, with HTTP/2"] },
]

/** @type {(rig: import('./rig/index.js').Rig, options: import('./types.js').Options) => Promise<import('./types.js').Table[]>} */
async function measureService(rig, { rounds, rtt }) {
  await rig.layLink({})
  const rows = []
  for (const { title, protocol, peers } of SERVERS) {
    const sizes = range(100).map(() => 8 * KIB)
    const { folder, list } = publish(rig, { id: 'service', title, protocol, sizes, contenders: [], targets: [] })
    const lanes = ['pooled-download', ...peers].map((name) => ({ name, samples: /** @type {Served[]} */ ([]) }))
    for (let round = 0; round < rounds; round++) {
      for (const { name, samples } of rotated(lanes, round)) {
        const job = JSON.stringify({ name, list, folder, ca: rig.ca })
        const command = [process.execPath, require.resolve('./programs/service.js'), job]
        const { status, output } = await rig.time(command, { distant: true, limitMs: 3000 * Math.max(rtt, 40) })
        if (status !== 0) throw new Error(`${name} failed on ${title}: ${output}`)
        samples.push(JSON.parse(output))
      }
    }
    remove(folder)
    const [ours, ...theirs] = lanes.map(({ name, samples }) => ({
      name,
      wait: median(samples.map(({ waitMs }) => waitMs)),
      rate: median(samples.map(({ requestsPerSecond }) => requestsPerSecond)),
    }))
    for (const { name, wait, rate } of theirs) {
      const waits = [`${ours.wait.toFixed(0)} ms`, `${wait.toFixed(0)} ms`, `${(wait / ours.wait).toFixed(2)}×`]
      rows.push([title, name, ...waits, ours.rate.toFixed(1), rate.toFixed(1), `${(ours.rate / rate).toFixed(2)}×`])
    }
  }
  const head = ['', 'peer', 'our median wait', 'its wait', 'ratio', 'our requests a second', 'its requests', 'ratio']
  return [{ title: `Requests for 1 to 20 files of 8 KiB, on 4 sockets at ${rtt} ms`, head, rows }]
}

module.exports = { measureService }
