'use strict'

// A small SSH server with SFTP on it, and an agent.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const net = require('node:net')
const path = require('node:path')
const { inspect } = require('node:util')
const { AgentProtocol, Server, utils } = require('ssh2')
const pooledDownload = require('../..')
const { listen } = require('./server.js')
const { SftpSession } = require('./sftp-session.js')
const { rejectionOf, sha256, tempDir } = require('./util.js')
require('./ssh-home.js')

const BITS = { rsa: 2048, ecdsa: 256 }

function makeKey(type = 'ed25519', passphrase = undefined) {
  const encryption = passphrase && { passphrase, cipher: 'aes256-ctr', rounds: 1 }
  const pair = utils.generateKeyPairSync(type, { bits: BITS[type], ...encryption })
  const parsed = utils.parseKey(pair.private, passphrase)
  // ssh2 may drop a key's leading zero, and then cannot read it.
  if (parsed instanceof Error) return makeKey(type, passphrase)
  const hash = Buffer.from(sha256(parsed.getPublicSSH()), 'hex').toString('base64')
  return { ...pair, parsed, fingerprint: `SHA256:${hash.replace(/=+$/, '')}` }
}

const HOST_KEY = makeKey()
const LOGIN = { user: 'me', password: 'hunter2' }

/** Each of these makes a `login` for `serveSftp`. */
const takes = {
  password: (context) =>
    context.method === 'password' && context.password === LOGIN.password
      ? context.accept()
      : context.reject(['password']),
  key: (key) => (context) => (isSignedBy(key, context) ? context.accept() : context.reject(['publickey'])),
  answers: (prompts, expected) => (context) => {
    const refuse = () => context.reject(['keyboard-interactive'])
    if (context.method !== 'keyboard-interactive') return refuse()
    context.prompt(prompts, (answers) => (String(answers) === String(expected) ? context.accept() : refuse()))
  },
}

/** Without a signature, the client only asks whether the key would do. */
function isSignedBy({ parsed }, { method, key, blob, signature, hashAlgo }) {
  if (method !== 'publickey' || !key.data.equals(parsed.getPublicSSH())) return false
  return !signature || parsed.verify(blob, signature, hashAlgo) === true
}

/**
 * Serves `files`, whose names are Latin-1 paths from the root. In `script`:
 * - `hostKeys` and `algorithms` are the server's.
 * - `greet(socket, usual)` gets each new socket, and `login(context, client)` each attempt, as ssh2 gives it.
 * - `admit(state)` says whether a client may open a session, and `start(accept, reject)` replaces the SFTP server.
 * - `forwards` makes it a jump host, to ports on this machine. `forwarded` then lists what was asked for.
 * - `on` and `limits` are for `SftpSession`.
 */
async function serveSftp(t, files, script = {}) {
  const { hostKeys = [HOST_KEY], algorithms, login = takes.password, greet = (_, usual) => usual() } = script
  const state = await listen(t, net.createServer({ noDelay: true }), 'sftp')
  const sent = (type) => state.requests.filter((request) => request.type === type)
  const urls = Object.keys(files).map((name) => state.url(name))
  const hangUp = () => {
    for (const socket of state.open) socket.destroy()
  }
  Object.assign(state, {
    files: { ...files },
    times: {},
    urls,
    sent,
    hangUp,
    attempts: [],
    forwarded: [],
    sessions: new Set(),
  })

  function openSession(accept, reject, client) {
    if (script.admit?.(state) === false) return reject()
    accept().on('subsystem', (accept, reject) => {
      if (script.start) return script.start(accept, reject)
      const session = new SftpSession(accept(), state, script)
      state.sessions.add(session)
      client.on('close', () => state.sessions.delete(session))
    })
  }
  function forward(accept, reject, { destIP, destPort }) {
    state.forwarded.push(`${destIP}:${destPort}`)
    const socket = net.connect({ host: '127.0.0.1', port: destPort, noDelay: true }).once('error', reject)
    socket.on('connect', () => {
      const channel = accept()
      socket.off('error', reject).on('error', () => {})
      socket.on('close', () => channel?.close())
      channel
        ?.on('close', () => socket.destroy())
        .pipe(socket)
        .pipe(channel)
    })
    t.after(() => socket.destroy())
  }
  const ssh = new Server({ hostKeys: hostKeys.map((key) => key.private), algorithms }, (client) => {
    client.on('error', () => {})
    client.on('session', (accept, reject) => openSession(accept, reject, client))
    if (script.forwards) client.on('tcpip', forward)
    client.on('authentication', (context) => {
      state.attempts.push(context)
      login(context, client)
    })
  })
  state.server.on('connection', (socket) => greet(socket, () => ssh.injectSocket(socket)))
  return state
}

/** Resolves with the socket of an agent that holds these keys. */
async function startAgent(t, keys, { signs = true } = {}) {
  const socket = path.join(process.platform === 'win32' ? '\\\\.\\pipe' : '', tempDir(t), 'agent')
  const held = keys.map((key) => key.parsed)
  const server = net.createServer((client) => {
    const agent = new AgentProtocol(false)
    agent.on('identities', (request) => agent.getIdentitiesReply(request, held))
    agent.on('sign', (request, wanted, data) => {
      const key = held.find((key) => key.getPublicSSH().equals(wanted.getPublicSSH()))
      signs ? agent.signReply(request, key.sign(data)) : agent.failureReply(request)
    })
    client.on('error', () => {}).pipe(agent)
    agent.on('error', () => client.destroy()).pipe(client)
  })
  await once(server.listen(socket), 'listening')
  t.after(() => server.close())
  return socket
}

/** The options with which the usual server lets a client in. */
const TRUSTING = { ...LOGIN, hostKey: HOST_KEY.public }

/** Downloads into memory, and resolves with the files as Latin-1 text, by their paths or the ends of their URLs. */
async function fetchAll(list, { max = 1, source = TRUSTING, ...options } = {}) {
  const saved = {}
  const save = (contents, item) => {
    saved[item.path ?? item.split('/').at(-1)] = contents.toString('latin1')
  }
  await pooledDownload(pooledDownload.sftp(source), save, list, max, options)
  return saved
}

/** The failure itself, whether or not it is wrapped in `Connection Failed` or an `AggregateError`. */
async function failureOf(run) {
  let error = await rejectionOf(run)
  assert.ok(!inspect(error, { depth: 9 }).includes(LOGIN.password), 'the password is shown')
  if (error.errors) error = error.errors[0].cause
  return error.message === 'Connection Failed' ? error.cause : error
}

module.exports = { HOST_KEY, LOGIN, TRUSTING, failureOf, fetchAll, isSignedBy, makeKey, serveSftp, startAgent, takes }
