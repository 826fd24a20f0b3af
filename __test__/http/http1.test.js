'use strict'

// When an HTTP/1.1 socket may carry another request, and small files, which wait in memory for their turn on the disk.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { download, trusting } = require('../support/http-client.js')
const { serve, serveRaw } = require('../support/server.js')
const { assertFolder, bytesOf, filesIn, range, sleep } = require('../support/util.js')

const answer = (body) => `HTTP/1.1 200 OK\r\nContent-Length: ${body.length}\r\n\r\n${body}`
const pathOf = (request) => request.split(' ')[1]

describe('a socket is not used again', () => {
  for (const [when, send] of [
    ['with the answer', (socket, body) => socket.write(answer(body) + answer('wrong'))],
    ['later', (socket, body) => socket.write(answer(body), () => setTimeout(() => socket.write(answer('wrong')), 20))],
  ]) {
    test(`if bytes that nobody asked for come ${when}`, async (t) => {
      const { url } = await serveRaw(t, (socket, request) => send(socket, pathOf(request)))
      const connection = await trusting()()
      t.after(connection.close)
      assert.equal(`${await connection.download(url('a'))}`, '/a')
      await sleep(500)
      assert.equal(`${await connection.download(url('b'))}`, '/b')
    })
  }

  test('if the request said that it would not be', async (t) => {
    const { url } = await serveRaw(t, (socket, request) =>
      socket.write(answer(socket.bytesWritten ? 'wrong' : pathOf(request))),
    )
    const done = download(t, ['a', 'b', 'c'].map(url), 1, {}, { headers: { connection: 'close' } })
    await done
    assertFolder(done.folder, { a: '/a', b: '/b', c: '/c' })
  })
})

describe('small files', () => {
  test('arrive whole at every size near a limit, in one piece or several', async (t) => {
    const sizes = [1, 8192, 16_384, 65_536].flatMap((size) => [size - 1, size, size + 1])
    const files = Object.fromEntries(range(240).map((index) => [index, bytesOf(sizes[index % sizes.length], index)]))
    const { url } = await serve(t, async (request, response) => {
      const index = request.url.slice(1)
      const cut = index < 120 ? 0 : files[index].length >> 1
      response.writeHead(200, { 'content-length': files[index].length })
      if (cut > 0) await sleep(1, response.write(files[index].subarray(0, cut)))
      response.end(files[index].subarray(cut))
    })
    const done = download(t, Object.keys(files).map(url), 16)
    await done
    assertFolder(done.folder, files)
  })

  test('that are on disk after an abort are exactly those that were reported', async (t) => {
    const { url } = await serve(t)
    const [controller, saved] = [new AbortController(), []]
    const onSaved = ({ path }) => saved.push(path) === 300 && controller.abort()
    const done = download(t, range(20_000).map(url), 16, { signal: controller.signal, onSaved })
    await assert.rejects(done, { name: 'AbortError' })
    await sleep(100)
    assert.deepEqual(filesIn(done.folder).sort(), saved.sort())
    assertFolder(done.folder, Object.fromEntries(saved.map((name) => [name, `/${name}`])))
  })
})
