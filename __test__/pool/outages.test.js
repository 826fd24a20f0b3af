'use strict'

// Servers that are down or busy for a while, or for good.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { pooledDownload, http, ServerBusyError } = require('../..')
const { gate, raise, recordingPool } = require('../support/pool.js')
const { deadUrl, serve } = require('../support/server.js')
const { range, rejectionOf, sleep } = require('../support/util.js')

const COUNT = 60
const ignore = () => {}
const WITHIN = { timeout: 30_000 }

/** Serves 20 files, and is then out for `length` ms: with that status, or with its port closed. */
async function serveWithOutage(t, how, length) {
  let [served, isOut] = [0, false]
  const server = await serve(t, (request, response) => {
    if (isOut) return how === 'hang-ups' ? response.destroy() : response.writeHead(how).end()
    if (++served !== 21) return response.end(request.url)
    isOut = true
    if (how === 'a closed port') server.stop()
    else response.destroy()
    if (length === Infinity) return
    const timer = setTimeout(() => {
      isOut = false
      if (how === 'a closed port') server.server.listen(server.port, '127.0.0.1')
    }, length)
    t.after(() => clearTimeout(timer))
  })
  return server
}

describe('a server that has worked', { concurrency: true }, () => {
  for (const how of ['a closed port', 'hang-ups', 502, 503]) {
    for (const options of [{ retries: 1 }, { stopOnError: false }]) {
      test(`is waited for through ${how}, with ${JSON.stringify(options)}`, WITHIN, async (t) => {
        const server = await serveWithOutage(t, how, 2500)
        const [saved, reports] = [[], []]
        const onProgress = (report) => reports.push(report)
        const save = (bytes) => saved.push(String(bytes))
        await pooledDownload(http(), save, range(COUNT).map(server.url), 4, { ...options, onProgress })
        assert.deepEqual(
          saved.toSorted(),
          range(COUNT)
            .map((name) => `/${name}`)
            .toSorted(),
        )
        assert.ok(server.requests.length < COUNT + 40, `${server.requests.length} requests`)
        const { waiting } = reports.findLast((report) => report.waiting)
        assert.equal(waiting.reason, how === 503 ? 'busy' : 'down')
        assert.ok(waiting.server.includes(`127.0.0.1:${server.port}`), waiting.server)
        assert.ok(!('waiting' in reports.at(-1)))
      })
    }

    test(`is given up after giveUpAfter of ${how}, and each file is accounted for`, WITHIN, async (t) => {
      const [{ url }, began] = [await serveWithOutage(t, how, Infinity), performance.now()]
      const [saved, failures] = [[], []]
      const options = { stopOnError: false, giveUpAfter: 1000, onFailed: (failure) => failures.push(failure) }
      const save = (_, item) => saved.push(item)
      const error = await rejectionOf(pooledDownload(http(), save, range(COUNT).map(url), 4, options))
      assert.ok(performance.now() - began >= 1000)
      assert.deepEqual([...saved, ...failures.map(({ item }) => item)].sort(), range(COUNT).map(url).sort())
      for (const { code } of [error, ...failures.map(({ cause }) => cause)]) {
        assert.match(code, /^ERR_(CONNECTION_|HTTP_STATUS|SERVER_BUSY)/)
      }
    })
  }

  test('is not waited for by the plain call', WITHIN, async (t) => {
    const server = await serveWithOutage(t, 502, Infinity)
    await assert.rejects(pooledDownload(http(), ignore, range(COUNT).map(server.url), 4), {
      code: /^ERR_(HTTP_STATUS|CONNECTION_LOST)$/,
    })
    assert.ok(server.requests.length < 40, `${server.requests.length} requests`)
  })

  test('is waited for with your own connect too', WITHIN, async () => {
    let backAt
    const failIfOut = () => performance.now() < backAt && raise(new Error('down'))
    const pool = recordingPool({
      connect: failIfOut,
      download(item) {
        if (item === 20) backAt ??= performance.now() + 2500
        failIfOut()
      },
    })
    await pooledDownload(pool.connect, pool.save, range(COUNT), 4, { retries: 1 })
    pool.assertSaved(range(COUNT))
    pool.assertClosed()
  })
})

test('a server that was never reached is not waited for', WITHIN, async (t) => {
  const list = range(COUNT).map(await deadUrl(t))
  await assert.rejects(pooledDownload(http(), ignore, list, 4, { retries: 2 }), { message: 'Connection Failed' })
})

