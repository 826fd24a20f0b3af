'use strict'

// One call with a very long streamed list, from http() to toDirectory(). Each file is really fetched and named, and is
// removed as soon as it is reported, so the disk holds few at a time while the run has to remember every name.

const assert = require('node:assert/strict')
const { fork } = require('node:child_process')
const { once } = require('node:events')
const fs = require('node:fs')
const { pooledDownload, http, toDirectory } = require('..')
const { tempDir } = require('./support/borrowed.js')
const { usage } = require('./support/usage.js')

const MOST_BYTES_FOR_A_FILE = 64
/** How far the heaps move by themselves. Over ten million files, it is less than two bytes for each. */
const NOISE = 16 * 2 ** 20

/** @type {import('./support/runs.js').Part} */
module.exports = async (scope, length, seed) => {
  const server = fork(require.resolve('./servers/terse.js'))
  scope.after(() => server.disconnect())
  const [{ port }] = await once(server, 'message')
  const folder = tempDir(scope)
  const warmUp = Math.min(Math.floor(length / 2), 100_000)
  let [saved, before, after] = [0, 0, 0]

  async function* list() {
    for (let index = 0; index < length; index++) {
      if (index === warmUp) before = (await usage()).bytes
      yield `http://127.0.0.1:${port}/${seed}/file-${index}.bin`
    }
    // While the run still has its names.
    after = (await usage()).bytes
  }
  await pooledDownload(http(), toDirectory(folder, { fsync: false }), list(), 32, {
    onSaved({ item, path, status, bytes }) {
      assert.ok(item.endsWith(`/${path}`) && status === 'downloaded' && bytes === 8, `${item} became ${path}`)
      fs.unlinkSync(`${folder}/${path}`)
      saved++
    },
  })

  assert.deepEqual([saved, fs.readdirSync(folder)], [length, []])
  const [growth, files] = [after - before, length - warmUp]
  const mib = (/** @type {number} */ bytes) => `${Math.round(bytes / 2 ** 20)} MiB`
  const peak = mib(process.resourceUsage().maxRSS * 1024)
  const report = `memory ${mib(before)} → ${mib(after)}, ${(growth / files).toFixed(1)} bytes a file, ${peak} at most`
  assert.ok(growth < files * MOST_BYTES_FOR_A_FILE + NOISE, report)
  return report
}
