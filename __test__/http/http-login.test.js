'use strict'

// Logins, cookies and headers, and which hosts get them.

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const { once } = require('node:events')
const path = require('node:path')
const { describe, test } = require('node:test')
const { inspect } = require('node:util')
const { Worker } = require('node:worker_threads')
const { pooledDownload, http } = require('../..')
const { download, get } = require('../support/http-client.js')
const { redirect, serve } = require('../support/server.js')
const {
  ROOT,
  assertFolder,
  filesIn,
  folderWith,
  range,
  rejectionOf,
  runScript,
  sleep,
  until,
} = require('../support/util.js')

const basic = (pair) => `Basic ${btoa(pair)}`
const byName = (url) => url.replace('127.0.0.1', 'localhost')
const withLogin = (url, login) => url.replace('//', `//${login}@`)

/** Answers with one of the request's headers, or redirects to the URL after `/to/`. */
const serveEcho = (t, name) =>
  serve(t, ({ url, headers }, response) =>
    url.startsWith('/to/') ? redirect(response, url.slice(4)) : response.end(headers[name] ?? 'none'),
  )
const text = async (item, options) => String(await get(item, options))

describe('user and password', () => {
  test('go to listed URLs that have no login of their own', async (t) => {
    const { url } = await serveEcho(t, 'authorization')
    const options = { user: 'me', password: 'p:w' }
    assert.equal(await text(url('a'), options), basic('me:p:w'))
    assert.equal(await text(url('to//a'), options), basic('me:p:w'))
    assert.equal(await text(withLogin(url('a'), 'me'), options), basic('me:p:w'))
    assert.equal(await text(withLogin(url('a'), 'you'), options), basic('you:'))
    assert.equal(await text(withLogin(url('a'), 'you:own'), options), basic('you:own'))
    assert.equal(await text(url(`to/${byName(url('a'))}`), options), 'none')
  })

  test('do not go to a user that only a redirect names', async (t) => {
    const { url } = await serveEcho(t, 'authorization')
    const toBob = url(`to/${withLogin(url('a'), 'bob')}`)
    const bob = { user: 'bob', password: 'pw' }
    for (const [listed, options, sent] of [
      [toBob, { urlPassword: 'pw' }, 'bob:'],
      [toBob, { urlPassword: 'pw', secretsFor: 'localhost' }, 'bob:'],
      [toBob, { password: 'pw' }, 'bob:'],
      [withLogin(toBob, 'x:y'), { ...bob, secretsFor: 'localhost' }, 'bob:'],
      [withLogin(toBob, 'bob:own'), { ...bob, secretsFor: 'localhost' }, 'bob:'],
      [withLogin(toBob, 'bob'), { urlPassword: 'pw' }, 'bob:pw'],
    ]) {
      assert.equal(await text(listed, options), basic(sent), inspect([listed, options]))
    }
  })

  test('do not go to the files of a folder whose redirect names a user', async (t) => {
    const server = await serve(t, ({ url }, response) =>
      url === '/old/'
        ? redirect(response, withLogin(server.url('new/'), 'bob'))
        : response
            .setHeader('content-type', 'text/html')
            .end('<title>Index of /new/</title><a href="a.html">a.html</a>'),
    )
    await pooledDownload(http({ urlPassword: 'pw' }), () => {}, [{ url: server.url('old/'), recursive: true }], 1)
    const { url, headers } = server.requests.at(-1)
    assert.deepEqual([url, headers.authorization], ['/new/a.html', basic('bob:')])
  })

  test('of the wrong type are refused without being shown', () => {
    assert.throws(() => http({ password: 123456 }), /^TypeError: `password`\D+$/)
  })
})

