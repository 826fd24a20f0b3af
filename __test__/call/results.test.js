'use strict'

// What a run tells about each file.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { inspect } = require('node:util')
const { pooledDownload, http, toDirectory, DownloadError, ServerBusyError } = require('../..')
const { gate, raise, recordingPool } = require('../support/pool.js')
const { deadUrl, redirect, sendFile, serve } = require('../support/server.js')
const { methodsOf } = require('../support/store.js')
const { assertFolder, filesIn, never, range, rejectionOf, sleep, tempDir } = require('../support/util.js')

const ignore = () => {}
const connectWith = (download) => () => ({ download, close() {} })
const serveNames = (t) => serve(t, (request, response) => sendFile(request, response, Buffer.from(request.url)))

/** Gives what `onSaved` got, in the list's order, and the last progress. */
async function observe(connect, save, list, options) {
  const seen = { results: [] }
  await pooledDownload(connect, save, list, 4, {
    ...options,
    onSaved: ({ item, ...result }) => seen.results.push([list.indexOf(item), result]),
    onProgress: (progress) => Object.assign(seen, { progress }),
  })
  return { ...seen, results: seen.results.sort(([a], [b]) => a - b).map(([, result]) => result) }
}

describe('onSaved', () => {
  for (const [name, connect] of Object.entries({
    'http()': http(),
    'your own connect': connectWith((item) => new URL(item.url ?? item).pathname),
  })) {
    test(`and progress tell downloaded from unchanged, with ${name}`, async (t) => {
      const [{ url }, folder] = [await serveNames(t), tempDir(t)]
      const list = [url('a'), new URL(url('bb')), { url: url('ccc'), path: 'deep/er/c' }]
      await pooledDownload(connect, toDirectory(folder), list.slice(1), 4)
      const { results, progress } = await observe(connect, toDirectory(folder), list)
      assert.deepEqual(results, [
        { path: 'a', status: 'downloaded', bytes: 2 },
        { path: 'bb', status: 'unchanged', bytes: 3 },
        { path: 'deep/er/c', status: 'unchanged', bytes: 4 },
      ])
      assert.deepEqual([progress.saved, progress.downloaded, progress.unchanged], [3, 1, 2])
    })
  }

  test('has no path with your own save, and no length if connect is your own too', async (t) => {
    const list = [(await serve(t)).url('a')]
    for (const [connect, bytes] of [
      [http(), 2],
      [connectWith(String), undefined],
    ]) {
      const { results, progress } = await observe(connect, ignore, list)
      assert.deepEqual(results, [{ path: undefined, status: 'downloaded', bytes }])
      assert.ok(!('downloaded' in progress || 'unchanged' in progress))
    }
  })

  test('comes while other files are under way, when the file can be read', async (t) => {
    const [folder, first] = [tempDir(t), gate()]
    const { url } = await serve(t, async (request, response) => response.end(request.url === '/a' ? 'A' : await first))
    const onSaved = (result) => first.open(`after ${fs.readFileSync(path.join(folder, result.path))}`)
    await pooledDownload(http(), toDirectory(folder), [url('b'), url('a')], 2, { onSaved })
    assertFolder(folder, { a: 'A', b: 'after A' })
  })

  test('is awaited before the run settles, and its throw or rejection fails the run', async (t) => {
    const [{ url }, told] = [await serve(t), []]
    const run = (onSaved) => pooledDownload(http(), toDirectory(tempDir(t)), range(3).map(url), 2, { onSaved })
    await run(async (result) => told.push(await sleep(30, result.path)))
    assert.deepEqual(told.sort(), ['0', '1', '2'])
    assert.equal(await rejectionOf(run(() => raise('thrown'))), 'thrown')
    assert.equal(await rejectionOf(run(() => sleep(30).then(() => raise('rejected')))), 'rejected')
  })

  test("with existing: 'skip' needs no server for a file on disk", async (t) => {
    const [url, folder] = [await deadUrl(t), tempDir(t)]
    fs.writeFileSync(path.join(folder, 'a'), 'mine')
    for (const connect of [http(), () => raise(new Error('no server'))]) {
      const { results } = await observe(connect, toDirectory(folder, { existing: 'skip' }), [url('a')])
      assert.deepEqual(results, [{ path: 'a', status: 'skipped', bytes: 4 }])
    }
  })
})

