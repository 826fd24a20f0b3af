'use strict'

// One set of behaviours, with each end built in or the user's own.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const nodeHttp = require('node:http')
const net = require('node:net')
const path = require('node:path')
const { Readable } = require('node:stream')
const { buffer } = require('node:stream/consumers')
const { describe, test } = require('node:test')
const { pooledDownload, http, toDirectory, ServerBusyError } = require('../..')
const { raise } = require('../support/pool.js')
const { deadUrl, serve } = require('../support/server.js')
const { assertFolder, filesIn, range, rejectionOf, sleep, tempDir, until } = require('../support/util.js')

const ownConnect = (url) => async () => {
  const socket = net.connect(new URL(url()).port, '127.0.0.1')
  await once(socket, 'connect')
  const agent = Object.assign(new nodeHttp.Agent({ keepAlive: true }), { createConnection: () => socket })
  return {
    async download(item) {
      const [response] = await once(nodeHttp.get(item, { agent }), 'response')
      const [contents, status] = [await buffer(response), response.statusCode]
      await new Promise(setImmediate)
      if (status === 200) return contents
      throw status === 503 ? new ServerBusyError() : Object.assign(new Error('refused'), { status })
    },
    close: () => socket.destroy(),
  }
}
const ownSave = (folder) => (contents, item) =>
  fs.promises.writeFile(path.join(folder, path.basename(item)), contents, { flag: 'wx' })

const filesOf = (names) => Object.fromEntries(names.map((name) => [name, `/${name}`]))
const answer = (request, response, status = 200) => response.writeHead(status).end(request.url)

