'use strict'

// `stream: true` on a built-in source.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { Readable } = require('node:stream')
const { buffer } = require('node:stream/consumers')
const { pipeline } = require('node:stream/promises')
const { describe, test } = require('node:test')
const { pooledDownload, http, toDirectory, DownloadError } = require('../..')
const { gate, raise } = require('../support/pool.js')
const { sendFile, serve } = require('../support/server.js')
const { assertResumedAt } = require('../support/store.js')
const {
  assertFolder,
  bytesOf,
  range,
  rejectionOf,
  runScript,
  sha256,
  sleep,
  tempDir,
  until,
} = require('../support/util.js')

const MIB = 2 ** 20
const FILE = bytesOf('file', MIB)
const connect = http({ stream: true })

const serveFile = (t, options) => serve(t, (request, response) => sendFile(request, response, FILE, options))

/** Serves `mebibytes` as fast as they are taken, and counts them in `sent`. */
async function serveLarge(t, mebibytes) {
  const server = await serve(t, (_, response) => {
    response.writeHead(200, { 'content-length': mebibytes * MIB })
    function* chunks() {
      for (let count = 0; count < mebibytes; server.sent = ++count) yield FILE
    }
    pipeline(Readable.from(chunks(), { objectMode: false }), response).catch(() => {})
  })
  return server
}

/** What each call of `save` read: the digest of a whole file, or the code of its stream's error. */
async function readAll(list, options) {
  const reads = []
  const save = (stream) =>
    buffer(stream).then(
      (bytes) => reads.push(sha256(bytes)),
      (error) => reads.push(error.code) && raise(error),
    )
  const error = await pooledDownload(connect, save, list, 1, options).catch((error) => error)
  return { reads, code: error?.code }
}

test('save gets a Readable while the file is still arriving, and onSaved its length', async (t) => {
  const [begun, results] = [gate(), []]
  const { url } = await serve(t, async (_, response) => {
    response.write('first ')
    response.end(await begun)
  })
  const save = async (stream) => {
    assert.ok(stream instanceof Readable)
    await once(stream, 'readable')
    begun.open('second')
    results.push(String(await buffer(stream)))
  }
  await pooledDownload(connect, save, [url('a')], 1, { onSaved: ({ bytes }) => results.push(bytes) })
  assert.deepEqual(results, ['first second', 12])
})

test('a stream keeps its connection until its save has settled, and files share one socket', async (t) => {
  const [server, seen] = [await serve(t), []]
  const save = async (stream) => seen.push(`${await sleep(10, await buffer(stream))} ${server.requests.length}`)
  await pooledDownload(connect, save, ['a', 'b', 'c'].map(server.url), 1)
  assert.deepEqual(seen, ['/a 1', '/b 2', '/c 3'])
  assert.equal(server.sockets, 1)
})

test('a save that does not read holds the server back, and that is no stall', async (t) => {
  const server = await serveLarge(t, 128)
  let bytes = 0
  const save = async (stream) => {
    await once(stream, 'readable')
    for (let before; before !== server.sent; await sleep(300)) before = server.sent
    assert.ok(server.sent < 64, `${server.sent} MiB were sent`)
    await sleep(1500)
    for await (const chunk of stream) bytes += chunk.length
  }
  await pooledDownload(http({ stream: true, stallTimeout: 1500 }), save, [server.url('a')], 1)
  assert.equal(bytes, 128 * MIB)
})

test('memory stays flat through 1 GiB', async (t) => {
  const { url } = await serveLarge(t, 256)
  const { stdout, stderr } = await runScript(`
    let [bytes, most] = [0, 0]
    const before = process.memoryUsage.rss()
    const save = async (stream) => {
      for await (const chunk of stream) {
        bytes += chunk.length
        most = Math.max(most, process.memoryUsage.rss() - before)
      }
    }
    pooledDownload(pooledDownload.http({ stream: true }), save, ${JSON.stringify(range(4).map(url))}, 4)
      .then(() => console.log(bytes / ${MIB}, most / ${MIB}))`)
  const [read, grown] = stdout.split(' ').map(Number)
  assert.equal(read, 1024, stderr)
  assert.ok(grown < 200, `it grew by ${grown} MiB`)
})

