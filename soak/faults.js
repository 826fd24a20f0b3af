'use strict'

// Runs against servers that misbehave. Each has a server of its own, with a budget of faults. A patient run must get
// every file. Any other must account for every file, and a second call must then finish the work.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { pooledDownload, toDirectory } = require('..')
const { serve } = require('./servers/index.js')
const { FAULTS, MIB, Site } = require('./servers/site.js')
const { range, seeded, sha256, tempDir } = require('./support/borrowed.js')
const { Counts, forEachSeed, until } = require('./support/runs.js')
const { collect, connectWith } = require('./support/sources.js')
const { allClosed } = require('./support/usage.js')

/**
 * @typedef {import('./support/borrowed.js').Random} Random
 * @typedef {import('./support/sources.js').Item} Item
 * @typedef {ReturnType<typeof drawPlan>} Plan
 */

/** Those that only a file made of several answers can suffer from. */
const SUBTLE_FAULTS = /** @type {const} */ (['lying range', 'hidden change'])
const AT_ONCE = 64
/** A busy machine makes stalls of its own, so this is far more than the faults need. */
const PATIENT_RETRIES = 100

/** @param {Random} random */
function drawPlan(random) {
  const isLarge = random() < 0.04
  const large = () => Math.floor(MIB * (random.pick([1, 2, 2, 2, 3, 3, 3, 8]) + random()))
  const small = () => random.below(random.pick([2, 100, 5000, 5000, 100_000]))
  return {
    // Those with a handshake cost several times as much.
    source: random.pick(
      /** @type {const} */ (['http1', 'http1', 'http1', 'http2', 'http2', 'ftp', 'ftp', 'sftp', 'own', 'own']),
    ),
    target: isLarge && random() < 0.7 ? 'directory' : random.pick(['directory', 'buffer', 'stream']),
    sizes: isLarge ? [large(), ...range(random.below(3)).map(small)] : range(1 + random.below(4)).map(small),
    max: random.pick(isLarge ? [1, 3, 4, 4, 8, 8] : [1, 1, 2, 3, 8]),
    manner: random.pick(['patient', 'patient', 'patient', 'patient', 'patient', 'stop', 'go on', 'abort']),
    hasChecksums: random() < 0.2,
    site: {
      faults: range(1 + random.below(2)).map(() => random.pick(isLarge && random() < 0.4 ? SUBTLE_FAULTS : FAULTS)),
      budget: 1 + random.below(isLarge ? 8 : 4),
      mostSockets: random() < 0.1 ? 1 + random.below(2) : Infinity,
      mostTransfers: random() < 0.1 ? 1 + random.below(2) : Infinity,
      // Slow enough to be split.
      pause: isLarge ? random.pick([0, 25, 25, 25]) : 0,
    },
  }
}

/**
 * @param {Plan} plan
 * @param {Random} random
 * @returns {import('..').Options<Item>}
 */
function drawOptions({ manner, site }, random) {
  return {
    retries: manner === 'patient' ? PATIENT_RETRIES : random.below(2),
    stopOnError: manner !== 'go on',
    signal: manner === 'abort' ? AbortSignal.timeout(random.below(site.pause > 0 ? 1000 : 100)) : undefined,
    distribution: random.pick(/** @type {const} */ (['even', 'fastest'])),
    maxSockets: random.pick([undefined, undefined, 1, 2]),
  }
}

/**
 * @param {import('./support/borrowed.js').Scope} scope
 * @param {Plan} plan
 * @param {Random} random
 * @param {(event: string) => void} note
 */
