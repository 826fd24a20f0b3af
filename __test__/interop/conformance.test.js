'use strict'

// Every source against real servers.

const fs = require('node:fs')
const { ftp, http, sftp } = require('../..')
const { conformance } = require('../support/conformance.js')
const {
  NO_PURE_FTPD,
  OBEYING_PERMISSIONS: prefix,
  startApache,
  startNginx,
  startProftpd,
  startPureFtpd,
  startRclone,
  startSshd,
  startVsftpd,
} = require('../support/daemons/index.js')
const { fixture } = require('../support/util.js')
require('../support/ssh-home.js')

const ca = fs.readFileSync(fixture('ca.pem'))
const password = 'never-to-be-shown'
const withLogin = (url, user) => url.replace('//', `//${user}:${password}@`)

const HTTP = { missing: { code: 'ERR_HTTP_STATUS', status: 404 } }

for (const scheme of ['http', 'https']) {
  conformance(`nginx, ${scheme}`, {
    ...HTTP,
    async start(root) {
      const nginx = await startNginx(root)
      return { ...nginx, url: withLogin(nginx[scheme], 'me'), connect: () => http({ ca }) }
    },
  })
}

for (const [name, scheme, http2] of [
  ['http', 'http'],
  ['https', 'https'],
  ['HTTP/2', 'https', true],
]) {
  conformance(`Apache, ${name}`, {
    ...HTTP,
    async start(root) {
      const apache = await startApache(root, { http2 })
      return { ...apache, url: withLogin(apache[scheme], 'me'), connect: () => http({ ca }) }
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

// These read files as a user who is not root, and so need no `prefix`.
for (const [server, start, unavailable] of [
  ['ProFTPD', startProftpd],
  ['Pure-FTPd', startPureFtpd, NO_PURE_FTPD],
]) {
  for (const [name, protocol] of Object.entries({ plain: 'ftp', 'explicit TLS': 'ftpes' })) {
    conformance(`${server}, ${name}`, {
      ...FTP,
      unavailable,
      async start(root) {
        const daemon = await start(protocol, root, { password })
        return { ...daemon, url: withLogin(daemon.url, daemon.user), connect: () => ftp({ ca }) }
      },
    })
  }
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

conformance('ProFTPD, SFTP', {
  ...SFTP,
  async start(root) {
    const proftpd = await startProftpd('sftp', root, { password })
    return { ...proftpd, url: withLogin(proftpd.url, proftpd.user), connect: () => sftp({ hostKey: proftpd.hostKey }) }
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
