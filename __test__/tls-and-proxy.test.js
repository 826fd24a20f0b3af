'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const net = require('node:net')
const path = require('node:path')
const { describe, test } = require('node:test')
const { deadUrl, serve } = require('./support/server.js')
const { fixture, runScript, tempDir } = require('./support/util.js')

const pem = (name) => fs.readFileSync(fixture(`${name}.pem`), 'utf8')
const serveTls = (t, certificate = 'localhost', handler = undefined) => serve(t, handler, { certificate })

/** The contents or the error, from a process with these variables. */
async function get(url, options = {}, env = {}) {
  const { stdout, stderr } = await runScript(
    `(async () => pooledDownload(pooledDownload.http(${JSON.stringify(options)}), (contents) => console.log(String(contents)), ['${url}'], 1))()
      .catch((error) => console.log(error.code, error.message, error.cause?.message ?? ''))`,
    { env },
  )
  return (stdout + stderr).trim()
}

describe('certificates', { concurrency: 2 }, () => {
  test('one from an unknown authority is refused', async (t) => {
    for (const certificate of ['localhost', 'self-signed']) {
      assert.match(await get((await serveTls(t, certificate)).url('a')), /^ERR_TLS .*UnknownIssuer/)
    }
  })

  test('the ca option is trusted, by address and by name, however its file was saved', async (t) => {
    const { url } = await serveTls(t)
    assert.equal(await get(url('a'), { ca: [pem('self-signed'), pem('ca')] }), '/a')
    assert.equal(
      await get(url('a').replace('127.0.0.1', 'localhost'), { ca: `\ufeff${pem('ca').replaceAll('\n', '\r\n')}` }),
      '/a',
    )
  })

  test('the ca option replaces the other roots', async (t) => {
    const env = { SSL_CERT_FILE: fixture('ca.pem'), NODE_EXTRA_CA_CERTS: fixture('ca.pem') }
    assert.match(await get((await serveTls(t)).url('a'), { ca: pem('self-signed') }, env), /^ERR_TLS/)
  })

  test('a self-signed one is trusted when named', async (t) => {
    assert.equal(await get((await serveTls(t, 'self-signed')).url('a'), { ca: pem('self-signed') }), '/a')
  })

  test('one for another name, or expired, is refused though trusted', async (t) => {
    for (const [certificate, ca, reason] of [
      ['other-name', 'ca', /^ERR_TLS .*not valid for name/],
      ['self-signed-other-name', 'self-signed-other-name', /^ERR_TLS .*not valid for name/],
      ['self-signed-expired', 'self-signed-expired', /^ERR_TLS .*expired/i],
    ]) {
      assert.match(await get((await serveTls(t, certificate)).url('a'), { ca: pem(ca) }), reason)
    }
  })

  test("the system's roots and NODE_EXTRA_CA_CERTS are trusted", async (t) => {
    const { url } = await serveTls(t)
    for (const name of ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS'])
      assert.equal(await get(url('a'), {}, { [name]: fixture('ca.pem') }), '/a')
  })

  test('a machine with no system store still verifies', async (t) => {
    const [{ url }, empty] = [await serveTls(t), tempDir(t)]
    const env = { SSL_CERT_FILE: path.join(empty, 'none.pem'), SSL_CERT_DIR: empty }
    assert.match(await get(url('a'), {}, env), /^ERR_TLS .*UnknownIssuer/)
    assert.equal(await get(url('a'), {}, { ...env, NODE_EXTRA_CA_CERTS: fixture('ca.pem') }), '/a')
  })

  test('https does not redirect to http', async (t) => {
    const plain = await serve(t)
    const { url } = await serveTls(t, 'localhost', (_, response) =>
      response.writeHead(302, { location: plain.url() }).end(),
    )
    assert.match(await get(url('a'), { ca: pem('ca') }), /^ERR_REDIRECT .*from https to http/)
    assert.equal(plain.sockets, 0)
  })
})

describe('proxies', { concurrency: 2 }, () => {
  const CREDENTIALS = `Basic ${btoa('me:pw')}`
  const withCredentials = (url) => url.replace('//', '//me:pw@')

  async function serveProxy(t, target, certificate) {
    const proxy = await serve(
      t,
      ({ url, headers }, response) => response.end(`${url} ${headers['proxy-authorization']}`),
      { certificate },
    )
    proxy.tunnels = []
    proxy.server.on('connect', ({ url, headers }, client) => {
      if (headers['proxy-authorization'] !== CREDENTIALS) return client.end('HTTP/1.1 407 No\r\n\r\n')
      proxy.tunnels.push(url)
      client.write('HTTP/1.1 200 OK\r\n\r\n')
      client.pipe(net.connect(target.port, '127.0.0.1').on('error', () => {})).pipe(client)
    })
    return proxy
  }

  test('HTTP_PROXY gets the whole URL and its credentials, unless NO_PROXY names the host', async (t) => {
    const target = await serve(t)
    const proxy = withCredentials((await serveProxy(t, target)).url())
    for (const name of ['HTTP_PROXY', 'http_proxy']) {
      assert.equal(await get(target.url('a?b'), {}, { [name]: proxy }), `${target.url('a?b')} ${CREDENTIALS}`)
    }
    for (const NO_PROXY of ['other.invalid, 127.0.0.1', '127.0.0.0/8', '*']) {
      assert.equal(await get(target.url('a'), {}, { HTTP_PROXY: proxy, NO_PROXY }), '/a', NO_PROXY)
    }
  })

  test('HTTPS_PROXY tunnels, over http or https, and its credentials go no further', async (t) => {
    const target = await serveTls(t)
    for (const certificate of [undefined, 'localhost']) {
      const proxy = await serveProxy(t, target, certificate)
      assert.equal(await get(target.url('a'), { ca: pem('ca') }, { HTTPS_PROXY: withCredentials(proxy.url()) }), '/a')
      assert.deepEqual(proxy.tunnels, [`127.0.0.1:${target.port}`])
      assert.equal(target.requests.at(-1).headers['proxy-authorization'], undefined)
    }
  })

  test('a proxy that refuses, is dead or is no URL is named, and never bypassed', async (t) => {
    const [target, dead] = [await serveTls(t), await deadUrl(t)]
    const through = (HTTPS_PROXY) => get(target.url('a'), { ca: pem('ca') }, { HTTPS_PROXY })
    assert.match(await through((await serveProxy(t, target)).url()), /^ERR_PROXY The proxy answered 407/)
    assert.match(await through(dead()), RegExp(`Connection Failed Cannot connect to ${new URL(dead()).host}`))
    assert.match(await through(dead().replace('http', 'socks5')), /^ERR_PROXY SOCKS/)
    assert.match(await through('not a url'), /HTTPS_PROXY/)
    assert.equal(target.sockets, 0)
  })
})
