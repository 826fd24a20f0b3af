'use strict'

// Two network namespaces and a slow link between them. Neither has a route to anywhere else.

const { spawn } = require('node:child_process')
const { randomBytes } = require('node:crypto')
const { once } = require('node:events')
const { atExit, run } = require('./system.js')

/** From the block that is reserved for examples. */
const HOSTS = ['192.0.2.1', '192.0.2.2', '192.0.2.3']
const CLIENT = '192.0.2.100'
const NETWORK = '192.0.2.0/24'

/** @typedef {import('../types.js').Link} Link */

/** @param {string} role */
function addNamespace(role) {
  const name = `pooled-download-${role}-${randomBytes(6).toString('hex')}`
  run('ip', 'netns', 'add', name)
  atExit(() => run('ip', 'netns', 'delete', name))
  const file = `/run/netns/${name}`
  const prefix = ['nsenter', `--net=${file}`]
  run(...prefix, 'ip', 'link', 'set', 'lo', 'up')
  // Otherwise a contender would start from what TCP learnt about the link during the one before.
  run(...prefix, 'sysctl', 'net.ipv4.tcp_no_metrics_save=1')
  return { file, prefix }
}

/**
 * @param {string[]} prefix
 * @param {string[]} addresses
 * @param {Link} link
 */
function bringUp(prefix, addresses, { megabits, loss }) {
  for (const address of addresses) run(...prefix, 'ip', 'address', 'add', `${address}/24`, 'dev', 'link0')
  // What is lost must be one segment, and not a whole train of them.
  const segments = loss ? ['gso_max_segs', 1] : []
  run(...prefix, 'ip', 'link', 'set', 'link0', 'mtu', 1500, 'txqueuelen', 10_000, ...segments, 'up')
  run(...prefix, 'ip', 'route', 'replace', NETWORK, 'dev', 'link0', 'congctl', megabits ? 'cubic' : 'bbr')
}

/**
 * Gives the prefixes that run a command beside the servers, and a round trip away from them.
 * @param {string} delayProgram
 * @param {number} rtt milliseconds
 */
async function startNetwork(delayProgram, rtt) {
  const [server, client] = [addNamespace('server'), addNamespace('client')]
  /** @type {import('node:child_process').ChildProcess | undefined} */
  let carrier
  atExit(() => carrier?.kill())

  /**
   * Replaces the link. The servers keep their sockets while their addresses are gone.
   * @param {Link} link
   */
  async function lay(link) {
    if (carrier) {
      carrier.removeAllListeners('exit').ref()
      carrier.kill()
      await once(carrier, 'exit')
    }
    const settings = [Math.round(rtt * 500), link.megabits ?? 0, link.loss ?? 0].map(String)
    const started = spawn(delayProgram, [server.file, client.file, ...settings], {
      stdio: ['ignore', 'pipe', 'inherit'],
    })
    carrier = started.on('exit', (code, signal) => {
      throw new Error(`The link between the namespaces ended with ${signal ?? code}`)
    })
    await once(started.stdout, 'data')
    started.stdout.destroy()
    started.unref()
    bringUp(server.prefix, HOSTS, link)
    bringUp(client.prefix, [CLIENT], link)
  }
  await lay({})
  return { near: server.prefix, far: client.prefix, lay }
}

module.exports = { HOSTS, startNetwork }
