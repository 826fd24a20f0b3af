'use strict'

// A rerun first asks whether the file has changed, and a redirect may lead that question elsewhere.

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { redirect, sendFile, serve } = require('../support/server.js')
const { assertFolder, tempDir } = require('../support/util.js')

for (const isElsewhere of [false, true]) {
  for (const requestsPerSecond of [undefined, 200]) {
    for (const refusesHead of [false, true]) {
      test(`takes one HEAD and one GET: ${JSON.stringify({ isElsewhere, requestsPerSecond, refusesHead })}`, async (t) => {
        let contents = 'first'
        const asked = []
        const answer = (request, response) => {
          asked.push(`${request.method} ${request.url}`)
          if (request.url === '/a') redirect(response, (isElsewhere ? other : home).url('real'))
          else if (refusesHead && request.method === 'HEAD') response.writeHead(403).end()
          else sendFile(request, response, Buffer.from(contents))
        }
        const [home, other, folder] = [await serve(t, answer), await serve(t, answer), tempDir(t)]
        const options = { requestsPerSecond, signal: AbortSignal.timeout(20_000) }
        const run = () =>
          pooledDownload(http(), toDirectory(folder, { existing: 'overwrite' }), [home.url('a')], 2, options)
        await run()
        contents = 'other'
        asked.length = 0
        await run()
        assert.deepEqual(asked, ['HEAD /a', 'HEAD /real', 'GET /a', 'GET /real'])
        assertFolder(folder, { a: 'other' })
      })
    }
  }
}
