'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { text } = require('node:stream/consumers')
const { describe, test } = require('node:test')
const { createPool, ftp, http, pooledDownload, toDirectory } = require('../..')
const { jsonLines, workspace } = require('../support/cli.js')
const { DROP_BOXES } = require('../support/drop-boxes.js')
const { serveFtp } = require('../support/ftp-server.js')
const { raise } = require('../support/pool.js')
const { assertFolder, folderWith, range, rejectionOf, sleep, tempDir, until } = require('../support/util.js')

const REMOVING = { removeSource: true, stillFor: 50 }
const codesOf = async (run) => (await rejectionOf(run)).errors.map(({ cause }) => cause.code ?? cause.name)

for (const [protocol, serveFiles] of Object.entries(DROP_BOXES)) {
  describe(protocol, { concurrency: true }, () => {
    test("a source goes only once the user's save has resolved", async (t) => {
      const [server, removals] = [await serveFiles(t, { good: 'g', bad: 'b' }), []]
      const save = async (_, url) => {
        await sleep(100)
        assert.ok('good' in server.files || url.endsWith('bad'))
        if (url.endsWith('bad')) raise(new RangeError())
      }
      const options = { ...REMOVING, stopOnError: false, onRemoved: ({ action, url }) => removals.push([action, url]) }
      assert.deepEqual(await codesOf(pooledDownload(server.connect(), save, server.urls, 2, options)), ['RangeError'])
      assert.deepEqual([server.files, removals], [{ bad: 'b' }, [['removed', server.url('good')]]])
    })

    test('a file that changes after it was fetched stays', async (t) => {
      const server = await serveFiles(t, { a: 'old' })
      const save = () => {
        server.files.a = 'new'
        server.times.a = 2e12
      }
      await assert.rejects(pooledDownload(server.connect(), save, server.urls, 1, REMOVING), {
        code: 'ERR_NOT_REMOVED',
      })
      assert.deepEqual(server.files, { a: 'new' })
    })

    test('a file is watched however old its time is, so a paused upload arrives whole', async (t) => {
      const [server, out] = [await serveFiles(t, { a: 'half' }), tempDir(t)]
      let hasLooked = false
      const onTrace = (line) => (hasLooked ||= line.startsWith('Waiting'))
      const run = pooledDownload(server.connect(), toDirectory(out), server.urls, 1, {
        ...REMOVING,
        stillFor: 1500,
        onTrace,
      })
      await until(() => hasLooked)
      server.files.a = 'half and the rest'
      await run
      assertFolder(out, { a: 'half and the rest' })
      assert.deepEqual(server.files, {})
    })

    test('a copy with the same size and time is no proof, and a skipped file stays', async (t) => {
      const [server, out] = [await serveFiles(t, { a: 'one' }), tempDir(t)]
      const run = (existing, options) =>
        pooledDownload(server.connect(), toDirectory(out, { existing }), server.urls, 1, options)
      await run()
      server.files.a = 'two'
      await run('skip', REMOVING)
      await assert.rejects(run('fail', REMOVING), { code: 'ERR_FILE_EXISTS' })
      assert.deepEqual(server.files, { a: 'two' })
    })

    test('the copy of a file that was taken off its server is no stray', async (t) => {
      const [server, out] = [await serveFiles(t, { first: '1' }), tempDir(t)]
      const run = (options) =>
        pooledDownload(server.connect(), toDirectory(out), [{ url: server.url(), recursive: true }], 1, options)
      await run(REMOVING)
      server.files.second = '2'
      await run({ delete: true })
      assertFolder(out, { first: '1', second: '2' })
    })

    test('a file stays if the directory is the folder of its server', async (t) => {
      const [server, out] = [await serveFiles(t, { a: 'a' }), folderWith(t, { a: 'a' })]
      fs.utimesSync(`${out}/a`, 1e9, 1e9)
      Object.defineProperty(server.times, 'a', { get: () => fs.statSync(`${out}/a`).mtimeMs })
      const run = pooledDownload(server.connect(), toDirectory(out), server.urls, 1, REMOVING)
      await assert.rejects(run, /is the saved file itself/)
      assert.deepEqual([server.files, Math.floor(server.times.a / 1000)], [{ a: 'a' }, 1e9])
    })

    test('a stream has to be read to its end', async (t) => {
      const server = await serveFiles(t, { read: 'r', dropped: 'd' })
      const save = (stream, url) => (url.endsWith('read') ? text(stream) : stream.destroy())
      const run = pooledDownload(server.connect({ stream: true }), save, server.urls, 2, {
        ...REMOVING,
        stopOnError: false,
      })
      assert.deepEqual([await codesOf(run), server.files], [['TypeError'], { dropped: 'd' }])
    })

    test('iterate with a save empties a folder, and a dry run does not', async (t) => {
      const [server, out, paths] = [await serveFiles(t, { a: 'a', 'sub/b': 'b' }), tempDir(t), []]
      const [pool, list] = [createPool(server.connect(), 1, REMOVING), [{ url: server.url(), recursive: true }]]
      t.after(pool.close)
      assert.equal((await pool.run(toDirectory(out), list, { dryRun: true })).removed, 2)
      await assert.rejects(pool.download(server.url('a')), /needs a `save`/)
      for await (const { path } of pool.iterate(list, { save: toDirectory(out), ordered: true })) paths.push(path)
      assert.deepEqual([paths.sort(), server.files], [['a', 'sub/b'], {}])
    })
  })
}

