'use strict'

const { once } = require('node:events')
const fs = require('node:fs')
const http = require('node:http')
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

/** An HTTP server, or with `certificate` an HTTPS one. By default a file holds its own path. */
async function serve(t, handler = (request, response) => response.end(request.url), { certificate } = {}) {
  const pem = (name) => fs.readFileSync(fixture(`${name}.pem`))
  const server = certificate ? https.createServer({ key: pem('key'), cert: pem(certificate) }) : http.createServer()
  const state = await listen(t, server, certificate ? 'https' : 'http')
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

/** The URL of a loopback port that has just been closed. */
async function deadUrl(t) {
  const { url, stop } = await listen(t, net.createServer())
  stop()
  return url
}

const LONG_AGO = 'Wed, 01 Jan 2020 00:00:00 GMT'

/** Sends a file as a well-behaved server does. With `stopAt`, it then stalls or hangs up. */
function sendFile(request, response, bytes, { validators, stopAt, hangUp } = {}) {
  const headers = validators ?? { etag: `"${sha256(bytes).slice(0, 16)}"`, 'last-modified': LONG_AGO }
  const isCurrent = Object.values(headers).includes(request.headers['if-range'])
  const from = isCurrent ? Number(/^bytes=(\d+)-$/.exec(request.headers.range)[1]) : 0
  if (from > 0) response.setHeader('content-range', `bytes ${from}-${bytes.length - 1}/${bytes.length}`)
  response.writeHead(from > 0 ? 206 : 200, { ...headers, 'content-length': bytes.length - from })
  if (stopAt === undefined) response.end(bytes.subarray(from))
  else response.write(bytes.subarray(from, stopAt), () => hangUp && request.socket.end())
}

module.exports = { LONG_AGO, deadUrl, listen, sendFile, serve, serveRaw }