describe('a Digest login', () => {
  const LOGIN = { user: 'me', password: 'pw' }
  const HASHES = { MD5: 'md5', 'SHA-256': 'sha256', 'SHA-512-256': 'sha512-256' }

  /** Each 401 has a new nonce. `judge` gets the fields of a right answer, and gives true, false or 'stale'. */
  async function serveDigest(t, { qop = 'auth', algorithm = 'MD5', judge = () => true } = {}) {
    const hash = (...parts) => createHash(HASHES[algorithm]).update(parts.join(':')).digest('hex')
    let nonces = 0
    return serve(t, async ({ method, url, headers }, response) => {
      await sleep(Math.random() * 5)
      const fields = (headers.authorization ?? '').matchAll(/(\w+)="?([^",]*)/g)
      const sent = Object.fromEntries([...fields].map((field) => field.slice(1)))
      const target = sent.qop === 'auth-int' ? hash(method, url, hash('')) : hash(method, url)
      const isRight = sent.response === hash(hash('me:files:pw'), sent.nonce, sent.nc, sent.cnonce, sent.qop, target)
      const verdict = isRight && judge(sent)
      if (verdict === true) return response.end(sent.qop)
      const terms = `nonce="n${nonces++}", qop="${qop}", algorithm=${algorithm}, stale=${verdict === 'stale'}`
      response.writeHead(401, { 'www-authenticate': `Digest realm="files", ${terms}` }).end()
    })
  }

  test('uses auth if it is offered, and else auth-int', async (t) => {
    assert.equal(await text((await serveDigest(t, { qop: 'auth,auth-int' })).url('a'), LOGIN), 'auth')
    for (const algorithm of Object.keys(HASHES)) {
      assert.equal(await text((await serveDigest(t, { qop: 'auth-int', algorithm })).url('a'), LOGIN), 'auth-int')
    }
  })

  test('passes where a nonce is good once, or its count must rise', async (t) => {
    for (const isGood of [(_, last) => last === 0, (count, last) => count > last]) {
      const counts = new Map()
      const judge = ({ nonce, nc }) => {
        const count = Number.parseInt(nc, 16)
        return isGood(count, counts.get(nonce) ?? 0) && Boolean(counts.set(nonce, count))
      }
      const done = download(t, range(200).map((await serveDigest(t, { judge })).url), 16, {}, LOGIN)
      await done
      assert.equal(filesIn(done.folder).length, 200)
    }
  })

  test('with an asked password bears a stale nonce, and sends a wrong one once and never as Basic', async (t) => {
    for (const password of ['pw', 'typo']) {
      let answers = 0
      const { url, requests } = await serveDigest(t, { judge: () => answers++ > 0 || 'stale' })
      const urls = range(40).map((name) => withLogin(url(name), 'me'))
      const done = download(t, urls, 8, { stopOnError: false }, { askPassword: () => password })
      await done.catch(() => {})
      const sent = requests.map(({ headers }) => headers.authorization).filter((login) => login !== basic('me:'))
      assert.ok(sent.every((login) => login.startsWith('Digest ')))
      if (password === 'pw') assert.equal(filesIn(done.folder).length, 40)
      else assert.equal(sent.length, 1)
    }
  })
})

describe('netrc', () => {
  const netrcWith = (t, contents) => path.join(folderWith(t, { '.netrc': contents }), '.netrc')

  test('gives each host its own login, on redirects too', async (t) => {
    const { url } = await serveEcho(t, 'authorization')
    const netrc = netrcWith(
      t,
      `# machine 127.0.0.1 login commented password out
      macdef init\r\nmachine 127.0.0.1 login in password macro\r\n\r
      machine 127.0.0.1 login first password #a\\b
      machine 127.0.0.1 password "two \\"words\\"" login second
      machine LOCALHOST\n  login named\n  password 3`,
    )
    assert.equal(await text(url('a'), { netrc }), basic('first:#a\\b'))
    assert.equal(await text(withLogin(url('a'), 'second'), { netrc }), basic('second:two "words"'))
    assert.equal(await text(url('a'), { netrc, user: 'third' }), basic('third:'))
    assert.equal(await text(url(`to/${byName(url('a'))}`), { netrc }), basic('named:3'))
  })

  test('keeps its default entry from the hosts that redirects lead to', async (t) => {
    const { url } = await serveEcho(t, 'authorization')
    const netrc = netrcWith(t, 'default login any password where')
    assert.equal(await text(url('a'), { netrc }), basic('any:where'))
    assert.equal(await text(url(`to/${byName(url('a'))}`), { netrc }), 'none')
  })

  test('is read from the home folder only when asked for', async (t) => {
    const { url } = await serveEcho(t, 'authorization')
    const home = path.dirname(netrcWith(t, 'machine 127.0.0.1 login me password pw'))
    const script = `(async () => { for (const netrc of [undefined, true])
      await pooledDownload(pooledDownload.http({ netrc }), (sent) => console.log(String(sent)), ['${url('a')}'], 1) })()`
    const { stdout } = await runScript(script, { env: { HOME: home, USERPROFILE: home, NETRC: '' } })
    assert.equal(stdout, `none\n${basic('me:pw')}\n`)
  })

  test('that is missing or broken is an error that shows no password', (t) => {
    const netrc = netrcWith(t, 'machine a password "SECRET')
    assert.throws(() => http({ netrc: `${netrc}.none` }), /`netrc` cannot be read: ENOENT/)
    assert.throws(() => http({ netrc }), /`netrc` has a quote that is never closed$/)
  })
})

