'use strict'

// Runs that overlap in one directory give what they give one after the other.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { serve } = require('../support/server.js')
const { saveAll } = require('../support/store.js')
const { filesIn, folderWith, range, rejectionOf, tempDir, until } = require('../support/util.js')

const contentsOf = (folder) =>
  filesIn(folder)
    .map((name) => fs.readFileSync(path.join(folder, name), 'utf8'))
    .sort()

for (const existing of ['skip', 'overwrite', 'fail']) {
  for (const [early, late] of [
    [['a'], ['b']],
    [['a', 'b'], ['c']],
    [['a'], ['b', 'c']],
    [
      ['a', 'b'],
      ['c', 'd'],
    ],
  ]) {
    test(`${early} and ${late}, with existing: '${existing}'`, async (t) => {
      let gate
      const server = await serve(t, async (request, response) => {
        if (late.includes(request.url[1])) await gate
        response.end(request.url)
      })
      const run = (folder, sites) =>
        saveAll(
          folder,
          sites.flatMap((site) => range(20).map((name) => server.url(`${site}/${name}`))),
          { existing, stopOnError: false },
        ).catch(({ errors }) => errors.length)
      for (const before of [{}, { unrelated: '' }]) {
        const [inTurn, together] = [folderWith(t, before), folderWith(t, before)]
        const expected = [await run(inTurn, early), await run(inTurn, late)]

        // The late run finds its names free, and is answered only when the other has taken them.
        const seen = server.requests.length
        gate = until(() => server.requests.length > seen).then(() => run(together, early))
        assert.deepEqual(await Promise.all([gate, run(together, late)]), expected)
        assert.deepEqual(contentsOf(together), contentsOf(inTurn))
      }
    })
  }
}

test('a run does not take over a name whose other URLs have yet to arrive', async (t) => {
  let gate
  const { url } = await serve(t, async (request, response) =>
    response.end(request.url === '/b/f' ? await gate : request.url),
  )
  const folder = tempDir(t)
  gate = until(() => filesIn(folder).includes('f'))
    .then(() => saveAll(folder, [url('c/f')], { existing: 'overwrite' }))
    .then(() => '/b/f')
  await saveAll(folder, [url('a/f'), url('b/f')], { existing: 'overwrite' })
  assert.deepEqual(contentsOf(folder), ['/a/f', '/b/f', '/c/f'])
})

test("a file in the way that is another URL's is named as such", async (t) => {
  const [{ url }, folder] = [await serve(t), tempDir(t)]
  await saveAll(folder, [url('a/f')])
  const { code, message } = await rejectionOf(saveAll(folder, [url('b/f')]))
  assert.equal(code, 'ERR_FILE_EXISTS')
  assert.match(message, /came from another URL.*`path` of its own.*'overwrite' would replace/)
})