describe("a failure's message", () => {
  async function failuresOf(connect, save, list) {
    const told = []
    const onFailed = (failure) => told.push(failure)
    const { errors } = await rejectionOf(pooledDownload(connect, save, list, 1, { stopOnError: false, onFailed }))
    assert.deepEqual(new Set(told), new Set(errors))
    return errors
  }

  test('names an item that is text or a URL, without its secrets', async () => {
    const named = [
      ['/pub/icon@2x.png', '/pub/icon@2x.png'],
      ['report 7', 'report 7'],
      ['https://example.test/pub/icon@2x.png', 'https://example.test/pub/icon@2x.png'],
      ['ftp://me:SECRET@example.test/a', 'ftp://example.test/a'],
      ['sftp://me:SECRET@SECRET@example.test/a', 'sftp://example.test/a'],
      [new URL('https://me:SECRET@example.test/a?token=SECRET'), 'https://example.test/a'],
      [{ url: 'https://example.test/b?X-Amz-Signature=SECRET' }, 'https://example.test/b'],
    ]
    const list = named.map(([item]) => item)
    const errors = await failuresOf(connectWith(String), () => raise(new Error('no room')), list)
    for (const [index, [item, name]] of named.entries()) {
      assert.equal(errors[index].item, item)
      assert.ok(errors[index].message.includes(`no room (${name}`), errors[index].message)
    }
    assert.doesNotMatch(inspect(errors, { depth: null }), /SECRET/)
  })

  test('names its URL once, and the failure has the path that the file would have had', async (t) => {
    const { url } = await serve(t, (_, response) => response.writeHead(404).end())
    const item = url('pub/icon@2x.png')
    const [failure] = await failuresOf(http(), toDirectory(tempDir(t)), [item.replace('//', '//me:SECRET@')])
    assert.equal(failure.message.split(item).length, 2, failure.message)
    assert.deepEqual([failure.path, failure.cause.url], ['icon@2x.png', item])
    assert.doesNotMatch(inspect(failure, { depth: null }), /SECRET/)
  })

  test('from toDirectory keeps the whole of a plain name', async (t) => {
    const list = [{ url: '/pub/icon@2x.png', md5: '0'.repeat(32) }]
    const [{ cause }] = await failuresOf(connectWith(String), toDirectory(tempDir(t)), list)
    assert.deepEqual([cause.code, cause.url], ['ERR_CHECKSUM', '/pub/icon@2x.png'])
  })
})

test('every error of a source or of toDirectory is a DownloadError, and nothing else is', async (t) => {
  const { url } = await serve(t, (request, response) => {
    if (request.url === '/cut') response.destroy()
    else if (request.url !== '/silent')
      response.writeHead(Number(request.url.slice(1)), { 'retry-after': 1e5 }).end('a')
  })
  const missing = await serve(t, (_, response) => response.writeHead(404).end())
  for (const [code, item, options] of [
    ['ERR_HTTP_STATUS', missing.url('a')],
    ['ERR_SERVER_BUSY', url(503)],
    ['ERR_CONNECTION_LOST', url('cut')],
    ['ERR_CONNECTION_FAILED', (await deadUrl(t))('a')],
    ['ERR_TIMEOUT', url('silent'), { timeout: 500 }],
    ['ERR_CHECKSUM', { url: url(200), md5: '0'.repeat(32) }],
    ['ERR_INVALID_ITEM', 'no URL'],
  ]) {
    const error = await rejectionOf(pooledDownload(http(), toDirectory(tempDir(t)), [item], 1, options))
    assert.deepEqual([error.code, error instanceof DownloadError, error instanceof Error], [code, true, true])
    assert.equal(error instanceof ServerBusyError, code === 'ERR_SERVER_BUSY')
  }
  for (const other of [new Error(), new TypeError(), { code: 'ERR_CHECKSUM' }, 'text', undefined, null]) {
    assert.equal(other instanceof DownloadError, false)
  }
})

