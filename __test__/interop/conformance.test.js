'use strict'

// Every source against real servers.

const fs = require('node:fs')
const { ftp, http, sftp } = require('../..')
const { conformance } = require('../support/conformance.js')
const {
  OBEYING_PERMISSIONS: prefix,
  startNginx,
  startRclone,
  startSshd,
  startVsftpd,
} = require('../support/daemons/index.js')
const { fixture } = require('../support/util.js')
require('../support/ssh-home.js')

const ca = fs.readFileSync(fixture('ca.pem'))
const password = 'never-to-be-shown'
const withLogin = (url, user) => url.replace('//', `//${user}:${password}@`)

for (const scheme of ['http', 'https']) {
  conformance(`nginx, ${scheme}`, {
    missing: { code: 'ERR_HTTP_STATUS', status: 404 },
    async start(root) {
      const nginx = await startNginx(root)
      return { ...nginx, url: withLogin(nginx[scheme], 'me'), connect: () => http({ ca }) }
    },
  })
}

const FTP = { lists: true, missing: { code: 'ERR_FTP_STATUS', status: 550 } }

for (const [name, options] of Object.entries({
  plain: {},
  'explicit TLS 1.3': { tls: 'explicit' },
  'implicit TLS 1.2': { tls: 'implicit', tlsVersion: 'TLSv1.2' },
})) {
  conformance(`vsftpd, ${name}`, {
    ...FTP,
    async start(root) {
      const vsftpd = await startVsftpd(root, { ...options, password, prefix })
      return { ...vsftpd, url: withLogin(vsftpd.url, 'anonymous'), connect: () => ftp({ ca }) }
    },
  })
}

const RCLONE_CANNOT = {
  'link loops end': 'rclone shows a link as a folder, and does not tell where it leads',
  'an unreadable folder is a failure, and the rest arrives': 'rclone lists it as empty',
}

conformance('rclone, FTP', {
  lists: true,
  missing: { code: 'ERR_FTP_STATUS', status: 551 },
  skip: RCLONE_CANNOT,
  async start(root) {
    const rclone = await startRclone('ftp', root, { password, prefix })
    return { ...rclone, url: withLogin(rclone.url, rclone.user), connect: () => ftp() }
  },
})

const SFTP = { lists: true, missing: { code: 'ERR_SFTP_STATUS', status: 2 } }

conformance('OpenSSH', {
  ...SFTP,
  async start(root) {
    const sshd = await startSshd({ sftpPrefix: prefix })
    const { hostKey, login } = sshd
    return { ...sshd, url: sshd.url + root, connect: () => sftp({ hostKey, privateKey: login.privateKey }) }
  },
})

conformance('rclone, SFTP', {
  ...SFTP,
  skip: RCLONE_CANNOT,
  async start(root) {
    const rclone = await startRclone('sftp', root, { password, prefix })
    return { ...rclone, url: withLogin(rclone.url, rclone.user), connect: () => sftp({ hostKey: rclone.hostKey }) }
  },
})
