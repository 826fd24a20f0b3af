'use strict'

const fs = require('node:fs')
const { startDaemon } = require('../support.js')
const { HOSTS } = require('./network.js')
const { run } = require('./system.js')

const PORTS = { http: 80, h2: 443, h2Unlimited: 444, https: 8443 }

const LIMITS = {
  /** nginx's default. */
  streamsPerSocket: 128,
  bytesPerSecond: 4 * 2 ** 20,
  requestsPerSecond: 100,
  connections: 3,
}

/** @param {string} home */
function makeCertificates(home) {
  /** @type {(name: string, ...flags: string[]) => string} */
  const issue = (name, ...flags) =>
    run(
      ...'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' '),
      ...['-subj', `/CN=${name}`, '-keyout', `${home}/${name}.key`, '-out', `${home}/${name}.pem`, ...flags],
    )
  issue('ca', '-addext', 'basicConstraints=critical,CA:TRUE')
  issue(
    'server',
    ...['-CA', `${home}/ca.pem`, '-CAkey', `${home}/ca.key`, '-addext', 'basicConstraints=CA:FALSE'],
    ...['-addext', `subjectAltName=${HOSTS.map((host) => `IP:${host}`).join()}`],
  )
}

/**
 * Serves `root` on every address: in plain text, over TLS with HTTP/2, and over TLS without it.
 * @param {string} root
 * @param {string} home
 * @param {string[]} prefix
 */
async function startNginx(root, home, prefix) {
  makeCertificates(home)
  const log = `${home}/limited.log`
  const locations = `
    root ${root};
    autoindex on;
    location /capped/ { alias ${root}/; limit_rate ${LIMITS.bytesPerSecond}; }
    location /gzip/ { alias ${root}/; gzip on; gzip_types text/csv; }
    location /bucket/ { alias ${root}/; add_header x-amz-request-id $request_id always; }
    location /paced/ { alias ${root}/; limit_req zone=requests; access_log ${log} status; }
    location /limited/ {
      alias ${root}/;
      limit_conn connections ${LIMITS.connections};
      limit_rate ${LIMITS.bytesPerSecond};
      sendfile_max_chunk 64k;
      access_log ${log} status;
    }
    location ~ /broken-[0-9] { return 503; }`
  const daemon = await startDaemon('/usr/sbin/nginx', { port: PORTS.https, prefix }, (folder, write) => {
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${folder};`)
    const settings = `daemon off;
      user root;
      worker_processes auto;
      worker_rlimit_nofile 8192;
      pid ${folder}/pid;
      error_log stderr crit;
      events { worker_connections 4096; }
      http {
        ${temporary.join(' ')}
        access_log off;
        log_format status $status;
        default_type application/octet-stream;
        types { text/csv csv; }
        sendfile on;
        tcp_nopush on;
        http2_max_concurrent_streams ${LIMITS.streamsPerSocket};
        limit_conn_zone $server_port zone=connections:1m;
        limit_req_zone $server_port zone=requests:1m rate=${LIMITS.requestsPerSecond}r/s;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate ${home}/server.pem;
        ssl_certificate_key ${home}/server.key;
        server { listen ${PORTS.http}; keepalive_requests 1000000; ${locations} }
        server { listen ${PORTS.h2} ssl http2; ${locations} }
        server { listen ${PORTS.h2Unlimited} ssl http2; keepalive_requests 1000000; ${locations} }
        server { listen ${PORTS.https} ssl; ${locations} }
      }`
    return ['-e', 'stderr', '-c', write('nginx.conf', settings)]
  })

  /** How many requests the limits have refused since the last call. */
  function takeRefusals() {
    const statuses = fs.readFileSync(log, 'utf8').split('\n')
    fs.truncateSync(log)
    return statuses.filter((status) => status === '503').length
  }
  return { stop: daemon.stop, ca: `${home}/ca.pem`, takeRefusals }
}

module.exports = { LIMITS, PORTS, startNginx }
