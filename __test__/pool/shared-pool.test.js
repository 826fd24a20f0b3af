'use strict'

// `createPool` with the user's own `connect`.

const assert = require('node:assert/strict')
const { AsyncLocalStorage } = require('node:async_hooks')
const { Readable } = require('node:stream')
const { text } = require('node:stream/consumers')
const { describe, test } = require('node:test')
const { createPool, toDirectory, ServerBusyError } = require('../..')
const { gate, raise, recordingPool } = require('../support/pool.js')
const { assertFolder, range, rejectionOf, runScript, sleep, tempDir, until } = require('../support/util.js')

const boom = new Error('boom')

function open(t, hooks, max = 4, options = {}) {
  const record = recordingPool(hooks)
  const pool = createPool(record.connect, max, options)
  t.after(() => pool.close().catch(() => {}))
  return [pool, record]
}

async function all(iterable, each = (result) => result) {
  const results = []
  for await (const result of iterable) results.push(await each(result))
  return results
}

describe('connections', () => {
  test('none opens before the first request, and each is closed once', async (t) => {
    const [pool, record] = open(t)
    await sleep(20)
    assert.equal(record.connects, 0)
    for (const item of range(20)) assert.equal(await pool.download(item), `contents of ${item}`)
    assert.deepEqual([record.connects, record.open], [1, 1])
    await Promise.all([pool.close(), pool.close()])
    record.assertClosed()
  })

  test('overlapping calls share the slots that the server has', async (t) => {
    const [pool, record] = open(t, { slots: 4, download: () => sleep(2) }, 64)
    await Promise.all(range(100).map((item) => (item % 2 ? pool.download(item) : pool.run(record.save, [item]))))
    assert.deepEqual([record.connects, record.started.length], [5, 100])
    assert.ok(record.connections.every(({ mostActive }) => mostActive === 1))
  })

  test('a run that is alone in a new pool is even, and resolves with its counts', async (t) => {
    const [pool, record] = open(t, { download: (_, { id }) => id === 0 && sleep(2) })
    assert.deepEqual(await pool.run(record.save, range(40)), { total: 40, saved: 40, failed: 0, connections: 4 })
    assert.deepEqual(record.counts(), [10, 10, 10, 10])
  })

  test('idle ones close, and others open when they are needed', async (t) => {
    const [pool, record] = open(t, {}, 4, { idleTimeout: 30 })
    await pool.run(record.save, range(8))
    await until(() => record.open === 0)
    await pool.download(8)
    assert.equal(record.connects, 5)
  })

  test('close finishes what it has, refuses more, and rejects with the error of a close', async (t) => {
    const [pool, record] = open(t, { download: () => sleep(5), close: () => raise(boom) }, 1)
    const [requests, closed] = [range(3).map((item) => pool.download(item)), rejectionOf(pool.close())]
    await assert.rejects(pool.download(9), { code: 'ERR_POOL_CLOSED' })
    await assert.rejects(all(pool.iterate([9])), { code: 'ERR_POOL_CLOSED' })
    assert.equal(await closed, boom)
    assert.equal((await Promise.all(requests)).length, 3)
    record.assertClosed()
  })

  test('an idle pool lets the process end, and a busy one does not', async () => {
    const { stdout } = await runScript(`
      let tries = 0
      const download = (item) => (tries++ ? item : Promise.reject(new Error('once')))
      const pool = require(${JSON.stringify(require.resolve('../..'))}).createPool(() => ({ download, close() {} }), 2, { retries: 1 })
      pool.download('a').then(console.log)
    `)
    assert.equal(stdout, 'a\n')
  })

  test('isUsable is asked after a failure and after being idle', async () => {
    const connections = []
    const pool = createPool(() => {
      const state = { isUsable: true, asked: 0, closes: 0 }
      connections.push(state)
      const download = (item) => (item === 'missing' || !state.isUsable ? raise(boom) : item)
      return { download, close: () => state.closes++, isUsable: async () => ++state.asked && state.isUsable }
    }, 2)
    assert.equal(await rejectionOf(pool.download('missing')), boom)
    assert.equal(await pool.download('a'), 'a')
    connections[0].isUsable = false
    assert.equal(await pool.download('b'), 'b')
    await pool.close()
    assert.deepEqual(
      connections.map(({ asked, closes }) => [asked > 1, closes]),
      [
        [true, 1],
        [false, 1],
      ],
    )
  })

  test('without it, one retry is enough when all idle ones have died', async (t) => {
    let alive = 0
    const [pool, record] = open(t, { download: (_, { id }) => (id < alive ? raise(boom) : sleep(1)) }, 4, {
      retries: 1,
    })
    await pool.run(record.save, range(8))
    alive = 4
    assert.equal(await pool.download('a'), 'contents of a')
  })
})

