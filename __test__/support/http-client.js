'use strict'

const { pooledDownload, http, toDirectory } = require('../..')
const { pem } = require('./server.js')
const { tempDir } = require('./util.js')

const trusting = (options) => http({ ca: pem('ca'), ...options })

/** One download through `http()` as an ordinary `connect`. */
async function get(item, options) {
  const connection = await trusting(options)()
  return connection.download(item).finally(connection.close)
}

/** A run into a new folder, which the promise has as `folder`. */
function download(t, urls, max, options, httpOptions) {
  const folder = tempDir(t)
  return Object.assign(pooledDownload(trusting(httpOptions), toDirectory(folder), urls, max, options), { folder })
}

module.exports = { download, get, trusting }
