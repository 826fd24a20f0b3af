'use strict'

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const pooledDownload = require('../..')
const { gate, raise, recordingPool } = require('../support/pool.js')
const { range, rejectionOf, seeded, sleep, until } = require('../support/util.js')

const run = (pool, list, max) => pooledDownload(pool.connect, pool.save, list, max)
const boom = new Error('boom')

describe('the eight rules', () => {
  test('1: every file is downloaded and saved, and the call resolves with undefined', async () => {
    const pool = recordingPool()
    assert.equal(await run(pool, range(100), 7), undefined)
    pool.assertSaved(range(100))
  })

  test('2: a file is saved as soon as it has been downloaded', async () => {
    const pool = recordingPool({ download: (item) => item === 0 && until(() => pool.saved.includes(1)) })
    await run(pool, range(2), 2)
    assert.deepEqual(pool.saved, [1, 0])
  })

  test('3: downloads are spread evenly over the connections', async () => {
    const pool = recordingPool()
    await run(pool, range(12), 4)
    assert.deepEqual(pool.counts(), [3, 3, 3, 3])
  })

  test('4: a connection downloads one file at a time', async () => {
    const pool = recordingPool({ download: () => sleep(1) })
    await run(pool, range(20), 2)
    assert.deepEqual(
      pool.connections.map(({ mostActive }) => mostActive),
      [1, 1],
    )
  })

  test('5: every connection that was opened is closed', async () => {
    const pool = recordingPool()
    await run(pool, range(20), 5)
    assert.equal(pool.connections.length, 5)
    pool.assertClosed()
  })

  test('6: if no connection can be opened, the call rejects with Connection Failed', async () => {
    await assert.rejects(run(recordingPool({ slots: 0 }), range(3), 2), { name: 'Error', message: 'Connection Failed' })
  })

  test('7: if a download fails, the call rejects with that same error', async () => {
    const pool = recordingPool({ download: (item) => item === 5 && raise(boom) })
    assert.equal(await rejectionOf(run(pool, range(20), 3)), boom)
    pool.assertClosed()
  })

  test('8: a server with 3 slots sees exactly 4 connects', async () => {
    const pool = recordingPool({ slots: 3 })
    await run(pool, range(50), 10)
    assert.equal(pool.connects, 4)
    pool.assertSaved(range(50))
  })
})

describe('opening', () => {
  test('connections open one at a time', async () => {
    const opened = []
    const pool = recordingPool({ connect: () => sleep(2).then(() => opened.push(pool.connects)) })
    await run(pool, range(4), 4)
    assert.deepEqual(opened, [1, 2, 3, 4])
  })

  test('as many open as the smaller of max and the items', async () => {
    for (const [items, max, expected] of [
      [3, 10, 3],
      [10, 3, 3],
      [40, Infinity, 40],
      [2, 2 ** 60, 2],
    ]) {
      const pool = recordingPool()
      await run(pool, range(items), max)
      assert.equal(pool.connects, expected)
    }
  })

  test('a connection starts work while the next is still opening', async () => {
    const pool = recordingPool({ connect: (attempt) => attempt === 1 && until(() => pool.saved.length === 2) })
    await run(pool, range(4), 2)
    assert.deepEqual(pool.connections[0].items, [0, 1])
  })

  test('Connection Failed carries the refusal as its cause', async () => {
    const pool = recordingPool({ connect: () => raise(boom) })
    assert.equal((await rejectionOf(run(pool, range(3), 3))).cause, boom)
    assert.equal(pool.connects, 1)
  })
})

describe('even', () => {
  test('counts differ by at most 1, whatever the timing', async () => {
    const trial = async (seed) => {
      const random = seeded(seed)
      const pause = () => random() < 0.4 && sleep(random.below(6))
      const pool = recordingPool({ slots: 1 + random.below(6), connect: pause, download: pause, save: pause })
      await run(pool, range(1 + random.below(40)), 1 + random.below(8))
      assert.ok(Math.max(...pool.counts()) - Math.min(...pool.counts()) <= 1, `seed ${seed}: ${pool.counts()}`)
    }
    await Promise.all(range(100).map(trial))
  })

  test('a slow connection keeps its share', async () => {
    const pool = recordingPool({ download: (_, { id }) => id === 0 && sleep(5) })
    await run(pool, range(9), 3)
    assert.deepEqual(pool.counts(), [3, 3, 3])
  })

  test('items start in list order', async () => {
    const pool = recordingPool({ download: (item) => sleep(item % 3) })
    await run(pool, range(30), 4)
    assert.deepEqual(pool.started, range(30))
  })

  test('the share assumes that all will open, and grows at a refusal', async () => {
    const refusal = gate()
    const pool = recordingPool({ slots: 1, connect: (attempt) => attempt === 1 && refusal })
    const done = run(pool, range(12), 4)
    await until(() => pool.saved.length === 3)
    await sleep(20)
    assert.equal(pool.started.length, 3)
    refusal.open()
    await done
    assert.deepEqual(pool.counts(), [12])
  })
})

