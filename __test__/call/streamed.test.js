'use strict'

const assert = require('node:assert/strict')
const { Readable } = require('node:stream')
const { test } = require('node:test')
const pooledDownload = require('../..')
const { raise, recordingPool } = require('../support/pool.js')
const { serve } = require('../support/server.js')
const { never, range, rejectionOf, runScript, seeded, sleep, tempDir, until } = require('../support/util.js')

const run = (pool, list, max, options) => pooledDownload(pool.connect, pool.save, list, max, options)
const boom = new Error('boom')

test('work starts with the first item', async () => {
  const pool = recordingPool()
  async function* list() {
    yield 0
    await until(() => pool.saved.length === 1)
    yield 1
  }
  await run(pool, list(), 4)
  assert.deepEqual(pool.counts(), [1, 1])
})

test('an iterator may give its steps with or without a promise, as for `for await`', async () => {
  const pool = recordingPool()
  const items = range(1_000).values()
  const next = () => {
    const step = items.next()
    if (step.value === 700) return until(() => pool.saved.length === 700).then(() => step)
    return step.value % 300 === 1 ? Promise.resolve(step) : step
  }
  await run(pool, { [Symbol.asyncIterator]: () => ({ next }) }, 1)
  assert.equal(pool.saved.length, 1_000)
})

test('an iterator that gives no promises is not read on after an abort', async () => {
  const controller = new AbortController()
  let steps = 0
  const next = () => {
    if (++steps === 3) controller.abort(boom)
    return { value: steps, done: false }
  }
  const list = { [Symbol.asyncIterator]: () => ({ next }) }
  assert.equal(await rejectionOf(run(recordingPool(), list, 1, { signal: controller.signal })), boom)
  assert.equal(steps, 3)
})

test('an empty stream resolves without connecting', async () => {
  const pool = recordingPool()
  await run(pool, Readable.from([]), 4)
  assert.equal(pool.connects, 0)
})

test('look-ahead is bounded, and rule 3 holds with a slow connection', async () => {
  let mostAhead = 0
  const pool = recordingPool({ slots: 3, download: (item, { id }) => id === 0 && item % 7 === 0 && sleep(1) })
  async function* list() {
    for (const item of range(2_000)) {
      mostAhead = Math.max(mostAhead, item - pool.started.length)
      yield item
    }
  }
  await run(pool, list(), 8)
  assert.deepEqual(pool.counts().sort(), [666, 667, 667])
  assert.ok(mostAhead <= 256 + 3, `${mostAhead}`)
})

test('an item stays itself while those around it finish in any order', async () => {
  const [random, saved] = [seeded('order'), []]
  async function* items() {
    for (const number of range(1000)) yield random() < 0.05 ? await sleep(0, { number }) : { number }
  }
  const connect = () => ({ download: ({ number }) => sleep(random() < 0.1 ? 20 : 0, number), close() {} })
  const onSaved = ({ item }) => saved.push(item.number)
  await pooledDownload(connect, (number, item) => assert.equal(item.number, number), items(), 50, { onSaved })
  assert.deepEqual(
    saved.sort((a, b) => a - b),
    range(1000),
  )
})

test('finished items are not kept', async () => {
  const script = `
    async function* list() { for (let n = 0; n < 30000; n++) yield new Array(1000).fill(n) }
    pooledDownload(() => ({ download: (item) => item, close() {} }), () => {}, list(), 8).then(() => console.log('done'))`
  const { stdout } = await runScript(script, { env: { NODE_OPTIONS: '--max-old-space-size=48' } })
  assert.equal(stdout, 'done\n')
})

test('nor are they when http() saves straight to a directory, on the heap or off it', async (t) => {
  const [{ url }, folder] = [await serve(t), tempDir(t)]
  // Each item has 100 kB of unused mirrors, which the addon copies. The list waits, to keep look-ahead out of it.
  const script = `
    let [saved, most] = [0, 0]
    const [url, before] = [${JSON.stringify(url())}, process.memoryUsage.rss()]
    async function* list() {
      for (let n = 0; n < 4000; n++) {
        while (n - saved > 200) await new Promise((resolve) => setTimeout(resolve, 10))
        most = Math.max(most, process.memoryUsage.rss() - before)
        yield { url: url + n, mirrors: [...'abcd'].map((letter) => url + String(n).padStart(25000, letter)) }
      }
    }
    const save = pooledDownload.toDirectory(${JSON.stringify(folder)}, { fsync: false })
    const onProgress = (progress) => { saved = progress.saved }
    pooledDownload(pooledDownload.http(), save, list(), 8, { onProgress }).then(() => console.log(saved, most / 1e6))`
  const { stdout, stderr } = await runScript(script, { env: { NODE_OPTIONS: '--max-old-space-size=64' } })
  const [saved, grown] = stdout.split(' ').map(Number)
  assert.equal(saved, 4000, stderr)
  assert.ok(grown < 250, `it grew by ${grown} MB`)
})

test('an endless list that keeps failing ends the run, and not the process', async () => {
  const script = `
    async function* list() { for (let n = 0; ; n++) yield n }
    const connect = () => ({ download() {}, close: () => console.log('closed') })
    pooledDownload(connect, () => Promise.reject('full'), list(), 2, { stopOnError: false })
      .catch((error) => console.log(String(error), error.cause.errors.length))`
  const { stdout } = await runScript(script, { env: { NODE_OPTIONS: '--max-old-space-size=700' }, timeout: 300_000 })
  assert.equal(stdout, 'closed\nclosed\nRangeError: More than 1000000 files failed 1000001\n')
})

test('if the iterator throws, that is the rejection; with stopOnError: false, after the items that it gave', async () => {
  async function* list() {
    yield* range(20)
    throw boom
  }
  for (const stopOnError of [true, false]) {
    const pool = recordingPool()
    assert.equal(await rejectionOf(run(pool, list(), 2, { stopOnError })), boom)
    assert.equal(pool.saved.length === 20, !stopOnError)
    pool.assertClosed()
  }
})

test("if the run stops early, the iterator's return is called and awaited", async () => {
  let hasCleanedUp = false
  async function* list() {
    try {
      for (let item = 0; ; item++) yield item
    } finally {
      hasCleanedUp = await sleep(10, true)
    }
  }
  assert.equal(await rejectionOf(run(recordingPool({ save: () => raise(boom) }), list(), 2)), boom)
  assert.ok(hasCleanedUp)
})

test('an iterator that is stuck in next, or whose return throws, does not change the ending', async () => {
  const answers = [{ value: 0 }, never()]
  let returns = 0
  const iterator = {
    next: () => answers.shift(),
    return() {
      returns++
      throw 'return'
    },
  }
  const pool = recordingPool({ download: () => raise(boom) })
  assert.equal(await rejectionOf(run(pool, { [Symbol.asyncIterator]: () => iterator }, 2)), boom)
  assert.equal(returns, 1)
})
