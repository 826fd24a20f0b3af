'use strict'

// Asks for 8 connections to a server that admits 3, and downloads 20 files into ./downloads.

const { once } = require('node:events')
const fs = require('node:fs/promises')
const net = require('node:net')
const path = require('node:path')
const readline = require('node:readline')
const pooledDownload = require('pooled-download')

const SLOTS = 3
const FOLDER = path.resolve('downloads')

/** @param {net.Socket} socket */
const linesOf = (socket) => readline.createInterface({ input: socket })[Symbol.asyncIterator]()

// Like an FTP server, it greets a client or turns it away. Then it answers each name with a line.
let clients = 0
const server = net.createServer(async (socket) => {
  if (clients === SLOTS) return socket.end('421 too many connections\n')
  clients++
  socket.write('220 ready\n')
  for await (const name of linesOf(socket)) socket.write(`The contents of ${name}\n`)
  clients--
})

/** @type {string[][]} */
const spread = []

async function connect() {
  const socket = net.connect(/** @type {net.AddressInfo} */ (server.address()).port, '127.0.0.1')
  const lines = linesOf(socket)
  const { value: greeting } = await lines.next()
  console.log(`connect: ${greeting}`)
  if (!greeting.startsWith('220')) throw new Error(greeting)
  const names = spread[spread.push([]) - 1]
  return {
    /** @param {string} name */
    async download(name) {
      names.push(name)
      socket.write(`${name}\n`)
      return `${(await lines.next()).value}\n`
    },
    close: () => once(socket.end(), 'close'),
  }
}

async function main() {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  await fs.mkdir(FOLDER, { recursive: true })
  const list = Array.from({ length: 20 }, (_, index) => `${index + 1}.txt`)

  await pooledDownload(connect, (contents, name) => fs.writeFile(path.join(FOLDER, name), contents), list, 8)

  for (const [index, names] of spread.entries()) {
    console.log(`connection ${index + 1}: ${names.length} files (${names.join(' ')})`)
  }
  console.log(`Saved ${list.length} files in ${FOLDER}. Connections left open: ${clients}.`)
}

main().finally(() => server.close())
