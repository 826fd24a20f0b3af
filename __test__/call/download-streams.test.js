'use strict'

// Streams that the user's own `download` gives.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { PassThrough, Readable } = require('node:stream')
const { text } = require('node:stream/consumers')
const { describe, test } = require('node:test')
const { pooledDownload, toDirectory, DownloadError } = require('../..')
const { gate } = require('../support/pool.js')
const { LONG_AGO, serve } = require('../support/server.js')
const {
  assertFolder,
  never,
  range,
  rejectionOf,
  runScript,
  sha256,
  sleep,
  tempDir,
  until,
} = require('../support/util.js')

const connectWith = (download) => () => ({ download, close() {} })
const reset = new Error('reset')

const webStreamOf = (chunks) => ReadableStream.from(chunks)
const KINDS = {
  'a Node stream': (chunks) => Readable.from(chunks),
  'a web stream': webStreamOf,
  'an async iterable': (chunks) => chunks,
  'a Response': (chunks) => new Response(webStreamOf(chunks)),
}

async function* chunksOf(contents, error) {
  yield Buffer.from(contents)
  await sleep(1)
  if (error) throw error
}

for (const [kind, streamOf] of Object.entries(KINDS)) {
  describe(kind, { concurrency: true }, () => {
    test('goes to save as it is, and keeps its connection until that has settled', async () => {
      const [log, given] = [[], []]
      const download = (item) => {
        log.push(`download ${item}`)
        given[item] = streamOf(chunksOf(`file ${item}`))
        return given[item]
      }
      const save = async (stream, item) => {
        assert.equal(stream, given[item])
        log.push(`saved ${await sleep(10, await text(stream.body ?? stream))}`)
      }
      await pooledDownload(connectWith(download), save, range(3), 1)
      assert.deepEqual(
        log,
        range(3).flatMap((item) => [`download ${item}`, `saved file ${item}`]),
      )
    })

    test('that breaks on its way to a directory is a failed download, and leaves nothing', async (t) => {
      const folder = tempDir(t)
      const connect = connectWith(() => streamOf(chunksOf('half', reset)))
      assert.equal(await rejectionOf(pooledDownload(connect, toDirectory(folder), ['a'], 1)), reset)
      assertFolder(folder, {})
    })

    test('that breaks on its way to a directory is retried, on a new connection', async (t) => {
      const [folder, log] = [tempDir(t), []]
      const connect = () => {
        const isFirst = log.push('connect') === 1
        return {
          download: () => streamOf(isFirst ? chunksOf('a longer first half', reset) : chunksOf('whole')),
          close: () => log.push('close'),
        }
      }
      const shouldRetry = (error, item) => log.push(`${error.message} ${item}`)
      await pooledDownload(connect, toDirectory(folder), ['a'], 1, { retries: 1, shouldRetry })
      assertFolder(folder, { a: 'whole' })
      assert.deepEqual(log.toSorted(), ['close', 'close', 'connect', 'connect', 'reset a'])
    })

    test('that stalls on its way to a directory is ended by an abort', { timeout: 20_000 }, async (t) => {
      const [folder, controller] = [tempDir(t), new AbortController()]
      async function* stalling() {
        yield Buffer.from('half')
        await sleep(10)
        controller.abort()
        await never()
      }
      const connect = connectWith(() => streamOf(stalling()))
      const done = pooledDownload(connect, toDirectory(folder), ['a'], 1, { signal: controller.signal })
      await assert.rejects(done, { name: 'AbortError' })
      assertFolder(folder, {})
    })

    test('that stalls on its way to a directory times out, and is retried', { timeout: 20_000 }, async (t) => {
      const [folder, errors] = [tempDir(t), []]
      async function* stalling() {
        yield Buffer.from('half')
        await never()
      }
      const connect = connectWith(() => streamOf(errors.length === 0 ? stalling() : chunksOf('whole')))
      const options = { timeout: 500, retries: 5, shouldRetry: ({ name }) => errors.push(name) }
      await pooledDownload(connect, toDirectory(folder), ['a'], 1, options)
      assert.equal(errors[0], 'TimeoutError')
      assertFolder(folder, { a: 'whole' })
    })

    for (const cause of ['timeout', 'signal']) {
      test(`that arrives too late for the ${cause} is let go of, and not saved`, async () => {
        const [late, controller] = [gate(), new AbortController()]
        let [isReleased, saves] = [false, 0]
        const chunks = {
          [Symbol.asyncIterator]: () => chunks,
          next: () => sleep(1, { value: Buffer.from('more') }),
          return: async () => {
            isReleased = true
            return { done: true }
          },
        }
        const download = () => {
          if (cause === 'signal') controller.abort()
          return late
        }
        const options = cause === 'signal' ? { signal: controller.signal } : { timeout: 20 }
        await assert.rejects(
          pooledDownload(connectWith(download), () => saves++, [1], 1, options),
          { name: cause === 'signal' ? 'AbortError' : 'TimeoutError' },
        )
        late.open(streamOf(chunks))
        await until(() => isReleased)
        assert.equal(saves, 0)
      })
    }
  })
}