describe('an FTP server', { concurrency: true }, () => {
  const folder = (server, path) => ({ url: server.url(`${path}/`), recursive: true, path })
  const empty = (t, list, options) =>
    pooledDownload(ftp(), toDirectory(tempDir(t)), list, 8, { stillFor: 300, ...options })
  const refusing = (verbs, reply, isRefused) =>
    Object.fromEntries(
      verbs.map((verb) => [verb, (session, path, usual) => (isRefused(path) ? session.say(reply) : usual())]),
    )

  test('keeps both of two files that are moved to one name at once', async (t) => {
    const MDTM = (_, __, usual) => sleep(20).then(() => usual())
    const server = await serveFtp(t, { 'a/r': 'A', 'b/r': 'B' }, { on: { MDTM } })
    await empty(t, [folder(server, 'a'), folder(server, 'b')], { moveSourceTo: '../done' })
    assert.deepEqual(Object.keys(server.files).sort(), ['done/r', 'done/r.2020-02-03T040506Z'])
    assert.deepEqual(Object.values(server.files).sort(), ['A', 'B'])
  })

  test('that cannot tell whether the new name is free keeps both files as they are', async (t) => {
    const [files, on] = [
      { 'a/r': 'new', 'done/r': 'old' },
      refusing(['SIZE', 'MDTM'], '451 Error', (path) => /done/.test(path)),
    ]
    const server = await serveFtp(t, { ...files }, { on })
    await assert.rejects(empty(t, [folder(server, 'a')], { moveSourceTo: '../done' }), { code: 'ERR_NOT_REMOVED' })
    assert.deepEqual(server.files, files)
  })

  test('moves nothing to the folder that it is in', async (t) => {
    const server = await serveFtp(t, { 'out/r': 'r' })
    for (const moveSourceTo of ['../out', '/home/out'])
      await assert.rejects(empty(t, [folder(server, 'out')], { moveSourceTo }), { code: 'ERR_INVALID_ITEM' })
    assert.deepEqual(server.files, { 'out/r': 'r' })
  })

  test('whose answer to a removal is lost is looked at again', async (t) => {
    const DELE = (session, path) => {
      delete server.files[session.pathOf(path)]
      if (path.endsWith('reused')) server.files['a/reused'] = 'a second upload'
      session.socket.destroy()
    }
    const server = await serveFtp(t, { 'a/once': 'x', 'a/reused': 'x' }, { on: { DELE } })
    const run = empty(t, [folder(server, 'a')], { removeSource: true, retries: 2, stopOnError: false })
    assert.deepEqual([await codesOf(run), server.files], [['ERR_NOT_REMOVED'], { 'a/reused': 'a second upload' }])
    assert.equal(server.sent('DELE').length, 2)
  })

  test('that is a mailbox is not listed again for each file', async (t) => {
    const server = await DROP_BOXES.FTP(t, Object.fromEntries(range(100).map((name) => [`a/${name}`, 'x'])), {
      isMailbox: true,
    })
    server.files['a/stays'] = 's'
    await empty(t, [{ ...folder(server, 'a'), exclude: 'stays' }], { removeSource: true })
    assert.deepEqual(server.files, { 'a/stays': 's' })
    assert.ok(server.sent('MLSD').length < 50, `${server.sent('MLSD').length} listings`)
  })

  test('that has locked a file is not said to have lost it', async (t) => {
    let isLocked = false
    const on = refusing(['SIZE', 'MDTM', 'DELE'], '550 In use', () => isLocked)
    const server = await serveFtp(t, { r: 'r' }, { on })
    const run = pooledDownload(ftp(), () => (isLocked = true), server.urls, 1, REMOVING)
    await assert.rejects(run, { code: 'ERR_NOT_REMOVED' })
    assert.equal(server.sent('RETR').length, 1)
  })
})

