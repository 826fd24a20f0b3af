'use strict'

// node __test__/install/try-release.js PLATFORM
// The workflow runs this on every platform, with the tarballs in packages/ that it is about to publish.
// So it needs nothing but Node and npm.

const assert = require('node:assert/strict')
const { execSync } = require('node:child_process')
const path = require('node:path')
const { test } = require('node:test')
const { version } = require('../../package.json')
const { sendFile, serve } = require('../support/server.js')
const { ROOT, assertFolder, bytesOf, fixture, start } = require('../support/util.js')
const { newProject } = require('./commands.js')

const platform = process.argv[2]
const FILES = { empty: Buffer.alloc(0), small: bytesOf('small', 1000), large: bytesOf('large', 20 << 20) }

test(`the packages for ${platform} install, and download over HTTP, HTTPS and HTTP/2`, async (t) => {
  const cwd = newProject(t)
  const tarballs = ['', `-${platform}`].map((suffix) => `"${ROOT}/packages/pooled-download${suffix}-${version}.tgz"`)
  execSync(`npm install ${tarballs.join(' ')}`, { cwd, stdio: ['ignore', 2, 2] })

  const send = (request, response) => sendFile(request, response, FILES[request.url.slice(1)])
  const servers = { http: {}, https: { certificate: 'localhost' }, http2: { http2: true } }
  for (const [folder, options] of Object.entries(servers)) {
    const { url } = await serve(t, send, options)
    const urls = Object.keys(FILES).map((name) => url(name))
    const args = ['node_modules/pooled-download/bin/pooled-download.js', ...urls, '-d', folder]
    const env = { NODE_EXTRA_CA_CERTS: fixture('ca.pem') }
    const { code, stderr } = await start(process.execPath, args, { cwd, env }).done
    assert.equal(code, 0, stderr)
    assertFolder(path.join(cwd, folder), FILES)
  }
})
