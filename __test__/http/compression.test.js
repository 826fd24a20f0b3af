'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const zlib = require('node:zlib')
const { pooledDownload, http, toDirectory } = require('../..')
const { setUp } = require('../support/cli.js')
const { LONG_AGO, sendFile, serve, serveRaw } = require('../support/server.js')
const { methodsOf, startOf } = require('../support/store.js')
const { assertFolder, bytesOf, range, sha256, tableOf, tempDir } = require('../support/util.js')

const ENCODERS = {
  gzip: (bytes) => zlib.gzipSync(bytes, { level: 1 }),
  br: (bytes) => zlib.brotliCompressSync(bytes, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 1 } }),
  ...(zlib.zstdCompressSync && { zstd: zlib.zstdCompressSync }),
}

/** Each gives a file's tag without compression, and with it. */
const TAGS = {
  'weakens its tag': (id) => [`"${id}"`, `W/"${id}"`],
  'adds to its tag': (id, coding) => [`"${id}"`, `"${id}-${coding}"`],
  'has only weak tags': (id) => [`W/"${id}"`, `W/"${id}"`],
}

/** `site.bytes` is the file. The first compressed answer is cut if `site.cuts`. */
function compressing(site, coding = 'gzip', tagsOf = TAGS['weakens its tag']) {
  return (request, response) => {
    const [plain, packed] = tagsOf(sha256(site.bytes).slice(0, 8), coding)
    const validators = { etag: plain, 'last-modified': site.modified ?? LONG_AGO }
    if (!request.headers['accept-encoding'].includes(coding)) {
      request.headers['if-range'] ??= plain
      return sendFile(request, response, site.bytes, { validators })
    }
    const body = ENCODERS[coding](site.bytes)
    response.writeHead(200, { ...validators, etag: packed, 'content-encoding': coding, vary: 'Accept-Encoding' })
    if (!site.cuts || request.method === 'HEAD') return response.end(body)
    site.cuts = false
    response.write(body.subarray(0, body.length * 0.8), () => {
      request.socket.end()
      site.afterCut?.()
    })
  }
}

const offers = ({ requests }) => requests.map(({ headers }) => headers['accept-encoding'])
const download = (out, list, options) =>
  pooledDownload(http({ compress: true }), toDirectory(out, { existing: 'overwrite' }), list, 1, options)

for (const coding of Object.keys(ENCODERS)) {
  test(`${coding}: the saved bytes are the file's, and its checksum and size hold`, async (t) => {
    const bytes = tableOf(1, 300_000)
    const [server, out] = [await serve(t, compressing({ bytes }, coding)), tempDir(t)]
    await download(out, [{ url: server.url('a.csv'), sha256: sha256(bytes), size: bytes.length }])
    assertFolder(out, { 'a.csv': bytes })
    assert.deepEqual(offers(server), ['gzip, br, zstd'])
    await assert.rejects(download(out, [{ url: server.url('b.csv'), sha256: sha256('') }]), { code: 'ERR_CHECKSUM' })
  })
}

for (const [name, tagsOf] of Object.entries(TAGS)) {
  test(`a server that ${name}: a rerun transfers nothing, with compression or without, but sees a change`, async (t) => {
    const site = { bytes: tableOf(1, 100_000) }
    const [server, out] = [await serve(t, compressing(site, 'gzip', tagsOf)), tempDir(t)]
    const list = [server.url('a.csv')]
    await download(out, list)
    await download(out, list)
    await pooledDownload(http({ compress: false }), toDirectory(out), list, 1)
    assert.deepEqual(methodsOf(server), ['GET', 'HEAD', 'HEAD'])
    site.bytes = tableOf(2, 100_000)
    await download(out, list)
    assertFolder(out, { 'a.csv': site.bytes })
  })

  test(`a server that ${name}: a cut file resumes without compression`, async (t) => {
    const site = { bytes: tableOf(1, 4_000_000), cuts: true }
    const [server, out] = [await serve(t, compressing(site, 'gzip', tagsOf)), tempDir(t)]
    await download(out, [server.url('a.csv')], { retries: 1 })
    assertFolder(out, { 'a.csv': site.bytes })
    assert.deepEqual(offers(server), ['gzip, br, zstd', 'identity'])
    assert.ok(startOf(server.requests[1]) > 2_000_000)
  })

  test(`a server that ${name}: a file that changed after the cut starts over`, async (t) => {
    const site = { bytes: tableOf(1, 4_000_000), cuts: true }
    site.afterCut = () => {
      site.bytes = Buffer.concat([Buffer.from('changed'), site.bytes.subarray(7)])
    }
    const [server, out] = [await serve(t, compressing(site, 'gzip', tagsOf)), tempDir(t)]
    await download(out, [server.url('a.csv')], { retries: 1 })
    assertFolder(out, { 'a.csv': site.bytes })
  })
}

