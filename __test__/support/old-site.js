'use strict'

// An HTTP site that an old folder was downloaded from. The folder holds a hash of each URL, so the site has a fixed
// name and is reached through a proxy, which may then be on any port.

const { redirect, sendFile, serve } = require('./server.js')

const HOST = 'files.test'
const ORIGIN = `http://${HOST}`
/** Where each large file is cut. */
const CUT = 80_000

const lines = (name, count) => Buffer.from(Array.from({ length: count }, (_, line) => `${name} ${line}\n`).join(''))
const pathOf = (url) => new URL(url, ORIGIN).pathname

/**
 * Starts the proxy, which answers for the site itself, and sets `HTTP_PROXY` until the test ends. `files` maps a path
 * to `{ bytes, validators, isCut, movedTo }`. With `cuts`, those that are `isCut` end early.
 */
async function serveOldSite(t, files, { cuts = false } = {}) {
  const server = await serve(t, (request, response) => {
    const isAsked = (url) => url !== undefined && pathOf(url) === pathOf(request.url)
    const [, file] = Object.entries(files).find(([name, { movedTo }]) => isAsked(name) || isAsked(movedTo))
    const { bytes, validators, isCut, movedTo } = file
    if (movedTo && !isAsked(movedTo)) return redirect(response, movedTo)
    sendFile(request, response, bytes, { validators, ...(cuts && isCut && { stopAt: CUT, hangUp: true }) })
  })
  process.env.HTTP_PROXY = server.url()
  t.after(() => delete process.env.HTTP_PROXY)
  return server
}

/** The requests for a file's bytes since the last call. */
const transfersOf = (server) => server.requests.splice(0).filter(({ method }) => method === 'GET')

module.exports = { CUT, HOST, ORIGIN, lines, pathOf, serveOldSite, transfersOf }
