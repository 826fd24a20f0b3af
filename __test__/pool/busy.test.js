'use strict'

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { pooledDownload, ServerBusyError } = require('../..')
const { raise, recordingPool } = require('../support/pool.js')
const { serve } = require('../support/server.js')
const { range, rejectionOf, sleep, tempDir } = require('../support/util.js')

const run = (pool, list, max, options) => pooledDownload(pool.connect, pool.save, list, max, options)

describe('ServerBusyError', { concurrency: true }, () => {
  test('is an Error with retryAfter and cause', () => {
    const error = new ServerBusyError('full', { retryAfter: 5, cause: 'reason' })
    assert.ok(error instanceof Error)
    assert.deepEqual([`${error}`, error.retryAfter, error.cause], ['ServerBusyError: full', 5, 'reason'])
    assert.throws(() => new ServerBusyError('full', { retryAfter: '5' }), /`retryAfter`.*"5"/)
  })

  test('costs no retry, and shrinks the pool to what the server is serving', async () => {
    let [serving, refusals, openAtEnd] = [0, 0, 0]
    const pool = recordingPool({
      async download(item) {
        if (serving === 3) raise(++refusals && new ServerBusyError())
        serving++
        await sleep(10)
        serving--
        if (item === 50) openAtEnd = pool.open
      },
    })
    await run(pool, range(60), 16)
    pool.assertSaved(range(60))
    pool.assertClosed()
    assert.ok(refusals >= 1 && refusals <= 16 && openAtEnd >= 2 && openAtEnd <= 4, `${refusals} ${openAtEnd}`)
  })

  test('retryAfter is honoured', async () => {
    const times = []
    const pool = recordingPool({
      download: () => times.push(performance.now()) === 1 && raise(new ServerBusyError('', { retryAfter: 400 })),
    })
    await run(pool, range(3), 1)
    assert.ok(times[1] - times[0] >= 399)
  })

  test('after a passing overload the pool grows back', async () => {
    let [refusals, hasRecovered] = [0, false]
    const pool = recordingPool({
      async download(item) {
        if (item >= 8 && refusals++ < 5) raise(new ServerBusyError())
        await sleep(5)
        hasRecovered ||= refusals > 5 && pool.open === 4
      },
    })
    async function* list() {
      for (let item = 0; !hasRecovered && item < 5_000; item++) yield item
    }
    await run(pool, list(), 4)
    assert.ok(hasRecovered)
    assert.equal(pool.mostOpen, 4)
  })

  test('a server that stays busy ends the run with that error', async () => {
    const busy = new ServerBusyError('full', { retryAfter: Number.NaN })
    const pool = recordingPool({ download: () => raise(busy) })
    assert.equal(await rejectionOf(run(pool, range(100), 4, { giveUpAfter: 1000 })), busy)
    assert.ok(pool.started.length < 25)
    pool.assertClosed()
  })
})

for (const [status, headers] of [
  [429, { ratelimit: '"burst";r=9;t=1, "resolvers";r=0;t=7200' }],
  [429, { ratelimit: 'limit=10, remaining=0, reset=7200' }],
  [503, { 'ratelimit-remaining': 0, 'ratelimit-reset': 7200 }],
  [403, { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 1_700_007_200, date: new Date(1.7e12).toUTCString() }],
]) {
  test(`a wait is read from ${Object.entries(headers)[0].join(': ')}`, async (t) => {
    const { url } = await serve(t, (_, response) => response.writeHead(status, headers).end())
    for (const connect of [pooledDownload.http(), () => ({ download: (item) => fetch(item), close() {} })]) {
      const run = pooledDownload(connect, pooledDownload.toDirectory(tempDir(t)), [url('a')], 1)
      await assert.rejects(run, { code: 'ERR_SERVER_BUSY', retryAfter: 7_200_000 })
    }
  })
}
