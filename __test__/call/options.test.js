'use strict'

const assert = require('node:assert/strict')
const { getEventListeners } = require('node:events')
const { describe, test } = require('node:test')
const pooledDownload = require('../..')
const { gate, raise, recordingPool } = require('../support/pool.js')
const { never, range, rejectionOf, sleep, until } = require('../support/util.js')

const run = (pool, list, max, options) => pooledDownload(pool.connect, pool.save, list, max, options)
const attemptsAt = (pool, item) => pool.started.filter((started) => started === item).length
const boom = new Error('boom')

test('an unknown or ill-typed option rejects with its name', async () => {
  const pool = recordingPool()
  const wrong = {
    retry: [1],
    toString: [1],
    signal: [{}, null, new AbortController()],
    timeout: [0, -1, Number.NaN, '5'],
    retries: [-1, 0.5, true],
    shouldRetry: [true],
    stopOnError: ['no'],
    distribution: ['quick'],
    onProgress: [{}],
    onFailed: [1],
  }
  for (const [name, values] of Object.entries(wrong)) {
    for (const value of values)
      await assert.rejects(run(pool, [1], 1, { [name]: value }), { message: RegExp(`[\`"]${name}[\`"]`) })
  }
  assert.equal(pool.connects, 0)
  await run(pool, [1], 1, { signal: undefined, timeout: Infinity, retries: Infinity })
})

describe('signal', () => {
  test('closes at once, waits for saves but not for downloads, and rejects with the reason', async () => {
    const [controller, saving, late] = [new AbortController(), gate(), gate()]
    const pool = recordingPool({ download: (item) => item > 0 && (item === 1 ? late : never()), save: () => saving })
    const done = rejectionOf(run(pool, range(9), 3, { signal: controller.signal }))
    await until(() => pool.started.length === 4)
    controller.abort(boom)
    late.open()
    await until(() => pool.open === 0)
    assert.equal(await Promise.race([done, sleep(20, 'pending')]), 'pending')
    saving.open()
    assert.equal(await done, boom)
    assert.deepEqual([pool.saved, pool.started.length], [[0], 4])
    pool.assertClosed()
  })

  test('already aborted: no connect', async () => {
    const pool = recordingPool()
    for (const list of [[], [1]])
      assert.equal(await rejectionOf(run(pool, list, 1, { signal: AbortSignal.abort(boom) })), boom)
    assert.equal(pool.connects, 0)
  })

  test('aborted straight after the call, or inside a callback: nothing new starts', async () => {
    for (const at of ['call', ...range(12)]) {
      const controller = new AbortController()
      const abort = () => {
        pool.log.push('abort')
        controller.abort()
      }
      const pool = recordingPool({ download: (item) => item === at && abort() })
      const done = run(pool, range(40), 4, { signal: controller.signal })
      if (at === 'call') abort()
      await assert.rejects(done, { name: 'AbortError' })
      assert.doesNotMatch(pool.log.join(' '), /abort.*(connect|download|save )/)
      await until(() => pool.open === 0)
    }
  })

  test('a connect under way is not waited for, and is closed when it arrives', async () => {
    const [controller, arrival] = [new AbortController(), gate()]
    const pool = recordingPool({
      connect() {
        controller.abort(boom)
        return arrival
      },
    })
    assert.equal(await rejectionOf(run(pool, [1], 1, { signal: controller.signal })), boom)
    arrival.open()
    await until(() => pool.connections[0]?.closes === 1)
  })

  test('no listener stays behind, and onabort is left alone', async () => {
    const { signal } = new AbortController()
    await run(recordingPool(), range(3), 2, { signal })
    await rejectionOf(run(recordingPool({ slots: 0 }), range(3), 2, { signal }))
    assert.deepEqual([getEventListeners(signal, 'abort'), signal.onabort], [[], null])
  })
})

