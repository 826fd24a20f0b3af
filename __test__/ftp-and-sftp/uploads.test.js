'use strict'

// Files that are still being written, and servers whose clocks are wrong.

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const { text } = require('node:stream/consumers')
const { describe, test } = require('node:test')
const { pooledDownload, sftp, toDirectory } = require('../..')
const { workspace } = require('../support/cli.js')
const { DROP_BOXES } = require('../support/drop-boxes.js')
const { answer } = require('../support/sftp-session.js')
const { TRUSTING, serveSftp } = require('../support/ssh-server.js')
const { assertFolder, sleep, tempDir } = require('../support/util.js')

const HOUR = 3_600_000
const stillFor = 600
const NEVER = 1e9

/** Adds a dot to the file `count` times, more often than `stillFor`. The server's clock is `offset` ahead. */
function upload(t, server, name, count, offset = 0) {
  const write = () => {
    server.files[name] = `${server.files[name] ?? ''}.`
    server.times[name] = Date.now() + offset
    if (server.files[name].length === count) clearInterval(timer)
  }
  const timer = setInterval(write, 100)
  t.after(() => clearInterval(timer))
  write()
}

/** Resolves with `status path` for each file, in the order in which they were saved. */
async function saveTo(out, server, list, options) {
  const saved = []
  const onSaved = ({ status, path }) => saved.push(`${status} ${path}`)
  const save = toDirectory(out, { existing: 'overwrite', fsync: false })
  await pooledDownload(server.connect(), save, list, 1, { stillFor, onSaved, ...options })
  return saved
}

for (const [protocol, serve] of Object.entries(DROP_BOXES)) {
  describe(protocol, { concurrency: true }, () => {
    for (const [name, listOf] of Object.entries({
      'first in the list': ({ url }) => ['new', 'a', 'b'].map(url),
      'behind an old one': ({ url }) => ['a', 'new', 'b'].map(url),
      'in a folder': ({ url }) => [{ url: url(), recursive: true }],
    })) {
      test(`a file that is being uploaded, ${name}, is saved whole while the others go on`, async (t) => {
        const [server, out] = [await serve(t, { a: 'a', b: 'b' }), tempDir(t)]
        upload(t, server, 'new', 15)
        assert.deepEqual(await saveTo(out, server, listOf(server)), ['downloaded a', 'downloaded b', 'downloaded new'])
        assertFolder(out, { a: 'a', b: 'b', new: '.'.repeat(15) })
      })
    }

    for (const check of [{ size: 15 }, { md5: createHash('md5').update('.'.repeat(15)).digest('hex') }]) {
      test(`it is waited for though its item has ${Object.keys(check)}`, async (t) => {
        const [server, out] = [await serve(t, { a: 'a' }), tempDir(t)]
        upload(t, server, 'new', 15)
        await saveTo(out, server, [server.url('a'), { url: server.url('new'), ...check }])
        assertFolder(out, { a: 'a', new: '.'.repeat(15) })
      })
    }

    test('one change during a download that outlasts giveUpAfter is no failure', async (t) => {
      const onRead = async () => {
        if (server.files.f === 'bbbb') return
        server.files.f = 'bbbb'
        server.times.f = Date.now()
        await sleep(1500)
      }
      const [server, out] = [await serve(t, { f: 'aaaa' }, { onRead }), tempDir(t)]
      await saveTo(out, server, server.urls, { giveUpAfter: 1000 })
      assertFolder(out, { f: 'bbbb' })
    })

    for (const stream of [false, true]) {
      test(`it reaches the user's own save whole, with stream: ${stream}`, async (t) => {
        const [server, saved] = [await serve(t, { a: 'a' }), []]
        upload(t, server, 'new', 10)
        const save = async (contents) => saved.push(stream ? await text(contents) : `${contents}`)
        await pooledDownload(server.connect({ stream }), save, ['a', 'new'].map(server.url), 1, { stillFor })
        assert.deepEqual(saved, ['a', '.'.repeat(10)])
      })
    }

    test('a source that is wrapped waits too', async (t) => {
      const [server, saved] = [await serve(t, {}), []]
      upload(t, server, 'new', 5)
      const connect = server.connect()
      await pooledDownload(
        () => connect(),
        (contents) => saved.push(`${contents}`),
        [server.url('new')],
        1,
      )
      assert.deepEqual(saved, ['.....'])
    })

    test('old files wait for nothing', async (t) => {
      const server = await serve(t, { a: 'a', b: 'b' })
      server.times.b = Date.now() - 2 * HOUR
      assert.equal((await saveTo(tempDir(t), server, server.urls, { stillFor: HOUR })).length, 2)
    })

    test('one that never settles fails, and `ignoreSize` takes what is there', async (t) => {
      const [server, out] = [await serve(t, { a: 'a' }), tempDir(t)]
      upload(t, server, 'log', NEVER)
      const list = ['log', 'a'].map(server.url)
      await assert.rejects(saveTo(out, server, list, { giveUpAfter: 1000 }), {
        code: 'ERR_STILL_CHANGING',
        message: /`ignoreSize`/,
      })
      assertFolder(out, { a: 'a' })
      const saved = []
      await pooledDownload(server.connect(), (contents) => saved.push(`${contents}`), list, 1, { ignoreSize: true })
      assert.match(saved.join(), /^\.{5,},a$/)
    })

    test('a file that is rewritten on the way is never saved half old and half new', async (t) => {
      const onRead = () => Object.assign(server, { files: { a: 'NEW NEW' }, times: { a: 1_600_000_000_000 } })
      const [server, out] = [await serve(t, { a: 'old old' }, { onRead }), tempDir(t)]
      await saveTo(out, server, server.urls)
      assertFolder(out, { a: 'NEW NEW' })
    })

    test('a clock that is ahead hides no upload, and costs no second transfer', async (t) => {
      const [server, out] = [await serve(t, {}), tempDir(t)]
      upload(t, server, 'new', 8, 9 * HOUR + 100_000)
      for (const status of ['downloaded', 'unchanged']) {
        assert.deepEqual(await saveTo(out, server, [server.url('new')]), [`${status} new`])
      }
      assertFolder(out, { new: '.'.repeat(8) })
      assert.equal(server.opens(), 1)
    })

    test('a file whose time is now is not taken for unchanged', async (t) => {
      const [server, out] = [await serve(t, { a: 'first' }), tempDir(t)]
      server.times.a = Date.now() + 1900
      await saveTo(out, server, server.urls, { stillFor: 0 })
      server.files.a = 'other'
      await saveTo(out, server, server.urls, { stillFor: 0 })
      assertFolder(out, { a: 'other' })
    })
  })
}

