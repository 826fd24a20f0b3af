'use strict'

// Which hosts get the login and the headers of the options. `localhost` and `127.0.0.1` are two hosts here.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { pooledDownload, fromUrls, http } = require('../..')
const { workspace } = require('../support/cli.js')
const { serveFtp } = require('../support/ftp-server.js')
const { pem, serve } = require('../support/server.js')
const { range, rejectionOf, until } = require('../support/util.js')

const LOGIN = { user: 'me', password: 'hunter2' }
const SECRETS = {
  'a login': LOGIN,
  'a token as a user': { user: 'token' },
  'a header': { headers: { 'x-api-key': 'hunter2' } },
  'a function that cannot see the URL': { headers: () => ({ cookie: 'a=hunter2' }) },
}
const ignore = () => {}
const elsewhere = (url) => url.replace('127.0.0.1', 'localhost')
const hasSecret = ({ headers }) => ['authorization', 'x-api-key', 'cookie'].some((name) => name in headers)
const told = ({ requests }) => requests.filter(hasSecret).map(({ url }) => url)

for (const [name, secret] of Object.entries(SECRETS)) {
  describe(name, () => {
    test('is sent to nobody if the list has a second host, however far down', async (t) => {
      const server = await serve(t)
      const list = [...range(3000).map(server.url), elsewhere(server.url('b'))]
      await assert.rejects(pooledDownload(http(secret), ignore, list, 4), {
        code: 'ERR_SECOND_HOST',
        message: /`secretsFor`/,
      })
      assert.equal(server.sockets, 0)
    })

    test('is kept from a second host that comes later, whose files fail', async (t) => {
      const server = await serve(t)
      async function* list() {
        yield server.url('a')
        await until(() => server.requests.length > 0)
        yield* [elsewhere(server.url('b')), server.url('c')]
      }
      const { errors } = await rejectionOf(pooledDownload(http(secret), ignore, list(), 1, { stopOnError: false }))
      assert.deepEqual(
        errors.map(({ cause }) => cause.code),
        ['ERR_SECOND_HOST'],
      )
      assert.deepEqual([told(server), server.requests.length], [['/a', '/c'], 2])
    })

    test('goes to the hosts of `secretsFor`, and the others are fetched without it', async (t) => {
      for (const [secretsFor, expected] of [
        ['LOCAL*', ['/b']],
        [
          ['127.0.0.1', 'localhost'],
          ['/a', '/b'],
        ],
      ]) {
        const server = await serve(t)
        await pooledDownload(http({ ...secret, secretsFor }), ignore, [server.url('a'), elsewhere(server.url('b'))], 1)
        assert.deepEqual([told(server).sort(), server.requests.length], [expected, 2])
      }
    })

    test('never goes in the clear to a host that is listed with TLS', async (t) => {
      const refuse = (_, response) => response.writeHead(401).end()
      const [plain, secure] = [await serve(t, refuse), await serve(t, undefined, { certificate: 'localhost' })]
      const list = [plain.url('a'), secure.url('b')].map(elsewhere)
      const { errors } = await rejectionOf(
        pooledDownload(http({ ...secret, ca: pem('ca') }), ignore, list, 1, { stopOnError: false }),
      )
      assert.deepEqual([told(plain), told(secure)], [[], ['/b']])
      assert.match(errors[0].message, /not sent in the clear/)
    })

    test('is for one host in a source that is wrapped', async (t) => {
      const [server, connect] = [await serve(t), http(secret)]
      const list = [server.url('a'), elsewhere(server.url('b'))]
      await assert.rejects(
        pooledDownload(() => connect(), ignore, list, 2),
        { code: 'ERR_SECOND_HOST' },
      )
      assert.equal(server.requests.length, 1)
    })
  })
}

test('what is no secret goes everywhere, and a URL with a login of its own needs none', async (t) => {
  const server = await serve(t)
  const list = [server.url('a'), elsewhere(server.url('b')).replace('//', '//other:word@')]
  await pooledDownload(http({ ...LOGIN, headers: { 'user-agent': 'mine', 'accept-language': 'de' } }), ignore, list, 1)
  const seen = server.requests.map(({ headers }) => [
    atob(headers.authorization.slice(6)),
    headers['user-agent'],
    headers['accept-language'],
  ])
  assert.deepEqual(seen.sort(), [
    ['me:hunter2', 'mine', 'de'],
    ['other:word', 'mine', 'de'],
  ])
})

test('one login is for one host over all protocols, and each protocol may have its own', async (t) => {
  const [web, ftp] = [await serve(t), await serveFtp(t, { a: 'a' })]
  const run = (options) => pooledDownload(fromUrls(options), ignore, [elsewhere(web.url('b')), ...ftp.urls], 1)
  await assert.rejects(run({ http: LOGIN, ftp: LOGIN }), { code: 'ERR_SECOND_HOST' })
  await run({ http: LOGIN, ftp: LOGIN, secretsFor: 'localhost' })
  await run({ http: LOGIN, ftp: { user: 'me', password: 'other' } })
  assert.deepEqual(ftp.sent('PASS'), ['PASS ftp@example.com', 'PASS other'])
})

test('the command line reads its whole list first, and --secrets-for lets it go on', async (t) => {
  const [server, { run, write }] = [await serve(t), workspace(t)]
  write('list', [...range(400).map(server.url), elsewhere(server.url('b'))].join('\n'))
  for (const flags of [
    ['-u', 'me:hunter2'],
    ['-H', 'X-Api-Key: hunter2'],
    ['--cookie', 'a=hunter2'],
  ]) {
    const { code, stderr } = await run('-i', 'list', ...flags)
    assert.deepEqual([code, server.sockets], [2, 0])
    assert.match(stderr, /127\.0\.0\.1 and localhost.*--secrets-for/)
  }
  assert.equal((await run('-i', 'list', '-u', 'me:hunter2', '--secrets-for', 'example.com,localhost')).code, 0)
  assert.deepEqual(told(server), ['/b'])
})

test('a mirror gets no secret that its own URL would not get', async (t) => {
  const { port, requests, url } = await serve(t, (request, response) =>
    response.writeHead(request.url === '/b' ? 200 : 404).end(),
  )
  const item = { url: `http://guest:guest@127.0.0.1:${port}/a`, mirrors: [url('b')] }
  await pooledDownload(http({ user: 'me', password: 'secret', secretsFor: 'localhost' }), () => {}, [item], 1)
  assert.equal(requests.find(({ url }) => url === '/b').headers.authorization, undefined)
})
