'use strict'

// A `connect` for each of the soak's servers. Its arguments are plain data, so a child or a worker can be given them.

const { once } = require('node:events')
const { Agent, get } = require('node:http')
const { fromUrls, ServerBusyError } = require('../..')
const { pem } = require('./borrowed.js')

/**
 * @typedef {'http1' | 'http2' | 'ftp' | 'sftp' | 'own'} Source
 * @typedef {{ source: Source, hostKey?: string, stream?: boolean, stallTimeout?: number }} Access
 * @typedef {Buffer | import('node:stream').Readable} Contents
 * @typedef {{ url: string, path?: string, sha256?: string }} Item
 */

/** @type {Source[]} */
const SOURCES = ['http1', 'http2', 'ftp', 'sftp', 'own']
const LOGIN = { user: 'soak', password: 'soak' }
const ca = pem('ca')

/** @param {Contents} contents */
const collect = async (contents) => (Buffer.isBuffer(contents) ? contents : Buffer.concat(await contents.toArray()))

/**
 * A client such as a user would write, with one socket.
 * @param {Access} access
 */
function ownConnection({ stream, stallTimeout }) {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 })
  return {
    /** @param {Item} item */
    async download({ url }) {
      const request = get(url, { agent, timeout: stallTimeout })
      request.on('timeout', () => request.destroy(new Error('Stalled'))).on('error', () => {})
      const [response] = await once(request, 'response')
      if (response.statusCode === 200) return stream ? response : collect(response)
      response.destroy()
      throw [429, 503].includes(response.statusCode)
        ? new ServerBusyError()
        : new Error(`Status ${response.statusCode}`)
    },
    close: () => agent.destroy(),
  }
}

/**
 * @param {Access} access
 * @returns {import('../..').Connect<Item, Contents>}
 */
function connectWith(access) {
  const { source, hostKey, stream, stallTimeout } = access
  if (source === 'own') return () => ownConnection(access)
  return fromUrls({
    stream,
    http: { stallTimeout, ca: source === 'http2' ? ca : undefined },
    ftp: { stallTimeout },
    sftp: { stallTimeout, hostKey, ...LOGIN },
  })
}

module.exports = { LOGIN, SOURCES, collect, connectWith }