describe('a body that is cut', { concurrency: true }, () => {
  /** Cuts the first answer, of `FILE`, and leaves the rest to `answerLater`. */
  const serveCut = (t, options, answerLater) =>
    serve(t, (request, response, { requests }) =>
      requests.length === 1
        ? sendFile(request, response, FILE, { ...options, stopAt: 300_000, hangUp: true })
        : answerLater(request, response),
    )

  test('resumes unseen, again and again, with no retries given', async (t) => {
    const cuts = [300_000, 600_000, 900_000]
    const server = await serve(t, (request, response, { requests }) =>
      sendFile(request, response, FILE, { stopAt: cuts[requests.length - 1], hangUp: true }),
    )
    const result = await readAll([{ url: server.url('a'), sha256: sha256(FILE) }])
    assert.deepEqual(result, { reads: [sha256(FILE)], code: undefined })
    assertResumedAt(server.requests, [0, ...cuts])
  })

  const OTHER = bytesOf('other', MIB)
  const SAME_TAG = { validators: { etag: '"same"' } }
  for (const [name, options, bytes] of [
    ['has no validator', { validators: {} }, FILE],
    ['has changed', {}, OTHER],
    ['has changed and kept its ETag', SAME_TAG, OTHER],
  ]) {
    test(`fails its stream if the file ${name}, and a retry gives a new stream`, async (t) => {
      const { url } = await serveCut(t, options, (request, response) => sendFile(request, response, bytes, options))
      const { reads, code } = await readAll([url('a')], { retries: 1 })
      assert.match(reads[0], /^ERR_(CONNECTION_LOST|BAD_RESPONSE)$/)
      assert.deepEqual([reads.slice(1), code], [[sha256(bytes)], undefined])
    })
  }

  test('fails the run if the server ignores ranges and there is no retry', async (t) => {
    const { url } = await serveCut(t, SAME_TAG, (_, response) => response.writeHead(200, SAME_TAG.validators).end(FILE))
    assert.deepEqual(await readAll([url('a')]), { reads: ['ERR_CONNECTION_LOST'], code: 'ERR_CONNECTION_LOST' })
  })

  test('fails the run even if save swallows the error, or only started a pipe', async (t) => {
    const { url } = await serveFile(t, { validators: {}, stopAt: 1000, hangUp: true })
    for (const save of [(stream) => buffer(stream).catch(() => {}), (stream) => void stream.resume()]) {
      await assert.rejects(pooledDownload(connect, save, [url('a')], 1), { code: 'ERR_CONNECTION_LOST' })
    }
  })

  test('that never gets further uses up its retries', async (t) => {
    const { url } = await serveFile(t, { validators: {}, stopAt: 1000, hangUp: true })
    const { reads, code } = await readAll([url('a')], { retries: 1 })
    assert.equal(code, 'ERR_CONNECTION_LOST')
    assert.ok(reads.length >= 2 && reads.length <= 3, `${reads}`)
  })
})

test('a wrong checksum fails the stream in place of its end', async (t) => {
  const { url } = await serveFile(t)
  const result = await readAll([{ url: url('a'), sha256: sha256('other') }])
  assert.deepEqual(result, { reads: ['ERR_CHECKSUM'], code: 'ERR_CHECKSUM' })
})

test('a file that the server refuses never reaches save', async (t) => {
  const { url } = await serve(t, (_, response) => response.writeHead(404).end('page'))
  assert.deepEqual(await readAll([url('a')]), { reads: [], code: 'ERR_HTTP_STATUS' })
})

for (const [name, save] of Object.entries({
  'destroys the stream': (stream) => stream.destroy(),
  'breaks out of its loop': async (stream) => {
    for await (const _ of stream) break
  },
})) {
  test(`a save that ${name} ends that transfer, and the run goes on`, async (t) => {
    const server = await serveFile(t, { stopAt: 1000 })
    await pooledDownload(connect, save, range(3).map(server.url), 1)
    assert.equal(server.requests.length, 3)
    await until(() => server.open.size === 0)
  })
}

test('a save that neither reads nor destroys its stream fails, and that transfer ends', async (t) => {
  const server = await serveFile(t, { stopAt: 1000 })
  await assert.rejects(
    pooledDownload(connect, () => {}, [server.url(0)], 1),
    { name: 'TypeError', message: /read its stream/ },
  )
  await until(() => server.open.size === 0)
})

test('a save that only starts a pipe still gets the whole file', async (t) => {
  const [{ url }, folder, written] = [await serveFile(t), tempDir(t), []]
  const save = (stream, item) => {
    written.push(once(stream.pipe(fs.createWriteStream(path.join(folder, item.at(-1)))), 'close'))
  }
  await pooledDownload(connect, save, range(3).map(url), 2)
  await Promise.all(written)
  assertFolder(folder, { 0: FILE, 1: FILE, 2: FILE })
})

test('a save that throws is the rejection, and is not retried', async (t) => {
  const server = await serveFile(t, { stopAt: 1000 })
  const done = pooledDownload(connect, () => raise('full'), [server.url('a')], 1, { retries: 3 })
  assert.equal(await rejectionOf(done), 'full')
  assert.equal(server.requests.length, 1)
  await until(() => server.open.size === 0)
})

