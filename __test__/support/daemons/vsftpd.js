'use strict'

const { fixture } = require('../util.js')
const { LOOPBACK, freePorts, startDaemon } = require('./daemon.js')

const SCHEMES = { none: 'ftp', explicit: 'ftpes', implicit: 'ftps' }

/** vsftpd has no setting for the newest version of TLS, but OpenSSL has. */
const opensslUpTo = (version) => `openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
MaxProtocol = ${version}
`

/**
 * Serves `root` to the anonymous user, who needs `password` if there is one. `tls` is 'none', 'explicit' or
 * 'implicit'. `settings` go into the configuration as they are.
 */
async function startVsftpd(root, options = {}) {
  const { host = LOOPBACK, prefix, tls = 'none', tlsVersion = 'TLSv1.3', password, settings } = options
  const [port] = await freePorts(1)
  const env = (_, write) => ({ OPENSSL_CONF: write('openssl.cnf', opensslUpTo(tlsVersion)) })
  const daemon = await startDaemon('/usr/sbin/vsftpd', { port, prefix, env }, (_, write) => {
    const all = {
      listen: 'YES',
      listen_address: host,
      listen_port: port,
      max_per_ip: 0,
      anonymous_enable: 'YES',
      anon_root: root,
      run_as_launching_user: 'YES',
      seccomp_sandbox: 'NO',
      ...(password && {
        secure_email_list_enable: 'YES',
        email_password_file: write('passwords', `${password}\n`),
        delay_failed_login: 0,
      }),
      ...(tls !== 'none' && {
        ssl_enable: 'YES',
        implicit_ssl: tls === 'implicit' ? 'YES' : 'NO',
        allow_anon_ssl: 'YES',
        force_anon_logins_ssl: 'YES',
        force_anon_data_ssl: 'YES',
        require_ssl_reuse: 'YES',
        ssl_ciphers: 'HIGH',
        rsa_cert_file: fixture('localhost.pem'),
        rsa_private_key_file: fixture('key.pem'),
      }),
      ...settings,
    }
    const lines = Object.entries(all).map(([name, value]) => `${name}=${value}\n`)
    return [write('vsftpd.conf', lines.join(''))]
  })
  return { ...daemon, url: `${SCHEMES[tls]}://${host}:${port}` }
}

module.exports = { startVsftpd }