describe('Retry-After', { concurrency: true }, () => {
  /** Refuses the first request, and notes when each came. */
  async function serveDeferring(t, seconds) {
    const times = []
    const server = await serve(t, (_, response) =>
      response.writeHead(times.push(performance.now()) === 1 ? 429 : 200, { 'retry-after': seconds }).end(),
    )
    return { ...server, times }
  }

  test('is honoured in full, for every file, though giveUpAfter is shorter', WITHIN, async (t) => {
    const { url, times } = await serveDeferring(t, 2)
    await pooledDownload(http(), ignore, range(3).map(url), 1, { giveUpAfter: 200 })
    assert.equal(times.length, 4)
    assert.ok(times[1] - times[0] >= 1990, `${times[1] - times[0]} ms`)
  })

  test('of an hour is waited for, and shown in progress', WITHIN, async (t) => {
    const [{ url, times, port }, controller] = [await serveDeferring(t, 3600), new AbortController()]
    const onProgress = ({ waiting }) => waiting && controller.abort(waiting)
    const done = pooledDownload(http(), ignore, range(3).map(url), 1, { onProgress, signal: controller.signal })
    const { server, reason, ms } = await rejectionOf(done)
    assert.deepEqual([server.includes(`127.0.0.1:${port}`), reason, times.length], [true, 'retry-after', 1])
    assert.ok(ms > 3_500_000 && ms <= 3_600_000, `${ms} ms`)
  })

  test('from your own download is shown without a server', WITHIN, async () => {
    const controller = new AbortController()
    const pool = recordingPool({ download: () => raise(new ServerBusyError('full', { retryAfter: 600_000 })) })
    const onProgress = ({ waiting }) => waiting && controller.abort(waiting)
    const done = pooledDownload(pool.connect, pool.save, [1], 1, { onProgress, signal: controller.signal })
    const { server, reason } = await rejectionOf(done)
    assert.deepEqual([server, reason], [undefined, 'retry-after'])
  })

  test('beyond an hour fails at once, and names the time', WITHIN, async (t) => {
    const { url, times } = await serveDeferring(t, 7200)
    const error = await rejectionOf(pooledDownload(http(), ignore, [url('a')], 1, { retries: 5 }))
    assert.deepEqual([error.code, error.retryAfter, times.length], ['ERR_SERVER_BUSY', 7_200_000, 1])
    assert.match(error.message, /\d\d:\d\d|2 hours|7,?200/)
  })

  test('beyond an hour for one file fails no other', WITHIN, async (t) => {
    const { url } = await serveDeferring(t, 7200)
    const { errors } = await rejectionOf(pooledDownload(http(), ignore, range(20).map(url), 4, { stopOnError: false }))
    assert.equal(errors.length, 1)
  })

  test('that is repeated for ever ends with giveUpAfter', WITHIN, async (t) => {
    const server = await serve(t, (_, response) => response.writeHead(503, { 'retry-after': 1 }).end())
    await assert.rejects(pooledDownload(http(), ignore, [server.url('a')], 1, { giveUpAfter: 500 }), {
      code: 'ERR_SERVER_BUSY',
    })
    assert.ok([2, 3].includes(server.requests.length), `${server.requests.length} requests`)
  })
})

describe('no server holds up another', { concurrency: true }, () => {
  /** Resolves once ten files of a healthy server are saved, though `first` is ahead of them in the list. */
  async function assertOvertaken(t, first, { max = 8, toList = (urls) => urls } = {}) {
    const [healthy, controller] = [await serve(t), new AbortController()]
    let saved = 0
    const save = (_, item) => item.startsWith(healthy.url()) && ++saved === 10 && controller.abort('overtaken')
    const list = toList([...first, ...range(10).map(healthy.url)])
    const done = pooledDownload(http({ stallTimeout: 600_000 }), save, list, max, { signal: controller.signal })
    assert.equal(await rejectionOf(done), 'overtaken')
  }

  async function* streamed(urls) {
    yield* urls
  }

  async function serveTwoAtOnce(t) {
    let active = 0
    return serve(t, async (_, response) => {
      if (active >= 2) return response.writeHead(503).end()
      active++
      await sleep(100)
      active--
      response.end()
    })
  }

  test('not one that allows 2 connections and has 15,000 files', WITHIN, async (t) => {
    await assertOvertaken(t, range(15_000).map((await serveTwoAtOnce(t)).url))
  })

  test('nor with 100,000 in a streamed list', { timeout: 60_000 }, async (t) => {
    await assertOvertaken(t, range(100_000).map((await serveTwoAtOnce(t)).url), { toList: streamed })
  })

  test('not a silent one', WITHIN, async (t) => {
    await assertOvertaken(t, range(1000).map((await serve(t, ignore)).url))
  })

  test('not one that asks for a long wait', WITHIN, async (t) => {
    const { url } = await serve(t, (_, response) => response.writeHead(429, { 'retry-after': 600 }).end())
    await assertOvertaken(t, range(1000).map(url), { max: 1 })
  })

  test('and together they have at most max files in flight', WITHIN, async (t) => {
    let [active, mostActive] = [0, 0]
    const full = gate()
    const handle = async (_, response) => {
      mostActive = Math.max(mostActive, ++active)
      if (active === 4) full.open()
      await full.then(() => sleep(5))
      active--
      response.end()
    }
    const servers = await Promise.all(range(3).map(() => serve(t, handle)))
    await pooledDownload(
      http(),
      ignore,
      servers.flatMap(({ url }) => range(20).map(url)),
      4,
    )
    assert.equal(mostActive, 4)
  })
})
