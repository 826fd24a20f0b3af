'use strict'

const fs = require('node:fs')
const { startSshd } = require('../support.js')
const { run } = require('./system.js')

/**
 * Starts OpenSSH, and sets up `home` as that of a user who has logged in to it before.
 * @param {string} home
 * @param {string} host
 * @param {string[]} prefix
 */
async function startSsh(home, host, prefix) {
  const { port, login, stop } = await startSshd({ host, prefix, settings: 'ForceCommand internal-sftp' })
  const [key, knownHosts] = [`${home}/.ssh/id_ed25519`, `${home}/.ssh/known_hosts`]
  fs.mkdirSync(`${home}/.ssh`)
  fs.writeFileSync(key, login.privateKey, { mode: 0o600 })
  fs.writeFileSync(knownHosts, run(...prefix, 'ssh-keyscan', '-p', port, host))
  // OpenSSH ignores HOME, and so is given this file with -F.
  fs.writeFileSync(`${home}/ssh_config`, `IdentityFile ${key}\nUserKnownHostsFile ${knownHosts}\nBatchMode yes\n`)
  return { stop, origin: `sftp://${login.username}@${host}:${port}` }
}

module.exports = { startSsh }
