'use strict'

// The limits and the logins of a real FTP server.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const net = require('node:net')
const { test } = require('node:test')
const { ftp, pooledDownload, toDirectory } = require('../..')
const { LONG_AGO } = require('../support/conformance/site.js')
const { startVsftpd } = require('../support/daemons/index.js')
const { startRelay } = require('../support/relay.js')
const { assertFolder, bytesOf, fixture, folderWith, range, rejectionOf, tempDir, until } = require('../support/util.js')

const MIB = 2 ** 20
const MANY = Object.fromEntries(range(60).map((index) => [`${index}.bin`, bytesOf(index, 50_000 + index)]))
const ca = fs.readFileSync(fixture('ca.pem'))

async function setUp(t, files, serverOptions, network) {
  const [root, out] = [folderWith(t, files), tempDir(t)]
  fs.chmodSync(root, 0o755)
  // A file that has just changed is neither split nor resumed.
  for (const name of Object.keys(files)) fs.utimesSync(`${root}/${name}`, LONG_AGO, LONG_AGO)
  const vsftpd = await startVsftpd(root, serverOptions)
  t.after(vsftpd.stop)
  const relay = await startRelay(t, vsftpd.port, network)
  const mirror = ({ source, url = vsftpd.url, ...options } = {}) => {
    const connect = relay.route(() => ftp({ ca, ...source }))
    return pooledDownload(connect, toDirectory(out), [{ url: `${url}/`, recursive: true }], 8, options)
  }
  const logins = () => relay.links.filter(({ port }) => port === vsftpd.port).length
  return { vsftpd, relay, root, out, mirror, logins }
}

for (const tls of ['none', 'explicit', 'implicit']) {
  for (const limit of ['max_clients', 'max_per_ip']) {
    test(`${limit} is learnt, with TLS ${tls}`, async (t) => {
      const { out, mirror, logins } = await setUp(t, MANY, { tls, settings: { [limit]: 3 } }, { bytesPerMs: 2000 })
      await mirror()
      assertFolder(out, MANY)
      assert.ok(logins() > 3 && logins() <= 12, `${logins()} sockets were opened`)
    })
  }
}

test('a large file is split within the limit', async (t) => {
  const files = { large: bytesOf('large', 32 * MIB) }
  const server = { tls: 'explicit', settings: { max_clients: 2 } }
  const { out, relay, mirror } = await setUp(t, files, server, { bytesPerMs: 6000 })
  await mirror()
  assertFolder(out, files)
  assert.ok(relay.links.filter(({ bytes }) => bytes > MIB).length > 1)
})

test('a server that is full is waited for', async (t) => {
  const { vsftpd, out, mirror, logins } = await setUp(t, { a: 'first' }, { settings: { max_clients: 1 } })
  const other = net.connect(vsftpd.port, '127.0.0.1')
  t.after(() => other.destroy())
  await once(other, 'data')
  await Promise.all([mirror(), until(() => logins() > 1).then(() => other.destroy())])
  assertFolder(out, { a: 'first' })
})

test('a wrong password is sent once', async (t) => {
  const { mirror, logins } = await setUp(t, MANY, { tls: 'explicit', password: 'right' })
  const error = await rejectionOf(mirror({ source: { user: 'anonymous', password: 'wrong' }, retries: 3 }))
  assert.deepEqual([(error.cause ?? error).code, (error.cause ?? error).status, logins()], ['ERR_LOGIN', 530, 1])
})

test('a server without TLS gets no login, and one that demands it says so', async (t) => {
  for (const [tls, scheme, message] of [
    ['none', 'ftpes', /TLS/],
    ['explicit', 'ftp', /must use encryption/],
  ]) {
    const { vsftpd, mirror, logins } = await setUp(t, MANY, { tls })
    const error = await rejectionOf(mirror({ url: `${scheme}://127.0.0.1:${vsftpd.port}`, retries: 3 }))
    assert.match((error.cause ?? error).message, message)
    assert.equal(logins(), 1)
  }
})

test('a session that is killed in mid-run costs no file, with retries', async (t) => {
  const { vsftpd, relay, out, mirror } = await setUp(t, MANY, { tls: 'explicit' }, { bytesPerMs: 500 })
  const done = mirror({ retries: 1 })
  await until(() => relay.bytes() > MIB)
  vsftpd.killSession()
  await done
  assertFolder(out, MANY)
})

test('a file that shrinks under the transfer is fetched anew', async (t) => {
  const { relay, root, out, mirror } = await setUp(t, { large: bytesOf('large', 64 * MIB) }, {}, { bytesPerMs: 8000 })
  const done = mirror({ retries: 1, split: false })
  await until(() => relay.bytes() > 2 * MIB)
  fs.truncateSync(`${root}/large`, MIB)
  await done
  assertFolder(out, { large: bytesOf('large', MIB) })
})