describe('timeout', () => {
  test('a download that takes too long fails, and what arrives late is not saved', async () => {
    const late = gate()
    const pool = recordingPool({ download: () => late })
    await assert.rejects(run(pool, [0], 1, { timeout: 50 }), { name: 'TimeoutError', message: /download.*50 ms/ })
    late.open()
    await sleep(10)
    pool.assertSaved([])
    pool.assertClosed()
  })

  test('a retried download is saved once, though the first attempt arrives too', async () => {
    const pool = recordingPool({ download: (_, { id }) => id === 0 && until(() => pool.started.length > 1) })
    await run(pool, [0], 1, { timeout: 200, retries: 3 })
    await until(() => pool.connections[0].active === 0)
    pool.assertSaved([0])
  })

  test('a connect that takes too long is a refusal, and the connection is closed when it arrives', async () => {
    const arrival = gate()
    const pool = recordingPool({ connect: () => arrival })
    const error = await rejectionOf(run(pool, [0], 1, { timeout: 50 }))
    assert.deepEqual([error.message, error.cause.name], ['Connection Failed', 'TimeoutError'])
    arrival.open()
    await until(() => pool.connections[0]?.closes === 1)
    assert.deepEqual(pool.started, [])
  })

  test('a close that takes too long fails the run', async () => {
    await assert.rejects(run(recordingPool({ close: never }), [0], 1, { timeout: 200 }), {
      name: 'TimeoutError',
      message: /close/,
    })
  })

  test('a save is not bounded', async () => {
    const pool = recordingPool({ save: () => sleep(400) })
    await run(pool, [0], 1, { timeout: 200 })
    pool.assertSaved([0])
  })
})

describe('retries', () => {
  test('a failed download is tried again on a new connection, while the other files go on', async () => {
    const pool = recordingPool({
      download: (item) => item === 0 && attemptsAt(pool, 0) === 1 && sleep(5).then(() => raise(boom)),
    })
    await run(pool, range(6), 2, { retries: 1 })
    pool.assertSaved(range(6))
    assert.deepEqual(pool.connections[0].items, [0])
    assert.ok(pool.mostOpen <= 2)
    pool.assertClosed()
  })

  test('out of retries, the last error is the rejection', async () => {
    const errors = range(3).map((attempt) => new Error(`attempt ${attempt}`))
    const pool = recordingPool({ download: () => raise(errors[pool.started.length - 1]) })
    assert.equal(await rejectionOf(run(pool, [0], 1, { retries: 2 })), errors[2])
    pool.assertClosed()
  })

  test('shouldRetry gets the error and the item, and may take its time', async () => {
    const asked = []
    const pool = recordingPool({ download: () => raise(boom) })
    const shouldRetry = (...args) => sleep(1, asked.push(args) < 2)
    assert.equal(await rejectionOf(run(pool, ['a'], 1, { retries: 9, shouldRetry })), boom)
    assert.deepEqual(asked, [
      [boom, 'a'],
      [boom, 'a'],
    ])
  })

  test('a throw from shouldRetry ends the run', async () => {
    const pool = recordingPool({ download: () => raise('download') })
    const options = { retries: 1, stopOnError: false, shouldRetry: () => raise(boom) }
    assert.equal(await rejectionOf(run(pool, range(5), 2, options)), boom)
    pool.assertClosed()
  })

  test('the first connect gets the same retries', async () => {
    const pool = recordingPool({ connect: (attempt) => attempt < 2 && raise(boom) })
    await run(pool, [0], 1, { retries: 2 })
    const refusing = recordingPool({ slots: 0 })
    await assert.rejects(run(refusing, [0], 1, { retries: 2 }), { message: 'Connection Failed' })
    assert.deepEqual([pool.connects, refusing.connects], [3, 3])
  })

  test('a failed save is not retried', async () => {
    const pool = recordingPool({ save: () => raise(boom) })
    assert.equal(await rejectionOf(run(pool, [0], 1, { retries: 3 })), boom)
    assert.deepEqual(pool.started, [0])
  })
})

