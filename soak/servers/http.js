'use strict'

// A site over HTTP/1.1, or over HTTP/2 with TLS.

const http = require('node:http')
const http2 = require('node:http2')
const net = require('node:net')
const { listen, pem } = require('../support/borrowed.js')
const { Transfer } = require('./site.js')

/** @typedef {import('./site.js').Site} Site */

/**
 * By port. The sites share two servers, since setting up TLS costs more than most runs.
 * @type {Map<number | undefined, Site>}
 */
const sites = new Map()

/**
 * @param {http.IncomingMessage | http2.Http2ServerRequest} request
 * @param {http.ServerResponse} response
 */
async function answer(request, response) {
  const { localPort, remotePort } = request.socket
  const site = sites.get(localPort)
  const file = site?.find(request.url ?? '')
  if (!site || !file) return response.writeHead(404).end()
  if (site.isFull()) return response.writeHead(site.random.pick([429, 503])).end('Too many')

  const { time } = file.current
  const validators = { etag: `"${time}"`, 'last-modified': new Date(time * 1000).toUTCString() }
  if (request.method === 'HEAD') return response.writeHead(200, { ...validators, 'content-length': file.size }).end()
  const ignoresIfRange = site.budget > 0 && site.faults.includes('lying range')
  const isCurrent = ignoresIfRange || request.headers['if-range'] === validators.etag
  const range = isCurrent ? /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? '') : null
  const [start, end] = range
    ? [Number(range[1]), Math.min(Number(range[2] || Infinity) + 1, file.size)]
    : [0, file.size]
  if (range && start >= end) return response.writeHead(416).end()

  const transfer = new Transfer(site, file, start, end)
  response.on('close', () => transfer.finish())
  if (transfer.fault === 'refusal') return response.writeHead(site.random.pick([429, 500, 503])).end('An error page')
  const status = transfer.fault === 'lying range' ? lie(transfer) : range ? 206 : 200
  if (status === 206) response.setHeader('content-range', `bytes ${transfer.start}-${transfer.end - 1}/${file.size}`)
  response.writeHead(status, { ...validators, 'content-length': transfer.end - transfer.start })

  const ending = await transfer.pour(response)
  if (ending === 'end') return response.end()
  if (ending !== 'cut') return
  // On HTTP/2, the first ends one stream and the second all of them.
  if (site.random() < 0.5) return response.destroy()
  return [...site.sockets].find((socket) => socket.remotePort === remotePort)?.destroy()
}

/**
 * Picks one of the ways to get a range wrong, and returns the status.
 * @param {Transfer} transfer
 */
function lie(transfer) {
  const { site, start, end, file } = transfer
  if (site.random() < 0.4) return 206
  const way = site.random.pick([
    { status: 200, start: 0, end: file.size },
    { status: 200, start, end },
    { status: 206, start: site.random.below(end), end },
    { status: 206, start, end: start + 1 + site.random.below(end - start) },
  ])
  Object.assign(transfer, { bytes: transfer.version.bytes, start: way.start, end: way.end })
  return way.status
}

const plain = http.createServer({ keepAliveTimeout: 0 }, answer)
const secure = http2
  .createSecureServer({ key: pem('key'), cert: pem('localhost'), allowHTTP1: true })
  .on('request', (request, response) => {
    answer(request, /** @type {http.ServerResponse} */ (/** @type {unknown} */ (response)))
  })

/**
 * Node's HTTP/2 server can stop reading, and so miss that a client has reset its socket. The system still knows.
 * @param {net.Socket & { _handle?: { getpeername(into: object): number } }} socket
 */
function closeOnceReset(socket) {
  const timer = setInterval(() => socket._handle?.getpeername({}) === 0 || socket.destroy(), 500)
  socket.on('close', () => clearInterval(timer))
}

/**
 * @param {import('../support/borrowed.js').Scope} scope
 * @param {Site} site
 * @param {boolean} isHttp2
 */
async function serveHttp(scope, site, isHttp2) {
  const door = net.createServer({ noDelay: true }, (socket) => {
    if (isHttp2) closeOnceReset(socket)
    if (site.admits(socket, site.sockets.size)) (isHttp2 ? secure : plain).emit('connection', socket)
    else socket.resetAndDestroy()
  })
  const { port, url } = await listen(scope, door, isHttp2 ? 'https' : 'http')
  sites.set(port, site)
  scope.after(() => sites.delete(port))
  return url
}

module.exports = { serveHttp }