for (const [connectName, makeConnect] of [
  ['own connect', ownConnect],
  ['http()', () => http()],
]) {
  for (const [saveName, makeSave] of [
    ['own save', ownSave],
    ['toDirectory()', toDirectory],
  ]) {
    const setUp = async (t, handler) => {
      const [server, folder] = [await serve(t, handler), tempDir(t)]
      const run = async (list, max, options) => {
        try {
          return await pooledDownload(
            makeConnect(server.url),
            makeSave(folder),
            Array.isArray(list) ? list.map((name) => server.url(name)) : list,
            max,
            options,
          )
        } finally {
          await until(() => server.open.size === 0)
        }
      }
      const perSocket = () =>
        [...new Set(server.requests.map(({ socket }) => socket))].map(
          (socket) => server.requests.filter((request) => request.socket === socket).length,
        )
      const requestsFor = (name) => server.requests.filter(({ url }) => url === `/${name}`).length
      return { server, folder, run, perSocket, requestsFor }
    }

    describe(`${connectName} with ${saveName}`, { concurrency: true }, () => {
      test('every file arrives, evenly over max sockets even if one is slow, and all are closed', async (t) => {
        const { server, folder, run, perSocket } = await setUp(t, (request, response, { requests }) =>
          setTimeout(answer, request.socket === requests[0].socket ? 5 : 0, request, response),
        )
        await run(range(22), 4)
        assertFolder(folder, filesOf(range(22)))
        assert.deepEqual([server.sockets, perSocket().sort()], [4, [5, 5, 6, 6]])
      })

      test('a file is saved while another is still downloading', async (t) => {
        const { folder, run } = await setUp(t, async (request, response) => {
          if (request.url === '/0') await until(() => filesIn(folder).includes('1'))
          answer(request, response)
        })
        await run(range(2), 2)
        assertFolder(folder, filesOf(range(2)))
      })

      test('an empty list opens no socket', async (t) => {
        const { server, run } = await setUp(t)
        await run([], 4)
        assert.equal(server.sockets, 0)
      })

      test('an unreachable server is Connection Failed, with its cause', async (t) => {
        const url = await deadUrl(t)
        for (const options of [{}, { stopOnError: false }, { retries: 1 }]) {
          const error = await rejectionOf(
            pooledDownload(makeConnect(url), makeSave(tempDir(t)), range(9).map(url), 3, options),
          )
          assert.deepEqual([error.message, error.cause.code], ['Connection Failed', 'ECONNREFUSED'])
        }
        const exercise = require('../../exercise')(makeConnect(url), makeSave(tempDir(t)), [url('a')], 1)
        await assert.rejects(exercise, { message: 'connection failed' })
      })

      test('a failed download stops new ones, and those under way are saved', async (t) => {
        let hasFailed = false
        const { server, folder, run } = await setUp(t, async (request, response) => {
          await until(() => (request.url === '/2' ? server.requests.length === 3 : hasFailed))
          answer(request, response, request.url === '/2' ? 404 : 200)
        })
        const onFailed = () => {
          hasFailed = true
        }
        await assert.rejects(run(range(9), 3, { onFailed }), { status: 404 })
        assertFolder(folder, filesOf([0, 1]))
        assert.equal(server.requests.length, 3)
      })

      test('a failed save is the rejection, and is not retried', async (t) => {
        const { folder, run, requestsFor } = await setUp(t)
        fs.mkdirSync(path.join(folder, 'taken'))
        await assert.rejects(run(['taken'], 1, { retries: 3 }), /taken/)
        assert.ok(requestsFor('taken') <= 1)
      })

      test('signal interrupts transfers', async (t) => {
        const controller = new AbortController()
        const { folder, run } = await setUp(t, (_, response, { requests }) => {
          response.write('the start')
          if (requests.length === 3) setTimeout(() => controller.abort('stop'), 20)
        })
        assert.equal(await rejectionOf(run(range(9), 3, { signal: controller.signal })), 'stop')
        assertFolder(folder, {})
      })

      test('timeout ends a hung transfer, and a retry gets the file', async (t) => {
        const { folder, run, requestsFor } = await setUp(t, (request, response) =>
          requestsFor('a') <= 2 ? response.write('the start') : answer(request, response),
        )
        // It bounds `connect` too, which must make it on a loaded machine.
        const timeout = 2000
        await assert.rejects(run(['a'], 1, { timeout }), { name: 'TimeoutError' })
        await run(['a'], 1, { timeout, retries: 3 })
        assertFolder(folder, filesOf(['a']))
      })

      test('retries, shouldRetry and stopOnError: false', async (t) => {
        const { server, folder, run, requestsFor } = await setUp(t, (request, response) =>
          answer(request, response, request.url === '/2' || requestsFor(request.url.slice(1)) === 1 ? 500 : 200),
        )
        const shouldRetry = (error, item) => error.status === 500 && item !== server.url(3)
        const { errors } = await rejectionOf(run(range(5), 2, { retries: 2, shouldRetry, stopOnError: false }))
        assert.deepEqual(
          errors.map(({ item, cause }) => [item, cause.status]),
          [
            [server.url(2), 500],
            [server.url(3), 500],
          ],
        )
        assert.deepEqual(range(5).map(requestsFor), [2, 2, 3, 1, 2])
        assertFolder(folder, filesOf([0, 1, 4]))
      })

      test("'fastest' lets one slow file hold nothing up", async (t) => {
        const { folder, run, perSocket } = await setUp(t, async (request, response) => {
          if (request.url === '/0') await until(() => filesIn(folder).length === 11)
          answer(request, response)
        })
        await run(range(12), 2, { distribution: 'fastest' })
        assert.deepEqual(perSocket().sort(), [1, 11])
      })

      test('a busy server gives every file without any option', async (t) => {
        let serving = 0
        const { server, folder, run } = await setUp(t, async (request, response) => {
          if (serving === 2) return answer(request, response, 503)
          serving++
          await sleep(10)
          serving--
          answer(request, response)
        })
        await run(range(30), 8)
        assertFolder(folder, filesOf(range(30)))
        // Six of the first eight are refused, and so are the probes for a higher limit or a pace.
        assert.ok(server.requests.length < 30 + 25, `${server.requests.length} requests`)
      })

      test('onProgress ends with the final counts, and a throw from it fails the run', async (t) => {
        const { run } = await setUp(t)
        const reports = []
        await run(range(10), 3, { onProgress: (report) => reports.push(report) })
        const { bytes, bytesLeft = 0, ...counts } = reports.at(-1)
        const statuses = makeSave === ownSave ? {} : { downloaded: 10, unchanged: 0 }
        assert.deepEqual(counts, { total: 10, saved: 10, failed: 0, connections: 0, ...statuses })
        assert.deepEqual([bytes, bytesLeft], [makeConnect === ownConnect && makeSave === ownSave ? undefined : 20, 0])
        assert.equal(await rejectionOf(run(['a'], 1, { onProgress: () => raise('observer') })), 'observer')
      })

      test('a streamed list is spread evenly', async (t) => {
        const { server, folder, run, perSocket } = await setUp(t)
        await run(Readable.from(range(600).map((name) => server.url(name))), 3)
        assertFolder(folder, filesOf(range(600)))
        assert.deepEqual(perSocket(), [200, 200, 200])
      })
    })
  }
}
