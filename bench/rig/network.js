'use strict'

// Two network namespaces and a slow link between them. Neither has a route to anywhere else.

const { spawn } = require('node:child_process')
const { randomBytes } = require('node:crypto')
const { once } = require('node:events')
const { atExit, run } = require('./system.js')

/** From the block that is reserved for examples. */
const HOSTS = ['192.0.2.1', '192.0.2.2', '192.0.2.3']
const CLIENT = '192.0.2.100'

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
 */
function bringUp(prefix, addresses) {
  for (const address of addresses) run(...prefix, 'ip', 'address', 'add', `${address}/24`, 'dev', 'link0')
  run(...prefix, 'ip', 'link', 'set', 'link0', 'mtu', 1500, 'txqueuelen', 10_000, 'up')
}

/**
 * Gives the prefixes that run a command beside the servers, and a round trip away from them.
 * @param {string} delayProgram
 * @param {number} rtt milliseconds
 */
async function startNetwork(delayProgram, rtt) {
  const [server, client] = [addNamespace('server'), addNamespace('client')]
  const link = spawn(delayProgram, [server.file, client.file, String(Math.round(rtt * 500))], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  atExit(() => link.kill())
  link.on('exit', (code, signal) => {
    throw new Error(`The link between the namespaces ended with ${signal ?? code}`)
  })
  await once(link.stdout, 'data')
  link.stdout.destroy()
  link.unref()
  bringUp(server.prefix, HOSTS)
  bringUp(client.prefix, [CLIENT])
  return { near: server.prefix, far: client.prefix }
}

module.exports = { HOSTS, startNetwork }
