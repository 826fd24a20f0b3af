'use strict'

// `createPool` with the built-in sources.

const assert = require('node:assert/strict')
const { text } = require('node:stream/consumers')
const { describe, test } = require('node:test')
const { createPool, http, pooledDownload, sftp, toDirectory } = require('../..')
const { DROP_BOXES } = require('../support/drop-boxes.js')
const { gate } = require('../support/pool.js')
const { serve } = require('../support/server.js')
const { TRUSTING, serveSftp } = require('../support/ssh-server.js')
const { assertFolder, range, rejectionOf, sleep, tempDir, until } = require('../support/util.js')

const FILES = Object.fromEntries(range(20).map((index) => [`f${String(index).padStart(2, '0')}`, `file ${index}`]))

function open(t, connect, max = 8, options = {}) {
  const pool = createPool(connect, max, options)
  t.after(pool.close)
  return pool
}

const SERVERS = {
  ...DROP_BOXES,
  async HTTP(t, files, { onRead } = {}) {
    const server = await serve(t, async (request, response) => {
      const file = files[request.url.slice(1)]
      if (file === undefined) return response.writeHead(404).end()
      response.writeHead(200, { 'content-length': file.length }).write(file.slice(0, 3))
      await onRead?.(request.url.slice(1))
      response.end(file.slice(3))
    })
    return { url: server.url, urls: Object.keys(files).map(server.url), connect: http }
  },
}

for (const [protocol, serveFiles] of Object.entries(SERVERS)) {
  describe(protocol, { concurrency: true }, () => {
    test('gives buffers to overlapping calls, and a missing file costs no connection', async (t) => {
      const [server, lines] = [await serveFiles(t, FILES), []]
      const pool = open(t, server.connect(), 8, { maxSockets: 1, onTrace: (line) => lines.push(line) })
      const missing = rejectionOf(pool.download(server.url('missing')))
      assert.deepEqual(
        (await Promise.all(server.urls.map((url) => pool.download(url)))).map(String),
        Object.values(FILES),
      )
      assert.match((await missing).code, /_STATUS$/)
      lines.length = 0
      await pool.download(server.urls[0])
      assert.ok(!lines.some((line) => line.startsWith('Connecting')))
    })

    test('gives streams that tell their length, alone and in order', async (t) => {
      const server = await serveFiles(t, FILES)
      const [pool, texts] = [open(t, server.connect({ stream: true }), 3), []]
      const stream = await pool.download(server.urls[0])
      assert.deepEqual([stream.length, await text(stream)], [6, 'file 0'])
      for await (const { contents } of pool.iterate(server.urls, { ordered: true })) texts.push(await text(contents))
      assert.deepEqual(texts, Object.values(FILES))
    })

    test('an abort stops one file and leaves the others', async (t) => {
      const [held, reading, controller] = [gate(), new Set(), new AbortController()]
      const server = await serveFiles(t, FILES, { onRead: (name) => reading.add(name) && held })
      const pool = open(t, server.connect())
      const [kept, aborted] = [
        pool.download(server.urls[0]),
        rejectionOf(pool.download(server.urls[1], { signal: controller.signal })),
      ]
      await until(() => reading.size === 2)
      controller.abort('stop')
      assert.equal(await aborted, 'stop')
      held.open()
      assert.deepEqual([await kept, await pool.download(server.urls[2])].map(String), ['file 0', 'file 2'])
    })

    test('onProgress names the files that are under way', async (t) => {
      const [held, out] = [gate(), tempDir(t)]
      const server = await serveFiles(t, FILES, { onRead: () => held })
      let active
      const onProgress = (progress) => {
        if (progress.active.length < 16 || progress.active.some(({ size }) => size === undefined)) return
        active ??= progress.active
        held.open()
      }
      const list = server.urls.map((url, index) => ({ url, size: Object.values(FILES)[index].length }))
      await pooledDownload(server.connect(), toDirectory(out), list, 20, { onProgress })
      assert.equal(active.length, 16)
      for (const { item, path, bytes, size } of active)
        assert.ok(item.url.endsWith(path) && bytes < size && size === item.size)
    })
  })
}

for (const [protocol, serveFiles] of Object.entries(DROP_BOXES)) {
  test(`a folder of ${protocol} is run, iterated in order, and refused by download`, async (t) => {
    const [server, out, paths] = [await serveFiles(t, FILES), tempDir(t), []]
    const [pool, folder] = [open(t, server.connect(), 2), { url: server.url(), recursive: true }]
    assert.equal((await pool.run(toDirectory(out), [folder])).downloaded, 20)
    assertFolder(out, FILES)
    for await (const { item } of pool.iterate([folder], { ordered: true })) paths.push(item.path)
    assert.deepEqual(paths, Object.keys(FILES))
    await assert.rejects(pool.download(folder), TypeError)
  })
}

test('a refused login is not tried again by the pool', async (t) => {
  const server = await serveSftp(t, FILES, { login: (context) => context.reject(['password']) })
  const pool = open(t, sftp(TRUSTING))
  for (const url of server.urls) assert.equal((await rejectionOf(pool.download(url))).code, 'ERR_LOGIN')
  assert.equal(server.attempts.length, 1)
})

test('a list with a second host fails alone', async (t) => {
  const server = await serve(t)
  const pool = open(t, http({ user: 'me', password: 'secret' }))
  await pool.download(server.url('a'))
  await assert.rejects(pool.download(`http://localhost:${server.port}/a`), { code: 'ERR_SECOND_HOST' })
  await pool.download(server.url('b'))
})

test("under bytesPerSecond, a small file does not wait for the whole of another call's large one", async (t) => {
  const server = await serve(t, ({ url }, response) => response.end(Buffer.alloc(url === '/large' ? 50_000_000 : 10)))
  const [pool, controller] = [open(t, http(), 16, { bytesPerSecond: 100_000 }), new AbortController()]
  const large = rejectionOf(pool.download(server.url('large'), { signal: controller.signal }))
  await until(() => server.requests.length > 0)
  assert.equal((await pool.download(server.url('small'))).length, 10)
  controller.abort('stop')
  assert.equal(await large, 'stop')
})

test('requests do not fail for sessions that the server closed while they were idle', async (t) => {
  const server = await serveSftp(t, FILES)
  const pool = open(t, sftp(TRUSTING), 20)
  for (const _ of range(3)) {
    assert.equal((await Promise.all(server.urls.map((url) => pool.download(url)))).length, 20)
    await sleep(300)
    server.hangUp()
    await sleep(50)
  }
})
