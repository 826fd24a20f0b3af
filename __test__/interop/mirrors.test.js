'use strict'

// The command line mirrors a tree from Apache, ProFTPD and Pure-FTPd.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { workspace } = require('../support/cli.js')
const { AWKWARD } = require('../support/conformance/files.js')
const { LONG_AGO, encodePath, makeRoot } = require('../support/conformance/site.js')
const { NO_PURE_FTPD, startApache, startProftpd, startPureFtpd } = require('../support/daemons/index.js')
const { assertFolder, bytesOf, fixture, range, tempDir } = require('../support/util.js')
require('../support/ssh-home.js')

const TREE = Object.fromEntries([
  ['.hidden', 'hidden'],
  ['one/two/three/large.bin', bytesOf('large', 5 * 2 ** 20)],
  ...Object.entries(AWKWARD).map(([name, bytes]) => [`odd names/${name}`, bytes]),
  ...range(60).map((index) => [`${index % 4}/${index % 15}.bin`, bytesOf(index, 1000 + index)]),
])
const NAMES = Object.keys(TREE)

// Far from UTC, so that a local time which is taken for UTC shows.
const env = { TZ: 'JST-9' }

/** A first run saves the tree, and a second receives none of it. */
async function assertMirrors({ run, out }, args) {
  const none = { downloaded: 0, unchanged: 0 }
  for (const expected of [{ downloaded: NAMES.length }, { unchanged: NAMES.length }]) {
    const { code, stdout, stderr } = await run(...args, '--cacert', fixture('ca.pem'), '--retries', '0', '--json')
    assert.equal(code, 0, stderr)
    const { downloaded, unchanged, bytes } = JSON.parse(stdout)
    assert.deepEqual({ downloaded, unchanged }, { ...none, ...expected })
    if (unchanged) assert.equal(bytes, 0)
    assertFolder(out, TREE)
    for (const name of NAMES)
      assert.equal(Math.floor(fs.statSync(path.join(out, name)).mtimeMs / 1000), LONG_AGO / 1000)
  }
}

for (const [name, start, protocols, skip] of [
  ['ProFTPD', startProftpd, ['ftp', 'ftpes', 'sftp']],
  ['Pure-FTPd', startPureFtpd, ['ftp', 'ftpes'], NO_PURE_FTPD],
]) {
  for (const protocol of protocols) {
    test(`-r mirrors a tree from ${name}, over ${protocol}`, { skip }, async (t) => {
      const { url, user, password, hostKey, stop } = await start(protocol, makeRoot(t, TREE).root, { env })
      t.after(stop)
      const trust = hostKey ? ['--host-key', hostKey] : []
      await assertMirrors(workspace(t), ['-r', `${url}/`, '-u', `${user}:${password}`, ...trust])
    })
  }
}

for (const [scheme, version] of [
  ['http', 'HTTP/1.1'],
  ['https', 'HTTP/1.1'],
  ['https', 'HTTP/2.0'],
]) {
  test(`a list with paths mirrors a tree from Apache, over ${scheme} with ${version}`, async (t) => {
    const log = path.join(tempDir(t), 'log')
    const options = { env, http2: version === 'HTTP/2.0', settings: `CustomLog ${log} %H` }
    const apache = await startApache(makeRoot(t, TREE).root, options)
    t.after(apache.stop)
    const space = workspace(t)
    space.write('list', NAMES.map((name) => `${apache[scheme]}/${encodePath(name)}\n  out=${name}\n`).join(''))
    await assertMirrors(space, ['-i', 'list'])
    assert.deepEqual(new Set(fs.readFileSync(log, 'utf8').trim().split('\n')), new Set([version]))
  })
}