describe('saving', () => {
  test('save gets the very value that the download gave, and the very item', async () => {
    const items = [{}, Symbol('item'), undefined, null, Number.NaN, () => {}]
    const contents = new Map(items.map((item) => [item, {}]))
    const matches = []
    const connect = () => ({ download: (item) => contents.get(item), close() {} })
    await pooledDownload(
      connect,
      (value, item) => matches.push(contents.has(item) && value === contents.get(item)),
      items,
      2,
    )
    assert.deepEqual(
      matches,
      items.map(() => true),
    )
  })

  test('save is awaited', async () => {
    const pool = recordingPool({ save: () => sleep(10) })
    await run(pool, range(3), 3)
    pool.assertSaved(range(3))
  })

  test('the next download overlaps one unsettled save, but not two', async () => {
    const saves = range(4).map(gate)
    const pool = recordingPool({ save: (item) => saves[item] })
    const done = run(pool, range(4), 1)
    for (const [settled, started] of [
      [1, 2],
      [0, 3],
      [2, 4],
      [3, 4],
    ]) {
      await until(() => pool.started.length >= started)
      await sleep(10)
      assert.equal(pool.started.length, started)
      saves[settled].open()
    }
    await done
  })
})

describe('failing', () => {
  for (const stage of ['download', 'save']) {
    test(`after a failed ${stage}, no download and no connect starts`, async () => {
      for (const way of ['throws', 'rejects', 'rejects later']) {
        for (const failing of range(40)) {
          const calls = []
          const fail = () => {
            calls.push('failure')
            return way === 'rejects' ? Promise.reject(boom) : raise(boom)
          }
          const act = (at, item) => {
            const isSlow = way === 'rejects later'
            if (at === stage && item === failing) return isSlow ? sleep(1).then(fail) : fail()
            return isSlow && at === 'download' ? sleep(1) : undefined
          }
          const download = (item) => {
            calls.push('download')
            return act('download', item)
          }
          const connect = () => {
            calls.push('connect')
            return { download, close() {} }
          }
          await rejectionOf(pooledDownload(connect, (_, item) => act('save', item), range(80), 8))
          assert.equal(calls.at(-1), 'failure')
        }
      }
    })
  }

  test('downloads under way finish and are saved', async () => {
    const pool = recordingPool({
      download: (item) => (item === 2 ? raise(boom) : until(() => pool.started.includes(2))),
    })
    await rejectionOf(run(pool, range(9), 3))
    pool.assertSaved([0, 1])
  })

  test('the rejection is the value thrown, whatever it is', async () => {
    const revoked = Proxy.revocable({}, {})
    revoked.revoke()
    for (const thrown of [undefined, null, 'text', 0, false, Symbol('thrown'), Object.create(null), revoked.proxy]) {
      for (const stage of ['download', 'save', 'close']) {
        const done = run(recordingPool({ [stage]: () => raise(thrown) }), range(2), 1)
        assert.ok(
          await done.then(
            () => false,
            (error) => error === thrown,
          ),
        )
      }
    }
  })

  test('the first of several failures is the rejection', async () => {
    const pool = recordingPool({
      download: (item) => (item === 2 ? raise(boom) : until(() => pool.started.includes(2)).then(() => raise('later'))),
    })
    assert.equal(await rejectionOf(run(pool, range(3), 3)), boom)
  })
})

describe('closing', () => {
  test('connections close only after the last save has settled', async () => {
    const pool = recordingPool({ save: (item) => item === 0 && sleep(20) })
    await run(pool, range(3), 3)
    assert.deepEqual(pool.log.slice(-4), ['saved 0', 'close', 'close', 'close'])
  })

  test('they close at the same time, and are awaited', async () => {
    const pool = recordingPool({
      close: () => until(() => pool.connections.every(({ closes }) => closes)).then(() => sleep(5)),
    })
    await run(pool, range(6), 3)
    pool.assertClosed()
  })

  test('one that finishes opening after a failure is closed too', async () => {
    const pool = recordingPool({
      connect: (attempt) => attempt === 1 && sleep(30),
      download: () => sleep(5).then(() => raise(boom)),
    })
    await rejectionOf(run(pool, range(6), 3))
    assert.deepEqual(pool.counts(), [1, 0])
    pool.assertClosed()
  })

  test('a failing close stops no other, and is the rejection', async () => {
    const pool = recordingPool({ close: ({ id }) => (id === 1 ? raise(boom) : sleep(5)) })
    assert.equal(await rejectionOf(run(pool, range(6), 3)), boom)
    pool.assertClosed()
  })

  test('an earlier error wins over a failing close', async () => {
    const pool = recordingPool({ save: () => raise(boom), close: () => raise('close') })
    assert.equal(await rejectionOf(run(pool, range(6), 3)), boom)
  })
})

