'use strict'

// npm install ssh2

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
function downloadOverSftp(server, paths, folder, options) {
  async function connect() {
    const client = new Client()
    const closed = new Promise((resolve) => client.once('close', () => resolve(undefined)))
    // ssh2 never answers a request on a connection that has died, so each one races its death.
    let fail = (/** @type {Error} */ _) => {}
    /** @type {Error | undefined} */
    let death
    /** @param {Error} error */
    const die = (error) => {
      death ??= error
      fail(death)
    }
    client.on('error', die).on('close', () => die(new Error('The SSH connection closed')))
    /** @type {<T>(request: () => Promise<T>) => Promise<T>} */
    const whileAlive = (request) =>
      new Promise((resolve, reject) => {
        fail = reject
        death ? reject(death) : request().then(resolve, reject)
      })

    try {
      await whileAlive(() => new Promise((resolve) => client.once('ready', () => resolve(undefined)).connect(server)))
      const sftp = await whileAlive(promisify(client.sftp).bind(client))
      const readFile = promisify(sftp.readFile).bind(sftp)
      client.setNoDelay(true)
      return {
        download: (/** @type {string} */ path) => whileAlive(() => readFile(path)),
        close() {
          client.end()
          return closed
        },
      }
    } catch (error) {
      client.destroy()
      throw error
    }
  }
  return pooledDownload(connect, toDirectory(folder), paths, 8, options)
}

module.exports = downloadOverSftp
