'use strict'

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const { X509Certificate } = require('node:crypto')
const fs = require('node:fs')
const https = require('node:https')
const { test } = require('node:test')
const { fromUrls, http } = require('../..')
const { workspace } = require('../support/cli.js')
const { startNginx, startVsftpd } = require('../support/daemons/index.js')
const { listen } = require('../support/server.js')
const { assertFolder, fixture, folderWith, rejectionOf, tempDir } = require('../support/util.js')

const FILES = { a: 'first' }
const [KEY, MISNAMED] = [fixture('key.pem'), fixture('self-signed-other-name.pem')]
const fingerprintOf = (file) => new X509Certificate(fs.readFileSync(file)).fingerprint256

async function get(url, options) {
  const connection = await fromUrls({ http: options, ftp: options })()
  try {
    return String(await connection.download(url))
  } finally {
    await connection.close()
  }
}

async function serveWith(t, certificate, options, handler = (_, response) => response.end('first')) {
  const server = https.createServer(
    { cert: fs.readFileSync(certificate), key: fs.readFileSync(KEY), ...options },
    handler,
  )
  return listen(t, server, 'https')
}

test('the fingerprint in the error gets the command line into nginx and vsftpd', async (t) => {
  const root = folderWith(t, FILES)
  fs.chmodSync(root, 0o755)
  const settings = { rsa_cert_file: MISNAMED }
  const servers = [
    await startNginx(root, { http2: true }),
    await startVsftpd(root, { tls: 'explicit', settings }),
    await startVsftpd(root, { tls: 'implicit', tlsVersion: 'TLSv1.2', settings }),
  ]
  for (const { stop } of servers) t.after(stop)
  for (const server of servers) {
    const [{ run, out }, url] = [workspace(t), `${server.https ?? server.url}/a`]
    const [, shown] = /fingerprint is (SHA256:[\w:]+).*--pinned-cert/.exec((await run(url)).stderr)
    assert.equal(shown, `SHA256:${fingerprintOf(server.https ? fixture('localhost.pem') : MISNAMED)}`)
    assert.equal((await run(url, '--pinned-cert', shown)).code, 0)
    assertFolder(out, FILES)
  }
})

test('a fingerprint is taken as tools give it', async (t) => {
  const [{ url }, colons] = [await serveWith(t, MISNAMED), fingerprintOf(MISNAMED)]
  const hex = colons.replaceAll(':', '').toLowerCase()
  const base64 = Buffer.from(hex, 'hex').toString('base64')
  const ofOpenssl = String(execFileSync('openssl', ['x509', '-noout', '-fingerprint', '-sha256', '-in', MISNAMED]))
  const forms = [colons, hex, colons.replaceAll(':', ' '), base64, `SHA256:${base64.slice(0, -1)}`, ofOpenssl]
  for (const pinnedCert of [...forms, `127.0.0.1=${ofOpenssl}`, `127.*=${base64}`, ['0'.repeat(64), `sha256:${hex}`]]) {
    assert.equal(await get(url('a'), { pinnedCert }), 'first', pinnedCert)
  }
  for (const [pinnedCert, message] of [
    ['', /no SHA-256 fingerprint/],
    [hex.slice(0, 40), /no SHA-256 fingerprint/],
    [`sha256//${base64}`, /that of a public key/],
    [`host:443=${hex}`, /without a scheme or a port/],
    [[], /at least one/],
  ]) {
    assert.throws(() => http({ pinnedCert }), { name: 'TypeError', message })
  }
})

test('an expired certificate and one of version 1 can be pinned, with either version of TLS', async (t) => {
  const ancient = `${tempDir(t)}/ancient.pem`
  const input = execFileSync('openssl', ['req', '-new', '-key', KEY, '-subj', '/CN=device'])
  execFileSync('openssl', ['x509', '-req', '-signkey', KEY, '-out', ancient], { input, stdio: 'pipe' })
  for (const certificate of [ancient, fixture('self-signed-expired.pem')]) {
    for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
      const { url } = await serveWith(t, certificate, { maxVersion })
      assert.equal(await get(url('a'), { pinnedCert: fingerprintOf(certificate) }), 'first')
    }
  }
})

test('a pin holds against a valid certificate, also after a redirect, unless it names another host', async (t) => {
  const valid = await serveWith(t, fixture('localhost.pem'))
  const location = valid.url('a').replace('127.0.0.1', 'localhost')
  const { url } = await serveWith(t, MISNAMED, {}, (_, response) => response.writeHead(302, { location }).end())
  const [ca, pin] = [fs.readFileSync(fixture('ca.pem')), fingerprintOf(MISNAMED)]
  const { code, message } = await rejectionOf(get(url('a'), { ca, pinnedCert: pin }))
  assert.equal(code, 'ERR_TLS')
  assert.match(message, /the certificate of localhost is not the one that was pinned/)
  assert.equal(await get(url('a'), { ca, pinnedCert: `127.0.0.1=${pin}` }), 'first')
  assert.match((await rejectionOf(get(url('a'), { pinnedCert: `127.0.0.1=${pin}` }))).message, /UnknownIssuer/)
  assert.match((await rejectionOf(get(url('a'), { pinnedCert: `localhost=${pin}` }))).message, /UnknownIssuer/)
})

test('a pin is not for the proxy', async (t) => {
  const [proxy, { run }] = [await serveWith(t, MISNAMED), workspace(t)]
  const args = ['https://127.0.0.1:1/a', '--proxy', proxy.url(''), '--pinned-cert', fingerprintOf(MISNAMED)]
  assert.match((await run(...args)).stderr, /UnknownIssuer.*That is the proxy/)
})
