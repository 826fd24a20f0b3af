'use strict'

const { toDirectory } = require('./lib/directory.js')
const { DownloadError, ServerBusyError } = require('./lib/errors.js')
const { pooledDownload } = require('./lib/run.js')
const { fromUrls, ftp, http, sftp } = require('./lib/sources/index.js')

// Spelled out one by one, since that is how Node finds the names for ESM imports.
module.exports = pooledDownload
module.exports.pooledDownload = pooledDownload
module.exports.http = http
module.exports.ftp = ftp
module.exports.sftp = sftp
module.exports.fromUrls = fromUrls
module.exports.toDirectory = toDirectory
module.exports.DownloadError = DownloadError
module.exports.ServerBusyError = ServerBusyError