describe('lost connections', { concurrency: true }, () => {
  test('a replacement waits for a server that frees its slots late', async () => {
    let freeAt = 0
    const pool = recordingPool({
      connect: () => Date.now() < freeAt && raise('421'),
      download: (item, { id }) => item === 1 && id === 0 && raise(boom),
      close() {
        freeAt = Date.now() + 300
      },
    })
    await run(pool, range(4), 1, { retries: 1 })
    pool.assertSaved(range(4))
  })

  test('a dead connection that fails to close does not fail the run', async () => {
    const dead = (_, { id }) => id === 0 && raise(boom)
    const pool = recordingPool({ download: dead, close: (record) => dead(0, record) })
    await run(pool, range(3), 1, { retries: 1 })
    pool.assertSaved(range(3))
  })

  test('with none left and none to be had, the call rejects with Connection Failed', async () => {
    const pool = recordingPool({ connect: (attempt) => attempt > 0 && raise(boom), download: () => raise('reset') })
    const began = performance.now()
    const options = { retries: 1, giveUpAfter: 1000 }
    await assert.rejects(run(pool, range(3), 1, options), { message: 'Connection Failed', cause: boom })
    assert.ok(performance.now() - began >= 1000)
    assert.ok(pool.connects > 2 && pool.connects < 12, `${pool.connects} connects`)
  })
})

test('stopOnError: false finishes the other files, then rejects with an AggregateError in list order', async () => {
  const pool = recordingPool({
    download: (item) => item === 2 && sleep(30).then(() => raise(boom)),
    save: (item) => item === 3 && raise(undefined),
  })
  const told = []
  const error = await rejectionOf(
    run(pool, range(10), 3, { stopOnError: false, onFailed: (failure) => told.push(failure) }),
  )
  assert.ok(error instanceof AggregateError)
  assert.deepEqual(
    error.errors.map(({ item, cause }) => [item, cause]),
    [
      [2, boom],
      [3, undefined],
    ],
  )
  assert.deepEqual(new Set(told), new Set(error.errors))
  pool.assertSaved([0, 1, 4, 5, 6, 7, 8, 9])
  pool.assertClosed()
})

test("distribution: 'fastest' lets one slow file hold nothing up", async () => {
  const pool = recordingPool({ download: (item) => item === 0 && until(() => pool.saved.length === 19) })
  await run(pool, range(20), 2, { distribution: 'fastest' })
  assert.deepEqual(pool.counts(), [1, 19])
})

describe('onProgress', () => {
  test('is rate-limited, and its last call has the final counts', async () => {
    const reports = []
    const pool = recordingPool({ download: () => sleep(1), save: (item) => item === 7 && raise(boom) })
    const began = performance.now()
    await rejectionOf(run(pool, range(600), 2, { stopOnError: false, onProgress: (report) => reports.push(report) }))
    assert.ok(reports.length <= (performance.now() - began) / 100 + 2)
    assert.ok(reports.some(({ saved, connections }) => saved > 0 && saved < 599 && connections === 2))
    assert.deepEqual(reports.at(-1), { total: 600, saved: 599, failed: 1, connections: 0 })
  })

  test('a change is reported even if nothing happens after it', async () => {
    const reported = gate()
    const pool = recordingPool({ download: (item) => item === 1 && reported })
    await run(pool, range(2), 1, { onProgress: ({ saved }) => saved === 1 && reported.open() })
    pool.assertSaved([0, 1])
  })

  test('a throw or a rejection from it, the last call included, fails the run cleanly', async () => {
    for (const fail of [() => raise(boom), () => sleep(1).then(() => raise(boom))]) {
      for (const at of [0, 5]) {
        const pool = recordingPool({ download: () => sleep(2) })
        assert.equal(
          await rejectionOf(run(pool, range(5), 2, { onProgress: ({ saved }) => saved === at && fail() })),
          boom,
        )
        pool.assertClosed()
      }
    }
  })
})

test('a retry goes to an idle connection that has worked, not to new ones that it shuts out', async () => {
  const failuresLeft = [1, 2, 3, 3]
  const [saved, shutOut] = [[], []]
  let holder
  const connect = () => ({
    download(item) {
      if (holder && holder !== this) shutOut.push(item)
      if (holder ? holder !== this : failuresLeft[item]-- > 0) throw new Error('The server admits one socket')
      holder = this
      return item
    },
    close() {},
  })
  await pooledDownload(connect, (item) => saved.push(item), [0, 1, 2, 3], 8, { retries: 4 })
  assert.deepEqual(saved.sort(), [0, 1, 2, 3])
  // One that was started in the same moment as the first success could not know of it.
  assert.equal(new Set(shutOut).size, shutOut.length, `shut out: ${shutOut}`)
})
