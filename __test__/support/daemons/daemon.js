'use strict'

// Runs a real server on a free port, with a configuration of its own.

const { spawn } = require('node:child_process')
const { once } = require('node:events')
const fs = require('node:fs')
const net = require('node:net')
const os = require('node:os')
const path = require('node:path')
const { until } = require('../util.js')

const LOOPBACK = '127.0.0.1'

/** A `prefix` under which a server cannot read what permissions forbid, even if the tests run as root. */
const OBEYING_PERMISSIONS =
  process.getuid?.() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search', '--inh-caps=-all'] : []

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, LOOPBACK))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => server.address().port)
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

function childrenOf(pid) {
  try {
    return fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number)
  } catch (error) {
    if (error.code === 'ENOENT' && !fs.existsSync(`/proc/${pid}`)) return []
    throw error
  }
}

const descendantsOf = (pid) => childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)])

/**
 * `configure` gets a folder for the server's own files, and returns its arguments. `prefix` is a command that becomes
 * the server, such as `['ip', 'netns', 'exec', name]`. `env` gives its further environment, from the same arguments.
 * `stopSignal` ends it.
 */
async function startDaemon(command, { port, prefix = [], env, stopSignal = 'SIGTERM' }, configure) {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), 'pooled-download-server-'))
  const write = (name, text) => {
    fs.writeFileSync(path.join(home, name), text)
    return path.join(home, name)
  }
  const [program, ...args] = [...prefix, command, ...configure(home, write)]
  const child = spawn(program, args, {
    stdio: ['ignore', 'inherit', 'inherit'],
    env: { ...process.env, ...env?.(home, write) },
  })
  await once(child, 'spawn')
  const kill = () => child.kill(stopSignal)
  process.once('exit', kill)
  const listening = `:${port.toString(16).toUpperCase().padStart(4, '0')} 00000000:0000 0A`
  // Asking the kernel, not connecting, leaves the server's count of clients at zero.
  await until(() => {
    if (child.exitCode !== null) throw new Error(`${command} exited with ${child.exitCode}`)
    return fs.readFileSync(`/proc/${child.pid}/net/tcp`, 'utf8').includes(listening)
  })
  return {
    port,
    pid: child.pid,
    sessions: () => childrenOf(child.pid),
    killSession() {
      const [session] = childrenOf(child.pid)
      for (const pid of [...descendantsOf(session).reverse(), session]) process.kill(pid, 'SIGKILL')
    },
    async stop() {
      process.off('exit', kill)
      if (kill()) await once(child, 'exit')
      fs.rmSync(home, { recursive: true })
    },
  }
}

module.exports = { LOOPBACK, OBEYING_PERMISSIONS, freePorts, startDaemon }
