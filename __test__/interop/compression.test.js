'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { gzipSync } = require('node:zlib')
const { http, sftp } = require('../..')
const { LONG_AGO, siteMaker, statuses } = require('../support/conformance/site.js')
const { startApache, startNginx, startProftpd, startRclone, startSshd } = require('../support/daemons/index.js')
const { assertFolder, range, tableOf } = require('../support/util.js')
require('../support/ssh-home.js')

const web = (daemon) => ({ ...daemon, url: daemon.http, connect: () => http({ compress: true }) })
const ssh = ({ user, password, hostKey, login, ...daemon }, root = '') => ({
  ...daemon,
  url: daemon.url + root,
  connect: () => sftp({ user, password, hostKey, privateKey: login?.privateKey, compress: true }),
})

function storeCompressed(root) {
  for (const name of fs.readdirSync(root)) {
    fs.writeFileSync(`${root}/${name}.gz`, gzipSync(fs.readFileSync(`${root}/${name}`)))
    fs.utimesSync(`${root}/${name}.gz`, LONG_AGO, LONG_AGO)
  }
  return root
}

const SERVERS = {
  nginx: async (root) => web(await startNginx(root, { settings: 'gzip on; gzip_types *; gzip_proxied any;' })),
  'nginx, from compressed copies': async (root) =>
    web(await startNginx(storeCompressed(root), { settings: 'gzip_static on; gzip_vary on;' })),
  'Apache, gzip': async (root) =>
    web(await startApache(root, { modules: ['deflate'], settings: 'SetOutputFilter DEFLATE' })),
  'Apache, brotli': async (root) =>
    web(await startApache(root, { modules: ['brotli'], settings: 'SetOutputFilter BROTLI_COMPRESS' })),
  OpenSSH: async (root) => ssh(await startSshd(), root),
  'OpenSSH, with frequent new keys': async (root) => ssh(await startSshd({ settings: 'RekeyLimit 128K' }), root),
  ProFTPD: async (root) => ssh(await startProftpd('sftp', root, { settings: 'SFTPCompression on' })),
  'ProFTPD, after the login': async (root) =>
    ssh(await startProftpd('sftp', root, { settings: 'SFTPCompression delayed' })),
}

for (const [name, start] of Object.entries(SERVERS)) {
  describe(name, () => {
    test('text crosses the link in under half its bytes, and a rerun transfers nothing', async (t) => {
      const files = Object.fromEntries(range(10).map((index) => [`${index}.csv`, tableOf(index, index * 60_000)]))
      const site = await siteMaker(t, { start })(files, {})
      await site.download(site.urls)
      assertFolder(site.out, files)
      const first = site.relay.bytes()
      assert.ok(first < 2_700_000 / 2, `${first} bytes`)
      assert.deepEqual(new Set(Object.values(statuses(await site.download(site.urls)))), new Set(['unchanged']))
      assert.ok(site.relay.bytes() - first < 30_000, `${site.relay.bytes() - first} bytes`)
    })

    test('a cut file arrives whole', async (t) => {
      const files = { 'a.csv': tableOf(1, 6_000_000) }
      const site = await siteMaker(t, { start })(files, { cutAfter: 1_200_000 })
      await site.download(site.urls, { max: 1, retries: 1 })
      assertFolder(site.out, files)
      assert.equal(site.relay.cuts, 1)
      if (!name.includes('copies')) assert.ok(site.relay.bytes() < 6_000_000, `${site.relay.bytes()} bytes`)
    })
  })
}

test('an SSH server without compression is used without', async (t) => {
  const files = { 'a.csv': tableOf(1, 100_000) }
  const site = await siteMaker(t, { start: async (root) => ssh(await startRclone('sftp', root)) })(files)
  await site.download(site.urls)
  assertFolder(site.out, files)
})
