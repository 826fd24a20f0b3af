'use strict'

// Real servers from the system's packages, each on a free loopback port with a configuration of its own.

const { execFileSync, spawn } = require('node:child_process')
const { once } = require('node:events')
const fs = require('node:fs')
const net = require('node:net')
const os = require('node:os')
const path = require('node:path')
const { fixture, until } = require('./util.js')

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, '127.0.0.1'))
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

/** `configure` gets a folder for the server's own files, and returns its arguments. */
async function startDaemon(command, port, configure) {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), 'pooled-download-server-'))
  const write = (name, text) => {
    fs.writeFileSync(path.join(home, name), text)
    return path.join(home, name)
  }
  const child = spawn(`/usr/sbin/${command}`, configure(home, write), { stdio: ['ignore', 'inherit', 'inherit'] })
  await once(child, 'spawn')
  const kill = () => child.kill()
  process.once('exit', kill)
  const listening = `0100007F:${port.toString(16).toUpperCase().padStart(4, '0')} 00000000:0000 0A`
  // Asking the kernel, not connecting, leaves the server's count of clients at zero.
  await until(() => fs.readFileSync('/proc/net/tcp', 'utf8').includes(listening))
  return {
    port,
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

async function startVsftpd(root) {
  const [port] = await freePorts(1)
  const settings = [
    'listen=YES',
    'listen_address=127.0.0.1',
    `listen_port=${port}`,
    'max_clients=3',
    'anonymous_enable=YES',
    `anon_root=${root}`,
    'run_as_launching_user=YES',
    'seccomp_sandbox=NO',
  ]
  return startDaemon('vsftpd', port, (_, write) => [write('vsftpd.conf', `${settings.join('\n')}\n`)])
}

async function startSshd() {
  const [port] = await freePorts(1)
  const login = { host: '127.0.0.1', port, username: os.userInfo().username }
  // The service's own start-up would make this folder, which sshd needs when it runs as root.
  if (process.getuid() === 0) fs.mkdirSync('/run/sshd', { recursive: true })
  const daemon = await startDaemon('sshd', port, (home, write) => {
    for (const key of ['host', 'user'])
      execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', `${home}/${key}`])
    login.privateKey = fs.readFileSync(`${home}/user`)
    const hostKey = fs.readFileSync(`${home}/host.pub`, 'utf8').split(' ')[1]
    login.hostVerifier = (key) => key.toString('base64') === hostKey
    const settings = `ListenAddress 127.0.0.1:${port}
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

/** Serves `root` over HTTP and TLS. `locations` and `modules` go into the configuration as they are. */
async function startNginx(root, { locations = '', modules = [] } = {}) {
  const [port, tlsPort] = await freePorts(2)
  const daemon = await startDaemon('nginx', tlsPort, (home, write) => {
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${home};`)
    const settings = `${modules.map((name) => `load_module /usr/lib/nginx/modules/${name}.so;`).join('')}
      daemon off;
      ${process.getuid() === 0 ? 'user root;' : ''}
      worker_processes auto;
      pid ${home}/pid;
      error_log stderr crit;
      events {}
      http {
        ${temporary.join(' ')}
        access_log off;
        sendfile on;
        tcp_nopush on;
        keepalive_requests 1000000;
        limit_conn_zone $server_port zone=all:1m;
        server {
          listen 127.0.0.1:${port};
          listen 127.0.0.1:${tlsPort} ssl;
          ssl_protocols TLSv1.2 TLSv1.3;
          ssl_certificate ${fixture('localhost.pem')};
          ssl_certificate_key ${fixture('key.pem')};
          root ${root};
          ${locations}
        }
      }`
    return ['-e', 'stderr', '-c', write('nginx.conf', settings)]
  })
  return { stop: daemon.stop, http: `http://127.0.0.1:${port}`, https: `https://localhost:${tlsPort}` }
}

module.exports = { startNginx, startSshd, startVsftpd }
