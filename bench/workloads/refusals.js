'use strict'

// Servers that refuse: over a limit that we are not told, or for some files always.

const { CLI, LIBRARY, OURS } = require('../contenders/ours.js')
const { curl } = require('../contenders/peers.js')
const { LIMITS } = require('../rig/nginx.js')
const { CURL_8 } = require('./http.js')
const { KIB, MIB, describe, sizer } = require('./sizes.js')

/** @typedef {import('../types.js').Workload} Workload */

/** @type {(options: import('../types.js').Options) => Workload[]} */
function refusalWorkloads(options) {
  const { many } = sizer(options)
  const [paced, limited, files] = [many(1000, 4 * KIB), many(12, MIB), many(2000, 4 * KIB)]
  const firstBroken = Math.floor(files.length / 20)

  /** @type {(id: string, which: string, isBroken: (index: number) => boolean) => Workload} */
  const withBroken = (id, which, isBroken) => ({
    id,
    title: `HTTP, ${describe(files)}, of which ${which} always answer 503`,
    protocol: 'http',
    sizes: files,
    isBroken,
    contenders: [CLI, LIBRARY, CURL_8],
    targets: [],
  })

  return [
    {
      id: 'limit-req',
      title: `HTTP, ${describe(paced)} at ${LIMITS.requestsPerSecond} requests a second, no burst`,
      protocol: 'http',
      location: '/paced',
      sizes: paced,
      floorMs: (1000 * (paced.length - 1)) / LIMITS.requestsPerSecond,
      contenders: [CLI, LIBRARY],
      targets: [{ times: 1 / 1.25, of: 'floor', refused: 0.1 }],
    },
    {
      id: 'limit-conn',
      title: `HTTP, ${describe(limited)} over at most ${LIMITS.connections} capped connections`,
      protocol: 'http',
      location: '/limited',
      sizes: limited,
      contenders: [...OURS, curl('curl, told the limit', `--parallel-max ${LIMITS.connections} --parallel-immediate`)],
      targets: [],
    },
    withBroken('broken-scattered', '1% scattered', (index) => index % 100 === 50),
    withBroken('broken-together', '30 in a row', (index) => index > firstBroken && index <= firstBroken + 30),
  ]
}

module.exports = { refusalWorkloads }