async function run(scope, plan, random, note) {
  const site = Object.assign(new Site(seeded(String(random())), plan.sizes, note), plan.site)
  const server = await serve(scope, plan.source, site)
  const nameOf = (/** @type {Item} */ { url }) => path.posix.basename(url)
  const mayChange = site.faults.some((fault) => fault.endsWith('change'))
  const list = [...site.files].map(([name, file]) => ({
    url: server.url(name),
    sha256: plan.hasChecksums && !mayChange ? sha256(file.current.bytes) : undefined,
  }))
  const stream = plan.target === 'stream' || (plan.source === 'own' && plan.target === 'directory' && random() < 0.5)
  const folder = plan.target === 'directory' ? tempDir(scope) : undefined
  const fsync = random() < 0.05

  /**
   * Checks what holds for any call, however it ends.
   * @param {import('..').Options<Item>} options
   * @param {number} [stallTimeout]
   */
  async function call(options, stallTimeout) {
    /** @type {{ saved: string[], kept: Array<[string, Buffer]> }} */
    const { saved, kept } = { saved: [], kept: [] }
    /** @type {import('..').Save<Item, import('./support/sources.js').Contents>} */
    const save = folder
      ? toDirectory(folder, { existing: 'overwrite', fsync })
      : async (contents, item) => kept.push([nameOf(item), await collect(contents)])
    const error = await pooledDownload(connectWith({ ...server.access, stream, stallTimeout }), save, list, plan.max, {
      ...options,
      onSaved: ({ item }) => saved.push(nameOf(item)),
      onTrace: process.env.SOAK_TRACE ? console.error : undefined,
    }).catch((thrown) => thrown ?? new Error('It rejected with nothing'))
    await until(() => site.sockets.size === 0, 'A socket was left open')

    const names = folder ? fs.readdirSync(folder) : []
    const hidden = names.filter((name) => name.startsWith('.'))
    for (const name of names)
      if (folder && !hidden.includes(name)) kept.push([name, fs.readFileSync(`${folder}/${name}`)])
    const files = new Map(kept)
    for (const [name, bytes] of kept) assert.ok(site.find(name)?.hasBeen(bytes), `${name} is no version of its file`)
    assert.ok(files.size === kept.length && new Set(saved).size === saved.length, 'A file was saved twice')
    for (const name of saved) assert.ok(files.has(name), `${name} was reported, and is not there`)
    if (!error || error instanceof AggregateError) {
      const failed = error?.errors.map((/** @type {{ item: Item }} */ { item }) => nameOf(item)) ?? []
      assert.deepEqual([...saved, ...failed].sort(), [...site.files.keys()], 'A file is unaccounted for')
    }
    if (!error) assert.deepEqual(hidden, [], 'Something was left in the directory')
    for (const each of error?.errors ?? [error]) assert.notEqual((each?.cause ?? each)?.code, 'ERR_INTERNAL', each)
    return { error, files }
  }

  const first = await call(drawOptions(plan, random), site.faults.includes('stall') ? 1000 : undefined)
  // When the user's own stream breaks, it is the user's own `save` that fails, and a save is not tried again.
  if (plan.manner === 'patient' && !(plan.source === 'own' && plan.target === 'stream')) assert.ifError(first.error)
  if (!first.error && !(folder && mayChange)) return
  note('called again')
  site.calm()
  const { error, files } = await call({})
  assert.ifError(error)
  for (const [name, bytes] of files) assert.ok(site.find(name)?.seemsToBe(bytes), `${name} is out of date`)
}

/** @type {import('./support/runs.js').Part} */
module.exports = async (_, runs, first) => {
  const counts = new Counts()
  await forEachSeed({ first, runs, atOnce: AT_ONCE }, async (scope, seed) => {
    const random = seeded(`faults ${seed}`)
    const plan = drawPlan(random)
    /** @type {string[]} */
    const events = []
    await run(scope, plan, random, (event) => events.push(event)).catch((error) => {
      throw new Error(`${JSON.stringify(plan)} with ${events.slice(0, 20).join(', ')}`, { cause: error })
    })
    const isLarge = plan.sizes[0] >= MIB
    for (const row of new Set(['all', `to a ${plan.target}`, ...events])) counts.add(row, plan.source)
    if (isLarge && plan.target === 'directory' && events.includes('resumed')) counts.add('resumed on disk', plan.source)
  })
  await allClosed('A run')
  if (runs >= 1000) {
    for (const row of [...FAULTS, 'resumed on disk', 'split']) assert.ok(counts.total(row) > 0, `No run had: ${row}`)
  }
  return `no wrong byte, lost file, leaked socket or hang. Runs by what happened in them:${counts}`
}
