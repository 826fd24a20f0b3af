'use strict'

const assert = require('node:assert/strict')
const { generateKeyPairSync } = require('node:crypto')
const fs = require('node:fs')
const net = require('node:net')
const path = require('node:path')
const { describe, test } = require('node:test')
const { http } = require('../..')
const { deadUrl, listen, pem, serve } = require('../support/server.js')
const { fixture, runScript, tempDir } = require('../support/util.js')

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

  test('SSL_CERT_FILE or SSL_CERT_DIR that leads to no certificate is an error', async (t) => {
    const [{ url }, empty, full] = [await serveTls(t), tempDir(t), tempDir(t)]
    fs.writeFileSync(path.join(full, 'ca.pem'), pem('ca'))
    const unset = { SSL_CERT_FILE: '', SSL_CERT_DIR: '' }
    for (const [name, value, others] of [
      ['SSL_CERT_FILE', path.join(empty, 'none.pem'), { SSL_CERT_DIR: full }],
      ['SSL_CERT_FILE', fixture('key.pem')],
      ['SSL_CERT_DIR', path.join(empty, 'none'), { SSL_CERT_FILE: fixture('ca.pem') }],
      ['SSL_CERT_DIR', empty],
    ]) {
      assert.match(await get(url('a'), {}, { ...unset, ...others, [name]: value }), RegExp(`^ERR_TLS .*${name}`))
    }
    assert.equal(await get(url('a'), {}, { ...unset, SSL_CERT_DIR: full }), '/a')
  })

  for (const options of [{ maxVersion: 'TLSv1.2' }, {}, { http2: true }]) {
    test(`a client certificate is shown to a server that asks, with ${JSON.stringify(options)}`, async (t) => {
      const whoAmI = ({ socket }, response) => response.end(socket.getPeerCertificate().subject.CN)
      const asking = { certificate: 'localhost', requestCert: true, ca: pem('ca') }
      const { url } = await serve(t, whoAmI, { ...asking, ...options })
      for (const identity of [{ cert: pem('other-name'), key: pem('key') }, { cert: pem('key') + pem('other-name') }]) {
        assert.equal(await get(url('a'), { ca: pem('ca'), ...identity }), 'pooled-download test other-name')
      }
      assert.match(await get(url('a'), { ca: pem('ca') }), /^ERR_TLS/)
    })
  }

  test('a client certificate that cannot be used is refused at once', () => {
    const otherKey = (encryption) =>
      generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
        type: 'pkcs8',
        format: 'pem',
        ...encryption,
      })
    const cert = pem('other-name')
    for (const [options, message] of [
      [{ cert: 'client.pem' }, /`cert` holds no PEM certificate/],
      [{ cert }, /`cert` holds no PEM private key/],
      [{ key: pem('key') }, /`key` needs a certificate/],
      [{ cert, key: otherKey() }, /`key` .* not the certificate's/],
      [{ cert, key: otherKey({ cipher: 'aes-128-cbc', passphrase: 'phrase' }) }, /`key` .* encrypted/],
    ]) {
      assert.throws(() => http(options), message)
    }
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

  test('HTTP/2 goes through a tunnel', async (t) => {
    const target = await serve(t, (request, response) => response.end(request.httpVersion), { http2: true })
    const proxy = await serveProxy(t, target)
    assert.equal(await get(target.url('a'), { ca: pem('ca') }, { HTTPS_PROXY: withCredentials(proxy.url()) }), '2.0')
    assert.equal(proxy.tunnels.length, 1)
  })

  test('a password may hold any character, escaped or not', async (t) => {
    const target = await serve(t)
    const proxy = await serveProxy(t, target)
    const HTTP_PROXY = `http://CORP\\me:a^b\\c@d/e#f%3A@127.0.0.1:${proxy.port}`
    assert.equal(
      await get(target.url('a'), {}, { HTTP_PROXY }),
      `${target.url('a')} Basic ${btoa('CORP\\me:a^b\\c@d/e#f:')}`,
    )
  })

  test('ALL_PROXY applies where no other variable does', async (t) => {
    const [target, dead] = [await serve(t), await deadUrl(t)]
    const proxy = (await serveProxy(t, target)).url()
    for (const env of [{ ALL_PROXY: proxy }, { all_proxy: proxy }, { ALL_PROXY: dead(), HTTP_PROXY: proxy }]) {
      assert.equal(await get(target.url('a'), {}, env), `${target.url('a')} undefined`)
    }
    assert.equal(await get(target.url('a'), {}, { ALL_PROXY: proxy, NO_PROXY: '127.0.0.1' }), '/a')
  })

  /** RFC 1928 and 1929, for the login me:pw. Whatever it is asked for, it leads to `target`. */
  async function serveSocks(t, target) {
    const hosts = []
    const server = net.createServer((client) => {
      const expect = (answer, then) => {
        client.write(Buffer.from(answer))
        client.once('data', then)
      }
      const connect = (request) => {
        hosts.push(request[3] === 3 ? String(request.subarray(5, -2)) : request.subarray(4, -2).join('.'))
        client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
        client.pipe(net.connect(target.port, '127.0.0.1').on('error', () => {})).pipe(client)
      }
      const logIn = (login) => (String(login) === '\x01\x02me\x02pw' ? expect([1, 0], connect) : client.end('\x01\x01'))
      client.once('data', () => expect([5, 2], logIn))
    })
    return { ...(await listen(t, server)), hosts }
  }

  test('SOCKS5 carries http and https, and socks5h leaves the name to the proxy', async (t) => {
    for (const target of [await serve(t), await serveTls(t)]) {
      const { port, hosts } = await serveSocks(t, target)
      const url = target.url('a').replace('127.0.0.1', 'localhost')
      const through = (start) => get(url, { ca: pem('ca') }, { ALL_PROXY: `${start}@127.0.0.1:${port}` })
      assert.deepEqual([await through('socks5://me:pw'), await through('socks5h://me:pw')], ['/a', '/a'])
      assert.match(await through('socks5://me:wrong'), /^ERR_PROXY The SOCKS proxy refused/)
      assert.deepEqual(hosts, ['127.0.0.1', 'localhost'])
    }
  })

  test('a proxy that refuses, is dead or is no URL is named, and never bypassed', async (t) => {
    const [target, dead] = [await serveTls(t), await deadUrl(t)]
    const through = (HTTPS_PROXY) => get(target.url('a'), { ca: pem('ca') }, { HTTPS_PROXY })
    assert.match(await through((await serveProxy(t, target)).url()), /^ERR_PROXY The proxy answered 407/)
    assert.match(await through(dead()), RegExp(`Connection Failed Cannot connect to ${new URL(dead()).host}`))
    assert.match(await through(dead().replace('http', 'socks4')), /^ERR_PROXY .*socks4/)
    assert.match(await through(dead().replace('http', 'socks5')), /Connection Failed Cannot connect/)
    assert.match(await through('not a url'), /HTTPS_PROXY/)
    assert.equal(target.sockets, 0)
  })
})
