'use strict'

// A `connect` of your own, for a client that is not built in. Each file is streamed to the disk.
// npm install ssh2

const { once } = require('node:events')
const { promisify } = require('node:util')
const { pooledDownload, toDirectory } = require('pooled-download')
const { Client } = require('ssh2')

/**
 * @param {import('ssh2').ConnectConfig} server Such as `{ host, username, privateKey, hostVerifier }`.
 *   Without `hostVerifier`, ssh2 accepts any server's key.
 * @param {string[]} paths The files on the server.
 * @param {string} folder
 * @param {import('pooled-download').Options<string>} [options]
 */
function downloadAll(server, paths, folder, options) {
  async function connect() {
    const client = new Client()
    const lost = new AbortController()
    client.on('error', (error) => lost.abort(error)).on('close', () => lost.abort(new Error('The connection closed')))
    try {
      await once(client.connect(server), 'ready', { signal: lost.signal })
      const sftp = await promisify(client.setNoDelay(true).sftp).call(client)
      return {
        /** @param {string} path */
        download(path) {
          // ssh2 never answers a request on a connection that has died.
          lost.signal.throwIfAborted()
          return sftp.createReadStream(path)
        },
        close: () => void client.end(),
      }
    } catch (error) {
      client.destroy()
      throw error
    }
  }
  return pooledDownload(connect, toDirectory(folder), paths, 8, options)
}

module.exports = downloadAll
