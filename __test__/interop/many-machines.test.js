'use strict'

// The very files of examples/many-machines, with a real Redis. Each worker is a process.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { test } = require('node:test')
const { startFleet } = require('../support/many-machines.js')
const { sendFile, serve } = require('../support/server.js')
const { assertFolder, bytesOf, filesIn, range, until } = require('../support/util.js')

/** Many have the same name, in different batches. */
const filesOf = (count, size) =>
  Object.fromEntries(range(count).map((index) => [`${index}/data ${index % 3}.bin`, bytesOf(index, size)]))

const nameOf = (request) => decodeURIComponent(request.url.slice(1))

/** It refuses nothing, so that the limit is kept by the queue alone. `mostActive` counts requests under way. */
async function serveSlowly(t, files, delay) {
  let active = 0
  const server = await serve(t, (request, response, state) => {
    state.mostActive = Math.max(state.mostActive ?? 0, ++active)
    setTimeout(() => {
      active--
      sendFile(request, response, files[nameOf(request)])
    }, delay)
  })
  return Object.assign(server, { urls: Object.keys(files).map((name) => server.url(encodeURI(name))) })
}

test("four workers together fill a server's limit, and never pass it", async (t) => {
  const files = filesOf(123, 5000)
  const [fleet, server] = await Promise.all([startFleet(t), serveSlowly(t, files, 50)])
  await Promise.all(range(4).map(() => fleet.startWorker()))
  await fleet.produce(server.urls, '--limit', '7', '--connections', '3', '--batch', '20')
  await fleet.drained()
  assertFolder(fleet.folder, files)
  assert.deepEqual([server.mostActive, server.mostOpen, server.requests.length], [6, 6, 123])
})

test('a worker is killed in mid-file, and others finish its batch from where it stopped', async (t) => {
  const files = { ...filesOf(5, 5000), 'large.bin': bytesOf('large', 1_500_000), ...filesOf(30, 5000) }
  let isKilled = false
  const server = await serve(t, (request, response) => {
    const stopAt = !isKilled && nameOf(request) === 'large.bin' ? 1_200_000 : undefined
    sendFile(request, response, files[nameOf(request)], { stopAt })
  })
  const fleet = await startFleet(t)
  const victim = await fleet.startWorker('--lock', '2000')
  const urls = Object.keys(files).map((name) => server.url(encodeURI(name)))
  await fleet.produce(urls, '--limit', '4', '--connections', '2', '--batch', '10')
  const ending = (end) => filesIn(fleet.folder).filter((name) => name.endsWith(end))
  const recordsBytes = (name) => /^0-\d{6,}$/m.test(fs.readFileSync(`${fleet.folder}/${name}`, 'utf8'))
  await until(() => ending('.bin').length === 9 && ending('.resume').some(recordsBytes))
  victim.kill('SIGKILL')
  await victim.done
  isKilled = true
  assert.ok(!filesIn(fleet.folder).includes('large.bin'))

  await Promise.all(range(3).map(() => fleet.startWorker('--lock', '2000')))
  await fleet.drained()
  assertFolder(fleet.folder, files)
  assert.ok(server.mostOpen <= 4, `${server.mostOpen} sockets`)
  const gets = server.requests.filter(({ method }) => method === 'GET')
  assert.equal(gets.length, urls.length + 1)
  assert.match(gets.findLast((request) => nameOf(request) === 'large.bin').headers.range, /^bytes=[1-9]/)
})

test('a batch with a failed file is tried again, and a worker that is told to stop exits cleanly', async (t) => {
  const files = filesOf(6, 5000)
  const server = await serve(t, (request, response, { requests }) =>
    requests.length === 1 ? response.writeHead(404).end() : sendFile(request, response, files[nameOf(request)]),
  )
  const fleet = await startFleet(t)
  const worker = await fleet.startWorker()
  await fleet.produce(Object.keys(files).map((name) => server.url(encodeURI(name))))
  await fleet.drained()
  assertFolder(fleet.folder, files)
  worker.kill('SIGTERM')
  const { code, stdout, stderr } = await worker.done
  assert.equal(code, 0)
  assert.match(stderr, /404.*Batch 1 failed: 1 file failed/s)
  assert.match(stdout, /Batch 1 is done/)
})

test('the measurement in docs/many-machines.md', { skip: !process.env.MEASURE && 'set MEASURE=1' }, async (t) => {
  const files = filesOf(480, 16_384)
  for (const workers of [1, 2, 4, 8]) {
    await t.test(`workers: ${workers}`, async (t) => {
      const [fleet, server] = await Promise.all([startFleet(t), serveSlowly(t, files, 100)])
      await fleet.queue.pause()
      await fleet.produce(server.urls, '--limit', '16', '--connections', '4', '--batch', '60')
      await Promise.all(range(workers).map(() => fleet.startWorker()))
      const began = performance.now()
      await fleet.queue.resume()
      await fleet.drained()
      t.diagnostic(`${((performance.now() - began) / 1000).toFixed(2)} s, at most ${server.mostOpen} sockets`)
      assertFolder(fleet.folder, files)
      assert.equal(server.mostActive, Math.min(4 * workers, 16))
    })
  }
})