describe('dryRun', () => {
  const dryRun = { dryRun: true }

  test('plans new files without a request, and makes no directory', async (t) => {
    const [server, parent] = [await serveNames(t), tempDir(t)]
    const list = ['1/a', '2/a'].map(server.url)
    const { results } = await observe(http(), toDirectory(path.join(parent, 'new')), list, dryRun)
    assert.deepEqual([fs.readdirSync(parent), methodsOf(server)], [[], []])
    const real = await observe(http(), toDirectory(path.join(parent, 'new')), list)
    assert.deepEqual(
      results,
      real.results.map((result) => ({ path: result.path, status: 'planned', bytes: undefined })),
    )
  })

  test('tells unchanged files from changed ones, and fetches neither', async (t) => {
    const files = { '/same': 'same', '/changed': 'old' }
    const server = await serve(t, (request, response) => sendFile(request, response, Buffer.from(files[request.url])))
    const [folder, list] = [tempDir(t), ['same', 'changed'].map(server.url)]
    await pooledDownload(http(), toDirectory(folder), list, 1)
    files['/changed'] = 'newer'
    const { results } = await observe(http(), toDirectory(folder, { existing: 'overwrite' }), list, dryRun)
    assert.deepEqual(
      results.map(({ status }) => status),
      ['unchanged', 'planned'],
    )
    assert.deepEqual(methodsOf(server), ['GET', 'GET', 'HEAD', 'HEAD'])
    assertFolder(folder, { same: 'same', changed: 'old' })
  })

  test('calls no download and no save of your own', async (t) => {
    const [pool, server, folder] = [recordingPool(), await serve(t), tempDir(t)]
    for (const [connect, save] of [
      [pool.connect, toDirectory(folder)],
      [http(), pool.save],
    ]) {
      const { results } = await observe(connect, save, range(2).map(server.url), dryRun)
      assert.deepEqual(
        results.map(({ status }) => status),
        ['planned', 'planned'],
      )
    }
    await assert.rejects(observe(pool.connect, pool.save, [1], dryRun), { name: 'TypeError', message: /`dryRun`/ })
    assert.deepEqual([pool.started, pool.saved, methodsOf(server), filesIn(folder)], [[], [], [], []])
  })
})

describe('onTrace', () => {
  test('tells of requests, redirects and waits, without secrets', async (t) => {
    const server = await serve(t, ({ url }, response, { requests }) => {
      if (requests.length === 1) response.writeHead(429, { 'retry-after': 1 }).end()
      else if (url.startsWith('/listed')) redirect(response, '/target?signature=SECRET')
      else response.end()
    })
    const [lines, item] = [[], server.url('listed?token=SECRET').replace('//', '//me:SECRET@')]
    const connect = http({ headers: { 'x-key': 'SECRET' } })
    await pooledDownload(connect, ignore, [item], 1, { onTrace: (line) => lines.push(line) })
    const mentions = (name) => lines.filter((line) => line.includes(server.url(name))).length
    assert.ok(mentions('listed') >= 2 && mentions('target') >= 1, lines.join('\n'))
    assert.match(lines.join('\n'), /429.*\b1(\.0)? s/s)
    assert.doesNotMatch(lines.join('\n'), /SECRET/)
  })

  test('tells of a limit that was learnt', async (t) => {
    const controller = new AbortController()
    const server = await serve(t, (_, response, { requests }) => {
      if (requests.length > 2) response.writeHead(503, { 'retry-after': 1 }).end()
    })
    const onTrace = (line) => /\b2 (files|connections|at)/.test(line) && controller.abort('told')
    const signal = AbortSignal.any([controller.signal, AbortSignal.timeout(20_000)])
    assert.equal(
      await rejectionOf(pooledDownload(http(), never, range(9).map(server.url), 3, { onTrace, signal })),
      'told',
    )
  })

  test('that throws fails the run', async (t) => {
    const list = [(await serve(t)).url('a')]
    assert.equal(
      await rejectionOf(pooledDownload(http(), ignore, list, 1, { onTrace: () => raise('thrown') })),
      'thrown',
    )
  })
})