test('with fetch and max 3, the server never has more than 3 transfers', async (t) => {
  let [active, mostActive] = [0, 0]
  const threeAtOnce = gate()
  const { url } = await serve(t, async (request, response) => {
    mostActive = Math.max(mostActive, ++active)
    if (active === 3) threeAtOnce.open()
    response.write('file ')
    await threeAtOnce.then(() => sleep(20))
    active--
    response.end(request.url)
  })
  const folder = tempDir(t)
  await pooledDownload(connectWith(fetch), toDirectory(folder), range(12).map(url), 3)
  assert.equal(mostActive, 3)
  assertFolder(folder, { ...range(12).map((name) => `file /${name}`) })
})

test('a Response that is not ok fails, is not saved, and is retried only if it can pass', async (t) => {
  const server = await serve(t, ({ url }, response, { requests }) => {
    const isFirst = requests.filter((request) => request.url === url).length === 1
    response.writeHead(isFirst ? Number(url.slice(1)) : 200).end(isFirst ? 'page' : 'file')
  })
  const [folder, list] = [tempDir(t), [404, 500, 429, 206, 200].map(server.url)]
  const { errors } = await rejectionOf(
    pooledDownload(connectWith(fetch), toDirectory(folder), list, 2, { retries: 1, stopOnError: false }),
  )
  assert.deepEqual(
    errors.map(({ cause }) => [cause instanceof DownloadError, cause.code, cause.status]),
    [404, 206].map((status) => [true, 'ERR_HTTP_STATUS', status]),
  )
  assertFolder(folder, { 500: 'file', 429: 'file', 200: 'page' })
})

test('a Node stream that closes early without an error is not saved', async (t) => {
  const folder = tempDir(t)
  const download = () => {
    const stream = new PassThrough()
    stream.write('half', () => setImmediate(() => stream.destroy()))
    return stream
  }
  await assert.rejects(pooledDownload(connectWith(download), toDirectory(folder), ['a'], 1), {
    code: 'ERR_STREAM_PREMATURE_CLOSE',
  })
  assertFolder(folder, {})
})

test('an error that your own save did not listen for fails the download', async () => {
  const save = (stream) => new Promise((resolve) => stream.on('close', resolve).resume())
  const connect = connectWith(() => Readable.from(chunksOf('half', reset)))
  assert.equal(await rejectionOf(pooledDownload(connect, save, [1], 1)), reset)
})

test('an error after the end of a stream crashes nothing and fails nothing', async (t) => {
  const folder = tempDir(t)
  const result = await runScript(`
    const download = () => {
      const given = new stream.Readable({ read() { this.push('whole'); this.push(null) } })
      const fail = () => given.emit('error', new Error('late'))
      return given.on('close', () => [setImmediate(fail), setTimeout(fail, 50)])
    }
    const saves = [pooledDownload.toDirectory(${JSON.stringify(folder)}), (given) => given.toArray()]
    for (const save of saves) pooledDownload(() => ({ download, close() {} }), save, ['a'], 1).then(() => console.log('ok'))`)
  assert.deepEqual(result, { code: 0, signal: null, stdout: 'ok\nok\n', stderr: '' })
  assertFolder(folder, { a: 'whole' })
})