describe('calls', () => {
  test('one file does not wait behind a long list', async (t) => {
    const [pool, record] = open(t, { download: () => sleep(1) }, 2)
    const run = pool.run(record.save, range(200))
    await until(() => record.started.length > 10)
    const before = record.started.length
    await pool.download('urgent')
    assert.ok(record.started.indexOf('urgent') <= before + 4)
    await run
  })

  test('a save may use the pool that called it', async (t) => {
    const [pool, record] = open(t, {}, 1)
    await pool.run((_, item) => pool.download(`inner ${item}`), range(10))
    assert.equal(record.started.length, 20)
  })

  test('a failure or an abort touches no other call', async (t) => {
    const [held, controller] = [gate(), new AbortController()]
    const [pool, record] = open(t, { download: (item) => (item === 'bad' ? raise(boom) : held) })
    const [kept, aborted] = [
      pool.download('kept'),
      rejectionOf(pool.download('aborted', { signal: controller.signal })),
    ]
    assert.equal(await rejectionOf(pool.download('bad')), boom)
    controller.abort('stop')
    assert.equal(await aborted, 'stop')
    held.open()
    await kept
    assert.deepEqual(
      record.connections.filter(({ closes }) => closes === 0).flatMap(({ items }) => items),
      ['kept'],
    )
  })

  test('those that wait for a server that is given up reject, and the next request tries again', async (t) => {
    let fault = () => raise(boom)
    const [pool] = open(
      t,
      { connect: () => fault?.(), download: (item) => item === 'busy' && raise(new ServerBusyError()) },
      4,
      { giveUpAfter: 200 },
    )
    for (const error of await Promise.all(range(5).map((item) => rejectionOf(pool.download(item))))) {
      assert.deepEqual([error.message, error.cause], ['Connection Failed', boom])
    }
    fault = undefined
    await pool.download('a')
    const errors = await Promise.all(range(9).map(() => rejectionOf(pool.download('busy'))))
    assert.ok(errors.every((error) => error instanceof ServerBusyError))
    await pool.download('b')
  })

  test('options of the pool are defaults, and those that belong to it are refused elsewhere', async (t) => {
    const [pool, record] = open(t, { download: () => raise(boom) }, 1, { retries: 1 })
    await rejectionOf(pool.download('a'))
    await rejectionOf(pool.download('b', { retries: 0 }))
    assert.deepEqual(record.started, ['a', 'a', 'b'])
    await assert.rejects(pool.download('c', { maxSockets: 1 }), {
      name: 'TypeError',
      message: /`maxSockets` belongs to the pool/,
    })
    await assert.rejects(pool.run(record.save, 'abc'), TypeError)
    assert.throws(() => createPool(record.connect, 0), RangeError)
  })

  test('requestsPerSecond holds over all calls', async (t) => {
    const times = []
    const [pool] = open(t, { download: () => times.push(performance.now()) }, 4, { requestsPerSecond: 50 })
    await Promise.all(range(10).map((item) => pool.download(item)))
    assert.ok(times[9] - times[0] >= 170)
  })

  test('each call keeps its own async context, and many can share a signal', async (t) => {
    const [storage, seen, { signal }] = [new AsyncLocalStorage(), [], new AbortController()]
    const [pool] = open(t, { download: (item) => seen.push(storage.getStore() === item) })
    const save = (_, item) => seen.push(storage.getStore() === item)
    await Promise.all(range(50).map((item) => storage.run(item, () => pool.run(save, [item, item], { signal }))))
    assert.deepEqual(seen, Array(200).fill(true))
    assert.equal(require('node:events').getEventListeners(signal, 'abort').length, 0)
  })
})

describe('iterate', () => {
  test('gives files as they arrive, or in list order across a retry, and stays a bounded way ahead', async (t) => {
    let failures = 0
    const [pool, record] = open(t, { download: (item) => item === 3 && failures++ % 3 < 2 && raise(boom) }, 4, {
      retries: 2,
    })
    const ordered = await all(pool.iterate(range(100), { ordered: true }), ({ item, contents }) => {
      assert.equal(contents, `contents of ${item}`)
      assert.ok(Math.max(...record.started) <= item + 8)
      return item
    })
    assert.deepEqual(ordered, range(100))
    assert.equal((await all(pool.iterate(range(100)))).at(-1).item, 3)
  })

  test('leaving the loop ends the run and its list', async (t) => {
    const [pool, record] = open(t)
    let [read, hasEnded] = [0, false]
    async function* endless() {
      try {
        for (;;) yield read++
      } finally {
        hasEnded = true
      }
    }
    for await (const { item } of pool.iterate(endless())) if (item === 20) break
    await until(() => hasEnded)
    assert.ok(read < 40 && record.started.length <= read)
    await pool.download('a')
  })

  test('in order it stops at a failure, or with stopOnError: false goes on and throws at the end', async (t) => {
    const [pool] = open(t, { download: (item) => item === 3 && sleep(10).then(() => raise(boom)) })
    for (const stopOnError of [true, false]) {
      const items = []
      const error = await rejectionOf(
        all(pool.iterate(range(6), { ordered: true, stopOnError }), ({ item }) => items.push(item)),
      )
      assert.deepEqual([items, error.errors?.[0].cause ?? error], [stopOnError ? [0, 1, 2] : [0, 1, 2, 4, 5], boom])
    }
  })

  test('with a save it gives what onSaved gets', async (t) => {
    const [[pool], out] = [open(t), tempDir(t)]
    const results = await all(pool.iterate(['a', 'b'], { ordered: true, save: toDirectory(out) }))
    assert.deepEqual(
      results,
      ['a', 'b'].map((item) => ({ item, path: item, status: 'downloaded', bytes: 13 })),
    )
    assertFolder(out, { a: 'contents of a', b: 'contents of b' })
  })
})

