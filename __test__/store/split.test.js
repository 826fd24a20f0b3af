'use strict'

// Large files that idle connections fetch in parts.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { pooledDownload, toDirectory } = require('../..')
const { download, trusting } = require('../support/http-client.js')
const { LONG_AGO, redirect, sendFile, serve } = require('../support/server.js')
const { recordedRanges } = require('../support/store.js')
const {
  ROOT,
  assertFolder,
  bytesOf,
  filesIn,
  range,
  seeded,
  sha256,
  sleep,
  start,
  tempDir,
  until,
} = require('../support/util.js')

const MIB = 2 ** 20
const FILE = bytesOf('file', 16 * MIB)
const OTHER = bytesOf('other', 16 * MIB)
const ETAG = { etag: '"one"' }
const PIECE = 64 * 1024

/** The answer of a well-behaved server. */
function answerTo({ headers }, bytes = FILE, validators = ETAG) {
  const isCurrent = Object.values(validators).includes(headers['if-range'])
  const asked = isCurrent && /^bytes=(\d+)-(\d*)$/.exec(headers.range)
  if (!asked) return { status: 200, headers: validators, body: bytes }
  const from = Number(asked[1])
  const body = bytes.subarray(from, Number(asked[2] || bytes.length) + 1)
  const span = `bytes ${from}-${from + body.length - 1}/${bytes.length}`
  return { status: 206, headers: { ...validators, 'content-range': span }, body, from }
}

/**
 * A server at a distance, whose first answer crawls until `mayHurry`, so that parts always pay. `answer` may add
 * `stopAt`, after which it stalls or does `hangUp`, and `pause`, the wait after each piece.
 */
async function serveSlowly(t, answer = answerTo, { mayHurry = ({ parts }) => parts.length > 0, ...options } = {}) {
  const handle = async (request, response) => {
    const isFirst = server.requests.length === 1
    if (request.headers.range) server.parts.push(request)
    let isClosed = false
    const closed = once(response, 'close').then(() => {
      isClosed = true
    })
    await sleep(isFirst ? server.delay : 10)
    const { status, headers, body, stopAt = body.length, hangUp, pause } = answer(request)
    response.writeHead(status, { 'content-length': body.length, ...headers })
    response.flushHeaders?.()
    for (let at = 0; at < stopAt && !isClosed; at += PIECE) {
      const piece = body.subarray(at, Math.min(at + PIECE, stopAt))
      await Promise.race([new Promise((resolve) => response.write(piece, resolve)), closed])
      const wait = pause ?? (isFirst && !mayHurry(server) ? 50 : 0)
      if (wait > 0) await sleep(wait)
    }
    if (stopAt >= body.length) response.end()
    else if (hangUp) request.socket.end()
  }
  const server = await serve(t, handle, options)
  return Object.assign(server, { parts: [], delay: 10 })
}

async function assertArrives(t, server, { max = 4, bytes = FILE, item, ...options } = {}) {
  const done = download(t, [{ url: server.url('a'), ...item }], max, options)
  await done
  assertFolder(done.folder, { a: bytes })
}

function assertIsOneVersion(folder) {
  assertFolder(folder, { a: fs.readFileSync(path.join(folder, 'a')).equals(FILE) ? FILE : OTHER })
}

