'use strict'

const { fixture } = require('../util.js')
const { passwdLine } = require('./account.js')
const { LOOPBACK, freePorts } = require('./daemon.js')
const { runUnpacked, startUnpacked } = require('./unpacked.js')

/** A reason to skip its tests, or false. */
const NO_PURE_FTPD = process.getuid?.() !== 0 && "Debian's Pure-FTPd serves only if root starts it"

const TLS = ['--tls=3', `--certfile=${fixture('localhost.pem')},${fixture('key.pem')}`]

/**
 * Serves `root`, which all must be able to read, over `protocol`: 'ftp' or 'ftpes'. `flags` are further arguments.
 * It obeys permissions as it is, and does not start under `OBEYING_PERMISSIONS`.
 */
async function startPureFtpd(protocol, root, options = {}) {
  const { host = LOOPBACK, prefix, env, user = 'tester', password = 'pure-ftpd-password', flags = [] } = options
  const [port] = await freePorts(1)
  const daemon = await startUnpacked('pure-ftpd', { port, prefix, env }, (home, write) => {
    const users = `${home}/users.pdb`
    runUnpacked('pure-pw', ['mkdb', users, '-f', write('passwd', passwdLine(user, password, root))])
    const args = [`--bind=${host},${port}`, `--login=puredb:${users}`, '--noanonymous', '--chrooteveryone']
    args.push(`--pidfile=${home}/pid`, '--syslogfacility=none', '--dontresolve')
    return [...args, ...(protocol === 'ftpes' ? TLS : []), ...flags]
  })
  return { ...daemon, user, password, url: `${protocol}://${host}:${port}` }
}

module.exports = { NO_PURE_FTPD, startPureFtpd }