const STREAMS = {
  'a Node stream': (pieces) => Readable.from(pieces, { objectMode: false }),
  'a web stream': (pieces) => new Blob(pieces).stream(),
  'a Response': (pieces) => new Response(new Blob(pieces).stream()),
  'an async iterable': async function* (pieces) {
    yield* pieces
  },
}
const read = (stream) => text(stream.body ?? stream)

for (const [name, streamOf] of Object.entries(STREAMS)) {
  describe(name, () => {
    function openStreaming(t, max, before = () => {}) {
      const started = []
      const download = async (item) => {
        await before(item)
        started.push(item)
        return streamOf([`${item}`, '!'])
      }
      const pool = createPool(() => ({ download, close() {} }), max, { retries: 1 })
      t.after(pool.close)
      return [pool, started]
    }

    test('keeps its connection until it has been read, or its call is aborted', async (t) => {
      const [[pool, started], controller] = [openStreaming(t, 1), new AbortController()]
      const [first, second] = [await pool.download('a'), pool.download('b', { signal: controller.signal })]
      await sleep(20)
      assert.deepEqual(started, ['a'])
      assert.equal(await read(first), 'a!')
      await second
      controller.abort()
      assert.equal(await read(await pool.download('c')), 'c!')
    })

    test('that a loop leaves unread does not hold it up', async (t) => {
      const [pool] = openStreaming(t, 2)
      const results = await all(
        pool.iterate(range(6), { ordered: true }),
        ({ item, contents }) => item % 3 === 0 && read(contents),
      )
      assert.deepEqual(results.filter(Boolean), ['0!', '3!'])
    })

    test('comes in order though later ones have every connection', async (t) => {
      let failures = 0
      const [pool] = openStreaming(
        t,
        2,
        (item) => item === 0 && failures++ === 0 && raise(new ServerBusyError('', { retryAfter: 200 })),
      )
      const results = await all(pool.iterate(range(8), { ordered: true }), ({ contents }) => read(contents))
      assert.deepEqual(
        results,
        range(8).map((item) => `${item}!`),
      )
    })
  })
}

describe('calls that meet', () => {
  test("one call's timeout does not bound the connection that another waits for", async (t) => {
    const connect = async () => sleep(150, { download: (item) => item, close: () => sleep(150) })
    const pool = createPool(connect, 1)
    t.after(pool.close)
    assert.deepEqual(await Promise.all([pool.download('a', { timeout: 50 }), pool.download('b')]), ['a', 'b'])
  })

  test('a list may call the pool while it is read', async (t) => {
    const [[pool], saved] = [open(t), []]
    let inner
    function* list() {
      inner = pool.download('inner')
      yield 'outer'
    }
    await pool.run((contents) => saved.push(contents), list())
    assert.deepEqual([saved, await inner], [['contents of outer'], 'contents of inner'])
  })

  test('a loop over streams may wait for another download', async (t) => {
    const pool = createPool(() => ({ download: (item) => Readable.from([`${item}`]), close() {} }), 2)
    t.after(pool.close)
    const both = async ({ contents }) =>
      [await text(contents), await sleep(20), await text(await pool.download('x'))].join('')
    assert.deepEqual((await all(pool.iterate(range(5)), both)).sort(), ['0x', '1x', '2x', '3x', '4x'])
  })

  test('an abort is an error to the reader of an async iterable, and to a loop whose run is over', async (t) => {
    async function* download() {
      for (const _ of range(10)) yield await sleep(5, 'a')
    }
    const [streaming, [pool]] = [createPool(() => ({ download, close() {} }), 1), open(t)]
    t.after(streaming.close)
    const [first, second] = [new AbortController(), new AbortController()]
    const stream = await streaming.download('a', { signal: first.signal })
    assert.equal(await rejectionOf(all(stream, () => first.abort(boom))), boom)
    const abortLate = async () => second.abort(await sleep(50, boom))
    assert.equal(await rejectionOf(all(pool.iterate(range(3), { signal: second.signal }), abortLate)), boom)
  })
})