describe('input', () => {
  test('an empty list resolves without connecting', async () => {
    const pool = recordingPool()
    await run(pool, [], 3)
    assert.equal(pool.connects, 0)
  })

  test('any iterable is a list', async () => {
    for (const list of [new Set([0, 1, 2]), Uint8Array.of(0, 1, 2), [5, 6, 7].keys(), Object.freeze([0, 1, 2])]) {
      const pool = recordingPool()
      await run(pool, list, 2)
      pool.assertSaved([0, 1, 2])
    }
  })

  test('the list is read once, at the call, and never changed', async () => {
    const list = range(3)
    const pool = recordingPool()
    const done = run(pool, list, 2)
    list.splice(0, 1, 'late', 'later')
    await done
    pool.assertSaved(range(3))
    assert.deepEqual(list, ['late', 'later', 1, 2])
  })

  test('an item listed twice is downloaded twice', async () => {
    const pool = recordingPool()
    await run(pool, ['a', 'a'], 2)
    assert.deepEqual(pool.saved, ['a', 'a'])
  })

  test('a bad argument rejects before any connect, naming itself and what was given', async () => {
    const { connect, save, ...pool } = recordingPool()
    const endless = { [Symbol.iterator]: () => ({ next: () => ({ value: 0 }) }) }
    for (const [args, name, message] of [
      [[undefined, save, [1], 1], 'TypeError', /`connect`.*got undefined/],
      [[connect, 'save', [1], 1], 'TypeError', /`save`.*got "save"/],
      [[connect, save, 'abc', 1], 'TypeError', /`list`.*got "abc"/],
      [[connect, save, null, 1], 'TypeError', /`list`.*got null/],
      [[connect, save, { length: 1 }, 1], 'TypeError', /`list`.*got an object/],
      [[connect, save, endless, 1], 'RangeError', /`list`.*at most 10000000/],
      [[connect, save, new Array(2 ** 32 - 1), 1], 'RangeError', /`list`.*at most/],
      [[connect, save, [1]], 'TypeError', /`max`.*got undefined/],
      [[connect, save, [1], '3'], 'TypeError', /`max`.*got "3"/],
      [[connect, save, [1], 3n], 'TypeError', /`max`.*got 3n/],
      ...[0, -1, 1.5, Number.NaN, -Infinity].map((max) => [
        [connect, save, [], max],
        'RangeError',
        RegExp(`\`max\`.*got ${max}`),
      ]),
    ]) {
      await assert.rejects(pooledDownload(...args), { name, message })
    }
    assert.deepEqual(pool.log, [])
  })

  test('something that is no connection is a TypeError, after closing what can be closed', async () => {
    let closes = 0
    const close = () => closes++
    for (const broken of [undefined, null, 7, {}, { download() {} }, { close }]) {
      const given = [{ download() {}, close }, broken]
      const done = pooledDownload(
        () => given.shift(),
        () => {},
        range(4),
        2,
      )
      await assert.rejects(done, { name: 'TypeError', message: /`connect`.*`download` and `close`/ })
    }
    assert.equal(closes, 7)
  })
})

test('functions and classes are printed under the names that they are exported by', () => {
  for (const name of ['pooledDownload', 'fromUrls', 'toDirectory', 'DownloadError', 'ServerBusyError']) {
    assert.equal(pooledDownload[name].name, name)
  }
})

test("the exercise's entry differs in the spelling alone", async () => {
  const exercise = require('../../exercise')
  const pool = recordingPool({ slots: 0 })
  await assert.rejects(exercise(pool.connect, pool.save, [1], 1), { message: 'connection failed' })
  const { proxy, revoke } = Proxy.revocable({}, {})
  revoke()
  const connect = () => ({ download: () => Promise.reject(proxy), close() {} })
  assert.ok(await exercise(connect, pool.save, [1], 1).catch((error) => error === proxy))
  const own = Object.assign(new pooledDownload.DownloadError('My Text'), { code: 'ERR_CONNECTION_FAILED' })
  await assert.rejects(
    exercise(() => ({ download: () => Promise.reject(own), close() {} }), pool.save, [1], 1),
    { message: 'My Text' },
  )
  assert.deepEqual({ ...exercise, pooledDownload }, { ...pooledDownload })
  assert.equal(exercise.pooledDownload, exercise)
})
