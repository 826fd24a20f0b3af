'use strict'

// How each peer is called. Every one is quiet, checks the server's identity, and fails on an error status.
// What tunes it for a workload is beside that workload.

const fs = require('node:fs')
const path = require('node:path')
const { run } = require('../rig/system.js')

/**
 * @typedef {import('../types.js').Job} Job
 * @typedef {import('../types.js').Contender} Contender
 */

/** @param {string} text */
const words = (text) => text.split(' ').filter(Boolean)

/**
 * The path in an FTP URL starts at the folder that the login leads to.
 * @param {URL} url
 */
const remotePath = ({ protocol, pathname }) => (protocol === 'ftp:' ? pathname.slice(1) : pathname)

/**
 * Gives a function that makes the peer as it comes or, from a name and settings, a tuned one.
 * @param {string} tool
 * @param {string} defaultName
 * @param {(job: Job, settings: string) => import('../types.js').Command} command
 * @returns {(name?: string, settings?: string) => Contender}
 */
const peer =
  (tool, defaultName, command) =>
  (name = defaultName, settings = '') => ({
    name,
    tool,
    kind: settings ? 'tuned' : 'default',
    command: (job) => command(job, settings),
  })

const curl = peer('curl', 'curl -Z', ({ urls, list, out, ca, rerun }, settings) => {
  const common = `fail\nremote-name-all\ncacert ${ca}\noutput-dir ${out}\n`
  // A condition holds for a whole group of URLs, so each needs a group of its own.
  const conditional = (/** @type {string} */ url) =>
    `${common}remote-time\ntime-cond ${out}/${path.basename(url)}\nurl ${url}\n`
  const config = rerun ? urls.map(conditional).join('next\n') : common + urls.map((url) => `url ${url}\n`).join('')
  fs.writeFileSync(`${list}.curl`, config)
  return ['curl', '-q', '--no-progress-meter', '--parallel', ...words(settings), '--config', `${list}.curl`]
})

/** @param {Contender} contender @returns {Contender} */
const thenSync = (contender) => ({
  ...contender,
  name: `${contender.name}, then sync`,
  command: (job) => ['sh', '-c', '"$@" && sync', '-', ...contender.command(job)],
})

const wget2 = peer('wget2', 'wget2', ({ list, out, ca, rerun }, settings) => [
  ...['wget2', '--no-config', '-q', `--ca-certificate=${ca}`, ...(rerun ? ['-N'] : [])],
  ...words(settings && `--no-robots --no-hsts --no-hpkp --no-ocsp --no-xattr --no-tcp-fastopen ${settings}`),
  ...['-P', out, '-i', list],
])

const aria2 = peer('aria2', 'aria2', ({ list, out, ca }, settings) => [
  ...['aria2c', '--no-conf', '-q', `--ca-certificate=${ca}`],
  ...words(settings && `--file-allocation=none --auto-save-interval=0 --async-dns=false ${settings}`),
  ...['-d', out, '-i', list],
])

/** The settings are JSON: `concurrency`, and the options of an `Agent`. */
const undici = peer('undici', 'undici', ({ list, out, ca }, settings) => [
  ...[process.execPath, require.resolve('../programs/undici.mjs'), list, out, ca, settings],
])

const rclone = peer('rclone', 'rclone', ({ urls, list, folderUrl, out, home, ca }, settings) => {
  const url = new URL(folderUrl ?? urls[0])
  const { protocol, username, hostname, port, origin } = url
  /** @type {Record<string, () => string>} */
  const remotes = {
    'http:': () => `:http,url='${origin}'`,
    'https:': () => `:http,url='${origin}'`,
    'ftp:': () => `:ftp,host=${hostname},port=${port},user=anonymous,pass=${run('rclone', 'obscure', 'guest').trim()}`,
    // rclone finds out once that the server has no shell, and then keeps that in its configuration.
    'sftp:': () =>
      `:sftp,host=${hostname},port=${port},user=${username},shell_type=none,` +
      `key_file=${home}/.ssh/id_ed25519,known_hosts_file=${home}/.ssh/known_hosts`,
  }
  const start = ['rclone', 'copy', '-q', '--config=', `--ca-cert=${ca}`, ...words(settings)]
  const source = `${remotes[protocol]()}:${remotePath(url)}`
  if (folderUrl || urls.length === 1) return [...start, source, out]
  fs.writeFileSync(`${list}.rclone`, urls.map((each) => path.basename(each)).join('\n'))
  return [...start, '--no-traverse', `--files-from=${list}.rclone`, `${path.dirname(source)}/`, out]
})

/**
 * The settings are commands, of which the last is the start of the one that downloads.
 * @param {string} sshFlags
 */
const lftpWith = (sshFlags) =>
  peer('lftp', 'lftp', ({ urls, folderUrl, out, home, ca }, settings) => {
    const url = new URL(folderUrl ?? urls[0])
    const { protocol, username, host } = url
    const script = [
      'set cmd:fail-exit yes',
      `set sftp:connect-program "ssh -a -x -F ${home}/ssh_config${settings && ' -c aes128-gcm@openssh.com'}${sshFlags}"`,
      `set ssl:ca-file ${ca}`,
      // The empty password keeps it from asking for one.
      `open ${username && `-u ${username},`} ${protocol}//${host}`,
      `lcd ${out}`,
      folderUrl ? `${settings || 'mirror'} ${remotePath(url)} .` : `${settings || 'get'} ${remotePath(url)}`,
    ]
    return ['lftp', '--norc', '-c', script.join('; ')]
  })

const [lftp, lftpCompressed] = [lftpWith(''), lftpWith(' -C')]

const rcloneMove = (/** @type {Contender} */ copy = rclone()) => ({
  ...copy,
  name: copy.name.replace('rclone', 'rclone move'),
  command: (/** @type {Job} */ job) => copy.command(job).map((word) => (word === 'copy' ? 'move' : word)),
})

const openssh = peer('sftp', 'OpenSSH', ({ urls, out, home }, settings) => {
  const { username, hostname, port, pathname } = new URL(urls[0])
  return [
    'sftp',
    '-q',
    '-F',
    `${home}/ssh_config`,
    '-P',
    port,
    ...words(settings),
    `${username}@${hostname}:${pathname}`,
    out,
  ]
})

/** @type {Record<string, string>} */
const VERSION_COMMANDS = {
  curl: 'curl --version',
  wget2: 'wget2 --version',
  aria2: 'aria2c --version',
  rclone: 'rclone version',
  lftp: 'lftp --version',
  sftp: 'ssh -V',
  nginx: '/usr/sbin/nginx -v',
  vsftpd: '/usr/sbin/vsftpd -v 0>&1',
}

/**
 * Also fails early for a program that is missing, and brings the others into the page cache.
 * @param {string[]} tools
 */
const versionsOf = (tools) =>
  tools.flatMap((tool) => {
    if (tool === 'undici') return `undici ${require('undici/package.json').version}`
    if (!VERSION_COMMANDS[tool]) return []
    const version = run('sh', '-c', `(${VERSION_COMMANDS[tool]}) 2>&1`).match(/\d+\.\d[\w.]*/)
    return `${tool === 'sftp' ? 'OpenSSH' : tool} ${version}`
  })

module.exports = { aria2, curl, lftp, lftpCompressed, openssh, rclone, rcloneMove, thenSync, undici, versionsOf, wget2 }
