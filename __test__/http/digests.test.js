'use strict'

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const { test } = require('node:test')
const zlib = require('node:zlib')
const { pooledDownload, http, toDirectory } = require('../..')
const { sendFile, serve } = require('../support/server.js')
const { assertFolder, bytesOf, sha256, tempDir } = require('../support/util.js')

const FILE = bytesOf('file', 1000)
const hash = (algorithm, bytes = FILE, form = 'base64') => createHash(algorithm).update(bytes).digest(form)
const fetching = () => ({ download: (url) => fetch(url), close() {} })
const serveWith = (t, headers, bytes) => serve(t, (_, response) => response.writeHead(200, headers).end(bytes))

for (const [name, value] of [
  ['repr-digest', `crc32c=:AAAAAA==:, sha-256=:${hash('sha256')}:`],
  ['content-digest', `sha-512=:${hash('sha512')}:`],
  ['digest', `SHA=${hash('sha1')}`],
  ['content-md5', hash('md5')],
  ['content-md5', hash('md5', FILE, 'hex')],
  ['x-goog-hash', `crc32c=AAAAAA==, md5=${hash('md5')}`],
  ['x-checksum-sha1', hash('sha1', FILE, 'hex')],
]) {
  test(`${name}: ${value.slice(0, 12)}… is checked, and a mismatch is retried`, async (t) => {
    const { url, requests } = await serve(t, (request, response) => {
      const isWhole = request.url === '/later' && requests.filter(({ url }) => url === '/later').length > 1
      response.writeHead(200, { [name]: value }).end(isWhole ? FILE : FILE.subarray(0, 400))
    })
    const out = tempDir(t)
    for (const [connect, save] of [
      [http(), toDirectory(out)],
      [http(), () => {}],
      [fetching, toDirectory(out)],
    ]) {
      await assert.rejects(pooledDownload(connect, save, [url('a')], 1), {
        code: 'ERR_CHECKSUM',
        message: /the server's/,
      })
    }
    await pooledDownload(http(), toDirectory(out), [url('later')], 1, { retries: 1 })
    assertFolder(out, { later: FILE })
  })
}

test('that of a compressed answer may be of either form', async (t) => {
  const [zipped, out] = [zlib.gzipSync(FILE), tempDir(t)]
  const run = async (name, of) => {
    const { url } = await serveWith(t, { 'content-encoding': 'gzip', 'content-md5': hash('md5', of) }, zipped)
    return pooledDownload(http(), toDirectory(out), [url(name)], 1)
  }
  await run('sent', zipped)
  await run('decoded', FILE)
  await assert.rejects(run('neither', 'other'), { code: 'ERR_CHECKSUM' })
  assertFolder(out, { sent: FILE, decoded: FILE })
})

test("one that cannot be read is passed over, and the item's own outranks it", async (t) => {
  for (const [value, fields] of [
    ['nonsense', {}],
    [hash('md5', 'other'), { sha256: sha256(FILE) }],
  ]) {
    const [{ url }, out] = [await serveWith(t, { 'content-md5': value }, FILE), tempDir(t)]
    await pooledDownload(http(), toDirectory(out), [{ url: url('a'), ...fields }], 1)
    assertFolder(out, { a: FILE })
  }
})

test("a resumed file is held to the whole file's digest, and not to its range's", async (t) => {
  const large = bytesOf('large', 3 * 2 ** 20)
  const damaged = Buffer.concat([Buffer.from('x'), large.subarray(1)])
  for (const [first, expected] of [
    [large, 2],
    [damaged, 3],
  ]) {
    const { url, requests } = await serve(t, (request, response) => {
      response.setHeader('repr-digest', `sha-256=:${hash('sha256', large)}:`)
      if (request.headers.range) response.setHeader('content-digest', `sha-512=:${hash('sha512', 'a range')}:`)
      const validators = { etag: '"1"' }
      if (requests.length > 1) sendFile(request, response, large, { validators })
      else sendFile(request, response, first, { validators, stopAt: 2 ** 21, hangUp: true })
    })
    const out = tempDir(t)
    await pooledDownload(http(), toDirectory(out), [url('a')], 1, { retries: 1 })
    assertFolder(out, { a: large })
    assert.equal(requests.length, expected)
  }
})
