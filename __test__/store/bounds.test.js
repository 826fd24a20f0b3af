'use strict'

// What a server, or a slow callback, cannot make a run write or hold.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { Readable } = require('node:stream')
const { describe, test } = require('node:test')
const zlib = require('node:zlib')
const { pooledDownload, ftp, http, toDirectory } = require('../..')
const { workspace } = require('../support/cli.js')
const { serveFtp } = require('../support/ftp-server.js')
const { sendFile, serve } = require('../support/server.js')
const {
  assertFolder,
  filesIn,
  range,
  rejectionOf,
  runScript,
  sha256,
  sleep,
  tempDir,
  until,
} = require('../support/util.js')

const MIB = 2 ** 20
const ignore = () => {}
const fetching = () => ({ download: (item) => fetch(item.url ?? item), close() {} })

function* forever(piece) {
  for (;;) yield piece
}
const serveEndless = (t, piece, headers) =>
  serve(t, (_, response) => Readable.from(forever(piece)).pipe(response.writeHead(200, headers)))

describe('an endless body', () => {
  for (const [name, piece, headers] of [
    ['as it is', Buffer.alloc(64_000), {}],
    ['compressed', zlib.gzipSync(Buffer.alloc(MIB)), { 'content-encoding': 'gzip' }],
  ]) {
    for (const [bound, fields, options, code] of [
      ["the item's size", { size: 1000 }, {}, 'ERR_CHECKSUM'],
      ['its size beside a checksum', { size: 1000, sha256: sha256('') }, {}, 'ERR_CHECKSUM'],
      ['maxFileSize', {}, { maxFileSize: 1000 }, 'ERR_TOO_LARGE'],
    ]) {
      test(`${name} stops at ${bound}`, async (t) => {
        const [{ url }, out] = [await serveEndless(t, piece, headers), tempDir(t)]
        const read = (stream) => stream.toArray()
        for (const [connect, save] of [
          [http(), toDirectory(out)],
          [http(), ignore],
          [http({ stream: true }), read],
          [fetching, toDirectory(out)],
        ]) {
          let most = 0
          const onProgress = ({ bytes }) => {
            most = bytes
          }
          await assert.rejects(
            pooledDownload(connect, save, [{ url: url('a'), ...fields }], 1, { ...options, onProgress }),
            { code },
          )
          assert.ok(most <= (fields.sha256 ? MIB : 1000), `${most} bytes were taken`)
        }
        assertFolder(out, {})
      })
    }
  }

  test('of empty gzip members is silence', async (t) => {
    const { url } = await serveEndless(t, zlib.gzipSync(''), { 'content-encoding': 'gzip' })
    await assert.rejects(pooledDownload(http({ stallTimeout: 300 }), ignore, [url('a')], 1), { code: 'ERR_TIMEOUT' })
  })
})

test('a listed file over --max-filesize is not asked for', async (t) => {
  const [server, { out, run }] = [await serveFtp(t, { small: 'a', large: 'a'.repeat(1025) }), workspace(t)]
  const { code, stderr } = await run('-r', server.url(), '--max-filesize', '1K')
  assert.deepEqual([code, server.sent('RETR')], [1, ['RETR /home/small']])
  assert.match(stderr, /more than 1024 bytes.*--max-filesize/)
  assertFolder(out, { small: 'a' })
})

test('a file that the disk cannot hold fails alone, and unasked', { skip: process.platform === 'win32' }, async (t) => {
  const [server, out] = [await serve(t), tempDir(t)]
  const list = [{ url: server.url('huge'), size: 2 ** 52 }, server.url('a')]
  const { errors } = await rejectionOf(
    pooledDownload(http(), toDirectory(`${out}/new`), list, 1, { stopOnError: false }),
  )
  assert.deepEqual(
    [errors[0].cause.code, errors[0].cause.cause.code, server.requests.length],
    ['ERR_WRITE', 'ENOSPC', 1],
  )
  assertFolder(out, { 'new/a': '/a' })
})

