'use strict'

// No variable here has the name of an export, or the bundle would rename the function or the class itself.
const directory = require('./lib/directory.js')
const errors = require('./lib/errors.js')
const calls = require('./lib/calls.js')
const sources = require('./lib/sources/index.js')

// Spelled out one by one, since that is how Node finds the names for ESM imports.
module.exports = calls.pooledDownload
module.exports.pooledDownload = calls.pooledDownload
module.exports.createPool = calls.createPool
module.exports.http = sources.http
module.exports.ftp = sources.ftp
module.exports.sftp = sources.sftp
module.exports.fromUrls = sources.fromUrls
module.exports.toDirectory = directory.toDirectory
module.exports.DownloadError = errors.DownloadError
module.exports.ServerBusyError = errors.ServerBusyError
