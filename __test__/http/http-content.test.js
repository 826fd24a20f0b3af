'use strict'

// Which bytes of an answer are the file.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const zlib = require('node:zlib')
const { pooledDownload, http, toDirectory } = require('../..')
const { download, get } = require('../support/http-client.js')
const { LONG_AGO, redirect, sendFile, serve, serveRaw } = require('../support/server.js')
const { assertFolder, bytesOf, range, seeded, sha256, sleep, tempDir } = require('../support/util.js')

const TEXT = Buffer.from(range(40_000).join(','))
const GZIPPED = zlib.gzipSync(TEXT)

/** Gives the same answer at every path. */
const serveBytes = (t, bytes, headers) =>
  serve(t, (_, response) =>
    response.writeHead(200, { 'content-length': Buffer.byteLength(bytes), ...headers }).end(bytes),
  )
const serveEncoded = (t, bytes, coding, headers) => serveBytes(t, bytes, { 'content-encoding': coding, ...headers })

describe('compression', () => {
  for (const [name, coding, bytes] of [
    ['gzip', 'gzip', GZIPPED],
    ['x-gzip in capitals', 'X-GZIP', GZIPPED],
    [
      'gzip in two members',
      'gzip',
      Buffer.concat([TEXT.subarray(0, 9), TEXT.subarray(9)].map((part) => zlib.gzipSync(part))),
    ],
    ['gzip with padding', 'gzip', Buffer.concat([GZIPPED, Buffer.alloc(9)])],
    ['deflate', 'deflate', zlib.deflateSync(TEXT)],
    ['deflate without its header', 'deflate', zlib.deflateRawSync(TEXT)],
    ['br', 'br', zlib.brotliCompressSync(TEXT)],
    ['gzip and then br', 'gzip, br', zlib.brotliCompressSync(GZIPPED)],
    ['a charset given as a coding', 'UTF-8', TEXT],
  ]) {
    test(`${name} gives the file, however it is cut into pieces`, async (t) => {
      const random = seeded(name)
      const server = await serve(t, (_, response) => {
        response.writeHead(200, { 'content-encoding': coding })
        for (let at = 0, size = 1; at < bytes.length; at += size, size = 1 + random.below(3 * at)) {
          response.write(bytes.subarray(at, at + size))
        }
        response.end()
      })
      assert.deepEqual(await get(server.url('t.csv')), TEXT)
      assert.equal(server.requests[0].headers['accept-encoding'], 'identity')
    })
  }

  test('a decoded file is saved at its own length, and found unchanged by the next run', async (t) => {
    const { url } = await serveEncoded(t, GZIPPED, 'gzip', { etag: '"1"' })
    const [folder, statuses] = [tempDir(t), []]
    const onSaved = ({ status }) => statuses.push(status)
    for (const _ of range(2)) await pooledDownload(http(), toDirectory(folder), [url('t.csv')], 1, { onSaved })
    assertFolder(folder, { 't.csv': TEXT })
    assert.deepEqual(statuses, ['downloaded', 'unchanged'])
  })

  test('an empty body is an empty file', async (t) => {
    assert.equal((await get((await serveEncoded(t, '', 'gzip')).url('a'))).length, 0)
  })

  test('a file whose name says gzip stays whole', async (t) => {
    const { url } = await serveEncoded(t, GZIPPED, 'gzip')
    const latest = await serve(t, (_, response) => redirect(response, url('a.tar.gz')))
    for (const item of [url('a.gz'), url('a.TGZ?b=c.csv'), { url: url('get.php'), path: 'a.gz' }, latest.url('v1.2')]) {
      assert.deepEqual(await get(item), GZIPPED)
    }
    for (const item of [{ url: url('a.gz'), path: 'a.csv' }, latest.url('a.tar')])
      assert.deepEqual(await get(item), TEXT)
  })

  test('a .gz that the server compressed once more is saved as it was', async (t) => {
    assert.deepEqual(await get((await serveEncoded(t, zlib.gzipSync(GZIPPED), 'gzip')).url('a.gz')), GZIPPED)
    assert.deepEqual(await get((await serveEncoded(t, zlib.brotliCompressSync(GZIPPED), 'br')).url('a.gz')), GZIPPED)
  })

  test('a checksum of either form passes, and no other', async (t) => {
    const { url } = await serveEncoded(t, GZIPPED, 'gzip')
    for (const [name, saved] of Object.entries({ 't.csv': TEXT, 't.gz': GZIPPED })) {
      for (const form of [TEXT, GZIPPED]) {
        const done = download(t, [{ url: url(name), sha256: sha256(form) }], 1)
        await done
        assertFolder(done.folder, { [name]: saved })
      }
      await assert.rejects(download(t, [{ url: url(name), sha256: sha256('other') }], 1), { code: 'ERR_CHECKSUM' })
    }
  })

  test('what cannot be decoded is never saved', async (t) => {
    for (const [coding, bytes, message] of [
      ['gzip', GZIPPED.subarray(0, -1), /cut short/],
      ['gzip', Buffer.concat([GZIPPED.subarray(0, -8), Buffer.alloc(8)]), /damaged/],
      ['gzip', TEXT, /damaged/],
      ['br', zlib.brotliCompressSync('some text').subarray(0, -2), /cut short/],
      ['zstd', 'anything', /zstd/],
      [Array(6).fill('gzip').join(), GZIPPED, /too many/],
    ]) {
      const done = download(t, [(await serveEncoded(t, bytes, coding)).url('t.csv')], 1)
      await assert.rejects(done, { code: 'ERR_BAD_RESPONSE', message })
      assertFolder(done.folder, {})
    }
  })

  test('what a small body expands to counts against maxBufferSize', async (t) => {
    const { url } = await serveEncoded(t, zlib.gzipSync(Buffer.alloc(2 ** 24)), 'gzip')
    await assert.rejects(get(url('a'), { maxBufferSize: 2 ** 20 }), { code: 'ERR_TOO_LARGE' })
  })

  test('a transfer coding is undone or refused, whatever the name', async (t) => {
    const { url } = await serveRaw(t, (socket, request) => {
      const codings = decodeURIComponent(/\?(\S+)/.exec(request)[1])
      socket.write(`HTTP/1.1 200 OK\r\nTransfer-Encoding: ${codings}\r\n\r\n${GZIPPED.length.toString(16)}\r\n`)
      socket.write(GZIPPED)
      socket.end('\r\n0\r\n\r\n')
    })
    assert.deepEqual(await get(url('a.gz?gzip, chunked')), TEXT)
    for (const codings of ['other, chunked', 'chunked, gzip', 'chunked, chunked']) {
      await assert.rejects(get(url(`a?${codings}`)), { code: 'ERR_BAD_RESPONSE' })
    }
    // Unless chunked is the very last word, the chunks' lengths are still in the body.
    for (const codings of ['chunked,', 'chunked, identity', 'chunked%0D%0ATransfer-Encoding: identity']) {
      await assert.rejects(get(url(`a?${codings}`)), { code: 'ERR_BAD_RESPONSE' }, codings)
    }
  })
})

