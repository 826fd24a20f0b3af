'use strict'

const assert = require('node:assert/strict')
const net = require('node:net')
const { describe, test } = require('node:test')
const { inspect } = require('node:util')
const { http, ServerBusyError } = require('../..')
const { download, get } = require('../support/http-client.js')
const { deadUrl, redirect, serve, serveRaw } = require('../support/server.js')
const { assertFolder, filesIn, range, rejectionOf, runScript, sha256, sleep, until } = require('../support/util.js')

test('a JavaScript save gets a Buffer, for a string, a URL or an object', async (t) => {
  const { url } = await serve(t)
  for (const item of [
    url('a'),
    new URL(url('a')),
    { url: new URL(url('a#part')) },
    ` ${url('a')}\r`,
    `\ufeff${url('a')}`,
  ]) {
    assert.deepEqual(await get(item), Buffer.from('/a'))
  }
})

test('a Buffer has a size limit, announced or not, and a sha256 is checked', async (t) => {
  const { url } = await serve(t, (request, response) => {
    if (request.url === '/chunked') response.write('1')
    response.end('123456')
  })
  for (const name of ['announced', 'chunked']) {
    await assert.rejects(get(url(name), { maxBufferSize: 5 }), {
      code: 'ERR_TOO_LARGE',
      message: /maxBufferSize.*toDirectory/,
    })
  }
  assert.equal(`${await get({ url: url('a'), sha256: sha256('123456') }, { maxBufferSize: 6 })}`, '123456')
  await assert.rejects(get({ url: url('a'), sha256: sha256('other') }), { code: 'ERR_CHECKSUM' })
})

test('a connection that nothing refers to still finishes its download', async (t) => {
  const { url } = await serve(t, (_, response) => setTimeout(() => response.end('late'), 200))
  const script = `v8.setFlagsFromString('--expose-gc'); setInterval(vm.runInNewContext('gc'), 10).unref()
    pooledDownload.http()().download('${url()}').then((contents) => console.log(String(contents)))`
  assert.equal((await runScript(script)).stdout, 'late\n')
})

test('bad options throw with their name', () => {
  for (const [options, message] of [
    [{ header: {} }, /Unknown option "header"/],
    [{ headers: { a: 1 } }, /`headers`.*got 1 for "a"/],
    [{ headers: { 'a b': 'c' } }, /header names.*"a b"/],
    [{ headers: 'Authorization: secret' }, /`headers`.*got a value of type string$/],
    [{ http2: 'no' }, /`http2`/],
    [{ headers: { a: 'secret\r\nInjected: 1' } }, /value of a .* line break/],
    [{ headers: { Range: 'bytes=0-1' } }, /cannot set Range/],
    [{ ca: '/etc/ssl/cert.pem' }, /`ca`.*PEM/],
    [{ stallTimeout: 0 }, /`stallTimeout`/],
    [{ maxBufferSize: 2 ** 40 }, /`maxBufferSize`/],
  ]) {
    assert.throws(() => http(options), message)
  }
})

test('a bad item fails alone, with its reason', async (t) => {
  const { url } = await serve(t)
  const bad = [
    '',
    'example.com/a',
    'ftp://h/a',
    'http://',
    7,
    null,
    {},
    { url: url('b'), path: 1 },
    { url: url('b'), sha256: 'abc' },
    url('x'.repeat(40_000)),
  ]
  const done = download(t, [...bad, url('a')], 2, { stopOnError: false, retries: 3 })
  const { errors } = await rejectionOf(done)
  assert.deepEqual(
    errors.map(({ item, cause }) => [item, cause.code]),
    bad.map((item) => [item, 'ERR_INVALID_ITEM']),
  )
  assertFolder(done.folder, { a: '/a' })
})

