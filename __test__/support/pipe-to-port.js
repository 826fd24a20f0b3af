'use strict'

// A ProxyCommand, like `nc 127.0.0.1 PORT`. It adds its id and its further arguments to the file LOG.
// Usage: node pipe-to-port.js PORT LOG [stubborn] ...

const fs = require('node:fs')
const net = require('node:net')

const [port, log, ...words] = process.argv.slice(2)
fs.appendFileSync(log, `${JSON.stringify({ pid: process.pid, words })}\n`)
if (words[0] === 'stubborn') {
  process.on('SIGHUP', () => {})
  setTimeout(() => {}, 60_000)
}
const socket = net.connect({ host: '127.0.0.1', port, noDelay: true })
socket.on('error', (error) => {
  console.error(`pipe: ${error.code}`)
  process.exit(1)
})
process.stdin.pipe(socket).pipe(process.stdout)
socket.on('close', () => process.stdin.destroy())