test('an abort ends a fetch that has stalled, and closes its socket', { timeout: 20_000 }, async (t) => {
  const [server, controller] = [await serve(t, (_, response) => response.write('half')), new AbortController()]
  const download = (url) => fetch(url).finally(() => setImmediate(() => controller.abort()))
  const done = pooledDownload(connectWith(download), toDirectory(tempDir(t)), [server.url('a')], 1, {
    signal: controller.signal,
  })
  await assert.rejects(done, { name: 'AbortError' })
  await until(() => server.requests[0].socket.destroyed)
})

test('a save that only starts a pipe keeps the connection until the pipe has ended', async () => {
  const log = []
  const download = (item) => log.push(`download ${item}`) && Readable.from(chunksOf('file', item === 2 && reset))
  const save = (stream, item) => void stream.on('end', () => log.push(`end ${item}`)).pipe(new PassThrough())
  assert.equal(await rejectionOf(pooledDownload(connectWith(download), save, range(3), 1)), reset)
  assert.deepEqual(log, ['download 0', 'end 0', 'download 1', 'end 1', 'download 2'])
})

test('a Response with an HTML page in place of the file is not saved', async (t) => {
  const page = '<!doctype html><html><body>Sign in</body></html>'
  const { url } = await serve(t, (_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(page))
  const folder = tempDir(t)
  await assert.rejects(pooledDownload(connectWith(fetch), toDirectory(folder), [url('a.html'), url('b.zip')], 1), {
    code: 'ERR_HTML_PAGE',
  })
  assertFolder(folder, { 'a.html': page })
})

test('download is not called for a file on disk that matches its item', async (t) => {
  const [folder, asked] = [tempDir(t), []]
  const connect = connectWith(({ url }) => asked.push(url) && Readable.from([url]))
  const list = [
    { url: 'summed', sha256: sha256('summed') },
    { url: 'dated', size: 5, modified: LONG_AGO },
    { url: 'plain' },
  ]
  await pooledDownload(connect, toDirectory(folder), list, 1)
  await pooledDownload(connect, toDirectory(folder), list, 1)
  assert.deepEqual(asked, ['summed', 'dated', 'plain', 'plain'])
  assert.equal(fs.statSync(path.join(folder, 'dated')).mtime.toUTCString(), LONG_AGO)
})

describe("a response of Node's http", () => {
  const get = (url, prepare = () => {}) =>
    new Promise((resolve) => require('node:http').get(url, { agent: false }, resolve)).then(async (response) => {
      await prepare(response)
      return response
    })

  test('is saved only if its status says that it is the file', async (t) => {
    const { url } = await serve(t, (request, response) => response.writeHead(Number(request.url.slice(1))).end('body'))
    const [folder, list] = [tempDir(t), [200, 302, 404].map(url)]
    const { errors } = await rejectionOf(
      pooledDownload(connectWith(get), toDirectory(folder), list, 1, { stopOnError: false }),
    )
    assert.deepEqual(
      errors.map(({ cause }) => cause.status),
      [302, 404],
    )
    assertFolder(folder, { 200: 'body' })
  })

  test('is refused if a listener has taken some of its bytes', async (t) => {
    const { url } = await serve(t, (_, response) => response.write('the start'))
    const download = (item) => get(item, (response) => new Promise((resolve) => response.on('data', resolve)))
    const folder = tempDir(t)
    await assert.rejects(pooledDownload(connectWith(download), toDirectory(folder), [url('a')], 1), /nothing has read/)
    assertFolder(folder, {})
  })
})

test('a Response with status 200 that shows itself to be a part is not saved', async (t) => {
  const { url } = await serve(t, (_, response) =>
    response.writeHead(200, { 'content-range': 'bytes 0-3/9' }).end('part'),
  )
  const folder = tempDir(t)
  await assert.rejects(pooledDownload(connectWith(fetch), toDirectory(folder), [url('a')], 1), {
    code: 'ERR_BAD_RESPONSE',
  })
  assertFolder(folder, {})
})