test('every character of a URL reaches the server', async (t) => {
  const { url } = await serve(t)
  const text = range(94)
    .map((index) => String.fromCharCode(33 + index))
    .join('')
    .replace(/[#?\\]/g, '')
  const listed = new URL(url(`é ${text}?é ${text}`))
  assert.equal(
    decodeURI(`${await get(listed.href)}`.replaceAll('%&', '')),
    decodeURI((listed.pathname + listed.search).replaceAll('%&', '')),
  )
})

describe('failures', { concurrency: true }, () => {
  test('an error has a code, the url and the status, and its page is not saved', async (t) => {
    const { url } = await serve(t, (request, response) => response.writeHead(Number(request.url.slice(1))).end('page'))
    for (const status of [204, 206, 300, 302, 304, 401, 404, 500]) {
      const done = download(t, [url(status)], 1)
      await assert.rejects(done, {
        code: 'ERR_HTTP_STATUS',
        url: url(status),
        status,
        message: RegExp(`answered ${status}`),
      })
      assertFolder(done.folder, {})
    }
  })

  test('only what can pass is retried, and a 404 costs no reconnect', async (t) => {
    const server = await serve(t, (request, response) => response.writeHead(Number(request.url.slice(1))).end('page'))
    await rejectionOf(download(t, [404, 403, 500, 502, 200].map(server.url), 1, { retries: 1, stopOnError: false }))
    assert.deepEqual(server.requests.map(({ url }) => url).sort(), [
      '/200',
      '/403',
      '/404',
      '/500',
      '/500',
      '/502',
      '/502',
    ])
    assert.equal(server.sockets, 1)
  })

  for (const [name, answer, code] of [
    ['a short body', 'HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nshort', 'ERR_CONNECTION_LOST'],
    [
      'a chunked body without its end',
      'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nshort\r\n',
      'ERR_CONNECTION_LOST',
    ],
    ['a broken chunk', 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n', 'ERR_CONNECTION_LOST'],
    [
      'a huge announced length',
      'HTTP/1.1 200 OK\r\nContent-Length: 9000000000000000000\r\n\r\nx',
      process.platform === 'win32' ? 'ERR_CONNECTION_LOST' : 'ERR_WRITE',
    ],
    ['no answer', '', 'ERR_CONNECTION_LOST'],
    ['two lengths', 'HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab', 'ERR_BAD_RESPONSE'],
    ['another protocol', '220 \x1b[31mFTP ready\r\n', 'ERR_BAD_RESPONSE'],
    ['endless headers', `HTTP/1.1 200 OK\r\nA: ${'a'.repeat(2 ** 21)}`, 'ERR_BAD_RESPONSE'],
  ]) {
    test(`${name} is never saved as the file`, async (t) => {
      const { url } = await serveRaw(t, (socket) => socket.end(answer))
      const done = download(t, [url('a')], 1)
      await assert.rejects(done, { code, url: url('a'), message: /^[ -~]+$/ })
      assertFolder(done.folder, {})
    })
  }

  test('a header line that is not valid is passed over', async (t) => {
    const { url } = await serveRaw(t, (socket) =>
      socket.write('HTTP/1.1 200 OK\r\nBad Header: 1\r\nno colon\r\nContent-Length: 2\r\n\r\nab'),
    )
    const done = download(t, [url('a')], 1)
    await done
    assertFolder(done.folder, { a: 'ab' })
  })

  test('a body that ends with the connection is whole, unless that is reset', async (t) => {
    const { url } = await serveRaw(t, (socket, request) => {
      socket.write('HTTP/1.0 200 OK\r\n\r\nall')
      setTimeout(() => (request.includes('/reset') ? socket.resetAndDestroy() : socket.end()), 20)
    })
    assert.equal(`${await get(url('a'))}`, 'all')
    await assert.rejects(get(url('reset')), { code: 'ERR_CONNECTION_LOST' })
  })

  test('a server that goes silent times out, and a slow one does not', async (t) => {
    const { url } = await serve(t, async (request, response) => {
      if (request.url === '/body') response.write('the start')
      if (request.url !== '/slow') return
      for (const _ of range(12)) response.write(await sleep(100, '.'))
      response.end()
    })
    for (const name of ['head', 'body']) {
      await assert.rejects(get(url(name), { stallTimeout: 100 }), { name: 'TimeoutError', code: 'ERR_TIMEOUT' })
    }
    assert.equal((await get(url('slow'), { stallTimeout: 900 })).length, 12)
  })

  test('both timeouts are on by default', async (t) => {
    const { url } = await serveRaw(t, () => {})
    const [stalled, unopened] = await Promise.all([get(url()), get(url().replace('http', 'https'))].map(rejectionOf))
    assert.match(stalled.message, /nothing for 30000 ms/)
    assert.deepEqual([unopened.message, unopened.cause.name], ['Connection Failed', 'TimeoutError'])
  })

  test('passwords and signed queries stay out of what is printed', async (t) => {
    const { url } = await serve(t, (_, response) => response.writeHead(403).end())
    const withSecrets = (text) => `${text.replace('//', '//user:SECRET@')}?signature=SECRET`
    const list = [url('a'), (await deadUrl(t))('b'), 'http://bad host/c', 'ftp://h/d'].map(withSecrets)
    const error = await rejectionOf(download(t, list, 2, { stopOnError: false }))
    assert.equal(error.errors.length, 4)
    assert.doesNotMatch(inspect(error, { depth: 9 }) + JSON.stringify(error.errors), /SECRET/)
    assert.equal(error.errors[0].cause.url, url('a?signature=SECRET'))
  })
})

test('answers are taken as servers send them', async (t) => {
  for (const head of [
    `HTTP/1.1 200 OK\r\n${range(500)
      .map((index) => `X-${index}: 1\r\n`)
      .join('')}`,
    'HTTP/1.1 200 OK\r\nX-Folded: a\r\n\tb\r\n',
    'HTTP/1.1 200 OK\r\nX-Spaced : a\r\n',
    'HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n',
  ]) {
    const { url } = await serveRaw(t, (socket) => socket.write(`${head}Content-Length: 2\r\n\r\nok`))
    assert.equal(`${await get(url('a'))}`, 'ok')
  }
})

describe('sockets', { concurrency: true }, () => {
  test('an idle one is closed, and the next download opens another', async (t) => {
    const server = await serve(t, undefined, { keepAliveTimeout: 0 })
    const connection = await http({ stallTimeout: 500 })()
    t.after(connection.close)
    await connection.download(server.url('a'))
    await until(() => server.open.size === 0)
    assert.equal(`${await connection.download(server.url('b'))}`, '/b')
  })

  test('any refusal with Retry-After means busy, and keeps its socket', async (t) => {
    const server = await serve(t, (request, response) =>
      response.writeHead(Number(request.url.slice(1)), { 'retry-after': '7' }).end('Later'),
    )
    const connection = await http()()
    t.after(connection.close)
    for (const status of [403, 429, 500, 503]) {
      await assert.rejects(connection.download(server.url(status)), {
        code: 'ERR_SERVER_BUSY',
        status,
        retryAfter: 7000,
      })
    }
    assert.equal(server.sockets, 1)
  })

  for (const [how, close] of [
    ['after each answer', (socket, answer) => socket.end(answer)],
    [
      'on the next request',
      (socket, answer) => (socket.bytesWritten ? socket.resetAndDestroy() : socket.write(answer)),
    ],
    [
      'with a 408',
      (socket, answer) => (socket.bytesWritten ? socket.end('HTTP/1.1 408 Timeout\r\n\r\n') : socket.write(answer)),
    ],
  ]) {
    test(`a kept-alive socket that the server closes ${how} is replaced unnoticed`, async (t) => {
      const { url } = await serveRaw(
        t,
        (socket) => socket.writable && close(socket, 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok'),
      )
      const done = download(t, range(30).map(url), 2)
      await done
      assert.equal(filesIn(done.folder).length, 30)
    })
  }

  test('a list that mixes hosts keeps its sockets alive, at most max to each', async (t) => {
    const servers = await Promise.all(range(3).map(() => serve(t)))
    await download(
      t,
      range(90).map((index) => servers[index % 3].url(index)),
      4,
    )
    assert.ok(servers.every(({ sockets, requests }) => sockets <= 4 && requests.length === 30))
  })

  test('max Infinity opens no more sockets than a process can have', async (t) => {
    const server = await serve(t)
    await download(t, range(600).map(server.url), Infinity)
    assert.equal(server.sockets, 256)
  })

  test('with stopOnError: false, one dead host fails only its own files', async (t) => {
    const [{ url }, dead] = [await serve(t), await deadUrl(t)]
    const list = range(900).map((index) => (index < 400 || index % 2 ? dead : url)(index))
    const done = download(t, list, 4, { stopOnError: false, retries: 2 })
    const { errors } = await rejectionOf(done)
    assert.deepEqual([errors.length, filesIn(done.folder).length], [650, 250])
    assert.ok(errors.every(({ item, cause }) => cause.url === item && cause.message === 'Connection Failed'))
  })

  for (const [how, limit] of [
    ['hangs up on', ({ server }) => Object.assign(server, { maxConnections: 3 })],
    [
      'refuses',
      (state) =>
        state.server.on('connection', () => state.sockets === 3 && net.Server.prototype.close.call(state.server)),
    ],
  ]) {
    test(`a server that ${how} sockets beyond its limit is busy, not dead`, async (t) => {
      const slowly = (request, response) => setTimeout(() => response.end(request.url), 5)
      const [limited, other] = [await serve(t, slowly), await serve(t)]
      limit(limited)
      const done = download(
        t,
        range(120).map((index) => (index % 4 ? limited : other).url(index)),
        16,
      )
      await done
      assert.equal(filesIn(done.folder).length, 120)
    })
  }

  test('429 and 503 mean busy, with Retry-After in seconds or as a date', async (t) => {
    const forms = {
      429: { 'retry-after': '1' },
      503: { date: 'Wed, 01 Jan 2020 00:00:00 GMT', 'retry-after': 'Wed, 01 Jan 2020 00:00:01 GMT' },
    }
    const trial = async ([status, headers]) => {
      const times = []
      const { url } = await serve(t, (_, response) =>
        times.push(performance.now()) <= 2 ? response.writeHead(status, headers).end() : response.end('ok'),
      )
      const error = await rejectionOf(get(url('a')))
      assert.ok(error instanceof ServerBusyError)
      assert.deepEqual([error.status, error.retryAfter], [Number(status), 1000])
      await download(t, [url('a')], 4)
      assert.ok(times[2] - times[1] >= 999)
    }
    await Promise.all(Object.entries(forms).map(trial))
  })
})

test('onProgress shows the bytes of a file that is still arriving', async (t) => {
  let report
  const { url } = await serve(t, async (_, response) => {
    response.writeHead(200, { 'content-length': 10 }).write('1234')
    await until(() => report?.bytes === 4 && report.bytesLeft === 6)
    response.end('567890')
  })
  const onProgress = (latest) => {
    report = latest
  }
  await download(t, [url('a')], 1, { onProgress })
  assert.deepEqual([report.bytes, report.bytesLeft], [10, 0])
})

describe('redirects', () => {
  test('are followed on the same socket, and the name stays that of the listed URL', async (t) => {
    const statuses = [301, 302, 303, 307, 308]
    const server = await serve(t, ({ url }, response) => {
      const hop = Number(url.slice(1))
      hop < statuses.length ? redirect(response, `${hop + 1}`, statuses[hop]) : response.end('found')
    })
    const done = download(t, [server.url(0)], 1)
    await done
    assertFolder(done.folder, { 0: 'found' })
    assert.equal(server.sockets, 1)
  })

  test('are bounded, and lead only to http and https', async (t) => {
    const server = await serve(t, ({ url }, response) => redirect(response, url === '/loop' ? url : 'file:///nowhere'))
    await assert.rejects(get(server.url('loop')), { code: 'ERR_REDIRECT', message: /more than 20/ })
    assert.equal(server.requests.length, 21)
    await assert.rejects(get(server.url('file')), { code: 'ERR_REDIRECT' })
  })

  test('carry credentials and headers within the origin only, and never a Referer', async (t) => {
    const home = await serve(t, ({ url }, response) =>
      url === '/back' ? response.end() : redirect(response, url === '/start' ? home.url('next') : away.url('away')),
    )
    const away = await serve(t, (_, response) => redirect(response, home.url('back')))
    await get(home.url('start').replace('//', '//me:p%40ss@'), {
      headers: new Headers({ 'x-key': 'k', 'user-agent': 'mine', accept: 'text/csv' }),
    })
    const sent = [...home.requests, ...away.requests].map(({ headers: h }) => [
      h.authorization,
      h['x-key'],
      h['user-agent'],
      h.accept,
      h.referer,
    ])
    const [trusted, bare] = [
      [`Basic ${btoa('me:p@ss')}`, 'k', 'mine', 'text/csv', undefined],
      [undefined, undefined, 'mine', 'text/csv', undefined],
    ]
    assert.deepEqual(sent, [trusted, trusted, bare, bare])
  })

  test('give the server back the bytes of its Location, in any charset', async (t) => {
    const { url } = await serveRaw(t, (socket, request) => {
      const [, path] = request.split(' ')
      const head = `HTTP/1.1 302 Found\r\nContent-Length: 0\r\nLocation: /café 1#top\r\n\r\n`
      if (path.startsWith('/caf')) socket.end(`HTTP/1.1 200 OK\r\n\r\n${path}`)
      else socket.write(head, path.slice(1))
    })
    assert.equal(`${await get(url('latin1'))}`, '/caf%E9%201')
    assert.equal(`${await get(url('utf8'))}`, '/caf%C3%A9%201')
  })

  test('to a dead host fail only the files that lead there', async (t) => {
    const dead = await deadUrl(t)
    const { url } = await serve(t, (request, response) =>
      request.url === '/0' ? redirect(response, dead()) : response.end(),
    )
    const { errors } = await rejectionOf(download(t, range(9).map(url), 1, { stopOnError: false }))
    assert.deepEqual(
      errors.map(({ item }) => item),
      [url(0)],
    )
  })
})