test('an archive is not asked for compressed, and an Accept-Encoding of your own stands', async (t) => {
  const server = await serve(t)
  await download(tempDir(t), ['a.tar.gz', 'b.zst'].map(server.url))
  await pooledDownload(http({ compress: true, headers: { 'accept-encoding': 'br' } }), () => {}, [server.url('c')], 1)
  assert.deepEqual(offers(server), ['identity', 'identity', 'br'])
})

test('by default, a server that proves slow is asked to compress text, and nothing else', async (t) => {
  for (const [bytes, last] of [
    [tableOf(1, 50_000), 'gzip, br, zstd'],
    [bytesOf(1, 50_000), 'identity'],
  ]) {
    const send = compressing({ bytes })
    const server = await serve(t, (request, response) => setTimeout(send, 50, request, response))
    await pooledDownload(http(), (given) => assert.ok(given.equals(bytes)), range(25).map(server.url), 1)
    assert.deepEqual([offers(server)[0], offers(server).at(-1)], ['identity', last])
  }
})

test('the command line has a flag for each way', async (t) => {
  const { server, url, run } = await setUp(t)
  await run(url('a'), '--compressed')
  await run(url('b'), '--no-compress')
  assert.deepEqual(offers(server), ['gzip, br, zstd', 'identity'])
  assert.equal((await run(url('c'), '--compressed', '--no-compress')).code, 2)
})

const FAR_END = 4_000_000

test('nothing is resumed from compressed data that turns out damaged, and it is asked for without', async (t) => {
  const bytes = tableOf(1, FAR_END)
  const body = zlib.gzipSync(bytes, { level: 0 })
  body[100_000] ^= 1
  const send = compressing({ bytes })
  const server = await serve(t, (request, response) => {
    const end = response.end.bind(response)
    if (request.headers['accept-encoding'] !== 'identity') response.end = () => end(body)
    send(request, response)
  })
  for (const save of [toDirectory(tempDir(t)), () => {}]) {
    server.requests.length = 0
    await pooledDownload(http({ compress: true }), save, [server.url('a.csv')], 1, { retries: 1 })
    assert.deepEqual(
      [offers(server), server.requests.map(startOf)],
      [
        ['gzip, br, zstd', 'identity'],
        [0, 0],
      ],
    )
  }
})

test('a rerun sees a change of size that compression hides', async (t) => {
  const site = { bytes: tableOf(1, 1000) }
  const [server, out] = [
    await serve(
      t,
      compressing(site, 'gzip', () => ['"same"', 'W/"same"']),
    ),
    tempDir(t),
  ]
  await download(out, [server.url('a.csv')])
  site.bytes = tableOf(1, 2000)
  await download(out, [server.url('a.csv')])
  assertFolder(out, { 'a.csv': site.bytes })
})

test('a weak tag proves nothing while the time has not settled', async (t) => {
  const site = { bytes: tableOf(1, 1000), modified: new Date(Date.now() + 60_000).toUTCString() }
  const [server, out] = [
    await serve(
      t,
      compressing(site, 'gzip', () => ['W/"same"', 'W/"same"']),
    ),
    tempDir(t),
  ]
  await download(out, [server.url('a.csv')])
  site.bytes = tableOf(2, 1000)
  await download(out, [server.url('a.csv')])
  assertFolder(out, { 'a.csv': site.bytes })
})

test('a file that was saved without compression is not fetched again with it', async (t) => {
  for (const tagsOf of Object.values(TAGS)) {
    const [server, out] = [await serve(t, compressing({ bytes: tableOf(1, 1000) }, 'gzip', tagsOf)), tempDir(t)]
    await pooledDownload(http({ compress: false }), toDirectory(out), [server.url('a.csv')], 1)
    await download(out, [server.url('a.csv')])
    assert.deepEqual(methodsOf(server), ['GET', 'HEAD'])
  }
})

test('an answer that only its socket ends is no file if it has no byte, nor if it lacks the rest of a range', async (t) => {
  const empty = await serveRaw(t, (socket) => socket.end('HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n'))
  await assert.rejects(download(tempDir(t), [empty.url('a.csv')]), /cut short/)

  const bytes = tableOf(1, FAR_END)
  const send = compressing({ bytes, cuts: true })
  const server = await serve(t, (request, response, { requests }) => {
    if (requests.length !== 2) return send(request, response)
    const [start, tag] = [startOf(request), sha256(bytes).slice(0, 8)]
    request.socket.write(
      `HTTP/1.1 206 OK\r\nETag: "${tag}"\r\nContent-Range: bytes ${start}-${FAR_END - 1}/${FAR_END}\r\n\r\n`,
    )
    request.socket.end(bytes.subarray(start, start + 100_000))
  })
  const lengths = []
  await pooledDownload(http({ compress: true }), ({ length }) => lengths.push(length), [server.url('a.csv')], 1, {
    retries: 1,
  })
  assert.deepEqual(lengths, [FAR_END])
})