describe('FTP alone', { concurrency: true }, () => {
  test('a zone that is behind hides no upload', async (t) => {
    const [server, out] = [await DROP_BOXES.FTP(t, {}, { on: { FEAT: '500 Unknown' } }), tempDir(t)]
    upload(t, server, 'new', 8, -5 * HOUR)
    await saveTo(out, server, [server.url('new')])
    assertFolder(out, { new: '.'.repeat(8) })
  })

  for (const script of [{}, { inTransfer: 'answers' }, { inTransfer: 'ignores' }, { dropsPipelined: true }]) {
    test(`a rewrite of any file is seen by a server with ${JSON.stringify(script)}`, async (t) => {
      const onRead = (name) => {
        server.files[name] = 'NEW NEW'
        server.times[name] = 1_600_000_000_000
      }
      const files = { a: 'old old', b: 'old old', c: 'old old', d: 'old old' }
      const [server, out] = [await DROP_BOXES.FTP(t, files, { ...script, onRead }), tempDir(t)]
      await saveTo(out, server, server.urls, { stillFor: 50 })
      assertFolder(out, { a: 'NEW NEW', b: 'NEW NEW', c: 'NEW NEW', d: 'NEW NEW' })
    })
  }

  test('the command line names its flags, and --ignore-size serves a server whose sizes are wrong', async (t) => {
    const [server, { out, run }] = [await DROP_BOXES.FTP(t, { a: 'four' }, { on: { SIZE: '213 2' } }), workspace(t)]
    assert.match((await run(...server.urls, '--retries', '0', '--still-for', '1s')).stderr, /use --ignore-size/)
    for (const summary of [/1 file downloaded/, /1 unchanged/])
      assert.match((await run(...server.urls, '--ignore-size')).stderr, summary)
    assertFolder(out, { a: 'four' })
  })
})

for (const stream of [false, true]) {
  test(`an upload is waited for where only an open file is described, with stream: ${stream}`, async (t) => {
    const [server, saved] = [await serveSftp(t, {}, { on: { STAT: () => answer.status(3) } }), []]
    upload(t, server, 'new', 10)
    const save = async (contents) => saved.push(stream ? await text(contents) : `${contents}`)
    await pooledDownload(sftp({ ...TRUSTING, stream }), save, [server.url('new')], 1, { stillFor })
    assert.deepEqual(saved, ['.'.repeat(10)])
  })
}
