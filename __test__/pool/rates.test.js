'use strict'

// A busy machine can only make a run slower, so these assert lower bounds on time.

const assert = require('node:assert/strict')
const { buffer } = require('node:stream/consumers')
const { describe, test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { recordingPool } = require('../support/pool.js')
const { redirect, sendFile, serve } = require('../support/server.js')
const { assertFolder, bytesOf, range, rejectionOf, tempDir } = require('../support/util.js')

const ignore = () => {}

async function assertTakes(least, run) {
  const began = performance.now()
  await run()
  const time = performance.now() - began
  assert.ok(time >= least, `it took ${time} ms`)
}

describe('requestsPerSecond', { concurrency: true }, () => {
  const options = { requestsPerSecond: 20 }

  test('spaces the downloads of your own connect', async () => {
    const pool = recordingPool()
    await assertTakes(1000, () => pooledDownload(pool.connect, pool.save, range(21), 8, options))
    pool.assertSaved(range(21))
  })

  test('counts redirects', async (t) => {
    const server = await serve(t, ({ url }, response) =>
      url.startsWith('/to/') ? response.end() : redirect(response, `/to${url}`),
    )
    await assertTakes(21 * 50, () => pooledDownload(http(), ignore, range(11).map(server.url), 8, options))
    assert.equal(server.requests.length, 22)
  })

  test('counts the checks of a rerun', async (t) => {
    const server = await serve(t, (request, response) => sendFile(request, response, Buffer.from('a')))
    const [folder, list] = [tempDir(t), range(21).map(server.url)]
    await pooledDownload(http(), toDirectory(folder), list, 8)
    await assertTakes(1000, () => pooledDownload(http(), toDirectory(folder), list, 8, options))
  })

  test('holds for each server apart', { timeout: 30_000 }, async (t) => {
    const [servers, controller] = [await Promise.all(range(3).map(() => serve(t))), new AbortController()]
    let saved = 0
    const save = () => ++saved === 3 && controller.abort('one of each')
    const list = servers.flatMap(({ url }) => range(5).map(url))
    const done = pooledDownload(http(), save, list, 8, { requestsPerSecond: 0.01, signal: controller.signal })
    assert.equal(await rejectionOf(done), 'one of each')
    assert.deepEqual(
      servers.map(({ requests }) => requests.length),
      [1, 1, 1],
    )
  })
})

describe('bytesPerSecond', { concurrency: true }, () => {
  const file = bytesOf('file', 250_000)
  for (const [name, stream, saveTo] of [
    ['a directory', false, (save) => save],
    ['Buffers', false, (save) => (bytes, item) => save(bytes, item)],
    ['streams', true, (save) => async (given, item) => save(await buffer(given), item)],
  ]) {
    test(`holds over all servers and connections, for ${name}`, async (t) => {
      const servers = await Promise.all(range(2).map(() => serve(t, (_, response) => response.end(file))))
      const [folder, list] = [tempDir(t), range(8).map((index) => servers[index % 2].url(index))]
      const save = saveTo(toDirectory(folder))
      await assertTakes(1900, () => pooledDownload(http({ stream }), save, list, 4, { bytesPerSecond: 1_000_000 }))
      assertFolder(folder, { ...range(8).map(() => file) })
    })
  }

  test('is not taken for a stall', async (t) => {
    const { url } = await serve(t, (_, response) => response.end(file))
    const connect = http({ stallTimeout: 1500 })
    await assertTakes(2375, () => pooledDownload(connect, ignore, [url('a')], 1, { bytesPerSecond: 100_000 }))
  })
})

test('a bad rate or wait rejects with its name', async () => {
  for (const name of ['requestsPerSecond', 'bytesPerSecond', 'giveUpAfter', 'maxSockets']) {
    for (const value of [-1, NaN, '5']) {
      await assert.rejects(pooledDownload(http(), ignore, [], 1, { [name]: value }), { message: RegExp(name) })
    }
  }
})
