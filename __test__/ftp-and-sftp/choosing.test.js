'use strict'

// Which of a folder's files are fetched, and which of their copies are deleted.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { createPool, pooledDownload, toDirectory } = require('../..')
const { workspace } = require('../support/cli.js')
const { DROP_BOXES } = require('../support/drop-boxes.js')
const { raise } = require('../support/pool.js')
const { LABELS, assertFolder, filesIn, rejectionOf, tempDir } = require('../support/util.js')

const HOUR = 3_600_000

async function setUp(t, serveFiles, files, script) {
  const [server, out] = [await serveFiles(t, files, script), tempDir(t)]
  const pool = createPool(server.connect(), 4)
  t.after(pool.close)
  const mirror = (fields, options) =>
    pool.run(toDirectory(out), [{ url: server.url(), recursive: true, ...fields }], options)
  return { server, out, pool, mirror }
}

for (const [protocol, serveFiles] of Object.entries(DROP_BOXES)) {
  describe(protocol, { concurrency: true }, () => {
    test('bounds on size and age include their ends, and filter has the last word', async (t) => {
      const files = {
        small: '1',
        least: '12',
        'sub/most': '123',
        large: '1234',
        old: '12',
        fresh: '12',
        unwanted: '12',
      }
      const [{ server, out, mirror }, offered] = [await setUp(t, serveFiles, files), []]
      for (const name in files) server.times[name] = Date.now() - ({ old: 5, fresh: 0.5 }[name] ?? 2) * HOUR
      const filter = async ({ path, size, modified }) => offered.push([path, size, modified > 0]) && path !== 'unwanted'
      const { total, saved } = await mirror({ minSize: 2, maxSize: 3, minAge: HOUR, maxAge: 3 * HOUR, filter })
      assertFolder(out, { least: '12', 'sub/most': '123' })
      assert.deepEqual([total, saved], [2, 2])
      assert.deepEqual(offered.sort(), [
        ['least', 2, true],
        ['sub/most', 3, true],
        ['unwanted', 2, true],
      ])
    })

    test('a filter that throws ends the run, and wrong bounds are refused', async (t) => {
      const { mirror } = await setUp(t, serveFiles, { a: 'a' })
      assert.equal(await rejectionOf(mirror({ filter: () => raise('no') })), 'no')
      for (const fields of [
        { minAge: '5m' },
        { maxSize: -1 },
        { minSize: 2, maxSize: 1 },
        { minage: 5 },
        { delete: true },
      ]) {
        await assert.rejects(mirror(fields), { code: 'ERR_INVALID_ITEM' })
      }
    })

    test('list opens no file, and onNoMatch tells of a folder that gave none', async (t) => {
      const [{ server, pool, mirror }, found, news] = [await setUp(t, serveFiles, { a: 'a', 'sub/b': 'bb' }), [], []]
      for await (const { path, size } of pool.list(server.url())) found.push([path, size])
      assert.deepEqual(
        [found, server.opens()],
        [
          [
            ['a', 1],
            ['sub/b', 2],
          ],
          0,
        ],
      )
      const onNoMatch = ({ item, filteredOut }) => news.push([item.url, filteredOut])
      for (const fields of [{ minSize: 3 }, { filter: () => false }, { minSize: 2 }])
        await mirror(fields, { onNoMatch })
      assert.deepEqual(news, [
        [server.url(), 2],
        [server.url(), 2],
      ])
    })

    test('delete takes only our unedited copies of what is gone, and no filter left out', async (t) => {
      const names = ['stays', 'gone', 'edited', 'old/deep/gone', 'excluded', 'large', 'refused']
      const files = Object.fromEntries(names.map((name) => [name, name === 'large' ? 'large' : 'x']))
      const [{ server, out, mirror }, removals] = [await setUp(t, serveFiles, files), []]
      const other = await serveFiles(t, { others: 'x' })
      await mirror({ path: 'in' })
      await pooledDownload(other.connect(), toDirectory(`${out}/in`), other.urls, 1)
      fs.writeFileSync(`${out}/in/edited`, 'y')
      fs.writeFileSync(`${out}/in/own`, 'x')
      for (const name of names.slice(1)) delete server.files[name]
      const fields = { path: './in/', exclude: 'excluded', maxSize: 2, filter: ({ path }) => path !== 'in/refused' }
      const before = filesIn(out)
      await mirror(fields, {
        delete: true,
        dryRun: true,
        onRemoved: ({ action, path }) => removals.push(`${action} ${path}`),
      })
      assert.deepEqual([filesIn(out), removals.sort()], [before, ['deleted in/gone', 'deleted in/old/deep/gone']])
      assert.equal((await mirror(fields, { delete: true })).deleted, 2)
      assert.deepEqual(
        fs
          .readdirSync(`${out}/in`)
          .filter((name) => name !== LABELS)
          .sort(),
        ['edited', 'excluded', 'large', 'others', 'own', 'refused', 'stays'],
      )
    })
  })
}

test('nothing is deleted after a listing that fails, is cut or is wholly empty', async (t) => {
  let list
  const MLSD = (session, _, usual) => (list ? list(session, usual) : usual())
  const { server, out } = await setUp(t, DROP_BOXES.FTP, { a: 'a', gone: 'g', 'sub/b': 'b' }, { on: { MLSD } })
  const { run } = workspace(t)
  const mirror = () => run('-r', server.url(), '-d', out, '--delete', '--retries', '0')
  await mirror()
  delete server.files.gone
  for (const [code, replacement] of [
    [1, (session, usual) => (session.folder.endsWith('sub') ? session.say('550 No') : usual())],
    [1, (session) => session.send('type=file;size=1; a\r\n', { last: '226 Output truncated to 1 match' })],
    [0, (session) => session.send('')],
  ]) {
    list = replacement
    assert.equal((await mirror()).code, code)
    assert.deepEqual(filesIn(out), ['a', 'gone', 'sub/b'])
  }
  list = undefined
  assert.match((await mirror()).stderr, /1 deleted/)
  assert.deepEqual(filesIn(out), ['a', 'sub/b'])
})

test('nothing is deleted behind a name that is no longer shown as a folder', async (t) => {
  const { server, out, mirror } = await setUp(t, DROP_BOXES.FTP, { a: 'a', 'link/b': 'b' })
  await mirror()
  delete server.files['link/b']
  server.files.link = 'denied'
  await rejectionOf(mirror({}, { delete: true, stopOnError: false }))
  assert.ok(filesIn(out).includes('link/b'))
})

test("a list's own bounds are read, and a failed folder keeps them", async (t) => {
  const [server, { run, write, read, out }] = [await DROP_BOXES.FTP(t, { small: 's', large: 'large' }), workspace(t)]
  const bounds = { recursive: true, minSize: 2, minAge: 500 }
  write('list', [server.url(), server.url('later/')].map((url) => JSON.stringify({ url, ...bounds })).join('\n'))
  assert.equal((await run('-i', 'list', '--failed', 'failed')).code, 1)
  assert.equal(read('failed'), `${server.url('later/')}\n  recursive=true\n  min-age=500ms\n  min-size=2\n`)
  Object.assign(server.files, { 'later/tiny': 't', 'later/huge': 'huge' })
  assert.equal((await run('-i', 'failed')).code, 0)
  assertFolder(out, { huge: 'huge', large: 'large' })
})
