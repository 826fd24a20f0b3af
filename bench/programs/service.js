'use strict'

// One contender's pool, first under requests that come at random, and then under more than it can serve.

const { readFileSync } = require('node:fs')
const { homedir } = require('node:os')
const path = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { median } = require('../measure.js')
const { ROOT, range, seeded } = require('../support.js')

const SOCKETS = 4
const MOST_FILES = 20
/** Well below what the slowest contender can serve. */
const CALM = { requests: 12, meanGapMs: 1200 }
const OVERLOAD = { callers: 24, ms: 3000 }

const { name, list, folder, ca } = JSON.parse(process.argv[2])
const urls = readFileSync(list, 'utf8').trim().split('\n')
const { origin, hostname, port, username, protocol } = new URL(urls[0])

/** @typedef {{ download(url: string): Promise<unknown>, close(): Promise<unknown> }} Client */

/** @type {(options: import('undici').Pool.Options) => Client} */
function undiciPool(options) {
  const pool = new (require('undici').Pool)(origin, {
    connections: SOCKETS,
    connect: { ca: readFileSync(ca) },
    ...options,
  })
  return {
    async download(url) {
      const { body } = await pool.request({ method: 'GET', path: new URL(url).pathname, blocking: false })
      return Buffer.from(await body.arrayBuffer())
    },
    close: () => pool.close(),
  }
}

/** @type {Record<string, () => Client>} */
const CLIENTS = {
  'pooled-download'() {
    const { createPool, http, sftp } = require(ROOT)
    return createPool(protocol === 'sftp:' ? sftp() : http({ ca: readFileSync(ca, 'utf8') }), 256, {
      maxSockets: SOCKETS,
    })
  },
  'generic-pool with ssh2-sftp-client'() {
    const SftpClient = require('ssh2-sftp-client')
    const login = {
      host: hostname,
      port: Number(port),
      username,
      privateKey: readFileSync(`${homedir()}/.ssh/id_ed25519`),
    }
    async function create() {
      const client = new SftpClient()
      await client.connect(login)
      return client
    }
    const pool = require('generic-pool').createPool(
      { create, destroy: async (client) => void (await client.end()) },
      { max: SOCKETS },
    )
    return {
      download: (url) => pool.use((client) => client.get(new URL(url).pathname)),
      close: () => pool.drain().then(() => pool.clear()),
    }
  },
  "undici's Pool": () => undiciPool({}),
  "undici's Pool, with HTTP/2": () => undiciPool({ allowH2: true, pipelining: 64 }),
}

async function main() {
  const expected = new Map(urls.map((url) => [url, readFileSync(path.join(folder, path.basename(url)))]))
  const client = CLIENTS[name]()
  const random = seeded('service')

  /** @param {string} url */
  async function fetchAndCheck(url) {
    if (!expected.get(url)?.equals(/** @type {Buffer} */ (await client.download(url)))) throw new Error(`Wrong: ${url}`)
  }
  /** Gives how long it waited. */
  async function request(files = 1 + random.below(MOST_FILES)) {
    const began = performance.now()
    await Promise.all(range(files).map(() => fetchAndCheck(random.pick(urls))))
    return performance.now() - began
  }

  await request(MOST_FILES)
  const waits = []
  for (const _ of range(CALM.requests)) {
    waits.push(request())
    await sleep(-Math.log(1 - random()) * CALM.meanGapMs)
  }
  const waitMs = median(await Promise.all(waits))

  let served = 0
  const began = performance.now()
  async function caller() {
    for (; performance.now() - began < OVERLOAD.ms; served++) await request()
  }
  await Promise.all(range(OVERLOAD.callers).map(caller))
  console.log(JSON.stringify({ waitMs, requestsPerSecond: (1000 * served) / (performance.now() - began) }))
  await client.close()
}

main()
