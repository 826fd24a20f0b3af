'use strict'

const { once } = require('node:events')
const { mkdtempSync, readFileSync } = require('node:fs')
const { createServer } = require('node:http')

// The same tests for Jest and Vitest. `load` gives the package, and `timers` is `jest` or `vi`.
module.exports = ({ test, expect, timers, load }) => {
  const connect = (download) => () => ({ download, close() {} })

  for (const kind of ['fake', 'real']) {
    const withTimers = (body) => async () => {
      if (kind === 'fake') timers.useFakeTimers()
      try {
        await body(await load())
      } finally {
        timers.useRealTimers()
      }
    }

    test(
      `a long run and a streamed list finish, with ${kind} timers`,
      withTimers(async (pooledDownload) => {
        let saves = 0
        async function* stream() {
          yield* [1, 2, 3]
        }
        for (const list of [Array(50_000).fill(0), stream()])
          await pooledDownload(connect(String), () => saves++, list, 4)
        expect(saves).toBe(50_003)
      }),
    )

    test(
      `retries and timeouts run, and errors are the caller's, with ${kind} timers`,
      withTimers(async (pooledDownload) => {
        const errorOf = (...args) => pooledDownload(...args).catch((error) => error)
        const hanging = connect(() => new Promise(() => {}))
        const timedOut = await errorOf(hanging, String, [1], 1, { timeout: 100, retries: 1 })
        expect([timedOut instanceof Error, timedOut.name]).toEqual([true, 'TimeoutError'])
        expect(await errorOf(() => Promise.reject(1), String, [1], 1)).toBeInstanceOf(Error)
        expect(await errorOf(hanging, String, [1], 0)).toBeInstanceOf(RangeError)
        expect(await errorOf(pooledDownload.http(), String, ['no URL'], 1)).toBeInstanceOf(TypeError)
        expect(await errorOf(connect(String), () => Promise.reject(1), [1], 1, { stopOnError: false })).toBeInstanceOf(
          AggregateError,
        )
      }),
    )

    test(
      `a stream goes from http() to a directory, with ${kind} timers`,
      withTimers(async ({ pooledDownload, http, toDirectory, DownloadError }) => {
        const server = createServer((_, response) => response.writeHead(200, { connection: 'close' }).end('file'))
        await once(server.listen(0, '127.0.0.1').unref(), 'listening')
        const [url, folder] = [`http://127.0.0.1:${server.address().port}/a`, mkdtempSync('out')]
        const save = (stream, item) => toDirectory(folder)(stream, item)
        await pooledDownload(http({ stream: true }), save, [url], 1)
        expect(readFileSync(`${folder}/a`, 'utf8')).toBe('file')
        const wrong = pooledDownload(http(), toDirectory(folder), [{ url, path: 'b', md5: '0'.repeat(32) }], 1)
        await expect(wrong).rejects.toBeInstanceOf(DownloadError)
        server.close()
      }),
    )
  }

  test("the user's own fake timers drive a download", async () => {
    const pooledDownload = await load()
    timers.useFakeTimers()
    const saved = []
    const download = (item) =>
      new Promise((resolve) => setTimeout(resolve, 60_000, item) && timers.advanceTimersByTime(60_000))
    await pooledDownload(connect(download), (contents) => saved.push(contents), [1, 2], 1)
    timers.useRealTimers()
    expect(saved).toEqual([1, 2])
  })
}
