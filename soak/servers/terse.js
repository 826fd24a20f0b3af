'use strict'

// A process that answers each HTTP request with the same file, at the least cost. It sends its port to its parent.

const net = require('node:net')

const ANSWER = Buffer.from('HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Length: 8\r\n\r\ncontents')

const server = net.createServer({ noDelay: true }, (socket) => {
  // On loopback a short request comes in one piece, and the client waits for each answer.
  socket.on('data', () => socket.write(ANSWER)).on('error', () => {})
})
server.listen(0, '127.0.0.1', () => process.send?.(server.address() ?? {}))
process.on('disconnect', () => process.exit())
