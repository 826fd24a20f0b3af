'use strict'

// A folder in format 2 carries on. This is here because only a tool can put its extended attributes back.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const library = require('../..')
const { SITES } = require('../fixtures/format-2/sites.js')
const { oldFolder } = require('../support/old-folder.js')
const { assertStartedAt, hiddenName } = require('../support/store.js')
const { assertFolder } = require('../support/util.js')

const all = (files, status) => Object.fromEntries(Object.keys(files).map((name) => [name, status]))

/** Resolves with each file's status, by its path. */
async function download(server, folder, list, existing) {
  const statuses = {}
  const onSaved = (saved) => {
    statuses[saved.path] = saved.status
  }
  const save = library.toDirectory(folder, { existing })
  await library.pooledDownload(server.connect(library), save, list, 4, { onSaved, split: false })
  return statuses
}

for (const existing of ['fail', 'overwrite', 'skip']) {
  for (const isReversed of [false, true]) {
    test(`a folder in format 2 carries on, with existing: '${existing}'${isReversed ? ', in reverse' : ''}`, async (t) => {
      const [folder, expected] = [oldFolder(t, 'format-2'), {}]
      for (const [protocol, { serve, list, finished, partial }] of Object.entries(SITES)) {
        Object.assign(expected, finished, partial)
        await t.test(`${protocol}: no finished file is fetched again, and partial ones resume`, async (t) => {
          const server = await serve(t)
          const gaps = Object.keys(partial).map((name) => fs.statSync(path.join(folder, hiddenName(name, 'part'))).size)
          const run = () => download(server, folder, isReversed ? list.toReversed() : list, existing)
          const there = existing === 'skip' ? 'skipped' : 'unchanged'
          assert.deepEqual(await run(), { ...all(finished, there), ...all(partial, 'downloaded') })
          assertStartedAt(server.transfers(), gaps)
          assert.deepEqual(await run(), all({ ...finished, ...partial }, there))
          assert.deepEqual(server.transfers(), [])
        })
      }
      assertFolder(folder, expected)
    })
  }
}
