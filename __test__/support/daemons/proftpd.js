'use strict'

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const { fixture } = require('../util.js')
const { passwdLine } = require('./account.js')
const { LOOPBACK, freePorts } = require('./daemon.js')
const { makeKeyFile } = require('./sshd.js')
const { startUnpacked, unpacked } = require('./unpacked.js')

const TLS = `LoadModule mod_tls.c
  TLSEngine on
  TLSRequired on
  TLSProtocol TLSv1.2 TLSv1.3
  TLSECCertificateFile ${fixture('localhost.pem')}
  TLSECCertificateKeyFile ${fixture('key.pem')}`

const ownName = (flags) => execFileSync('id', [flags], { encoding: 'utf8' }).trim()

const sftpWith = (hostKeyFile) => `LoadModule mod_sftp.c
  SFTPEngine on
  SFTPHostKey ${hostKeyFile}
  SFTPAuthMethods password
  SFTPDHParamFile ${unpacked('etc/proftpd/dhparams.pem')}`

/**
 * Serves `root`, which all must be able to read, over `protocol`: 'ftp', 'ftpes' or 'sftp'. For SFTP, `hostKey` is the
 * line of the server's public key. `settings` go into the configuration as they are.
 */
async function startProftpd(protocol, root, options = {}) {
  const { host = LOOPBACK, prefix, env, user = 'tester', password = 'proftpd-password', settings = '' } = options
  const [port] = await freePorts(1)
  let key
  // On SIGTERM it sleeps for 0.4 s, which every test would wait for.
  const daemon = await startUnpacked('proftpd', { port, prefix, env, stopSignal: 'SIGKILL' }, (home, write) => {
    if (protocol === 'sftp') key = makeKeyFile(`${home}/host`)
    const users = write('passwd', passwdLine(user, password, root))
    // It refuses a file that others can read.
    fs.chmodSync(users, 0o600)
    const configuration = `ModulePath ${unpacked('usr/lib/proftpd')}
      ${protocol === 'ftpes' ? TLS : ''}
      ${protocol === 'sftp' ? sftpWith(key.file) : ''}
      ${settings}
      DefaultAddress ${host}
      Port ${port}
      SocketBindTight on
      UseIPv6 off
      UseReverseDNS off
      User ${ownName('-un')}
      Group ${ownName('-gn')}
      AuthOrder mod_auth_file.c
      AuthUserFile ${users}
      RequireValidShell off
      UseFtpUsers off
      PidFile ${home}/pid
      ScoreboardFile ${home}/scoreboard
      SystemLog ${home}/log
      WtmpLog off
      ControlsEngine off
      DelayEngine off
      DelayTable none
      <Limit ${options.isWritable ? '' : 'WRITE'} SITE_CHMOD>
        DenyAll
      </Limit>\n`
    return ['--nodaemon', '--quiet', '--config', write('proftpd.conf', configuration)]
  })
  const folder = protocol === 'sftp' ? root : ''
  return { ...daemon, user, password, hostKey: key?.public, url: `${protocol}://${host}:${port}${folder}` }
}

module.exports = { startProftpd }
