'use strict'

// The servers, the network, and a stopwatch for whole processes.

const { execFile } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { promisify } = require('node:util')
const { median } = require('../measure.js')
const { ROOT, range, startVsftpd } = require('../support.js')
const { HOSTS, startNetwork } = require('./network.js')
const { PORTS, startNginx } = require('./nginx.js')
const { startSsh } = require('./ssh.js')
const { compile, run, temporaryFolder } = require('./system.js')

/** @typedef {Awaited<ReturnType<typeof startRig>>} Rig */

/** The calls for which a network disk asks its server. */
const DISK_CALLS = 'openat,linkat,rename,renameat,renameat2,fsetxattr,fsync,fdatasync,syncfs'

/** @param {number} ms what each of those calls takes */
const slowDisk = (ms) =>
  `strace -f -qq --seccomp-bpf -o /dev/null -e trace=${DISK_CALLS} -e inject=${DISK_CALLS}:delay_enter=${ms}ms`.split(
    ' ',
  )

/** @param {number} rtt milliseconds */
async function startRig(rtt) {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) {
    throw new Error('Every part but `callbacks` makes network namespaces, which needs Linux and root')
  }
  const disks = { tmpfs: temporaryFolder('/dev/shm'), disk: temporaryFolder(path.join(ROOT, 'target')) }
  const [home, served] = [`${disks.tmpfs}/home`, `${disks.tmpfs}/served`]
  for (const folder of [home, served]) fs.mkdirSync(folder)
  // The servers keep their own files there, which are then removed with the rest.
  process.env.TMPDIR = disks.tmpfs

  const stopwatch = compile('stopwatch', disks.disk)
  const { near, far, lay } = await startNetwork(compile('delay', disks.disk), rtt)
  const nginx = await startNginx(served, home, near)
  const ssh = await startSsh(home, HOSTS[0], near)
  const ftp = await startVsftpd(served, { host: HOSTS[0], prefix: near })

  const connectMs = () =>
    1000 * Number(run(...far, 'curl', '-qsIo/dev/null', '--noproxy', '*', '-w%{time_connect}', `http://${HOSTS[0]}`))

  return {
    disks,
    home,
    served,
    ca: nginx.ca,
    bareClient: compile('bare-client', disks.disk),
    takeRefusals: nginx.takeRefusals,
    layLink: lay,
    facts: {
      measuredRtt: median(range(5).map(connectMs)),
      disk: run('findmnt', '-fno', 'FSTYPE', '-T', disks.disk).trim(),
    },

    /**
     * The URL of the served folder.
     * @param {import('../types.js').Protocol} protocol
     * @param {number} hostIndex only nginx listens on more than the first
     */
    rootUrl(protocol, hostIndex) {
      if (protocol === 'sftp') return `${ssh.origin}${served}`
      if (protocol === 'ftp') return ftp.url
      return new URL(`${protocol === 'http' ? 'http' : 'https'}://${HOSTS[hostIndex]}:${PORTS[protocol]}`).origin
    },

    /**
     * @param {import('../types.js').Command} command
     * @param {{ distant?: boolean, diskMs?: number, limitMs: number }} options
     * @returns {Promise<import('../types.js').Reading>}
     */
    async time(command, { distant, diskMs, limitMs }) {
      const timed = diskMs ? [...slowDisk(diskMs), ...command] : command
      const [program, ...args] = [...(distant ? far : near), stopwatch, limitMs, ...timed].map(String)
      // No proxies, no settings of the real user's, and no certificate bundles to read at start-up.
      const env = { PATH: process.env.PATH, HOME: home }
      const { stdout, stderr } = await promisify(execFile)(program, args, { cwd: home, env, maxBuffer: 2 ** 26 })
      const reading = JSON.parse(stdout)
      // On loopback, both ends of each connection are in the one namespace.
      return { ...reading, sockets: Math.ceil(reading.sockets / (distant ? 1 : 2)), output: stderr }
    },

    stop: () => Promise.all([nginx, ssh, ftp].map((server) => server.stop())),
  }
}

module.exports = { startRig }
