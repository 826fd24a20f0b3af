'use strict'

// Emptying a folder on each real server that may be written to.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { ftp, sftp } = require('../..')
const { LATER, siteMaker } = require('../support/conformance/site.js')
const daemons = require('../support/daemons/index.js')
const { assertFolder, filesIn, rejectionOf } = require('../support/util.js')
require('../support/ssh-home.js')

const {
  NO_PURE_FTPD,
  OBEYING_PERMISSIONS: prefix,
  startProftpd,
  startPureFtpd,
  startRclone,
  startSshd,
  startVsftpd,
} = daemons
const isWritable = true
const VSFTPD = {
  write_enable: 'YES',
  anon_other_write_enable: 'YES',
  anon_mkdir_write_enable: 'YES',
  anon_umask: '022',
}

const SERVERS = {
  OpenSSH: async (root) => {
    const sshd = await startSshd({ settings: `ForceCommand ${prefix.join(' ')} /usr/lib/openssh/sftp-server` })
    return { ...sshd, url: sshd.url + root }
  },
  'ProFTPD, SFTP': (root) => startProftpd('sftp', root, { isWritable }),
  'rclone, SFTP': (root) => startRclone('sftp', root, { isWritable, prefix }),
  vsftpd: (root) => startVsftpd(root, { settings: VSFTPD, prefix }),
  ProFTPD: (root) => startProftpd('ftp', root, { isWritable }),
  'Pure-FTPd': (root) => startPureFtpd('ftp', root),
  'rclone, FTP': (root) => startRclone('ftp', root, { isWritable, prefix }),
}

const FILES = { 'a.csv': 'a', 'sub/é b.csv': 'b' }
const stillFor = 100

async function inbox(t, start) {
  const server = {
    async start(root) {
      const { user, password, hostKey, login, ...daemon } = await start(root)
      const overSsh = () => sftp({ user, password, hostKey, privateKey: login?.privateKey })
      return { ...daemon, connect: hostKey ? overSsh : () => ftp({ user, password }) }
    },
  }
  const site = await siteMaker(t, server)({ 'out/a.csv': 'a', 'out/sub/é b.csv': 'b', 'out/c.txt': 'c' })
  for (const folder of ['', 'out', 'out/sub']) fs.chmodSync(`${site.root}/${folder}`, 0o777)
  const empty = (options) =>
    site.download([{ url: site.url('out'), recursive: true, include: '*.csv' }], { stillFor, ...options })
  return { ...site, empty }
}

for (const [name, start] of Object.entries(SERVERS)) {
  describe(name, { skip: name === 'Pure-FTPd' && NO_PURE_FTPD }, () => {
    test('removeSource removes what was saved, and a rerun finishes what was refused', async (t) => {
      const { empty, root, out } = await inbox(t, start)
      fs.chmodSync(`${root}/out/sub`, 0o555)
      const { errors } = await rejectionOf(empty({ removeSource: true, stopOnError: false }))
      assert.deepEqual(
        errors.map(({ item, cause }) => [item.path, cause.code]),
        [['sub/é b.csv', 'ERR_NOT_REMOVED']],
      )
      assertFolder(out, FILES)
      fs.chmodSync(`${root}/out/sub`, 0o777)
      await empty({ removeSource: true })
      assertFolder(out, FILES)
      assert.deepEqual(filesIn(root), ['out/c.txt'])
    })

    test('moveSourceTo keeps paths, replaces nothing, and does not fetch its own folder', async (t) => {
      const { empty, root, out, put } = await inbox(t, start)
      await empty({ moveSourceTo: 'done/today' })
      put('out/a.csv', 'next', LATER)
      await empty({ moveSourceTo: 'done/today', existing: 'keep-both' })
      const all = { ...FILES, 'a.2021-03-04T050607Z.csv': 'next' }
      assertFolder(out, all)
      assertFolder(`${root}/out/done/today`, all)
      put('out/sub/d.csv', 'd')
      fs.rmSync(`${root}/out/done`, { recursive: true })
      await empty({ moveSourceTo: '../archive' })
      assertFolder(root, { 'out/c.txt': 'c', 'archive/sub/d.csv': 'd' })
    })
  })
}
