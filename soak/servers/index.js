'use strict'

const { serveFtp } = require('./ftp.js')
const { serveHttp } = require('./http.js')
const { HOST_KEY, serveSftp } = require('./sftp.js')

/**
 * Serves a site on loopback until the scope ends.
 * @param {import('../support/borrowed.js').Scope} scope
 * @param {import('../support/sources.js').Source} source
 * @param {import('./site.js').Site} site
 */
async function serve(scope, source, site) {
  const start = source === 'ftp' ? serveFtp : source === 'sftp' ? serveSftp : serveHttp
  const url = await start(scope, site, source === 'http2')
  scope.after(() => site.goDown())
  const list = [...site.files.keys()].map((name) => ({ url: url(name) }))
  return { url, list, access: { source, hostKey: HOST_KEY } }
}

module.exports = { HOST_KEY, serve }
