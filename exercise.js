'use strict'

const main = require('./index.js')
const { isConnectionFailed } = require('./lib/errors.js')

/** @param {Parameters<typeof import('./lib/run.js').pooledDownload>} args */
const pooledDownload = (...args) =>
  Reflect.apply(main, undefined, args).catch((/** @type {any} */ error) => {
    if (isConnectionFailed(error)) error.message = error.message.toLowerCase()
    throw error
  })

// Spelled out one by one, since that is how Node finds the names for ESM imports.
module.exports = pooledDownload
module.exports.pooledDownload = pooledDownload
module.exports.http = main.http
module.exports.ftp = main.ftp
module.exports.sftp = main.sftp
module.exports.fromUrls = main.fromUrls
module.exports.toDirectory = main.toDirectory
module.exports.DownloadError = main.DownloadError
module.exports.ServerBusyError = main.ServerBusyError
