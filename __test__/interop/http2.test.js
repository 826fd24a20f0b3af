'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { freePorts, startDaemon } = require('../support/daemons/daemon.js')
const { startNginx } = require('../support/daemons/index.js')
const { download } = require('../support/http-client.js')
const { assertFolder, bytesOf, fixture, folderWith, range, startCli, tempDir, until } = require('../support/util.js')

/** nginx with HTTP/2. `requests` waits for that many lines of its log, and gives [protocol, socket, status] for each. */
async function setUp(t, files, rules = '') {
  const log = path.join(tempDir(t), 'log')
  const nginx = await startNginx(folderWith(t, files), {
    http2: true,
    settings: "log_format short '$server_protocol $connection $status';",
    locations: `access_log ${log} short; ${rules}`,
  })
  t.after(nginx.stop)
  const lines = () => fs.readFileSync(log, 'utf8').split('\n').filter(Boolean)
  const requests = (count) => until(() => lines().length >= count).then(() => lines().map((line) => line.split(' ')))
  return { urls: Object.keys(files).map((name) => `${nginx.https}/${name}`), requests }
}

test("nginx's default of 1,000 requests a socket loses no file, and none is sent twice", async (t) => {
  const files = { ...range(3500).map((name) => bytesOf(name, name % 700 ? 2000 : 2 ** 21)) }
  const { urls, requests } = await setUp(t, files, 'keepalive_requests 1000;')
  const done = download(t, urls, 200, { maxSockets: 1, split: false })
  await done
  assertFolder(done.folder, files)
  const log = await requests(3500)
  assert.deepEqual(
    log.map(([protocol, , status]) => `${protocol} ${status}`),
    Array(3500).fill('HTTP/2.0 200'),
  )
  assert.equal(new Set(log.map(([, socket]) => socket)).size, 4)
})

test('a low stream limit loses no file', async (t) => {
  const files = { ...range(300).map((name) => bytesOf(name, 100_000)) }
  const { urls, requests } = await setUp(t, files, 'http2_max_concurrent_streams 4;')
  const done = download(t, urls, 100, { maxSockets: 2 })
  await done
  assertFolder(done.folder, files)
  assert.ok((await requests(300)).every(([protocol]) => protocol === 'HTTP/2.0'))
})

test('it works through a SOCKS5 proxy with a login', async (t) => {
  const files = { ...range(20).map((name) => bytesOf(name, 100_000)) }
  const [{ urls, requests }, [port]] = [await setUp(t, files), await freePorts(1)]
  const settings = ['-i', '127.0.0.1', '-p', String(port), '-u', 'me', '-P', 'a^b']
  t.after((await startDaemon('microsocks', { port }, () => settings)).stop)
  const folder = tempDir(t)
  const through = (login) => {
    const env = { ALL_PROXY: `socks5h://${login}@127.0.0.1:${port}`, NODE_EXTRA_CA_CERTS: fixture('ca.pem') }
    return startCli([...urls, '-d', folder], { env }).done
  }
  assert.match((await through('me:wrong')).stderr, /SOCKS proxy refused/)
  assert.equal((await through('me:a^b')).code, 0)
  assertFolder(folder, files)
  assert.ok((await requests(20)).every(([protocol]) => protocol === 'HTTP/2.0'))
})