describe('cookies', () => {
  test('carry a run through a login host and back, and end with the run', async (t) => {
    const data = await serve(t, ({ url, headers }, response) => {
      if (url.startsWith('/back'))
        redirect(response.setHeader('set-cookie', 'session=1; Path=/; HttpOnly'), url.slice(5))
      else if (headers.cookie === 'session=1') response.end(url)
      else redirect(response, byName(login.url(url.slice(1))))
    })
    const login = await serve(t, ({ url }, response) =>
      redirect(response.setHeader('set-cookie', 'login=1'), data.url(`back${url}`)),
    )
    const connect = http()
    for (const runs of [1, 2]) {
      const saved = []
      await pooledDownload(connect, (contents) => saved.push(String(contents)), ['a', 'b'].map(data.url), 1)
      assert.deepEqual(saved, ['/a', '/b'])
      assert.deepEqual(
        login.requests.map(({ headers }) => headers.cookie),
        Array(runs).fill(undefined),
      )
    }
  })

  test('of a cookies.txt go where and while they are valid', async (t) => {
    const { url } = await serveEcho(t, 'cookie')
    const cookies = [
      '\ufeff# Netscape HTTP Cookie File',
      '',
      '127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\t"a b"',
      '#HttpOnly_127.0.0.1\tFALSE\t/deep\tFALSE\t4102444800\tdeep\t2',
      '127.0.0.1\tFALSE\t/\tFALSE\t1\texpired\t3',
      '.localhost\tTRUE\t/\tFALSE\t0\tnamed\t',
    ].join('\r\n')
    assert.equal(await text(url('a'), { cookies }), 'session="a b"')
    assert.equal(await text(url('deep/a'), { cookies, headers: { cookie: 'own=1' } }), 'own=1; deep=2; session="a b"')
    assert.equal(await text(url(`to/${byName(url('a'))}`), { cookies: Buffer.from(cookies) }), 'named=')
    assert.throws(() => http({ cookies: '\nsession=SECRET' }), /`cookies` is not a cookies.txt: line 2 [^S]*$/)
  })

  test('and headers that are not ASCII are sent as UTF-8', async (t) => {
    const { url, requests } = await serve(t)
    await get(url('a'), { cookies: '127.0.0.1\tFALSE\t/\tFALSE\t0\tname\tZoë', headers: { 'x-name': 'Łukasz' } })
    const sent = (name) => Buffer.from(requests[0].headers[name], 'latin1').toString()
    assert.deepEqual([sent('cookie'), sent('x-name')], ['name=Zoë', 'Łukasz'])
  })

  test('follow domains, but not a public suffix, and Secure ones stay off http', async (t) => {
    // The proxy stands in for every host.
    const proxy = await serve(t, ({ headers }, response) => {
      const set = [
        'host=1',
        'site=1; Domain=a.invalid',
        'all=1; Domain=invalid',
        'other=1; Domain=b.invalid',
        'tls=1; Secure',
      ]
      response
        .writeHead(200, headers.host === 'www.a.invalid' ? { 'set-cookie': set } : {})
        .end(headers.cookie ?? 'none')
    })
    const script = `(async () => { const connection = await pooledDownload.http()()
      for (const host of ['www.a', 'www.a', 'data.a', 'b']) console.log(String(await connection.download(\`http://\${host}.invalid/\`)))
      await connection.close() })()`
    const { stdout } = await runScript(script, { env: { HTTP_PROXY: proxy.url() } })
    assert.equal(stdout, 'none\nhost=1; site=1\nsite=1\nnone\n')
  })

  test('that a server keeps adding push out the oldest', async (t) => {
    const server = await serve(t, ({ url }, response) => response.setHeader('set-cookie', `c${url.slice(1)}=1`).end())
    await download(t, range(61).map(server.url), 1)
    assert.deepEqual(
      server.requests[60].headers.cookie.split('; '),
      range(50).map((index) => `c${index + 10}=1`),
    )
  })
})