test('a 200 whose Content-Range shows a part is refused', async (t) => {
  const fetchWith = async (span) => get((await serveBytes(t, 'abcd', { 'content-range': span })).url('a'))
  for (const span of ['bytes 0-3/10', 'bytes 6-9/10', 'bytes 0-3/*', 'bytes 0-9/10']) {
    await assert.rejects(fetchWith(span), { code: 'ERR_BAD_RESPONSE', message: /only a part/ })
  }
  for (const span of ['bytes 0-3/4', 'bytes 0-4/4', 'items 0-24/100']) assert.equal(`${await fetchWith(span)}`, 'abcd')
})

describe('an HTML page', () => {
  const PAGE = '<!DOCTYPE html>\n<html><title>Sign in</title></html>'
  const HTML = { 'content-type': 'Text/HTML; charset=utf-8' }

  test('that a file redirects to is not saved as the file', async (t) => {
    const { url } = await serve(t, (request, response) =>
      request.url === '/login' ? response.writeHead(200, HTML).end(PAGE) : redirect(response, '/login'),
    )
    for (const item of [
      url('b.zip'),
      url('b.CSV'),
      url('b.rare'),
      url('get?id=1'),
      url('get.php'),
      { url: url('get.php'), path: 'b.pdf' },
    ]) {
      const done = download(t, [item], 1)
      await assert.rejects(done, {
        code: 'ERR_HTML_PAGE',
        message: /redirects to an HTML page on 127.0.0.1 in place of (a \.\w+|the) file/,
      })
      assertFolder(done.folder, {})
    }
  })

  test('is known however it starts and arrives', async (t) => {
    for (const page of [`\ufeff\r\n ${PAGE}`, `<?xml version="1.0"?><!-- a > b -->${PAGE}`, '<script>go()</script>']) {
      const { url } = await serve(t, async (_, response) => {
        response.writeHead(200, HTML)
        for (const byte of Buffer.from(page)) response.write(await sleep(0, Buffer.of(byte)))
        response.end()
      })
      await assert.rejects(get(url('a.csv')), { code: 'ERR_HTML_PAGE', status: 200 })
    }
    await assert.rejects(get((await serveBytes(t, PAGE)).url('a.zip')), { code: 'ERR_HTML_PAGE' })
    await assert.rejects(get((await serveEncoded(t, zlib.gzipSync(PAGE), 'gzip', HTML)).url('a.zip')), {
      code: 'ERR_HTML_PAGE',
    })
  })

  test("is refused under any extension that is not a page's, however it is labelled", async (t) => {
    for (const headers of [
      HTML,
      {},
      { 'content-type': 'text/plain' },
      { 'content-type': 'application/octet-stream' },
    ]) {
      const { url } = await serveBytes(t, PAGE, headers)
      for (const name of ['model.pt', 'genome.fa', 'install.sh', 'a.csv', 'a.7z.001', 'libc.so.6', 'a.fastq_trimmed']) {
        await assert.rejects(get(url(name)), { code: 'ERR_HTML_PAGE' }, name)
      }
    }
  })

  test('is saved where a page may be meant', async (t) => {
    const { url } = await serveBytes(t, PAGE, HTML)
    const names = ['', 'a', 'a.html', 'a.php', 'a.zip/', 'abs/2301.12345', 'abs/2301.12345v2', 'v1.2', 'a?b.zip']
    for (const item of [...names.map(url), { url: url('a.zip'), path: 'a.html' }])
      assert.equal(`${await get(item)}`, PAGE)
    for (const [name, headers] of [
      ['a.txt', { 'content-type': 'text/plain' }],
      ['a.xls', { ...HTML, 'content-disposition': 'attachment' }],
    ]) {
      assert.equal(`${await get((await serveBytes(t, PAGE, headers)).url(name))}`, PAGE)
    }
  })

  test('is saved if it has the checksum', async (t) => {
    const { url } = await serveBytes(t, PAGE, HTML)
    assert.equal(`${await get({ url: url('a.txt'), sha256: sha256(PAGE) })}`, PAGE)
    await assert.rejects(get({ url: url('a.txt'), sha256: sha256('other') }), { code: 'ERR_HTML_PAGE' })
  })

  test('is not what a file is just for being labelled so', async (t) => {
    for (const [name, contents] of [
      ['a.zip', 'PK\x03\x04<html>'],
      ['a.csv', '<5,many\n'],
      ['a.json', ''],
      ['a.xml', '<?xml version="1.0"?><title>A feed</title>'],
      ['a.svg', '<!DOCTYPE svg><svg/>'],
    ]) {
      assert.equal(`${await get((await serveBytes(t, contents, HTML)).url(name))}`, contents)
    }
  })
})

