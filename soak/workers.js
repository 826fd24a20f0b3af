'use strict'

// Worker.terminate() in the middle of native transfers.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { Worker } = require('node:worker_threads')
const { sendFile, serve } = require('../__test__/support/server.js')
const { ROOT, bytesOf, filesIn, range, seeded, sleep, tempDir, until } = require('../__test__/support/util.js')
const { assertFlat } = require('./usage.js')

const SOURCE = `
  const { pooledDownload, http, toDirectory } = require(${JSON.stringify(ROOT)})
  const { urls, folder, isNative } = require('node:worker_threads').workerData
  const save = toDirectory(folder)
  pooledDownload(http(), isNative ? save : (contents, item) => save(contents, item), urls, 8, { distribution: 'fastest', onProgress() {} })`

module.exports = async (scope, workers, seed) => {
  const random = seeded(seed)
  const files = [bytesOf('small', 4096), bytesOf('large', 2 ** 21)]
  const server = await serve(scope, (request, response) => {
    const index = Number(request.url.slice(1))
    sendFile(request, response, files[index % 2], {
      validators: { etag: '"1"' },
      stopAt: index === 1 ? 1000 : undefined,
    })
  })
  const folder = tempDir(scope)
  const urls = range(200).map(server.url)

  async function terminateOne(index) {
    const worker = new Worker(SOURCE, { eval: true, workerData: { urls, folder, isNative: index % 4 > 0 } })
    await until(() => server.requests.length > 0)
    await sleep(random.below(60))
    await worker.terminate()
    await until(() => server.open.size === 0)
    await sleep(20)
    server.requests.length = 0
    for (const name of filesIn(folder)) {
      const file = path.join(folder, name)
      assert.ok(name.startsWith('.') || fs.readFileSync(file).equals(files[name % 2]), name)
      fs.rmSync(file, { force: true })
    }
  }
  return `${workers} workers terminated; ${await assertFlat(workers, terminateOne, 24)}`
}
