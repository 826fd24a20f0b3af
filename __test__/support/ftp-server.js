'use strict'

// A small FTP server whose every answer a test can replace. Text is Latin-1, so that one character is one byte.

const { once } = require('node:events')
const fs = require('node:fs')
const net = require('node:net')
const path = require('node:path').posix
const tls = require('node:tls')
const { listen } = require('./server.js')
const { fixture } = require('./util.js')

const HOME = '/home'
const bytes = (contents) => Buffer.from(contents, 'latin1')

const COMMANDS = {
  FEAT: (session) => session.say('211-Features', ' MLST type*;size*;modify*;', '211 End'),
  USER: (session) => session.say('331 Password, please'),
  PASS: (session) => session.say('230 Welcome'),
  PWD: (session) => session.say(`257 "${session.folder}"`),
  QUIT: (session) => session.socket.end(),
  ...Object.fromEntries(['NOOP', 'TYPE', 'OPTS', 'PBSZ', 'PROT'].map((verb) => [verb, (it) => it.say('200 Fine')])),
  EPSV: async (session) => session.say(`229 Passive (|||${await session.listen()}|)`),
  async PASV(session) {
    const port = await session.listen()
    // Nothing listens at this address.
    session.say(`227 Passive (127,0,0,2,${port >> 8},${port & 255})`)
  },
  SIZE: (session, name) => session.withFile(name, (file) => session.say(`213 ${file.length}`)),
  MDTM: (session, name) => session.withFile(name, () => session.say(`213 ${session.timeOf(name)}`)),
  REST(session, offset) {
    session.offset = Number(offset)
    session.say('350 Restarting')
  },
  RETR: (session, name) => session.withFile(name, (file) => session.send(file.subarray(session.takeOffset()))),
  DELE: (session, name) =>
    session.withFile(name, () => {
      delete session.state.files[session.pathOf(name)]
      session.say('250 Deleted')
    }),
  RNFR: (session, name) =>
    session.withFile(name, () => {
      session.renaming = session.pathOf(name)
      session.say('350 To what?')
    }),
  RNTO(session, name) {
    const { files } = session.state
    files[session.pathOf(name)] = files[session.renaming]
    delete files[session.renaming]
    session.say('250 Renamed')
  },
  CWD(session, name) {
    if (session.entries(name).length === 0 && !['', ...(session.state.folders ?? [])].includes(session.pathOf(name)))
      return session.say('550 No such folder')
    session.folder = path.resolve(session.folder, name)
    session.say('250 Changed')
  },
  MLSD(session) {
    const facts = (name, file) => (file ? `type=file;size=${file.length};modify=${session.timeOf(name)};` : 'type=dir;')
    const lines = session.entries('.').map(([name, file]) => `${facts(name, file)} ${name}\r\n`)
    return session.send(lines.join(''))
  },
  AUTH(session) {
    session.say('234 Go ahead')
    session.attach(session.secure(session.socket.removeAllListeners('data')))
  },
}

class Session {
  folder = HOME
  offset = 0
  #queue = Promise.resolve()

  constructor(t, state, script) {
    Object.assign(this, { t, state, script })
  }

  attach(socket) {
    this.socket = socket.on('error', () => {})
    socket.on('data', (packet) => {
      const lines = packet.toString('latin1').split('\r\n').slice(0, -1)
      this.state.packets.push(lines)
      for (const line of this.script.dropsPipelined ? lines.slice(0, 1) : lines) {
        this.#queue = this.#queue.then(() => this.#run(line))
      }
    })
  }

