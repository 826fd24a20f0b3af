'use strict'

const { isProxy } = require('util').types
const main = require('./dist/index.js')

/** @param {Parameters<typeof import('./lib/calls.js').pooledDownload>} args */
const pooledDownload = (...args) =>
  Reflect.apply(main, undefined, args).catch((/** @type {any} */ error) => {
    // Anything may have been thrown, and looking at a proxy can throw in turn.
    if (!isProxy(error) && error instanceof main.DownloadError && error.message === 'Connection Failed') {
      error.message = error.message.toLowerCase()
    }
    throw error
  })

// Spelled out one by one, since that is how Node finds the names for ESM imports.
module.exports = pooledDownload
module.exports.pooledDownload = pooledDownload
module.exports.createPool = main.createPool
module.exports.http = main.http
module.exports.ftp = main.ftp
module.exports.sftp = main.sftp
module.exports.fromUrls = main.fromUrls
module.exports.toDirectory = main.toDirectory
module.exports.DownloadError = main.DownloadError
module.exports.ServerBusyError = main.ServerBusyError
