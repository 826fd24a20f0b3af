'use strict'

// Files that always fail, among files that do not.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { pooledDownload, http, toDirectory, ServerBusyError } = require('../..')
const { raise, recordingPool } = require('../support/pool.js')
const { sendFile, serve } = require('../support/server.js')
const { assertFolder, bytesOf, range, rejectionOf, sleep, tempDir } = require('../support/util.js')

const numberOf = (url) => Number(/\d+$/.exec(url))
const answering = (status, headers) => (response) => response.writeHead(status, headers).end()
const ignore = () => {}

describe('with stopOnError: false, only the bad files fail', { concurrency: true }, () => {
  for (const [how, fail] of Object.entries({
    503: answering(503),
    500: answering(500),
    403: answering(403),
    'a hang-up': (response) => response.destroy(),
  })) {
    for (const [where, isBad] of Object.entries({
      'in a row': (number) => number >= 100 && number < 130,
      scattered: (number) => number % 50 === 25,
      'at the start': (number) => number < 10,
      'at the end': (number) => number >= 290,
    })) {
      test(`${how}, ${where}`, { timeout: 60_000 }, async (t) => {
        const server = await serve(t, ({ url }, response) => (isBad(numberOf(url)) ? fail(response) : response.end()))
        const [list, saved] = [range(300).map(server.url), []]
        const save = (_, item) => saved.push(numberOf(item))
        const failure = await rejectionOf(pooledDownload(http(), save, list, 8, { stopOnError: false }))
        assert.ok(failure instanceof AggregateError, failure)
        assert.deepEqual(
          failure.errors.map(({ item, cause }) => [numberOf(item), cause.status]),
          range(300)
            .filter(isBad)
            .map((number) => [number, Number(how) || undefined]),
        )
        assert.equal(saved.length + failure.errors.length, 300)
      })
    }
  }

  for (const how of ['destroy', 502, 503]) {
    test(`${how}, where all other files are missing`, { timeout: 60_000 }, async (t) => {
      const fail = how === 'destroy' ? (response) => response.destroy() : answering(how)
      const server = await serve(t, ({ url }, response) => (url === '/0' ? fail : answering(404))(response))
      const { errors } = await rejectionOf(
        pooledDownload(http(), ignore, range(16).map(server.url), 2, { stopOnError: false }),
      )
      assert.deepEqual(
        errors.map(({ cause }) => cause.status),
        [Number(how) || undefined, ...Array(15).fill(404)],
      )
    })
  }

  test('ServerBusyError from your own download', { timeout: 60_000 }, async () => {
    const isBad = (item) => item >= 100 && item < 130
    const pool = recordingPool({ download: (item) => isBad(item) && raise(new ServerBusyError()) })
    const { errors } = await rejectionOf(pooledDownload(pool.connect, pool.save, range(300), 8, { stopOnError: false }))
    assert.deepEqual(
      errors.map(({ item }) => item),
      range(300).filter(isBad),
    )
    pool.assertSaved(range(300).filter((item) => !isBad(item)))
    pool.assertClosed()
  })
})

test('good files do not wait for the retries of bad ones', async (t) => {
  const [controller, isBad] = [new AbortController(), (url) => numberOf(url) % 20 === 10]
  const { url } = await serve(t, (request, response) => response.writeHead(isBad(request.url) ? 500 : 200).end())
  let saved = 0
  const save = () => ++saved === 380 && controller.abort('all the good ones')
  const options = { retries: 1000, signal: controller.signal }
  assert.equal(await rejectionOf(pooledDownload(http(), save, range(400).map(url), 8, options)), 'all the good ones')
})

describe('403', { concurrency: true }, () => {
  test('that passes once fewer files are in flight is a limit', async (t) => {
    let [active, refusals] = [0, 0]
    const { url } = await serve(t, async (request, response) => {
      if (active >= 3) return response.writeHead(403).end(`${++refusals}`)
      active++
      await sleep(30)
      active--
      response.end(request.url)
    })
    const folder = tempDir(t)
    await pooledDownload(http(), toDirectory(folder), range(100).map(url), 12)
    assertFolder(folder, { ...range(100).map((name) => `/${name}`) })
    assert.ok(refusals > 0 && refusals < 50, `${refusals} refusals`)
  })

  test('for a file that is forbidden fails the run after a few requests', { timeout: 30_000 }, async (t) => {
    const server = await serve(t, async ({ url }, response) => {
      await sleep(5)
      response.writeHead(url === '/20' ? 403 : 200).end()
    })
    await assert.rejects(pooledDownload(http(), ignore, range(500).map(server.url), 8), {
      code: 'ERR_HTTP_STATUS',
      status: 403,
      url: server.url(20),
    })
    assert.ok(server.requests.filter(({ url }) => url === '/20').length <= 3)
    assert.ok(server.requests.length < 100, `${server.requests.length} requests`)
  })

  test('for every file costs about one request each', { timeout: 30_000 }, async (t) => {
    const server = await serve(t, (_, response) => response.writeHead(403).end())
    const done = pooledDownload(http(), ignore, range(100).map(server.url), 8, { stopOnError: false })
    assert.equal((await rejectionOf(done)).errors.length, 100)
    assert.ok(server.requests.length < 150, `${server.requests.length} requests`)
  })
})

describe('a link that drops after every MiB', { concurrency: true }, () => {
  const MIB = 2 ** 20
  const file = bytesOf('file', 10 * MIB)
  const serveDropping = (t, validators) =>
    serve(t, (request, response) => {
      const from = Number(/\d+/.exec(request.headers.range ?? '0'))
      sendFile(request, response, file, { validators, stopAt: from + MIB, hangUp: true })
    })

  for (const options of [{ retries: 1 }, { stopOnError: false }]) {
    test(`uses no retry with ${JSON.stringify(options)}, to a directory or a Buffer`, async (t) => {
      const [server, folder] = [await serveDropping(t), tempDir(t)]
      const direct = toDirectory(folder)
      await pooledDownload(http(), direct, [server.url('direct')], 1, options)
      await pooledDownload(http(), (bytes, item) => direct(bytes, item), [server.url('buffered')], 1, options)
      assertFolder(folder, { direct: file, buffered: file })
      assert.equal(server.requests.length, 22)
    })
  }

  test('uses up the retries where nothing can be kept', async (t) => {
    for (const save of [toDirectory(tempDir(t)), ignore]) {
      const server = await serveDropping(t, {})
      await assert.rejects(pooledDownload(http(), save, [server.url('a')], 1, { retries: 2 }), {
        code: 'ERR_CONNECTION_LOST',
      })
      assert.ok([3, 4].includes(server.requests.length), `${server.requests.length} requests`)
    }
  })

  test('fails the plain call at once', async (t) => {
    const server = await serveDropping(t)
    await assert.rejects(pooledDownload(http(), ignore, [server.url('a')], 1), { code: 'ERR_CONNECTION_LOST' })
    assert.equal(server.requests.length, 1)
  })
})
