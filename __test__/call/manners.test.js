'use strict'

const assert = require('node:assert/strict')
const { AsyncLocalStorage, createHook, executionAsyncId } = require('node:async_hooks')
const { once } = require('node:events')
const { test } = require('node:test')
const { Worker } = require('node:worker_threads')
const pooledDownload = require('../..')
const { raise, recordingPool } = require('../support/pool.js')
const { ROOT, range, sleep } = require('../support/util.js')

test('connect and close get no argument, download one, and save two', async () => {
  const calls = []
  const record =
    (name, result) =>
    (...args) => {
      calls.push([name, ...args])
      return result
    }
  const connection = { download: record('download', 'contents'), close: record('close') }
  await pooledDownload(record('connect', connection), record('save'), ['item'], 1)
  assert.deepEqual(calls, [['connect'], ['download', 'item'], ['save', 'contents', 'item'], ['close']])
})

test('every callback may return a thenable', async () => {
  const settled = []
  const thenable = (name, value) => ({
    // biome-ignore lint/suspicious/noThenProperty: a thenable is the point
    then: (resolve) =>
      setImmediate(() => {
        settled.push(name)
        resolve(value)
      }),
  })
  const connection = { download: () => thenable('download', 'contents'), close: () => thenable('close') }
  await pooledDownload(
    () => thenable('connect', connection),
    (contents) => thenable(contents),
    [1],
    1,
  )
  assert.deepEqual(settled, ['connect', 'download', 'contents', 'close'])
})

test('download and close are called as methods', async () => {
  const closed = []
  class Connection {
    #items = []
    download(item) {
      this.#items.push(item)
    }
    close() {
      closed.push(this.#items)
    }
  }
  await pooledDownload(
    () => new Connection(),
    () => {},
    range(3),
    1,
  )
  assert.deepEqual(closed, [range(3)])
})

test('connect, download and close are each dispatched from a threadsafe function', async (t) => {
  const functions = new Set()
  let isInside = false
  const hook = createHook({
    init: (id, type) => type === 'napi_rs_threadsafe_function' && functions.add(id),
    before(id) {
      isInside ||= functions.has(id)
    },
    after(id) {
      if (id === executionAsyncId() && functions.has(id)) isInside = false
    },
  }).enable()
  t.after(() => hook.disable())
  const seen = []
  const record = (result) => () => {
    seen.push(isInside)
    return sleep(1, result)
  }
  await pooledDownload(record({ download: record(), close: record() }), record(), [1], 1)
  assert.deepEqual(seen, [true, true, false, true])
})

test('AsyncLocalStorage context reaches every callback, in calls that run at the same time', async () => {
  const storage = new AsyncLocalStorage()
  const trial = async (id) => {
    const seen = new Set()
    const noting =
      (stage, act = () => {}) =>
      (value) => {
        seen.add(`${stage} ${storage.getStore()}`)
        return act(value)
      }
    const hooks = Object.fromEntries(
      ['connect', 'save', 'close'].map((stage) => [stage, noting(stage, () => sleep(1))]),
    )
    const pool = recordingPool({ ...hooks, download: noting('download', (item) => item === 1 && raise('failure')) })
    const listed = noting('list', (item) => item)
    async function* list() {
      for (const item of range(300)) yield listed(item)
    }
    const observers = Object.fromEntries(['shouldRetry', 'onProgress', 'onFailed'].map((name) => [name, noting(name)]))
    const options = { retries: 1, stopOnError: false, ...observers }
    await assert.rejects(storage.run(id, pooledDownload, pool.connect, pool.save, list(), 20, options), AggregateError)
    const stages = ['list', 'download', ...Object.keys({ ...hooks, ...observers })]
    assert.deepEqual(seen, new Set(stages.map((stage) => `${stage} ${id}`)))
  }
  await Promise.all(range(3).map(trial))
})

test('calls may nest', async () => {
  const inner = recordingPool()
  const outer = recordingPool({ download: (item) => pooledDownload(inner.connect, inner.save, [item, item + 10], 2) })
  await pooledDownload(outer.connect, outer.save, range(3), 2)
  inner.assertSaved([0, 1, 2, 10, 11, 12])
  inner.assertClosed()
})

test('calls may run in worker threads', async () => {
  const source = `
    let sum = 0
    require(${JSON.stringify(ROOT)})(() => ({ download: (n) => n, close() {} }), (n) => (sum += n), [1, 2, 3], 2, { timeout: 60000 })
      .then(() => require('node:worker_threads').parentPort.postMessage(sum))`
  const sums = await Promise.all(range(3).map(() => once(new Worker(source, { eval: true }), 'message')))
  assert.deepEqual(sums, [[6], [6], [6]])
})

test('a run does not starve the event loop', async () => {
  for (const [max, fails] of [
    [1, false],
    [512, false],
    [1, true],
  ]) {
    let [turns, savesInTurn, mostInTurn] = [0, 0, 0]
    const onTurn = () => {
      mostInTurn = Math.max(mostInTurn, savesInTurn)
      savesInTurn = 0
      turns++
      immediate = setImmediate(onTurn)
    }
    let immediate = setImmediate(onTurn)
    // Each save holds the thread for 20 µs, so a turn of 2 ms has room for 100 beyond one batch.
    const save = () => {
      savesInTurn++
      for (const end = performance.now() + 0.02; performance.now() < end; );
      if (fails) throw 'failure'
    }
    const connect = () => ({ download() {}, close() {} })
    const failure = await pooledDownload(connect, save, range(8_000), max, { stopOnError: false }).catch((e) => e)
    clearImmediate(immediate)
    assert.equal(failure?.errors.length, fails ? 8_000 : undefined)
    assert.ok(turns > 5 && mostInTurn <= 300 + 2 * max, `${mostInTurn} saves in one of ${turns} turns`)
  }
})

test('require and import give the function by default and by name', async () => {
  for (const entry of ['../../dist/index.js', '../../exercise.js']) {
    const [required, imported] = [require(entry), await import(entry)]
    assert.equal(typeof required, 'function')
    assert.equal(imported.default, required)
    for (const name of [
      'pooledDownload',
      'http',
      'ftp',
      'sftp',
      'fromUrls',
      'createPool',
      'toDirectory',
      'DownloadError',
      'ServerBusyError',
    ]) {
      assert.equal(typeof imported[name], 'function')
      assert.equal(imported[name], required[name])
    }
  }
})