describe('a large file', { concurrency: 4 }, () => {
  for (const http2 of [false, true]) {
    test(`comes over several sockets, within max, over HTTP/${http2 ? 2 : 1.1}`, async (t) => {
      const server = await serveSlowly(t, (request) => ({ ...answerTo(request), pause: 10 }), { http2 })
      const [reports, results] = [[], []]
      await assertArrives(t, server, {
        max: 3,
        item: { sha256: sha256(FILE) },
        onProgress: (report) => reports.push(report),
        onSaved: ({ status, bytes }) => results.push([status, bytes]),
      })
      assert.ok(
        server.parts.length >= 2 && server.sockets >= 2,
        `${server.parts.length} parts, ${server.sockets} sockets`,
      )
      assert.equal(server.requests.length, server.parts.length + 1, 'it was never started over')
      assert.ok(reports.every(({ connections }) => connections <= 3))
      assert.deepEqual(results, [['downloaded', FILE.length]])
      const { total, saved, bytes, bytesLeft } = reports.at(-1)
      assert.deepEqual({ total, saved, bytesLeft }, { total: 1, saved: 1, bytesLeft: 0 })
      assert.ok(bytes >= FILE.length && bytes < FILE.length * 1.25, `${bytes} bytes`)
    })
  }

  test('of a few MiB is spread over all sockets before its speed is known', async (t) => {
    const bytes = FILE.subarray(0, 5 * MIB)
    const server = await serveSlowly(t, (request) => ({ ...answerTo(request, bytes), pause: 50 }))
    // A first answer this late keeps the speed unknown until the file is over.
    server.delay = 1000
    await assertArrives(t, server, { max: 8, bytes })
    assert.ok(server.parts.length >= 7, `${server.parts.length} parts`)
  })

  test('opens sockets no faster than requestsPerSecond lets it use them', async (t) => {
    const server = await serveSlowly(t, (request) => ({ ...answerTo(request), pause: 2 }))
    await assertArrives(t, server, { max: 8, requestsPerSecond: 0.01 })
    assert.equal(server.requests.length, 1)
    assert.ok(server.sockets <= 2, `${server.sockets} sockets`)
  })

  for (const [limits, most] of [
    [{ max: 3 }, 3],
    [{ max: 8, maxSockets: 2 }, 2],
  ]) {
    test(`has ${most} sockets with ${JSON.stringify(limits)}`, async (t) => {
      const [controller, stalling] = [new AbortController(), (request) => ({ ...answerTo(request), stopAt: PIECE })]
      const server = await serveSlowly(t, stalling)
      const { max, ...options } = limits
      const done = download(t, [server.url('a')], max, { ...options, signal: controller.signal })
      await until(() => server.requests.length >= most)
      await sleep(500)
      controller.abort()
      await assert.rejects(done, { name: 'AbortError' })
      assert.equal(server.sockets, most)
      await until(() => server.open.size === 0)
    })
  }

  for (const status of [503, 403]) {
    test(`learns the limit of a server that refuses a third transfer with ${status}`, async (t) => {
      const active = new Set()
      let refusals = 0
      const server = await serveSlowly(t, (request) => {
        // A 403 may be about the range, so each part that gets one also asks for the whole file.
        if (active.size >= 2 && request.headers.range) refusals++
        if (active.size >= 2) return { status, body: Buffer.from('full') }
        active.add(request)
        request.on('close', () => active.delete(request))
        return { ...answerTo(request), pause: 10 }
      })
      await assertArrives(t, server, { max: 8 })
      assert.ok(refusals > 0 && refusals <= 16, `${refusals} refusals`)
    })
  }

  test('has its parts fetched from where a redirect led', async (t) => {
    const server = await serveSlowly(t)
    const front = await serve(t, (_, response) => redirect(response, server.url('target')))
    await assertArrives(t, front)
    assert.deepEqual([server.parts.length > 0, front.requests.length], [true, 1])
  })

  for (const [name, trouble] of Object.entries({
    stalls: { stopAt: PIECE },
    crawls: { pause: 2000 },
    'is cut': { stopAt: PIECE, hangUp: true },
  })) {
    for (const [victim, index] of Object.entries({ 'the first request': 0, 'a part': 1 })) {
      test(`is finished by the others if ${victim} ${name}`, { timeout: 25_000 }, async (t) => {
        const server = await serveSlowly(t, (request) => {
          const isVictim = server.requests[index] === request
          return { ...answerTo(request), pause: 5, ...(isVictim && trouble) }
        })
        // Cut before it has help, the first request is an ordinary failed download.
        await assertArrives(t, server, { retries: trouble.hangUp && index === 0 ? 1 : 0 })
        assert.equal(server.requests.length, server.parts.length + 1, 'it was never started over')
      })
    }
  }
})

