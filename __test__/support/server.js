'use strict'

const { once } = require('node:events')
const fs = require('node:fs')
const http = require('node:http')
const http2 = require('node:http2')
const https = require('node:https')
const net = require('node:net')
const { fixture, sha256 } = require('./util.js')

/** Listens on a free loopback port until the test ends, and counts sockets. */
async function listen(t, server, scheme = 'http') {
  const open = new Set()
  const state = { server, open, sockets: 0, mostOpen: 0, requests: [] }
  server.on('connection', (socket) => {
    state.sockets++
    state.mostOpen = Math.max(state.mostOpen, open.add(socket).size)
    socket.on('close', () => open.delete(socket)).on('error', () => {})
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  state.port = server.address().port
  state.url = (name = '') => `${scheme}://127.0.0.1:${state.port}/${name}`
  state.stop = () => {
    server.close()
    for (const socket of open) socket.destroy()
  }
  t.after(state.stop)
  return state
}

const pem = (name) => fs.readFileSync(fixture(`${name}.pem`), 'utf8')

/**
 * An HTTP server; with `certificate` an HTTPS one; and with `http2` one that also speaks HTTP/2.
 * Other options go to Node's server. By default a file holds its own path.
 */
async function serve(t, handler = (request, response) => response.end(request.url), options = {}) {
  const { http2: hasHttp2, certificate = hasHttp2 && 'localhost', ...rest } = options
  const tls = certificate && { key: pem('key'), cert: pem(certificate), allowHTTP1: true, ...rest }
  const server = hasHttp2 ? http2.createSecureServer(tls) : tls ? https.createServer(tls) : http.createServer(rest)
  const state = await listen(t, server, tls ? 'https' : 'http')
  server.on('request', (request, response) => {
    state.requests.push(request)
    handler(request, response, state)
  })
  return state
}

/** Answers each request with whatever bytes `handler` writes to the socket. */
function serveRaw(t, handler) {
  return listen(
    t,
    net.createServer((socket) => socket.on('data', (request) => handler(socket, String(request)))),
  )
}

/** The URL of a loopback port where nothing listens. A client's socket holds it, so that no other test's server can. */
async function deadUrl(t) {
  const { port } = await listen(t, net.createServer())
  const holder = net.connect({ port, host: '127.0.0.1', localAddress: '127.0.0.1' }).on('error', () => {})
  await once(holder, 'connect')
  t.after(() => holder.destroy())
  const { localPort } = holder
  return (name = '') => `http://127.0.0.1:${localPort}/${name}`
}

const LONG_AGO = 'Wed, 01 Jan 2020 00:00:00 GMT'

/** Sends a file as a well-behaved server does. With `stopAt`, it then stalls or hangs up. */
function sendFile(request, response, bytes, { validators, stopAt, hangUp } = {}) {
  const headers = validators ?? { etag: `"${sha256(bytes).slice(0, 16)}"`, 'last-modified': LONG_AGO }
  const isCurrent = Object.values(headers).includes(request.headers['if-range'])
  const range = isCurrent && /^bytes=(\d+)-(\d*)$/.exec(request.headers.range)
  const [from, to] = range
    ? [Number(range[1]), Math.min(Number(range[2] || Infinity) + 1, bytes.length)]
    : [0, bytes.length]
  if (range && from >= to) return response.writeHead(416).end()
  if (range) response.setHeader('content-range', `bytes ${from}-${to - 1}/${bytes.length}`)
  response.writeHead(range ? 206 : 200, { ...headers, 'content-length': to - from })
  if (stopAt === undefined || stopAt > to || request.method === 'HEAD') response.end(bytes.subarray(from, to))
  else response.write(bytes.subarray(from, stopAt), () => hangUp && request.socket.end())
}

const redirect = (response, location, status = 302) => response.writeHead(status, { location }).end('Moved')

module.exports = { LONG_AGO, deadUrl, listen, pem, redirect, sendFile, serve, serveRaw }
