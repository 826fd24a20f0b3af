'use strict'

// Servers that name no limit, and only queue, fail or stay silent.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { pooledDownload, http, sftp, toDirectory } = require('../..')
const { setUp } = require('../support/cli.js')
const { startRelay } = require('../support/relay.js')
const { pem, serve } = require('../support/server.js')
const { TRUSTING, serveSftp } = require('../support/ssh-server.js')
const { bytesOf, filesIn, fixture, range, rejectionOf, tempDir } = require('../support/util.js')

const HTTP2 = { http2: true, settings: { maxConcurrentStreams: 256 } }

async function fetchByCommand({ url, write, run, out }, count) {
  write('list', range(count).map(url).join('\n'))
  const { code, stderr } = await run('-i', 'list', '--cacert', fixture('ca.pem'), '--no-fsync')
  assert.equal(code, 0, stderr)
  assert.equal(filesIn(out).length, count)
}

test('a server with four workers has a short queue', async (t) => {
  const queue = []
  let [idle, longest] = [4, 0]
  function work() {
    if (idle === 0 || queue.length === 0) return
    idle--
    const response = queue.shift()
    setTimeout(() => {
      response.end('a')
      idle++
      work()
    }, 60)
  }
  const handler = (_, response) => {
    longest = Math.max(longest, queue.push(response))
    work()
  }
  await fetchByCommand(await setUp(t, handler, HTTP2), 400)
  assert.ok(longest < 200, `${longest} waited`)
})

for (const [name, fail] of Object.entries({
  'answers 502': (response) => response.writeHead(502).end(),
  'answers 403': (response) => response.writeHead(403).end(),
})) {
  test(`a server that ${name} above 40 at once is asked little more than once for each file`, async (t) => {
    let active = 0
    const handler = (_, response) => {
      if (active >= 40) return fail(response)
      active++
      setTimeout(() => {
        active--
        response.end('a')
      }, 30)
    }
    const site = await setUp(t, handler, HTTP2)
    await fetchByCommand(site, 2000)
    assert.ok(site.server.requests.length < 2400, `${site.server.requests.length} requests`)
  })
}

describe('bytesPerSecond holds on the wire, and files land one after another', { concurrency: true }, () => {
  const [file, bytesPerSecond] = [bytesOf(1, 600_000), 400_000]
  const starts = {
    'HTTP/2': async (t) => [await serve(t, (_, response) => response.end(file), HTTP2), () => http({ ca: pem('ca') })],
    SFTP: async (t) => [await serveSftp(t, { ...range(100).map(() => file) }), () => sftp({ ...TRUSTING, user: 'me' })],
  }
  for (const [name, start] of Object.entries(starts)) {
    test(name, async (t) => {
      const [server, source] = await start(t)
      const [relay, controller, out] = [await startRelay(t, server.port), new AbortController(), tempDir(t)]
      const onSaved = () => filesIn(out).filter((name) => name[0] !== '.').length >= 2 && controller.abort()
      const options = { bytesPerSecond, onSaved, signal: controller.signal, stillFor: 0 }
      await rejectionOf(
        pooledDownload(relay.route(source), toDirectory(out), range(100).map(server.url), 1024, options),
      )
      assert.ok(controller.signal.aborted)
      assert.ok(relay.bytes() < 2 * file.length + 4 * bytesPerSecond, `${relay.bytes()} bytes`)
    })
  }
})

describe("maxSockets: 'auto'", () => {
  async function mostSockets(t, headers, maxSockets) {
    const server = await serve(t, (_, response) => setTimeout(() => response.writeHead(200, headers).end('a'), 40))
    await pooledDownload(http(), () => {}, range(400).map(server.url), 1024, { maxSockets, distribution: 'fastest' })
    return server.mostOpen
  }

  for (const name of ['x-amz-request-id', 'x-guploader-uploadid', 'x-ms-request-id']) {
    test(`gives more than 8 to a server that sends ${name}`, async (t) => {
      const most = await mostSockets(t, { [name]: '1' }, 'auto')
      assert.ok(most > 16 && most <= 256, `${most} sockets`)
    })
  }

  test('gives any other server 8', async (t) => assert.equal(await mostSockets(t, {}, 'auto'), 8))

  test('is not what a number means', async (t) => {
    assert.equal(await mostSockets(t, { 'x-amz-request-id': '1' }, 12), 12)
  })
})
