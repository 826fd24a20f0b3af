'use strict'

const fs = require('node:fs')
const path = require('node:path')
const { serve } = require('./server.js')
const { startCli, tempDir } = require('./util.js')

/** A folder to run the command line in. It saves to `out`. */
function workspace(t) {
  const cwd = tempDir(t)
  const begin = (args, options) => startCli(['-d', 'out', ...args], { cwd, ...options })
  const write = (name, contents) => fs.writeFileSync(path.join(cwd, name), contents)
  const read = (name) => fs.readFileSync(path.join(cwd, name), 'utf8')
  return { cwd, out: path.join(cwd, 'out'), begin, run: (...args) => begin(args).done, write, read }
}

/** The same, and an HTTP server. */
async function setUp(t, handler, serverOptions) {
  const server = await serve(t, handler, serverOptions)
  return { server, url: server.url, ...workspace(t) }
}

const missing = (request, response) => response.writeHead(request.url.includes('missing') ? 404 : 200).end(request.url)

const jsonLines = (text) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))

module.exports = { jsonLines, missing, setUp, workspace }
