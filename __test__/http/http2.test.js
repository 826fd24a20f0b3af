'use strict'

const assert = require('node:assert/strict')
const { constants, createServer } = require('node:http2')
const https = require('node:https')
const { describe, test } = require('node:test')
const tls = require('node:tls')
const { pooledDownload } = require('../..')
const { download, get, trusting } = require('../support/http-client.js')
const { listen, pem, sendFile, serve } = require('../support/server.js')
const { assertFolder, bytesOf, range, rejectionOf, sha256, sleep, until } = require('../support/util.js')

const serve2 = (t, handler, options) => serve(t, handler, { http2: true, ...options })
const versionsOf = ({ requests }) => [...new Set(requests.map(({ httpVersion }) => httpVersion))]

/** Downloads files that hold their own path, with no retries to hide a loss. */
async function assertAllArrive(t, { url }, count, max, options, httpOptions) {
  const done = download(t, range(count).map(url), max, options, httpOptions)
  await done
  assertFolder(done.folder, { ...range(count).map((name) => `/${name}`) })
}

/** A server that offers HTTP/2, hands such sockets to `misbehave`, and works over HTTP/1.1. */
async function serveBroken(t, misbehave) {
  const http1 = https.createServer((request, response) => response.end(request.url))
  const server = tls.createServer({ key: pem('key'), cert: pem('localhost'), ALPNProtocols: ['h2', 'http/1.1'] })
  const state = await listen(t, server, 'https')
  state.attempts = 0
  server.on('secureConnection', (socket) => {
    if (socket.alpnProtocol !== 'h2') return http1.emit('secureConnection', socket)
    state.attempts++
    socket.on('error', () => {}).once('data', () => misbehave(socket))
  })
  return state
}

test('it is negotiated unless turned off, and takes headers meant for HTTP/1.1', async (t) => {
  const { url } = await serve2(t, ({ httpVersion, authority }, response) => response.end(`${httpVersion} ${authority}`))
  const headers = { connection: 'keep-alive', te: 'gzip', host: 'other.invalid' }
  assert.equal(`${await get(url(), { headers })}`, '2.0 other.invalid')
  assert.match(`${await get(url(), { http2: false })}`, /^1\.1/)
})

test('many files are in flight on one socket', async (t) => {
  const waiting = []
  const server = await serve2(t, (request, response) => {
    if (waiting.push(() => response.end(request.url)) === 40) for (const answer of waiting) answer()
  })
  await assertAllArrive(t, server, 40, 40, { maxSockets: 1 })
  assert.deepEqual([server.sockets, versionsOf(server)], [1, ['2.0']])
})

test("the server's stream limit is kept, and loses no file", async (t) => {
  const slowly = (request, response) => setTimeout(() => response.end(request.url), 2)
  const server = await serve2(t, slowly, { settings: { maxConcurrentStreams: 3 } })
  await assertAllArrive(t, server, 120, 50, { maxSockets: 2 })
  assert.deepEqual(versionsOf(server), ['2.0'])
})

for (const count of [1, 25]) {
  test(`GOAWAY after ${count} requests a socket loses no file`, async (t) => {
    const server = await serve2(t, (request, response) => {
      const { session, id } = request.stream
      if (id === 2 * count - 1) session.goaway(constants.NGHTTP2_NO_ERROR, id)
      if (id <= 2 * count - 1) response.end(request.url)
    })
    await assertAllArrive(t, server, 30 + 4 * count, 16, { maxSockets: 1 })
    assert.deepEqual(versionsOf(server), ['2.0'])
    assert.ok(server.sockets >= 5)
  })
}

test('refused streams lose no file', async (t) => {
  // Refusing a socket's first stream would count against HTTP/2 itself.
  const server = await serve2(t, (request, response, { requests }) =>
    requests.length % 3 || requests.length <= 16
      ? response.end(request.url)
      : request.stream.close(constants.NGHTTP2_REFUSED_STREAM),
  )
  await assertAllArrive(t, server, 100, 16)
  assert.deepEqual(versionsOf(server), ['2.0'])
})

test('a socket that the server drops between files is replaced unnoticed', async (t) => {
  const server = await serve2(t)
  const connection = await trusting()()
  t.after(connection.close)
  for (const name of range(5)) {
    assert.equal(`${await connection.download(server.url(name))}`, `/${name}`)
    for (const socket of server.open) socket.destroy()
  }
  assert.deepEqual([server.sockets, versionsOf(server)], [5, ['2.0']])
})

