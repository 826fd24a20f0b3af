'use strict'

// A site over SFTP.

const { generateKeyPairSync } = require('node:crypto')
const net = require('node:net')
const { setTimeout: sleep } = require('node:timers/promises')
const { Server, utils } = require('ssh2')
const { listen } = require('../support/borrowed.js')
const { LOGIN } = require('../support/sources.js')
const { PIECE, Transfer } = require('./site.js')

const { OK, EOF, FAILURE, NO_SUCH_FILE } = utils.sftp.STATUS_CODE

/**
 * @typedef {import('./site.js').Site} Site
 * @typedef {import('./site.js').Version} Version
 * @typedef {object} Handle
 * @property {import('./site.js').File} file
 * @property {Version} version The one that was opened.
 * @property {boolean} seesChanges Whether the file is written over in place, and not replaced.
 * @property {Transfer} [transfer] From the first read on.
 */

const privateKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'sec1', format: 'pem' })
const parsedKey = /** @type {import('ssh2').ParsedKey} */ (utils.parseKey(privateKey))
const HOST_KEY = `${parsedKey.type} ${parsedKey.getPublicSSH().toString('base64')}`

/** @param {Version} version */
const attributes = ({ bytes, time }) => ({
  mode: 0o100644,
  uid: 0,
  gid: 0,
  size: bytes.length,
  atime: time,
  mtime: time,
})

/** @param {Handle} handle */
const isOverwritten = ({ file, version, seesChanges }) => seesChanges && file.current.time !== version.time

/**
 * @param {Site} site
 * @param {net.Socket} socket
 * @param {import('ssh2').SFTPWrapper} sftp
 */
function answer(site, socket, sftp) {
  /** @type {Map<string, Handle>} */
  const handles = new Map()
  let opened = 0
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve()
  socket.on('close', () => {
    for (const { transfer } of handles.values()) transfer?.finish()
  })
  // Like OpenSSH, it answers in order, so a stall holds up the whole session.
  let isStalled = false

  /**
   * @template T
   * @param {string} request
   * @param {(key: string) => T | undefined} find
   * @param {(id: number, found: T, ...rest: number[]) => unknown} reply
   */
  function on(request, find, reply) {
    sftp.on(request, (/** @type {number} */ id, /** @type {Buffer} */ key, /** @type {number[]} */ ...rest) => {
      queue = queue.then(() => {
        if (isStalled || socket.destroyed) return
        const found = find(String(key))
        return found ? reply(id, found, ...rest) : sftp.status(id, NO_SUCH_FILE)
      })
    })
  }
  const byPath = site.find.bind(site)
  const byHandle = handles.get.bind(handles)

  on('STAT', byPath, (id, file) => sftp.attrs(id, attributes(file.current)))
  on('FSTAT', byHandle, (id, it) => sftp.attrs(id, attributes(isOverwritten(it) ? it.file.current : it.version)))
  on('OPEN', byPath, (id, file) => {
    if (handles.size >= site.mostTransfers) {
      site.note('transfer limit')
      return sftp.status(id, FAILURE)
    }
    handles.set(String(++opened), { file, version: file.current, seesChanges: site.random() < 0.5 })
    sftp.handle(id, Buffer.from(String(opened)))
  })
  on('CLOSE', String, (id, key) => {
    handles.get(key)?.transfer?.finish()
    handles.delete(key)
    sftp.status(id, OK)
  })
  on('READ', byHandle, async (id, handle, offset, length) => {
    const { file, version } = handle
    if (offset >= file.size) return sftp.status(id, EOF)
    handle.transfer ??= new Transfer(site, file, offset, file.size, version)
    const { transfer } = handle
    if (transfer.fault === 'refusal') return sftp.status(id, FAILURE)
    const isShort = site.budget > 0 && site.random() < 0.05
    const end = Math.min(offset + (isShort ? 1 + site.random.below(length) : length), file.size)
    const stop = transfer.reach(end)
    isStalled = stop === 'stall'
    if (stop) return isStalled || socket.destroy()
    sftp.data(id, (isOverwritten(handle) ? file.current : transfer).bytes.subarray(offset, end))
    if (site.pause > 0 && end - offset >= PIECE / 2) await sleep((site.pause * (end - offset)) / PIECE)
  })
}

/**
 * @param {import('../support/borrowed.js').Scope} scope
 * @param {Site} site
 */
async function serveSftp(scope, site) {
  const server = new Server({ hostKeys: [privateKey] }, (client, { port }) => {
    const socket = [...site.sockets].find(({ remotePort }) => remotePort === port)
    client.on('error', () => {})
    client.on('authentication', (login) => {
      if (login.method === 'password' && login.password === LOGIN.password) login.accept()
      else login.reject(['password'])
    })
    client.on('session', (accept) => accept()?.on('sftp', (start) => socket && answer(site, socket, start())))
  })
  const door = net.createServer({ noDelay: true }, (socket) => {
    if (site.admits(socket, site.sockets.size)) server.injectSocket(socket)
    else socket.resetAndDestroy()
  })
  return (await listen(scope, door, 'sftp')).url
}

module.exports = { HOST_KEY, serveSftp }