test('an abort fails the stream that save is reading, and closes its socket', async (t) => {
  const [server, controller] = [await serveFile(t, { stopAt: 1000 }), new AbortController()]
  let ending
  const save = async (stream) => {
    stream.once('data', () => controller.abort('enough'))
    ending = await buffer(stream).catch((error) => error)
  }
  const done = pooledDownload(connect, save, [server.url('a')], 1, { signal: controller.signal })
  assert.equal(await rejectionOf(done), 'enough')
  assert.ok(ending instanceof Error)
  await until(() => server.open.size === 0)
})

test('toDirectory takes the stream, straight or from a save of your own', async (t) => {
  const { url } = await serveFile(t)
  for (const wrap of [(save) => save, (save) => (stream, item) => save(stream, item)]) {
    const folder = tempDir(t)
    await pooledDownload(connect, wrap(toDirectory(folder)), range(2).map(url), 2)
    assertFolder(folder, { 0: FILE, 1: FILE })
  }
})

describe('a connection opened by hand', () => {
  test('gives one stream after another, and rejects for a file that is missing', async (t) => {
    const server = await serve(t, ({ url }, response) => response.writeHead(url === '/gone' ? 404 : 200).end(url))
    const connection = await connect()
    t.after(connection.close)
    assert.equal(String(await buffer(await connection.download(server.url('a')))), '/a')
    await assert.rejects(connection.download(server.url('gone')), { status: 404 })
    assert.equal(String(await buffer(await connection.download(server.url('b')))), '/b')
  })

  test('goes on after a stream is destroyed, and fails the open stream when it closes', async (t) => {
    const [server, connection] = [await serveFile(t, { stopAt: 1000 }), await connect()]
    const unwanted = await connection.download(server.url('a'))
    unwanted.destroy()
    const reading = rejectionOf(buffer(await connection.download(server.url('b'))))
    await connection.close()
    assert.ok((await reading) instanceof DownloadError)
    await until(() => server.open.size === 0)
  })

  test('works from a connect of your own', async (t) => {
    const [{ url }, folder] = [await serveFile(t), tempDir(t)]
    await pooledDownload(() => connect(), toDirectory(folder), range(3).map(url), 2)
    assertFolder(folder, { 0: FILE, 1: FILE, 2: FILE })
  })
})

describe('a save that leaves a listener behind', { concurrency: true }, () => {
  const { createInterface } = require('node:readline')
  const { PassThrough } = require('node:stream')
  const firstLine = async (input) => {
    for await (const _ of createInterface({ input })) break
  }
  const saves = {
    'reads one line': firstLine,
    'reads one line through a transform': (stream) => firstLine(stream.pipe(new PassThrough())),
    'takes one chunk of an iterator': (stream) => stream[Symbol.asyncIterator]().next(),
    pauses: (stream) => new Promise((resolve) => stream.on('data', () => resolve(stream.pause()))),
  }
  for (const [name, save] of Object.entries(saves)) {
    test(`${name}, and the run goes on`, async (t) => {
      const server = await serveLarge(t, 64)
      for (const either of [connect, () => connect()]) await pooledDownload(either, save, range(2).map(server.url), 1)
      assert.equal(server.requests.length, 4)
    })
  }

  test('fails if it is a pipe that breaks off', async (t) => {
    const [server, folder] = [await serveLarge(t, 64), tempDir(t)]
    const save = (stream) => stream.pipe(fs.createWriteStream(path.join(folder, 'no', 'a')).on('error', () => {}))
    await assert.rejects(pooledDownload(connect, save, [server.url('a')], 1), /pipe.*broke off/)
  })
})

test('an outage at the last file is outlasted', async (t) => {
  const server = await serve(t, (_, response, { requests }) =>
    response.writeHead(requests.length >= 5 && requests.length < 12 ? 502 : 200).end('ok'),
  )
  const saved = []
  const save = async (stream) => saved.push(String(await buffer(stream)))
  await pooledDownload(connect, save, range(5).map(server.url), 1, { stopOnError: false })
  assert.deepEqual(saved, Array(5).fill('ok'))
})

test('an answer that comes just as the timeout does is saved or fails, and never both', async (t) => {
  const { url } = await serve(t, (_, response) => setTimeout(() => response.end('ok'), 18 + Math.random() * 12))
  const ended = []
  const onEnd = ({ item }) => ended.push(item)
  const [list, save] = [range(600).map(url), (stream) => stream[Symbol.asyncIterator]().next()]
  const options = { timeout: 24, stopOnError: false, giveUpAfter: 1000, onSaved: onEnd, onFailed: onEnd }
  await pooledDownload(connect, save, list, 50, options).catch(() => {})
  assert.deepEqual(ended.sort(), list.sort())
})
