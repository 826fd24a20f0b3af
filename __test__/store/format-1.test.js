'use strict'

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { FILES, LIST, itemOf, serveSite } = require('../fixtures/format-1/site.js')
const { oldFolder } = require('../support/old-folder.js')
const { CUT, pathOf, transfersOf } = require('../support/old-site.js')
const { assertResumedAt, saveAll, suffixed } = require('../support/store.js')
const { assertFolder } = require('../support/util.js')

const SIGNED = Object.keys(FILES).find((name) => name.startsWith('/signed/'))
const NAMES = {
  '/2024/data.csv': 'data.csv',
  '/2025/data.csv': 'data-f239961f.csv',
  '/tagged.txt': 'tagged.txt',
  '/both.txt': 'both.txt',
  '/nested.txt': 'in/a/folder.txt',
  [SIGNED]: 'both-dc921a03.txt',
  '/one/large.txt': 'large.txt',
  '/two/large.txt': suffixed('large.txt', itemOf('/two/large.txt').url),
}
const contentsOf = (names) => Object.fromEntries(Object.entries(names).map(([url, name]) => [name, FILES[url].bytes]))

describe('a folder that an earlier release left', { skip: process.platform === 'win32' }, () => {
  for (const existing of ['fail', 'overwrite', 'skip']) {
    test(`carries on with nothing fetched again, in any order, with existing: '${existing}'`, async (t) => {
      const server = await serveSite(t)
      for (const list of [LIST, LIST.toReversed()]) {
        const folder = oldFolder(t, 'format-1')
        await saveAll(folder, list, { existing, split: false })
        assertFolder(folder, contentsOf(NAMES))
        const transfers = transfersOf(server)
        assert.deepEqual(transfers.map(({ url }) => pathOf(url)).sort(), ['/one/large.txt', '/two/large.txt'])
        assertResumedAt(transfers, [CUT, CUT])
        await saveAll(folder, list, { existing })
        assert.deepEqual(transfersOf(server), [])
      }
    })

    test(`keeps its names when a new URL wants one, with existing: '${existing}'`, async (t) => {
      const [server, added] = [await serveSite(t), itemOf('/2026/data.csv')]
      for (const rest of [LIST, []]) {
        const folder = oldFolder(t, 'format-1')
        await saveAll(folder, [added, ...rest], { existing, split: false })
        await saveAll(folder, LIST, { existing, split: false })
        assertFolder(folder, contentsOf({ ...NAMES, '/2026/data.csv': suffixed('data.csv', added.url) }))
        assert.equal(transfersOf(server).length, 3)
      }
    })
  }

  test('keeps a name that came from a signed URL once the signature is renewed', async (t) => {
    const [server, folder] = [await serveSite(t), oldFolder(t, 'format-1')]
    await saveAll(folder, [itemOf(SIGNED).url])
    assert.deepEqual(await saveAll(folder, [itemOf(SIGNED).url.replaceAll('=1', '=2')]), [`unchanged ${NAMES[SIGNED]}`])
    assert.deepEqual(transfersOf(server), [])
  })
})
