'use strict'

// Calls in a row, in all four pairings, with options, failures and aborts.

const assert = require('node:assert/strict')
const { pooledDownload, http, toDirectory } = require('..')
const { serve } = require('../__test__/support/server.js')
const { never, tempDir } = require('../__test__/support/util.js')
const { assertFlat } = require('./usage.js')

module.exports = async (scope, calls) => {
  const { url } = await serve(scope, (request, response, { requests }) => {
    requests.length = 0
    response.writeHead(request.url === '/missing' ? 404 : 200, { connection: 'close' }).end('contents')
  })
  const folder = tempDir(scope)
  const list = [url('a'), url('b')]
  const connect = () => ({ download: async () => 'contents', close() {} })
  const save = () => {}
  const { signal } = new AbortController()
  const options = { signal, timeout: 60_000, onProgress() {} }
  const kinds = [
    () => pooledDownload(connect, save, list, 2),
    () => pooledDownload(connect, save, list, 2, options),
    () => pooledDownload(connect, toDirectory(folder), list, 2),
    () => pooledDownload(http(), save, list, 1),
    () => pooledDownload(http(), toDirectory(folder), [list[0]], 1, options),
    () => assert.rejects(pooledDownload(http(), toDirectory(folder), [url('missing')], 1)),
    () => assert.rejects(pooledDownload(connect, () => Promise.reject(1), list, 2)),
    () => {
      const controller = new AbortController()
      const aborting = () => {
        controller.abort()
        return never()
      }
      return assert.rejects(pooledDownload(aborting, save, list, 1, { signal: controller.signal }))
    },
  ]
  return `${calls} calls; ${await assertFlat(calls, (index) => kinds[index % kinds.length](), 12)}`
}
