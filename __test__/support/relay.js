'use strict'

// A TCP relay that counts, slows and cuts what a server sends. Clients reach it as a SOCKS5 proxy, so that it also
// carries the sockets whose ports are agreed on under TLS. It only ever connects to loopback.

const { once } = require('node:events')
const net = require('node:net')
const { Transform } = require('node:stream')
const { listen } = require('./server.js')

/** The port that a client asks for. */
async function greet(client) {
  await once(client, 'data')
  client.write(Buffer.from([5, 0]))
  const [request] = await once(client, 'data')
  client.pause().write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
  return request.readUInt16BE(request.length - 2)
}

/**
 * `cutAfter`: the first socket to carry so many bytes is cut. `bytesPerMs`: the speed of each socket. `admits`: how
 * many sockets to `port` may be open, beyond which it hangs up. `alias`: a port that stands for `port`, on a host of
 * any name.
 */
async function startRelay(t, port, { cutAfter = Infinity, bytesPerMs, admits = Infinity, alias } = {}) {
  const server = net.createServer({ allowHalfOpen: true, noDelay: true })
  const { open, port: ownPort } = await listen(t, server)
  const relay = { open, links: [], cuts: 0, refused: 0, mostSessions: 0 }
  const sessions = new Set()

  function meter(link, cut) {
    return new Transform({
      transform(chunk, _, done) {
        link.bytes += chunk.length
        if (relay.cuts === 0 && link.bytes > cutAfter) {
          relay.cuts++
          return cut()
        }
        const ms = chunk.length / bytesPerMs
        if (ms >= 1) setTimeout(done, ms, null, chunk)
        else done(null, chunk)
      },
    })
  }

  function carry(client, target) {
    if (target === port) {
      if (sessions.size >= admits) {
        relay.refused++
        return client.destroy()
      }
      relay.mostSessions = Math.max(relay.mostSessions, sessions.add(client).size)
    }
    const link = { port: target, bytes: 0 }
    relay.links.push(link)
    const upstream = net.connect({ host: '127.0.0.1', port: target, allowHalfOpen: true, noDelay: true })
    const cut = () => {
      sessions.delete(client)
      client.destroy()
      upstream.destroy()
    }
    client.on('end', () => sessions.delete(client)).on('close', cut)
    client.pipe(upstream.on('error', cut)).pipe(meter(link, cut)).pipe(client)
  }

  server.on('connection', (client) =>
    greet(client).then(
      (target) => carry(client, target === alias ? port : target),
      () => client.destroy(),
    ),
  )
  relay.bytes = () => relay.links.reduce((sum, { bytes }) => sum + bytes, 0)
  /** The source that `create` makes goes through the relay. */
  relay.route = (create) => {
    process.env.ALL_PROXY = `${alias ? 'socks5h' : 'socks5'}://127.0.0.1:${ownPort}`
    try {
      return create()
    } finally {
      delete process.env.ALL_PROXY
    }
  }
  return relay
}

module.exports = { startRelay }
