'use strict'

// The everyday tasks over each protocol, with no deadline that an emulator could miss.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { ftp, http, pooledDownload, sftp, toDirectory } = require('../..')
const { workspace } = require('../support/cli.js')
const { DROP_BOXES } = require('../support/drop-boxes.js')
const { serveFtp } = require('../support/ftp-server.js')
const { pem, sendFile, serve } = require('../support/server.js')
const { HOST_KEY, LOGIN, TRUSTING, serveSftp } = require('../support/ssh-server.js')
const { assertResumedAt } = require('../support/store.js')
const { assertFolder, bytesOf, filesIn, sha256, tempDir, until } = require('../support/util.js')

const FILES = { empty: Buffer.alloc(0), small: Buffer.from('small'), large: bytesOf('large', 300_000) }
const CA = { ca: pem('ca') }

async function serveHttp(t, files, options) {
  const handler = (request, response, { files }) => sendFile(request, response, files[request.url.slice(1)])
  return Object.assign(await serve(t, handler, options), { files, times: {} })
}

/** Each serves `files`, and gives the server and a source that it lets in. */
const PROTOCOLS = {
  HTTP: async (t, files) => [await serveHttp(t, files), http()],
  HTTPS: async (t, files) => [await serveHttp(t, files, { certificate: 'localhost' }), http(CA)],
  'HTTP/2': async (t, files) => [await serveHttp(t, files, { http2: true, allowHTTP1: false }), http(CA)],
  FTP: async (t, files) => [await serveFtp(t, files), ftp()],
  SFTP: async (t, files) => [await serveSftp(t, files), sftp(TRUSTING)],
}

for (const [protocol, start] of Object.entries(PROTOCOLS)) {
  describe(protocol, () => {
    async function setUp(t) {
      const [[server, source], out] = [await start(t, { ...FILES }), tempDir(t)]
      async function save(existing) {
        const statuses = {}
        const onSaved = ({ path, status }) => Object.assign(statuses, { [path]: status })
        const urls = Object.keys(FILES).map((name) => server.url(name))
        await pooledDownload(source, toDirectory(out, { existing }), urls, 3, { onSaved })
        return statuses
      }
      return { server, source, out, save }
    }

    test('files are saved, and a rerun leaves them', async (t) => {
      const { out, save } = await setUp(t)
      assert.deepEqual(await save(), { empty: 'downloaded', small: 'downloaded', large: 'downloaded' })
      assert.deepEqual(await save(), { empty: 'unchanged', small: 'unchanged', large: 'unchanged' })
      assertFolder(out, FILES)
    })

    test('a changed file is refused, kept beside the old one, or put in its place', async (t) => {
      const { server, out, save } = await setUp(t)
      await save()
      const small = Buffer.from('changed')
      server.files.small = small
      await assert.rejects(save(), { code: 'ERR_FILE_EXISTS' })
      await save('keep-both')
      const beside = filesIn(out).find((name) => name.startsWith('small.'))
      assertFolder(out, { ...FILES, [beside]: small })
      await save('overwrite')
      assertFolder(out, { ...FILES, small, [beside]: small })
    })

    test('a checksum is checked, and a function gets the bytes', async (t) => {
      const { server, source } = await setUp(t)
      const [url, saved] = [server.url('large'), []]
      const fetch = (sum) => pooledDownload(source, (bytes) => saved.push(bytes), [{ url, sha256: sum }], 1)
      await assert.rejects(fetch(sha256('wrong')), { code: 'ERR_CHECKSUM' })
      await fetch(sha256(FILES.large))
      assert.deepEqual(saved.map(sha256), [sha256(FILES.large)])
    })
  })
}

for (const [protocol, serveFiles] of Object.entries(DROP_BOXES)) {
  test(`${protocol} sources are removed, also one whose copy is there already`, async (t) => {
    const [server, out] = [await serveFiles(t, { old: 'old', new: 'new' }), tempDir(t)]
    await pooledDownload(server.connect(), toDirectory(out), [server.url('old')], 1)
    await pooledDownload(server.connect(), toDirectory(out), server.urls, 2, { removeSource: true, stillFor: 50 })
    assertFolder(out, { old: 'old', new: 'new' })
    assert.deepEqual(server.files, {})
  })
}

describe('the command line', () => {
  test('mirrors a folder of an SFTP server', async (t) => {
    const tree = { 'top/a.csv': 'a', 'top/sub/b.csv': 'b' }
    const [server, { out, run }] = [await serveSftp(t, tree), workspace(t)]
    const args = ['-r', server.url('top/'), '-u', `${LOGIN.user}:${LOGIN.password}`, '--host-key', HOST_KEY.fingerprint]
    assert.match((await run(...args)).stderr, /^2 files downloaded/m)
    assert.match((await run(...args)).stderr, /^0 files downloaded, 2 unchanged/m)
    assertFolder(out, { 'a.csv': 'a', 'sub/b.csv': 'b' })
  })

  test('resumes after it is killed, at a host that it knows by name', async (t) => {
    const [file, cut] = [bytesOf('resumed', 3 * 2 ** 20), 2 ** 21]
    const server = await serve(t, (request, response, { requests }) =>
      sendFile(request, response, file, requests.length === 1 ? { stopAt: cut } : {}),
    )
    const [{ out, begin, run }, url] = [workspace(t), `http://localhost:${server.port}/a`]
    const first = begin([url])
    const isRecorded = (name) =>
      name.endsWith('.resume') && fs.readFileSync(path.join(out, name), 'utf8').includes(`\n0-${cut}\n`)
    await until(() => filesIn(out).some(isRecorded))
    first.kill('SIGKILL')
    await first.done
    assert.equal((await run(url)).code, 0)
    assertFolder(out, { a: file })
    assertResumedAt(server.requests, [0, cut])
  })
})