describe('HTTP/1.1 takes over, for the whole run, from a server that', { concurrency: true }, () => {
  const SETTINGS = '000000040000000000'
  for (const [name, misbehave] of [
    ['answers in HTTP/1.1', (socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n')],
    ['hangs up', (socket) => socket.destroy()],
    ['says nothing', () => {}],
    ['takes no request', (socket) => socket.write(`${SETTINGS}0000080700000000000000000000000000`, 'hex')],
  ]) {
    test(name, async (t) => {
      const server = await serveBroken(t, misbehave)
      await assertAllArrive(t, server, 40, 8, { maxSockets: 1 }, { stallTimeout: 1500 })
      assert.ok(server.attempts >= 1 && server.attempts <= 3, `${server.attempts} attempts`)
    })
  }

  for (const code of ['HTTP_1_1_REQUIRED', 'PROTOCOL_ERROR', 'INTERNAL_ERROR', 'REFUSED_STREAM']) {
    test(`resets every stream with ${code}`, async (t) => {
      const server = await serve2(t, (request, response) =>
        request.stream ? request.stream.close(constants[`NGHTTP2_${code}`]) : response.end(request.url),
      )
      await assertAllArrive(t, server, 40, 8)
      assert.deepEqual(versionsOf(server), ['2.0', '1.1'])
    })
  }
})

test('a server that refuses HTTP/1.1 keeps HTTP/2, and its bad files fail no others', async (t) => {
  const isBad = (name) => name < 10
  const http2 = createServer((request, response) =>
    isBad(request.url.slice(1)) ? request.stream.close(constants.NGHTTP2_INTERNAL_ERROR) : response.end(request.url),
  )
  http2.on('stream', (stream) => stream.on('error', () => {}))
  const server = tls.createServer({ key: pem('key'), cert: pem('localhost'), ALPNProtocols: ['h2'] })
  server.on('secureConnection', (socket) => http2.emit('connection', socket))
  const { url } = await listen(t, server, 'https')
  const done = download(t, range(60).map(url), 8, { stopOnError: false })
  const { errors } = await rejectionOf(done)
  assert.deepEqual(
    errors.map(({ cause }) => cause.code),
    Array(10).fill('ERR_CONNECTION_LOST'),
  )
  const good = range(60).filter((name) => !isBad(name))
  assertFolder(done.folder, Object.fromEntries(good.map((name) => [name, `/${name}`])))
})

test('a stream that is reset midway is never saved as the file', async (t) => {
  const { url } = await serve2(t, ({ stream }, response) =>
    response.write('the start', () => stream.destroy(new Error('lost'))),
  )
  const done = download(t, [url('a')], 1)
  await assert.rejects(done, { code: 'ERR_CONNECTION_LOST' })
  assertFolder(done.folder, {})
})

test('a silent stream times out, and does not count against HTTP/2', async (t) => {
  const server = await serve2(t, () => {})
  await assert.rejects(get(server.url('a'), { stallTimeout: 500 }), { code: 'ERR_TIMEOUT' })
  assert.deepEqual(versionsOf(server), ['2.0'])
})

test('a stream that waits its turn on a working socket does not time out', async (t) => {
  let turn = Promise.resolve()
  const server = await serve2(t, (request, response) => {
    turn = turn.then(() => sleep(100)).then(() => response.end(request.url))
  })
  await assertAllArrive(t, server, 15, 15, { maxSockets: 1 }, { stallTimeout: 700 })
})

test('large and small files arrive whole while the windows grow and shrink', async (t) => {
  const files = { ...range(150).map((name) => bytesOf(name, name % 50 ? name * 500 : 6 * 2 ** 20)) }
  const { url } = await serve2(t, (request, response) => sendFile(request, response, files[request.url.slice(1)]), {
    maxSessionMemory: 100,
  })
  const done = download(t, Object.keys(files).map(url), 40, { maxSockets: 1 })
  await done
  assertFolder(done.folder, files)
})

test('a body that nobody reads is held back, and stalls no other', async (t) => {
  const [PIECE, PIECES] = [bytesOf('piece', 2 ** 20), 48]
  let [sent, saved] = [0, 0]
  const server = await serve2(t, (request, response) => {
    const sendMore = () => (sent++ < PIECES ? response.write(PIECE, sendMore) : response.end())
    request.url === '/unread' ? sendMore() : until(() => sent > 0).then(() => response.end(PIECE))
  })
  const save = async (stream, item) => {
    if (item.endsWith('unread')) {
      await until(() => saved === 30)
      assert.ok(sent <= 24, `${sent} MiB were sent`)
    }
    const contents = Buffer.concat(await stream.toArray())
    assert.equal(sha256(contents), sha256(item.endsWith('unread') ? Buffer.alloc(PIECES * 2 ** 20, PIECE) : PIECE))
    saved++
  }
  const list = ['unread', ...range(30)].map(server.url)
  await pooledDownload(trusting({ stream: true }), save, list, 4, { maxSockets: 1, distribution: 'fastest' })
  assert.deepEqual([saved, server.sockets], [31, 1])
})