describe('the file is right, with no retry, if a server answers a range with', { concurrency: 4 }, () => {
  const withSpan = (answer, span) => ({ ...answer, headers: { ...ETAG, 'content-range': `bytes ${span}` } })
  for (const [name, botch] of Object.entries({
    'the whole file': () => ({ status: 200, headers: ETAG, body: FILE }),
    'the range, called 200': (answer) => ({ ...answer, status: 200, headers: ETAG }),
    'no Content-Range': (answer) => ({ ...answer, headers: ETAG }),
    'another range': (answer) => withSpan({ ...answer, body: FILE.subarray(5) }, `5-${FILE.length - 1}/${FILE.length}`),
    'another length of file': (answer) =>
      withSpan(answer, `${answer.from}-${answer.from + answer.body.length - 1}/${FILE.length + 1}`),
    'fewer bytes than its Content-Range': (answer) => ({ ...answer, body: answer.body.subarray(0, 100_000) }),
    'the start of the file under the right Content-Range': (answer) => ({
      ...answer,
      body: FILE.subarray(0, answer.body.length),
    }),
    'bytes that are off by one': (answer) => ({
      ...answer,
      body: FILE.subarray(answer.from - 1, answer.from - 1 + answer.body.length),
    }),
    416: () => ({ status: 416, body: Buffer.alloc(0) }),
    500: () => ({ status: 500, body: Buffer.from('page') }),
  })) {
    test(name, async (t) => {
      const server = await serveSlowly(t, (request) =>
        request.headers.range ? botch(answerTo(request)) : answerTo(request),
      )
      await assertArrives(t, server)
      assert.ok(server.parts.length > 0 && server.requests.length < 40, `${server.requests.length} requests`)
    })
  }

  test('damage inside it, which only the checksum shows', async (t) => {
    const server = await serveSlowly(t, (request) => {
      const answer = { ...answerTo(request), pause: request === server.requests[0] ? 10 : 0 }
      if (answer.status === 200) return answer
      return { ...answer, body: Buffer.from(answer.body).fill(0, PIECE, PIECE + 8) }
    })
    await assertArrives(t, server, { item: { sha256: sha256(FILE) } })
    assert.ok(server.parts.length > 0)
  })
})

describe('a file that changes after the first request is saved as one version', { concurrency: 4 }, () => {
  for (const [name, answerLater] of Object.entries({
    'with a new ETag': (request) => answerTo(request, OTHER, { etag: '"two"' }),
    'with a new ETag, and If-Range ignored': (request) => {
      const answer = answerTo(request, OTHER)
      return { ...answer, headers: { ...answer.headers, etag: '"two"' } }
    },
    'with a new ETag, and the range called 200': (request) => ({
      ...answerTo(request, OTHER),
      status: 200,
      headers: { etag: '"two"' },
    }),
    'with the same ETag': (request) => answerTo(request, OTHER),
  })) {
    test(name, async (t) => {
      const server = await serveSlowly(t, (request) =>
        request === server.requests[0] ? answerTo(request) : answerLater(request),
      )
      const done = download(t, [server.url('a')], 4)
      await done
      assert.ok(server.parts.length > 0)
      assertIsOneVersion(done.folder)
    })
  }
})

describe('there is one request for', { concurrency: true }, () => {
  const slowly = (bytes, validators) => (request) => ({ ...answerTo(request, bytes, validators), pause: 20 })
  const bytes = FILE.subarray(0, 4 * MIB)
  for (const [name, validators, options] of [
    ['a file with no validator', {}],
    ['a file with a weak ETag', { etag: 'W/"one"' }],
    ['a file dated this very second', { 'last-modified': LONG_AGO, date: LONG_AGO }],
    ['a server that says Accept-Ranges: none', { ...ETAG, 'accept-ranges': 'none' }],
    ['split: false', ETAG, { split: false }],
    ['max 1', ETAG, { max: 1 }],
  ]) {
    test(name, async (t) => {
      const server = await serveSlowly(t, slowly(bytes, validators))
      await assertArrives(t, server, { bytes, ...options })
      assert.deepEqual([server.requests.length, server.sockets], [1, 1])
    })
  }

  test('none of these, which shows that such a file is otherwise split', async (t) => {
    const server = await serveSlowly(t, slowly(bytes, ETAG))
    await assertArrives(t, server, { bytes })
    assert.ok(server.parts.length > 0)
  })

  test('each small file, however slow', async (t) => {
    const small = FILE.subarray(0, MIB)
    const server = await serveSlowly(t, (request) => ({ ...answerTo(request, small), pause: 80 }))
    const done = download(t, range(3).map(server.url), 8)
    await done
    assertFolder(done.folder, { 0: small, 1: small, 2: small })
    assert.equal(server.requests.length, 3)
  })
})

