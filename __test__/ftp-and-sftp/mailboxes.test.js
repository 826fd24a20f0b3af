'use strict'

// Servers that give each file once, or only so many at a time.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { DROP_BOXES } = require('../support/drop-boxes.js')
const { serve: serveHttp } = require('../support/server.js')
const { assertFolder, filesIn, folderWith, range, rejectionOf, sleep, tempDir } = require('../support/util.js')

const FILES = Object.fromEntries(range(60).map((index) => [`f${index}`, `file ${index}`]))
const REFUSALS = { FTP: ['451 Later', '425 No', '550 No', '530 No'], SFTP: [3, 4, 8] }
const folderOf = ({ url }) => [{ url: url(), recursive: true }]

for (const [protocol, serve] of Object.entries(DROP_BOXES)) {
  describe(protocol, { concurrency: true }, () => {
    for (const [name, listOf] of Object.entries({ list: ({ urls }) => urls, folder: folderOf })) {
      test(`a ${name} of old and fresh files arrives from a mailbox`, async (t) => {
        const [server, out] = [await serve(t, FILES, { isMailbox: true }), tempDir(t)]
        for (const index of [20, 21, 40]) server.times[`f${index}`] = Date.now()
        await pooledDownload(server.connect(), toDirectory(out), listOf(server), 4, { stillFor: 300 })
        assertFolder(out, FILES)
      })

      test(`a file of a ${name} whose name is taken is left there if its size differs, and else kept`, async (t) => {
        const server = await serve(t, { 'a.csv': 'longer', 'b.csv': 'new' }, { isMailbox: true })
        const out = folderWith(t, { 'a.csv': 'old', 'b.csv': 'old' })
        const { errors } = await rejectionOf(
          pooledDownload(server.connect(), toDirectory(out), listOf(server), 4, { stopOnError: false }),
        )
        const [a, b] = errors.map(({ cause }) => cause)
        assert.deepEqual([a.code, a.keptAs, b.code], ['ERR_FILE_EXISTS', undefined, 'ERR_FILE_EXISTS'])
        assert.match(b.message, /kept as "b\.kept-[\da-f]{8}\.csv"/)
        assertFolder(out, { 'a.csv': 'old', 'b.csv': 'old', [b.keptAs]: 'new' })
        assert.deepEqual(server.files, { 'a.csv': 'longer' })
      })
    }

    test('a file of the wrong size, or over maxFileSize, is left on the server', async (t) => {
      const files = { long: '12345', wrong: '12' }
      const server = await serve(t, { a: 'a', ...files }, { isMailbox: true })
      const list = [server.url('a'), server.url('long'), { url: server.url('wrong'), size: 3 }]
      const { errors } = await rejectionOf(
        pooledDownload(server.connect(), toDirectory(tempDir(t)), list, 1, { maxFileSize: 4, stopOnError: false }),
      )
      assert.deepEqual(
        errors.map(({ cause }) => cause.code),
        ['ERR_TOO_LARGE', 'ERR_CHECKSUM'],
      )
      assert.deepEqual(server.files, files)
    })

    test('a file that is found fresh when it is opened is not lost to a timeout or an abort', async (t) => {
      const [server, out, aborted] = [await serve(t, { old: 'o', new: 'n' }), tempDir(t), tempDir(t)]
      server.times.new = Date.now()
      await pooledDownload(server.connect(), toDirectory(out), server.urls, 1, { stillFor: 3000, timeout: 2000 })
      assertFolder(out, { old: 'o', new: 'n' })
      assert.equal(server.opens(), 2)

      server.times.new = Date.now()
      await rejectionOf(
        pooledDownload(server.connect(), toDirectory(aborted), server.urls, 1, { signal: AbortSignal.timeout(2000) }),
      )
      assert.match(filesIn(aborted).join(), /^new\.kept-\w{8},old$/)
    })

    test('each file that cannot get its name is kept once', async (t) => {
      const [server, out] = [await serve(t, { a: 'one' }), folderWith(t, { a: 'old' })]
      const keep = async () =>
        (await rejectionOf(pooledDownload(server.connect(), toDirectory(out), server.urls, 1))).keptAs
      const first = await keep()
      assert.equal(await keep(), first)
      server.files.a = 'two'
      assertFolder(out, { a: 'old', [first]: 'one', [await keep()]: 'two' })
    })

    test('a file is kept if a folder has its name', async (t) => {
      const [server, out] = [await serve(t, { a: 'one' }, { isMailbox: true }), tempDir(t)]
      fs.mkdirSync(path.join(out, 'a'))
      const list = [{ url: server.url('a'), path: 'a' }]
      const { keptAs } = await rejectionOf(
        pooledDownload(server.connect(), toDirectory(out, { existing: 'overwrite' }), list, 1),
      )
      assertFolder(out, { [keptAs]: 'one' })
    })

    for (const refusal of REFUSALS[protocol]) {
      test(`"${refusal}" for a fourth open file is a limit`, async (t) => {
        const server = await serve(t, FILES, { admits: 3, refusal, onRead: () => sleep(10) })
        const out = tempDir(t)
        await pooledDownload(server.connect(), toDirectory(out), server.urls, 8)
        assertFolder(out, FILES)
        assert.ok(server.opens() < 2 * server.urls.length, `${server.opens()} requests`)
      })
    }
  })
}

for (const status of [400, 405, 421, 501]) {
  test(`HTTP's ${status} for a fourth file at once is a limit`, async (t) => {
    let open = 0
    const { url } = await serveHttp(t, async (request, response) => {
      if (open >= 3) return response.writeHead(status).end()
      open++
      await sleep(10)
      open--
      response.end(FILES[request.url.slice(1)])
    })
    const out = tempDir(t)
    await pooledDownload(http(), toDirectory(out), Object.keys(FILES).map(url), 8)
    assertFolder(out, FILES)
  })
}
