'use strict'

const { fixture } = require('../util.js')
const { LOOPBACK, freePorts, startDaemon } = require('./daemon.js')

/** Serves `root` over HTTP and TLS. `settings`, `locations` and `modules` go into the configuration as they are. */
async function startNginx(root, options = {}) {
  const { settings = '', locations = '', modules = [], host = LOOPBACK, prefix, http2 = false } = options
  const [port, tlsPort] = await freePorts(2)
  const daemon = await startDaemon('/usr/sbin/nginx', { port: tlsPort, prefix }, (home, write) => {
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${home};`)
    const configuration = `${modules.map((name) => `load_module /usr/lib/nginx/modules/${name}.so;`).join('')}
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
        ${settings}
        server {
          listen ${host}:${port};
          listen ${host}:${tlsPort} ssl${http2 ? ' http2' : ''};
          ssl_protocols TLSv1.2 TLSv1.3;
          ssl_certificate ${fixture('localhost.pem')};
          ssl_certificate_key ${fixture('key.pem')};
          root ${root};
          ${locations}
        }
      }`
    return ['-e', 'stderr', '-c', write('nginx.conf', configuration)]
  })
  const name = host === LOOPBACK ? 'localhost' : host
  return { ...daemon, port, tlsPort, http: `http://${host}:${port}`, https: `https://${name}:${tlsPort}` }
}

module.exports = { startNginx }
