'use strict'

// With no distance, the cost is CPU and the disk.

const { CLI, LIBRARY, OURS, otherBuild } = require('../contenders/ours.js')
const { curl, thenSync, wget2 } = require('../contenders/peers.js')
const { ARIA2_8, CURL_8, CURL_300, UNDICI_8, WGET2_8 } = require('./http.js')
const { GIB, KIB, MIB, describe, sizer } = require('./sizes.js')

/**
 * @typedef {import('../types.js').Workload} Workload
 * @typedef {(options: import('../types.js').Options) => Workload[]} Part
 */

/** Loopback only guards against a great waste of CPU. */
const GUARD = 0.85

/** @type {import('../types.js').Contender} */
const BARE_CLIENT = {
  name: 'bare client in C',
  tool: 'bare',
  kind: 'against',
  command: ({ bareClient, list, out }) => [bareClient, list, out],
}

/** @type {(id: string, sizes: number[], against: string | undefined, times?: number) => Workload} */
function toTmpfs(id, sizes, against, times) {
  const other = otherBuild(against)
  return {
    id,
    title: `HTTP, ${describe(sizes)}`,
    protocol: 'http',
    sizes,
    contenders: [...OURS, ...other, BARE_CLIENT, CURL_8, WGET2_8, ARIA2_8, UNDICI_8, curl(), wget2()],
    targets: times ? [{ times, of: 'best' }] : [],
  }
}

/** @type {Part} */
function loopbackWorkloads(options) {
  const { many } = sizer(options)
  const small = many(10_000, 4 * KIB)
  const flushingCurl = thenSync(CURL_8)
  return [
    toTmpfs('loopback-small', small, options.against, GUARD),
    toTmpfs('loopback-1mib', many(500, MIB), options.against, GUARD),
    {
      id: 'flushed',
      title: `HTTP, ${describe(small)}, flushed to disk`,
      protocol: 'http',
      disk: 'disk',
      sizes: small,
      contenders: [...OURS, flushingCurl],
      targets: [{ times: GUARD, of: [flushingCurl.name] }],
    },
  ]
}

/**
 * TLS, huge files and a long list.
 * @type {Part}
 */
function extraWorkloads(options) {
  const { many } = sizer(options)
  const [small, long] = [many(10_000, 4 * KIB), many(100_000, 4 * KIB)]
  const ours = [...OURS, ...otherBuild(options.against)]
  return [
    {
      id: 'loopback-tls',
      title: `HTTP/2, ${describe(small)}`,
      protocol: 'h2',
      sizes: small,
      contenders: [...ours, CURL_300, WGET2_8, curl()],
      targets: [],
    },
    toTmpfs('loopback-huge', many(4, 256 * MIB), options.against),
    { ...toTmpfs('long-list', long, options.against), contenders: [...ours, CURL_8] },
  ]
}

/**
 * Whether memory grows with the size of a file.
 * @type {Part}
 */
function memoryWorkloads(options) {
  const { one } = sizer(options)
  const files = { small: one(256 * MIB), huge: one(5 * GIB) }
  const protocols = /** @type {const} */ ({ sftp: 'SFTP', ftp: 'FTP', h2: 'HTTP/2' })
  return /** @type {(keyof protocols)[]} */ (Object.keys(protocols)).flatMap((protocol) =>
    Object.entries(files).map(([size, sizes]) => ({
      id: `memory-${protocol}-${size}`,
      title: `${protocols[protocol]}, ${describe(sizes)} to disk`,
      protocol,
      disk: 'disk',
      sizes,
      contenders: [CLI, LIBRARY],
      targets: [],
    })),
  )
}

module.exports = { extraWorkloads, loopbackWorkloads, memoryWorkloads }
