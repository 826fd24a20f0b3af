'use strict'

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const os = require('node:os')
const { LOOPBACK, freePorts, startDaemon } = require('./daemon.js')

async function startSshd({ host = LOOPBACK, prefix } = {}) {
  const [port] = await freePorts(1)
  const login = { host, port, username: os.userInfo().username }
  // The service's own start-up would make this folder, which sshd needs when it runs as root.
  if (process.getuid() === 0) fs.mkdirSync('/run/sshd', { recursive: true })
  const daemon = await startDaemon('/usr/sbin/sshd', { port, prefix }, (home, write) => {
    for (const key of ['host', 'user'])
      execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', `${home}/${key}`])
    login.privateKey = fs.readFileSync(`${home}/user`)
    const hostKey = fs.readFileSync(`${home}/host.pub`, 'utf8').split(' ')[1]
    login.hostVerifier = (key) => key.toString('base64') === hostKey
    const settings = `ListenAddress ${host}:${port}
      HostKey ${home}/host
      AuthorizedKeysFile ${home}/user.pub
      PasswordAuthentication no
      KbdInteractiveAuthentication no
      PidFile none
      StrictModes no
      LogLevel FATAL
      Subsystem sftp internal-sftp
      ForceCommand internal-sftp -R`
    return ['-D', '-e', '-f', write('sshd_config', settings)]
  })
  return { ...daemon, login }
}

module.exports = { startSshd }
