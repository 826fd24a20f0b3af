'use strict'

// Calls in a row, from every source to every kind of `save`, with options, failures and aborts.

const assert = require('node:assert/strict')
const { pooledDownload, toDirectory } = require('..')
const { startServers } = require('./servers/process.js')
const { never, seeded, tempDir } = require('./support/borrowed.js')
const { collect, connectWith } = require('./support/sources.js')
const { allClosed, assertFlat } = require('./support/usage.js')

/** @typedef {import('./servers/process.js').Served} Served */

const SLACK_MIB = 24

/** @param {import('./support/sources.js').Contents} contents */
const destroy = (contents) => Buffer.isBuffer(contents) || contents.destroy()

/** @type {import('./support/runs.js').Part} */
module.exports = async (scope, calls, seed) => {
  const random = seeded(`leaks ${seed}`)
  const { servers } = await startServers(scope, { sizes: [100, 100_000], seed: String(seed) })
  const folder = tempDir(scope)
  const directory = () => toDirectory(folder, { existing: 'overwrite', fsync: random() < 0.02 })
  const options = { signal: new AbortController().signal, timeout: 60_000, onProgress() {}, onSaved() {} }
  const streams = (/** @type {Served['access']} */ access) => connectWith({ ...access, stream: true })
  const connect = () => ({ download: async () => 'contents', close() {} })

  /** @param {(abort: () => Promise<never>, signal: AbortSignal) => Promise<void>} call */
  function aborted(call) {
    const controller = new AbortController()
    const abort = () => {
      controller.abort()
      return never()
    }
    return assert.rejects(call(abort, controller.signal), { name: 'AbortError' })
  }

  /** @type {Array<(server: Served) => Promise<void>>} */
  const kinds = [
    ({ list }) => pooledDownload(connect, () => {}, list, 2),
    ({ list }) => pooledDownload(connect, () => {}, list, 2, options),
    ({ list }) => pooledDownload(connect, directory(), list, 2),
    ({ list }) => assert.rejects(pooledDownload(connect, () => Promise.reject(1), list, 2)),
    ({ list }) => aborted((abort, signal) => pooledDownload(abort, () => {}, list, 1, { signal })),
    ({ access, list }) => pooledDownload(connectWith(access), collect, list, 1),
    ({ access, list }) => pooledDownload(connectWith(access), directory(), list, 2, options),
    ({ access, list }) => pooledDownload(streams(access), collect, list, 1, options),
    // Streams that are not read: destroyed, left in an abort, and left by a failed save.
    ({ access, list }) => pooledDownload(streams(access), destroy, list.slice(1), 1),
    ({ access, list }) =>
      aborted((abort, signal) => pooledDownload(streams(access), () => void abort(), list, 1, { signal })),
    ({ access, list }) => assert.rejects(pooledDownload(streams(access), () => Promise.reject(1), list, 1)),
    ({ access, list }) =>
      assert.rejects(pooledDownload(connectWith(access), directory(), [{ url: `${list[0].url}.missing` }], 1)),
  ]
  const report = await assertFlat(calls, () => random.pick(kinds)(random.pick(servers)), SLACK_MIB)
  await allClosed('A call')
  return report
}
