'use strict'

// No variable here has the name of an export, or the bundle would rename the function or the class itself.
const directory = require('./lib/directory.js')
const errors = require('./lib/errors.js')
const run = require('./lib/run.js')
const sources = require('./lib/sources/index.js')

// Spelled out one by one, since that is how Node finds the names for ESM imports.
module.exports = run.pooledDownload
module.exports.pooledDownload = run.pooledDownload
module.exports.http = sources.http
module.exports.ftp = sources.ftp
module.exports.sftp = sources.sftp
module.exports.fromUrls = sources.fromUrls
module.exports.toDirectory = directory.toDirectory
module.exports.DownloadError = errors.DownloadError
module.exports.ServerBusyError = errors.ServerBusyError