test('what could lose a file is refused before anything is fetched', async (t) => {
  const { run } = workspace(t)
  for (const [directory, options] of [
    [{ fsync: false }, { removeSource: true }],
    [{}, { moveSourceTo: 'done', ignoreSize: true }],
    [{}, { moveSourceTo: 'done', removeSource: true }],
    [{}, { removeSource: true, delete: true }],
    ...['', '.', './', '~/done', 'sftp://h/done', 'a\nb'].map((moveSourceTo) => [{}, { moveSourceTo }]),
  ]) {
    await assert.rejects(pooledDownload(ftp(), toDirectory(tempDir(t), directory), [], 1, options), TypeError)
  }
  for (const flag of ['--no-fsync', '--ignore-size', '--delete', '--move-source-to=done']) {
    assert.equal((await run('-r', 'ftp://127.0.0.1/', '--remove-source', flag)).code, 2)
  }
  await assert.rejects(
    pooledDownload(http(), () => {}, ['http://127.0.0.1/a'], 1, REMOVING),
    /Only an FTP or SFTP/,
  )
})

test('the command line empties an inbox, and a dry run shows it first', async (t) => {
  const server = await DROP_BOXES.FTP(t, { 'a.csv': 'new', 'b.txt': 'b' })
  const [{ run }, out] = [workspace(t), folderWith(t, { 'a.csv': 'older' })]
  const args = [
    '-r',
    server.url(),
    '-d',
    out,
    ...'--include *.csv --min-age 5m --remove-source --keep-both --still-for 50ms'.split(' '),
  ]
  const planned = await run(...args, '--dry-run')
  assert.equal(
    planned.stdout,
    `a.2020-02-03T040506Z.csv\t${server.url('a.csv')}\nWould remove ${server.url('a.csv')}\n`,
  )
  assert.match(planned.stderr, /1 file to download \(3 B\), 1 to remove from the server/)
  const lines = jsonLines((await run(...args, '--ndjson')).stdout)
  assert.deepEqual(
    lines.map(({ status }) => status),
    ['downloaded', 'removed'],
  )
  assert.equal(fs.readFileSync(`${out}/${lines[0].path}`, 'utf8'), 'new')
  assert.equal(lines[1].path, lines[0].path)
  assert.deepEqual(server.files, { 'b.txt': 'b' })
})
