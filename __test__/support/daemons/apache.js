'use strict'

const { fixture } = require('../util.js')
const { READER } = require('./account.js')
const { LOOPBACK, freePorts } = require('./daemon.js')
const { startUnpacked, unpacked } = require('./unpacked.js')

const load = (name) => `LoadModule ${name}_module ${unpacked(`usr/lib/apache2/modules/mod_${name}.so`)}`

/**
 * Serves `root`, which all must be able to read, over HTTP and TLS. `modules` are names such as 'autoindex', and
 * `settings` go into the configuration as they are.
 */
async function startApache(root, options = {}) {
  const { host = LOOPBACK, prefix, env, settings = '', modules = [], http2 = false } = options
  const [port, tlsPort] = await freePorts(2)
  const daemon = await startUnpacked('apache2', { port: tlsPort, prefix, env }, (home, write) => {
    const configuration = `${['mpm_event', 'authz_core', 'ssl', 'http2', ...modules].map(load).join('\n')}
      ServerName localhost
      Listen ${host}:${port}
      Listen ${host}:${tlsPort}
      User #${READER.uid}
      Group #${READER.gid}
      DefaultRuntimeDir ${home}
      PidFile ${home}/pid
      ErrorLog ${home}/log
      DocumentRoot ${root}
      ${settings}
      <VirtualHost ${host}:${tlsPort}>
        Protocols ${http2 ? 'h2 ' : ''}http/1.1
        SSLEngine on
        SSLCertificateFile ${fixture('localhost.pem')}
        SSLCertificateKeyFile ${fixture('key.pem')}
      </VirtualHost>\n`
    return ['-D', 'FOREGROUND', '-d', home, '-f', write('apache2.conf', configuration)]
  })
  const name = host === LOOPBACK ? 'localhost' : host
  return { ...daemon, port, tlsPort, http: `http://${host}:${port}`, https: `https://${name}:${tlsPort}` }
}

module.exports = { startApache }
