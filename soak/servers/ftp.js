'use strict'

// A site over FTP.

const { once } = require('node:events')
const net = require('node:net')
const { serveFtp: serveScript } = require('../support/borrowed.js')
const { Transfer } = require('./site.js')

/**
 * @typedef {object} Session
 * @property {net.Socket} socket
 * @property {Promise<net.Socket>} [data]
 * @property {(line: string) => void} say
 * @property {() => number} takeOffset
 * @property {(write: (socket: net.Socket) => Promise<unknown>, replies: { last: null }) => void} send
 */

/**
 * @param {import('../support/borrowed.js').Scope} scope
 * @param {import('./site.js').Site} site
 */
async function serveFtp(scope, site) {
  /** @type {WeakMap<Session, net.Server>} */
  const dataServers = new WeakMap()

  /** @param {(session: Session, file: import('./site.js').File) => unknown} use */
  const withFile = (use) => (/** @type {Session} */ session, /** @type {string} */ name) => {
    const file = site.find(name)
    return file ? use(session, file) : session.say('550 No such file')
  }

  /** @param {Session} session */
  function greet(session) {
    if (site.admits(session.socket, listener.open.size - 1)) session.say('220 Ready')
    else session.socket.end('421 Too many connections\r\n')
  }

  /**
   * A port stays bound until the site ends, so that a late client never reaches another run's.
   * @param {Session} session
   */
  async function openPort(session) {
    if (session.socket.destroyed) return
    session.data?.then((socket) => socket.destroy())
    dataServers.get(session)?.on('connection', (socket) => socket.destroy())
    const server = net.createServer({ noDelay: true }, (socket) => site.track(socket.resume()))
    dataServers.set(session, server)
    scope.after(() => server.close())
    await once(server.listen(0, '127.0.0.1'), 'listening')
    session.data = new Promise((resolve) => server.once('connection', resolve))
    session.say(`229 Passive (|||${/** @type {net.AddressInfo} */ (server.address()).port}|)`)
  }

  /**
   * @param {Session} session
   * @param {import('./site.js').File} file
   */
  function retrieve(session, file) {
    const start = session.takeOffset()
    if (!session.data) return session.say('425 Use EPSV first')
    const transfer = new Transfer(site, file, Math.min(start, file.size))
    if (transfer.fault === 'refusal') {
      transfer.finish()
      return session.say(site.random.pick(['450 Busy', '451 Local error', '425 No data connection']))
    }
    if (transfer.fault === 'lying range' && site.random() < 0.5) {
      // It has agreed to REST, and starts from the top.
      Object.assign(transfer, { bytes: transfer.version.bytes, start: 0 })
    }
    const abandon = () => transfer.finish()
    session.socket.once('close', abandon)
    const write = async (/** @type {net.Socket} */ socket) => {
      const closed = socket.destroyed || new Promise((resolve) => socket.once('close', resolve))
      const ending = await transfer.pour(socket)
      if (ending !== 'stall') socket.end()
      await closed
      session.socket.off('close', abandon)
      const usual = ending === 'end' ? '226 Sent' : '426 Broken off'
      const last = ending === 'cut' ? site.random.pick([usual, '226 Sent', undefined]) : usual
      if (last) session.say(last)
      else session.socket.destroy()
    }
    session.send(write, { last: null })
  }

  const on = {
    EPSV: openPort,
    PASV: '502 Use EPSV',
    RETR: withFile(retrieve),
    SIZE: withFile((session, file) => session.say(`213 ${file.size}`)),
    MDTM: withFile((session, { current }) => {
      session.say(`213 ${new Date(current.time * 1000).toISOString().replace(/\D/g, '').slice(0, 14)}`)
      listener.packets.length = 0
    }),
  }
  const listener = await serveScript(scope, {}, { greet, on })
  return listener.url
}

module.exports = { serveFtp }