test('endless listings share one bound on memory', async (t) => {
  const lines = Buffer.from('type=file; a\r\n'.repeat(40_000))
  const MLSD = (session) =>
    session.send((socket) => new Promise((resolve) => Readable.from(forever(lines)).pipe(socket).on('close', resolve)))
  const { url } = await serveFtp(t, { a: '' }, { on: { MLSD } })
  const { stdout } = await runScript(`
    const list = Array(8).fill({ url: '${url()}', recursive: true })
    pooledDownload(pooledDownload.ftp(), () => {}, list, 8, { stopOnError: false, distribution: 'fastest' })
      .catch(({ errors }) => console.log(errors.map(({ cause }) => cause.code).join(), process.resourceUsage().maxRSS))`)
  const [codes, kibibytes] = stdout.split(' ')
  assert.equal(codes, Array(8).fill('ERR_TOO_LARGE').join())
  assert.ok(kibibytes < 600 * 1024, `${kibibytes} KiB were used`)
})

describe('a slow onSaved holds the run back', () => {
  async function assertBounded(run, count) {
    let [told, release] = [0]
    const gate = new Promise((resolve) => {
      release = resolve
    })
    const done = run({ onSaved: () => ++told && gate })
    await until(() => told >= 2048)
    await sleep(300)
    assert.ok(told < 2500, `${told} calls are waiting`)
    release()
    await done
    assert.equal(told, count)
  }

  test("with the user's own functions", () =>
    assertBounded(
      (options) => pooledDownload(() => ({ download: ignore, close() {} }), ignore, range(9000), 8, options),
      9000,
    ))

  test('and for the files of a folder that need no request', async (t) => {
    const MLSD = (session) =>
      session.send(
        range(9000)
          .map((name) => `type=file; ${name}\r\n`)
          .join(''),
      )
    const list = [{ url: (await serveFtp(t, { a: '' }, { on: { MLSD } })).url(), recursive: true }]
    await assertBounded(
      (options) => pooledDownload(ftp(), toDirectory(tempDir(t)), list, 8, { ...options, dryRun: true }),
      9000,
    )
  })

  test('and so does a slow reader of --ndjson', async (t) => {
    const [server, { begin, write }] = [await serve(t), workspace(t)]
    write('list', range(8000).map(server.url).join('\n'))
    const child = begin(['-i', 'list', '--ndjson', '--no-fsync', '-q'])
    child.stdout.pause()
    for (let seen = 0; seen === 0 || seen < server.requests.length; await sleep(500)) seen = server.requests.length
    assert.ok(server.requests.length < 7000, `${server.requests.length} files were fetched`)
    child.stdout.resume()
    const { code, stdout } = await child.done
    assert.deepEqual([code, stdout.trim().split('\n').length], [0, 8000])
  })
})

test('a directory that is removed ends the run once', { skip: process.platform === 'win32' }, async (t) => {
  const [out, failures] = [tempDir(t), []]
  const server = await serve(t, (request, response, { requests }) => {
    while (requests.length === 30 && fs.existsSync(out)) {
      try {
        fs.rmSync(out, { recursive: true })
      } catch (error) {
        assert.equal(error.code, 'ENOTEMPTY')
      }
    }
    sendFile(request, response, Buffer.from('a'))
  })
  const run = pooledDownload(http(), toDirectory(out), range(500).map(server.url), 8, {
    stopOnError: false,
    onFailed: (failure) => failures.push(failure),
  })
  await assert.rejects(run, { code: 'ERR_WRITE', message: /was removed during the run/ })
  // A partial file may go before its directory does, and then fails by itself.
  const fatal = failures.filter(({ cause }) => /was removed/.test(cause.message))
  assert.deepEqual([fatal.length, fs.existsSync(out)], [1, false])
  assert.ok(server.requests.length < 100, `${server.requests.length} requests`)
})

test('a folder that is removed between two files is made again', async (t) => {
  const [out, { url }, saved] = [tempDir(t), await serve(t), []]
  async function* list() {
    yield { url: url('a'), path: 'sub/a' }
    await until(() => saved.length > 0)
    fs.rmSync(`${out}/sub`, { recursive: true })
    yield { url: url('b'), path: 'sub/b' }
  }
  await pooledDownload(http(), toDirectory(out), list(), 1, { onSaved: (file) => saved.push(file) })
  assert.deepEqual(filesIn(`${out}/sub`), ['b'])
})
