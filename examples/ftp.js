'use strict'

// npm install basic-ftp

const { PassThrough } = require('node:stream')
const { buffer } = require('node:stream/consumers')
const { Client } = require('basic-ftp')
const { pooledDownload, toDirectory } = require('pooled-download')

/**
 * @param {import('basic-ftp').AccessOptions} server Such as `{ host, user, password }`.
 * @param {string[]} paths The files on the server.
 * @param {string} folder
 * @param {import('pooled-download').Options<string>} [options]
 */
function downloadOverFtp(server, paths, folder, options) {
  async function connect() {
    const client = new Client()
    try {
      await client.access(server)
    } catch (error) {
      client.close()
      throw error
    }
    return {
      /** @param {string} path */
      async download(path) {
        const sink = new PassThrough()
        const [contents] = await Promise.all([buffer(sink), client.downloadTo(sink, path)])
        return contents
      },
      close: () => client.close(),
    }
  }
  return pooledDownload(connect, toDirectory(folder), paths, 8, options)
}

module.exports = downloadOverFtp