  async #run(line) {
    const [, verb, argument] = /^(\S*) ?(.*)$/s.exec(line)
    const { inTransfer = 'queues', on = {} } = this.script
    if (this.transfer) {
      if (inTransfer === 'ignores') return
      if (inTransfer === 'refuses') return this.say('500 Unknown command')
      if (inTransfer === 'queues') await this.transfer
    }
    const usual = () => (COMMANDS[verb] ?? (() => this.say('500 Unknown command')))(this, argument)
    if (typeof on[verb] === 'string') this.say(on[verb])
    else await (on[verb] ? on[verb](this, argument, usual) : usual())
  }

  say(...lines) {
    this.socket.write(bytes(lines.map((line) => `${line}\r\n`).join('')))
  }

  secure(socket) {
    const [key, cert] = ['key.pem', 'localhost.pem'].map((name) => fs.readFileSync(fixture(name)))
    return new tls.TLSSocket(socket, { isServer: true, key, cert }).on('error', () => {})
  }

  takeOffset() {
    const { offset } = this
    this.offset = 0
    return offset
  }

  pathOf(name) {
    return path.relative(HOME, path.resolve(this.folder, name))
  }

  timeOf(name) {
    return new Date(this.state.times[this.pathOf(name)] ?? '2020-02-03T04:05:06Z')
      .toISOString()
      .replace(/\D/g, '')
      .slice(0, 14)
  }

  withFile(name, use) {
    const file = this.state.files[this.pathOf(name)]
    return file === undefined ? this.say('550 No such file') : use(bytes(file))
  }

  /** Pairs of a name and, unless it is a folder's, the contents. */
  entries(folder) {
    const inside = Object.entries(this.state.files).flatMap(([name, contents]) => {
      const [first, ...rest] = path.relative(path.resolve(this.folder, folder), path.join(HOME, name)).split('/')
      return ['', '..'].includes(first) ? [] : [[first, rest.length === 0 && bytes(contents)]]
    })
    return [...new Map(inside)]
  }

  /** Like many servers, it ends the transfer that is under way. */
  async listen() {
    this.data?.then((socket) => socket.destroy())
    const { server, port } = await listen(this.t, net.createServer())
    // A command that was sent ahead may come after its test has ended.
    server.unref()
    this.data = once(server, 'connection').then(([socket]) => {
      server.close()
      return socket
    })
    return port
  }

  /** Starts a transfer. `contents` may be a function that writes to the socket. With `last` null, nothing is said. */
  send(contents, { first = '150 Sending', last = '226 Sent' } = {}) {
    this.say(first)
    this.transfer = this.data.then(async (plain) => {
      const socket = this.socket.encrypted ? this.secure(plain) : plain
      const closed = new Promise((resolve) => (socket.destroyed ? resolve() : socket.on('close', resolve)))
      if (typeof contents === 'function') await contents(socket.resume(), plain)
      else socket.resume().write(bytes(contents))
      socket.end()
      await closed
      if (last) this.say(last)
      this.transfer = undefined
    })
  }
}

/**
 * Serves `files`, by their paths from the login's folder. `state.times` may give one a time, in milliseconds. In `script`:
 * - `on` maps a verb to its reply, or to a function of the session, the argument and the usual behaviour.
 * - `greet` is a function of the session.
 * - `inTransfer` is what it does with a command in a transfer: 'queues', 'answers', 'refuses' or 'ignores'.
 * - `dropsPipelined` makes it read only the first line of a packet.
 */
async function serveFtp(t, files, script = {}) {
  const state = await listen(t, net.createServer({ noDelay: true }), script.scheme ?? 'ftp')
  const sent = (verb) => state.packets.flat().filter((line) => line.split(' ')[0] === verb)
  Object.assign(state, { files, times: {}, packets: [], sent, urls: Object.keys(files).map((name) => state.url(name)) })
  state.server.on('connection', (socket) => {
    const session = new Session(t, state, script)
    session.attach(socket)
    if (script.greet) script.greet(session)
    else session.say('220-Hello', '220 Ready')
  })
  return state
}

/** Downloads into memory, and resolves with the files as Latin-1 text, by their paths or the ends of their URLs. */
async function fetchAll(list, { max = 1, source, ...options } = {}) {
  const pooledDownload = require('../..')
  const saved = {}
  const save = (contents, item) => {
    saved[item.path ?? item.split('/').at(-1)] = contents.toString('latin1')
  }
  const connect = pooledDownload.ftp({ ca: fs.readFileSync(fixture('ca.pem')), ...source })
  await pooledDownload(connect, save, list, max, options)
  return saved
}

module.exports = { fetchAll, serveFtp }