test('a killed run resumes all its parts', async (t) => {
  let isFirstRun = true
  const server = await serveSlowly(t, (request) => ({ ...answerTo(request), pause: isFirstRun ? 100 : 0 }))
  const [folder, url] = [tempDir(t), server.url('a')]
  const script = `const { pooledDownload, http, toDirectory } = require(${JSON.stringify(ROOT)})
    pooledDownload(http(), toDirectory(${JSON.stringify(folder)}), [${JSON.stringify(url)}], 4)`
  const child = start(process.execPath, ['-e', script])
  const recorded = () => [...(recordedRanges(folder, 'a') ?? '').matchAll(/(\d+)\D(\d+)/g)].map(([, a, b]) => b - a)
  await until(() => recorded().filter((length) => length >= 4 * PIECE).length >= 3)
  child.kill('SIGKILL')
  await child.done
  assert.ok(!filesIn(folder).includes('a'))
  const kept = recorded().reduce((sum, length) => sum + length)

  isFirstRun = false
  let received
  const onProgress = ({ bytes }) => {
    received = bytes
  }
  const list = [{ url, sha256: sha256(FILE) }]
  await pooledDownload(trusting(), toDirectory(folder), list, 1, { onProgress })
  assertFolder(folder, { a: FILE })
  assert.ok(received <= FILE.length - kept + 4 * PIECE, `${received} bytes received, ${kept} kept`)
})

test('a file on a link that drops after every MiB arrives in parts too', async (t) => {
  const { url } = await serve(t, async (request, response) => {
    const from = Number(/\d+/.exec(request.headers.range ?? '0'))
    await sleep(10)
    sendFile(request, response, FILE, { validators: ETAG, stopAt: from + MIB, hangUp: true })
  })
  await assertArrives(t, { url }, { retries: 1 })
})

describe('whatever mix of faults the answers have, the file is one version', { concurrency: 4 }, () => {
  for (const seed of range(8)) {
    test(`seed ${seed}`, { timeout: 60_000 }, async (t) => {
      const random = seeded(seed)
      const changesAt = seed % 2 ? 1 + random.below(6) : Infinity
      const server = await serveSlowly(t, (request) => {
        const index = server.requests.indexOf(request)
        const answer = { ...answerTo(request, index < changesAt ? FILE : OTHER), pause: random.pick([0, 1, 5]) }
        const faults = [
          { stopAt: random.below(answer.body.length), hangUp: true },
          { stopAt: random.pick([0, 1, 100]), hangUp: true },
          { status: random.pick([500, 503]), headers: {}, body: Buffer.from('page') },
          answer.from && { body: FILE.subarray(0, answer.body.length) },
        ]
        return { ...answer, ...(index > 0 && index < 12 && random() < 0.5 && random.pick(faults)) }
      })
      const done = download(t, [server.url('a')], 2 + random.below(7), { retries: 12 })
      await done
      assertIsOneVersion(done.folder)
    })
  }
})

test('a server that cuts all parts and then asks for a pause is left alone', async (t) => {
  const [open, stop] = [[], new AbortController()]
  let refusals = 0
  const { url } = await serve(t, async (request, response) => {
    if (open.length === 4) return response.writeHead(429, { 'retry-after': 30, 'x-count': ++refusals }).end()
    const { status, headers, body } = answerTo(request)
    await sleep(10)
    response.writeHead(status, { ...headers, 'content-length': body.length }).write(body.subarray(0, PIECE))
    if (open.push(response) === 4) setTimeout(() => open.map((each) => each.destroy()), 50)
  })
  const onProgress = ({ waiting }) => waiting?.reason === 'retry-after' && stop.abort('waiting')
  await assert.rejects(download(t, [url('a')], 4, { retries: 2, signal: stop.signal, onProgress }), /waiting/)
  assert.ok(refusals <= 8, `${refusals} refusals`)
})
