'use strict'

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const { LOOPBACK, freePorts, startDaemon } = require('./daemon.js')

/**
 * Serves `root` over `protocol`, 'http', 'ftp' or 'sftp', with the rclone that is on PATH. For SFTP, `hostKey` is the line of
 * the server's public key. `flags` are further arguments.
 */
async function startRclone(protocol, root, options = {}) {
  const { host = LOOPBACK, prefix, user = 'tester', password = 'rclone-password', flags = [] } = options
  const [port] = await freePorts(1)
  let hostKey
  const daemon = await startDaemon('rclone', { port, prefix }, (home, write) => {
    const args = ['serve', protocol, root, `--addr=${host}:${port}`, `--user=${user}`, `--pass=${password}`]
    args.push(`--config=${write('rclone.conf', '')}`, `--cache-dir=${home}`, '--log-level=EMERGENCY')
    // Without its cache of listings, it sees at once what a test changes.
    args.push(`--read-only=${!options.isWritable}`, '--copy-links', '--dir-cache-time=0')
    if (protocol === 'sftp') {
      execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', `${home}/host`])
      hostKey = fs.readFileSync(`${home}/host.pub`, 'utf8').trim()
      args.push(`--key=${home}/host`, '--authorized-keys=')
    }
    return [...args, ...flags]
  })
  return { ...daemon, user, password, hostKey, url: `${protocol}://${host}:${port}` }
}

module.exports = { startRclone }
