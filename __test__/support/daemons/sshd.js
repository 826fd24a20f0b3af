'use strict'

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const os = require('node:os')
const { LOOPBACK, freePorts, startDaemon } = require('./daemon.js')

/** Writes a new key to `file`, and its public half beside it. `flags` are for ssh-keygen. */
function makeKeyFile(file, type = 'ed25519', flags = []) {
  const size = type === 'rsa' ? ['-b', '2048'] : []
  execFileSync('ssh-keygen', ['-q', '-t', type, ...size, '-N', '', '-C', '', '-f', file, ...flags])
  return { file, private: fs.readFileSync(file), public: fs.readFileSync(`${file}.pub`, 'utf8').trim() }
}

/**
 * Serves the whole file system, to be read by this user with the key in `login`, which is in the form that ssh2 takes.
 * `settings` go into the configuration as they are. `sftpPrefix` is a command that the SFTP server runs under.
 */
async function startSshd({ host = LOOPBACK, prefix, settings = '', hostKeyTypes = ['ed25519'], sftpPrefix } = {}) {
  const [port] = await freePorts(1)
  const login = { host, port, username: os.userInfo().username }
  // The service's own start-up would make this folder, which sshd needs when it runs as root.
  if (process.getuid() === 0) fs.mkdirSync('/run/sshd', { recursive: true })
  let hostKeys, authorized, log
  const daemon = await startDaemon('/usr/sbin/sshd', { port, prefix }, (home, write) => {
    hostKeys = hostKeyTypes.map((type) => makeKeyFile(`${home}/host-${type}`, type))
    const user = makeKeyFile(`${home}/user`)
    login.privateKey = user.private
    login.hostVerifier = (key) => hostKeys.some((own) => own.public.endsWith(` ${key.toString('base64')}`))
    authorized = write('authorized_keys', `${user.public}\n`)
    log = write('log', '')
    const server = sftpPrefix ? `${sftpPrefix.join(' ')} /usr/lib/openssh/sftp-server` : 'internal-sftp'
    const configuration = `${settings}
      ListenAddress ${host}:${port}
      ${hostKeys.map(({ file }) => `HostKey ${file}`).join('\n')}
      AuthorizedKeysFile ${authorized}
      PasswordAuthentication no
      KbdInteractiveAuthentication no
      PermitUserRC no
      PidFile none
      StrictModes no
      LogLevel FATAL
      Subsystem sftp internal-sftp
      ForceCommand ${server} -R`
    return ['-D', '-E', log, '-f', write('sshd_config', configuration)]
  })
  return {
    ...daemon,
    login,
    url: `sftp://${login.username}@${host}:${port}`,
    hostKey: hostKeys[0].public,
    hostKeys: hostKeys.map((key) => key.public),
    authorize: (publicKey) => fs.appendFileSync(authorized, `${publicKey}\n`),
    log: () => fs.readFileSync(log, 'utf8'),
  }
}

module.exports = { makeKeyFile, startSshd }