describe('a server that refuses', () => {
  const FILE = bytesOf('file', 3 * 2 ** 20)

  for (const status of [400, 403, 405, 412, 500, 501]) {
    test(`a range with ${status} is asked for the whole file`, async (t) => {
      const server = await serve(t, (request, response, { requests }) => {
        if (request.headers.range) response.writeHead(status).end()
        else sendFile(request, response, FILE, requests.length === 1 ? { stopAt: 2 ** 21, hangUp: true } : {})
      })
      const done = download(t, [server.url('a')], 1, { retries: 1 })
      await done
      assertFolder(done.folder, { a: FILE })
      assert.deepEqual(
        server.requests.map(({ headers }) => 'range' in headers),
        [false, true, false],
      )
    })
  }

  for (const [how, refuse] of [
    ['with 405', (response) => response.writeHead(405).end()],
    ['with 500', (response) => response.writeHead(500).end()],
    ['by hanging up', (response) => response.socket.destroy()],
  ]) {
    test(`HEAD ${how} is asked with GET`, async (t) => {
      const server = await serve(t, (request, response) =>
        request.method === 'HEAD' ? refuse(response) : sendFile(request, response, FILE),
      )
      const folder = tempDir(t)
      for (const _ of range(2)) await pooledDownload(http(), toDirectory(folder), [server.url('a')], 1)
      assertFolder(folder, { a: FILE })
      assert.equal(server.requests[1].method, 'HEAD')
    })
  }
})

test('a changed weak ETag shows a new version, though the date is the same', async (t) => {
  const [first, second] = [bytesOf(1, 3 * 2 ** 20), bytesOf(1, 3 * 2 ** 20).fill(0, 0, 9)]
  const { url } = await serve(t, (request, response, { requests }) => {
    const isFirst = requests.length === 1
    const validators = { etag: isFirst ? 'W/"1"' : 'W/"2"', 'last-modified': LONG_AGO }
    sendFile(request, response, isFirst ? first : second, {
      validators,
      ...(isFirst && { stopAt: 2 ** 21, hangUp: true }),
    })
  })
  const done = download(t, [url('a')], 1, { retries: 1 })
  await done
  assertFolder(done.folder, { a: second })
})

test("the server's name for a file is read as RFC 6266 says", async (t) => {
  const names = {
    'attachment; filename=plain.csv; size=3': 'plain.csv',
    'inline; FILENAME = "a; b=c.csv"': 'a; b=c.csv',
    'attachment; other="filename=no"; filename="f\\oo.csv"': 'foo.csv',
    'attachment; filename="rates"; filename*=UTF-8\'\'%e2%82%ac%20rates': '€ rates',
    "attachment; filename*=iso-8859-1'en'%A3%20rates; filename=other": '£ rates',
    "attachment; filename*=UTF-8''%ff; filename=fallback": 'fallback',
    'attachment; filename="caf\xe9"': 'café',
    'attachment; filename="na\xc3\xafve"': 'naïve',
    'attachment; filename="50%25%20off"': '50% off',
    attachment: '9',
  }
  const { url } = await serveRaw(t, (socket, request) => {
    const disposition = Object.keys(names)[/\d+/.exec(request)[0]]
    socket.write(`HTTP/1.1 200 OK\r\nContent-Disposition: ${disposition}\r\nContent-Length: 2\r\n\r\nok`, 'latin1')
  })
  const folder = tempDir(t)
  await pooledDownload(http(), toDirectory(folder, { names: 'server' }), range(10).map(url), 1)
  assertFolder(folder, Object.fromEntries(Object.values(names).map((name) => [name, 'ok'])))
})