describe('headers as a function', () => {
  test('is asked once for each origin, and keeps headers to their host', async (t) => {
    const [home, away, asked] = [await serveEcho(t, 'x-key'), await serveEcho(t, 'x-key'), []]
    const headers = async (url) => {
      asked.push(await sleep(20, url.origin))
      return url.port === String(home.port) ? { 'x-key': 'k' } : undefined
    }
    const list = [...range(8).map(home.url), { url: home.url(`to/${away.url('a')}`), path: 'away' }]
    const done = download(t, list, 4, {}, { headers })
    await done
    assertFolder(done.folder, { ...Array(8).fill('k'), away: 'none' })
    assert.deepEqual(
      asked.map((origin) => `${origin}/`),
      [home.url(), away.url()],
    )
  })

  test('decides for the target of a redirect only if it takes the URL', async (t) => {
    const { url } = await serveEcho(t, 'x-key')
    const redirected = url(`to/${byName(url('a'))}`)
    assert.equal(await text(redirected, { headers: ({ hostname }) => [['x-key', hostname]] }), 'localhost')
    assert.equal(await text(redirected, { headers: () => ({ 'x-key': 'k' }) }), 'none')
  })

  for (const http2 of [false, true]) {
    test(`is asked again after a 401, once for all connections, over HTTP/${http2 ? 2 : 1.1}`, async (t) => {
      let [served, asked] = [0, 0]
      const { url } = await serve(
        t,
        ({ headers }, response) => {
          const isValid = headers.authorization === `Bearer ${1 + Math.floor(served / 30)}`
          served += isValid
          response.writeHead(isValid ? 200 : 401).end()
        },
        { http2 },
      )
      const done = download(
        t,
        range(90).map(url),
        8,
        {},
        { headers: () => sleep(5, { authorization: `Bearer ${++asked}` }) },
      )
      await done
      assert.deepEqual([filesIn(done.folder).length, asked], [90, 3])
    })
  }

  test('is not asked for each file if the server refuses every answer', async (t) => {
    const { url } = await serve(t, (_, response) => response.writeHead(401).end())
    let asked = 0
    const headers = () => ({ authorization: `Bearer ${++asked}` })
    const { errors } = await rejectionOf(download(t, range(100).map(url), 4, { stopOnError: false }, { headers }))
    assert.deepEqual(
      errors.map(({ cause }) => cause.status),
      Array(100).fill(401),
    )
    assert.ok(asked >= 2 && asked < 20, `asked ${asked} times`)
  })

  test('fails the file with what it throws, or with what is wrong with its answer', async (t) => {
    const server = await serve(t)
    const thrown = new Error('no token')
    const throwing = () => {
      throw thrown
    }
    for (const headers of [throwing, () => Promise.reject(thrown)]) {
      const error = await rejectionOf(download(t, [server.url('a')], 1, {}, { headers }))
      assert.deepEqual([error.code, error.reason], ['ERR_HEADERS', 'The function for headers failed: no token'])
      assert.equal(error.cause, thrown)
    }
    for (const answer of ['SECRET', ['SECRET'], { a: ['SECRET'] }, { a: 'SECRET\nb: c' }, { range: 'SECRET' }]) {
      const error = await rejectionOf(get(server.url('a'), { headers: () => answer }))
      assert.equal(error.code, 'ERR_HEADERS')
      assert.doesNotMatch(inspect(error), /SECRET/)
    }
    assert.equal(server.requests.length, 0)
  })

  test('keeps the process alive only while it is needed', async (t) => {
    const { url } = await serveEcho(t, 'x-key')
    const script = `const headers = () => new Promise((resolve) => setTimeout(resolve, 50, { 'x-key': 'k' }).unref())
      globalThis.kept = pooledDownload.http({ headers })
      pooledDownload(kept, (sent) => console.log(String(sent)), ['${url('a')}'], 1)`
    const { code, stdout } = await runScript(script)
    assert.deepEqual([code, stdout], [0, 'k\n'])
  })

  test('that never answers does not outlive its worker', async (t) => {
    const server = await serve(t)
    const script = `const { pooledDownload, http } = require(${JSON.stringify(ROOT)})
      const headers = () => new Promise(() => require('node:worker_threads').parentPort.postMessage('asked'))
      pooledDownload(http({ headers }), () => {}, ['${server.url('a')}'], 1)`
    const worker = new Worker(script, { eval: true })
    await once(worker, 'message')
    await until(() => server.open.size === 1)
    await worker.terminate()
    await until(() => server.open.size === 0)
  })
})
