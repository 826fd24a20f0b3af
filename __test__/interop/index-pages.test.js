'use strict'

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { createPool, http } = require('../..')
const { workspace } = require('../support/cli.js')
const { LATER, LONG_AGO, makeRoot, siteMaker, statuses } = require('../support/conformance/site.js')
const {
  startApache,
  startCaddy,
  startLighttpd,
  startNginx,
  startPython,
  startRclone,
} = require('../support/daemons/index.js')
const { assertFolder, bytesOf, filesIn, range } = require('../support/util.js')

const apache = (options) => (root) =>
  startApache(root, {
    modules: ['autoindex', 'dir'],
    settings: `Options +Indexes\n${options && `IndexOptions ${options}`}`,
  })

const SERVERS = {
  nginx: (root) => startNginx(root, { settings: 'autoindex on; gzip on;' }),
  'nginx, with rounded sizes': (root) => startNginx(root, { settings: 'autoindex on; autoindex_exact_size off;' }),
  'Apache, plain': apache(''),
  'Apache, fancy': apache('FancyIndexing IconsAreLinks'),
  'Apache, table': apache('FancyIndexing HTMLTable'),
  Caddy: startCaddy,
  lighttpd: startLighttpd,
  Python: startPython,
  rclone: async (root) => {
    const rclone = await startRclone('http', root)
    return { ...rclone, http: rclone.url.replace('//', `//${rclone.user}:${rclone.password}@`) }
  },
}

const FILES = {
  'a.csv': 'a',
  'large.bin': bytesOf(1, 123_456),
  [`${'long'.repeat(30)}.csv`]: 'long',
  'é & <b> 100% #1?+;.txt': 'odd',
  'a:b': 'colon',
  'sub dir/v1.2/b.csv': 'b',
}
const UNDER_PUB = Object.fromEntries(Object.entries(FILES).map(([name, bytes]) => [`pub/${name}`, bytes]))
const DAY = 86_400_000

for (const [name, start] of Object.entries(SERVERS)) {
  const server = {
    async start(root) {
      const daemon = await start(root)
      return { ...daemon, url: daemon.http, connect: http }
    },
  }

  describe(name, () => {
    test('a tree is mirrored, and a rerun fetches only what has changed', async (t) => {
      const { download, url, root, out, put } = await siteMaker(t, server)({ ...UNDER_PUB, 'public/outside': 'no' })
      fs.mkdirSync(`${root}/pub/empty`)
      const mirror = async () =>
        statuses(await download([{ url: url('pub'), recursive: true }], { existing: 'overwrite' }))
      await mirror()
      assertFolder(out, FILES)
      put('pub/a.csv', 'A', LATER)
      const again = Object.entries(await mirror()).filter(([, status]) => status !== 'unchanged')
      assert.deepEqual(again, [['a.csv', 'downloaded']])
      assertFolder(out, { ...FILES, 'a.csv': 'A' })
    })

    test('sizes and times are exact, and files are chosen by them', async (t) => {
      const { download, url, out, put } = await siteMaker(t, server)(UNDER_PUB)
      const [pool, found] = [createPool(http(), 8), {}]
      for await (const { path, size, modified } of pool.list(url('pub/'))) found[path] = [size, modified]
      await pool.close()
      assert.deepEqual(
        found,
        Object.fromEntries(Object.entries(FILES).map(([path, bytes]) => [path, [bytes.length, LONG_AGO]])),
      )

      put('pub/new.bin', bytesOf(2, 123_456), new Date(Date.now() - DAY / 24))
      put('pub/newer.bin', bytesOf(2, 123_456), new Date())
      put('pub/smaller.bin', bytesOf(2, 123_455), new Date(Date.now() - DAY / 24))
      await download([{ url: url('pub/'), recursive: true, minSize: 123_456, minAge: 600_000, maxAge: 2 * DAY }])
      assert.deepEqual(filesIn(out), ['new.bin'])
    })
  })
}

for (const nonce of ['300', '0.05']) {
  test(`Apache's Digest login, with nonces that last ${nonce} s`, async (t) => {
    const files = Object.fromEntries(range(60).map((index) => [`a b${index}.txt`, `${index}`]))
    const [{ root }, { root: home }] = [
      makeRoot(t, files),
      makeRoot(t, { users: `me:files:${createHash('md5').update('me:files:pass:word').digest('hex')}\n` }),
    ]
    const daemon = await startApache(root, {
      modules: ['autoindex', 'dir', 'auth_digest', 'authn_core', 'authn_file', 'authz_user'],
      settings: `<Location />
        Options +Indexes
        AuthType Digest
        AuthName files
        AuthUserFile ${home}/users
        AuthDigestNonceLifetime ${Math.ceil(nonce)}
        Require valid-user
      </Location>`,
    })
    t.after(daemon.stop)
    const { run, out } = workspace(t)
    const pace = nonce < 1 ? ['--rate', '40/s'] : []
    assert.equal((await run('-r', daemon.http, '-u', 'me:pass:word', ...pace)).code, 0)
    assertFolder(out, files)
    assert.match((await run('-r', daemon.http, '-u', 'me:wrong')).stderr, /401/)
  })
}
