'use strict'

// What every source has to do, on any server.

const { describe, test } = require('node:test')
const { fileTests } = require('./conformance/files.js')
const { folderTests } = require('./conformance/folders.js')
const { networkTests } = require('./conformance/network.js')
const { siteMaker } = require('./conformance/site.js')

/**
 * `server.start(root)` serves a folder on 127.0.0.1, and gives:
 * - `url`, the folder's, without a slash at its end. A password in it must never be shown.
 * - `connect()`, which makes the source.
 * - `stop()`.
 *
 * `server.missing` is the `{ code, status }` of the error for a file that is not there. `server.lists` says that it has
 * folders. `server.skip` maps the name of a test to the reason why this server cannot take it.
 * `server.unavailable` is the reason, if there is one, why it cannot run here at all.
 */
function conformance(name, server) {
  const tests = { ...fileTests, ...networkTests, ...(server.lists && folderTests) }
  describe(name, { skip: server.unavailable }, () => {
    for (const [title, body] of Object.entries(tests)) {
      test(title, { skip: server.skip?.[title], timeout: 60_000 }, (t) => body(siteMaker(t, server), server, t))
    }
  })
}

module.exports = { conformance }
