'use strict'

const { toDirectory } = require('./lib/directory.js')
const { ServerBusyError } = require('./lib/errors.js')
const { http } = require('./lib/http.js')
const { createPooledDownload } = require('./lib/run.js')

const pooledDownload = createPooledDownload('Connection Failed')

// Spelled out one by one, since that is how Node finds the names for ESM imports.
module.exports = pooledDownload
module.exports.pooledDownload = pooledDownload
module.exports.http = http
module.exports.toDirectory = toDirectory
module.exports.ServerBusyError = ServerBusyError
