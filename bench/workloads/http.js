'use strict'

// HTTPS at a distance.

const { OURS, SOCKETS } = require('../contenders/ours.js')
const { aria2, curl, rclone, undici, wget2 } = require('../contenders/peers.js')
const { LIMITS } = require('../rig/nginx.js')
const { LEVEL } = require('../report/ratios.js')
const floors = require('./floors.js')
const { KIB, MIB, describe, sizer, sum } = require('./sizes.js')

/** @typedef {import('../types.js').Workload} Workload */

const CURL_300 = curl('curl, 300 streams', '--parallel-max 300 --parallel-max-host 8 --parallel-immediate')
const CURL_1024 = curl('curl, 1,024 streams', '--parallel-max 1024 --parallel-max-host 8 --parallel-immediate')
const CURL_8 = curl('curl, 8 sockets', '--parallel-max 8 --parallel-immediate')
const WGET2_H2 = wget2('wget2, 8 × 128 streams', '--max-threads=8 --http2-request-window=128')
const WGET2_8 = wget2('wget2, 8 sockets', '--max-threads=8')
const ARIA2_8 = aria2('aria2 -j8', '-j8')
const ARIA2_SPLIT = aria2('aria2 -x8', '-x8 -s8 -k1M')
const UNDICI_8 = undici('undici, 8 sockets', '{"concurrency":8,"connections":8}')

/** @type {(options: import('../types.js').Options) => Workload[]} */
function httpWorkloads(options) {
  const { rtt } = options
  const { many, mixed, one } = sizer(options)
  const [small, large, mix] = [many(2000, 16 * KIB), one(48 * MIB), mixed(1500, KIB, 200 * MIB)]
  const [unchanged, few] = [many(10_000, 4 * KIB), many(240, 16 * KIB)]
  const medium = one(10 * MIB)
  /** @type {(id: string, sizes: number[], targets: Workload['targets']) => Workload} */
  const capped = (id, sizes, targets) => ({
    id,
    title: `HTTPS, ${describe(sizes)} at ${describe([LIMITS.bytesPerSecond])}/s a socket`,
    // Over HTTP/2, nginx would apply the cap to each stream.
    protocol: 'https',
    location: '/capped',
    sizes,
    floorMs: rtt * floors.http1(1) + (1000 * sizes[0]) / SOCKETS / LIMITS.bytesPerSecond,
    contenders: [
      ...[...OURS, ARIA2_SPLIT],
      // wget2 is left out: version 1.99 fetches its chunks one after another.
      rclone(
        'rclone, 8 parts',
        `--multi-thread-streams=8 --multi-thread-cutoff=1M --multi-thread-chunk-size=${Math.ceil(sizes[0] / SOCKETS / MIB)}M`,
      ),
      curl('curl'),
    ],
    targets: [...targets, { times: 1, of: [ARIA2_SPLIT.name] }],
  })
  /** @type {(id: string, how: string, protocol: Workload['protocol'], targets: Workload['targets']) => Workload} */
  const rerun = (id, how, protocol, targets) => ({
    id,
    title: `HTTP/2, a rerun of ${describe(unchanged)}${how}`,
    protocol,
    rerun: true,
    sizes: unchanged,
    floorMs: rtt * floors.http2(unchanged.length, 0),
    contenders: [...OURS, CURL_1024, WGET2_H2, wget2('wget2 -N')],
    targets,
  })
  return [
    {
      id: 'h2-small',
      title: `HTTP/2, ${describe(small)}`,
      protocol: 'h2',
      sizes: small,
      floorMs: rtt * floors.http2(small.length, sum(small)),
      contenders: [
        ...[...OURS, CURL_300, CURL_1024, WGET2_H2],
        undici('undici, 8 × 64 streams', '{"concurrency":512,"connections":8,"pipelining":64,"allowH2":true}'),
        ...[curl(), wget2()],
      ],
      targets: [
        { times: 2, of: 'defaults' },
        { times: 1.2, of: [CURL_300.name] },
      ],
    },
    capped('capped', large, [{ times: 4, of: ['curl'] }]),
    capped('capped-medium', medium, []),
    {
      id: 'mix',
      title: `HTTP/2, ${describe(mix)} on three hosts`,
      protocol: 'h2',
      hosts: 3,
      sizes: mix,
      floorMs: rtt * floors.http2(mix.length, sum(mix), 3),
      contenders: [
        ...[...OURS, CURL_1024],
        // It has no limit for each host, so this is allowed more sockets than the others.
        aria2('aria2 -j24 -x8', '-j24 -x8 -s8 -k4M'),
        // Large files are slow over its HTTP/2.
        wget2('wget2, 24 sockets', '--max-threads=24 --no-http2'),
        ...[curl(), wget2()],
      ],
      targets: [
        { times: 2, of: 'defaults' },
        { times: 1, of: 'best' },
      ],
    },
    rerun('h2-rerun', '', 'h2', [{ times: 1, of: 'best' }]),
    // wget2 1.99 leaves files out once nginx has retired a socket, which by default is after 1,000 requests.
    rerun('h2-rerun-unlimited', ' on sockets that last', 'h2Unlimited', [
      { times: 2, of: ['wget2 -N'] },
      { times: 1, of: 'best' },
    ]),
    {
      id: 'h1-small',
      title: `HTTP/1.1 only, ${describe(few)}`,
      protocol: 'https',
      sizes: few,
      floorMs: rtt * floors.http1(few.length),
      contenders: [
        ...[...OURS, CURL_8, WGET2_8],
        // It asks before the last answer has come, and so is not bound by the floor. Many servers get that wrong.
        undici('undici, 8 sockets, pipelined', '{"concurrency":128,"connections":8,"pipelining":16}'),
        curl(),
      ],
      targets: [{ times: LEVEL, of: [CURL_8.name] }],
    },
  ]
}

module.exports = { ARIA2_8, ARIA2_SPLIT, CURL_8, CURL_300, CURL_1024, UNDICI_8, WGET2_8, httpWorkloads }
