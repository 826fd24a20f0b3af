'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { inspect } = require('node:util')
const { ftp, pooledDownload } = require('../..')
const { fetchAll, serveFtp } = require('../support/ftp-server.js')
const { range, rejectionOf, sleep, tempDir } = require('../support/util.js')

const FILES = Object.fromEntries(range(20).map((index) => [`f${index}`, `file ${index}`]))
const LOGIN = { user: 'me', password: 'hunter2' }
const slowly = (_session, _name, usual) => sleep(5).then(usual)

/** The failure itself, whether or not it is wrapped in `Connection Failed` or an `AggregateError`. */
async function failureOf(run) {
  let error = await rejectionOf(run)
  assert.doesNotMatch(inspect(error, { depth: 9 }), /hunter2/)
  if (error.errors) error = error.errors[0].cause
  return error.message === 'Connection Failed' ? error.cause : error
}

test('the login is that of the URL, the options or netrc, or else anonymous', async (t) => {
  const netrc = path.join(tempDir(t), 'netrc')
  fs.writeFileSync(netrc, 'machine 127.0.0.1 login third password from-netrc')
  for (const [inUrl, source, expected] of [
    ['', {}, ['USER anonymous', 'PASS ftp@example.com']],
    ['', LOGIN, ['USER me', 'PASS hunter2']],
    ['a%40b:p%3A%20w@', LOGIN, ['USER a@b', 'PASS p: w']],
    ['', { user: 'me', password: '' }, ['USER me', 'PASS ']],
    ['', { netrc }, ['USER third', 'PASS from-netrc']],
  ]) {
    const { url, sent } = await serveFtp(t, FILES)
    await fetchAll([url('f0').replace('//', `//${inUrl}`)], { source })
    assert.deepEqual([...sent('USER'), ...sent('PASS')], expected)
  }
})

test("no password is sent for a user who has none, not even another user's", async (t) => {
  for (const [inUrl, source] of [
    ['', { user: 'me' }],
    ['other@', LOGIN],
  ]) {
    const { url, sent } = await serveFtp(t, FILES)
    const { code, message } = await failureOf(fetchAll([url('f0').replace('//', `//${inUrl}`)], { source, retries: 3 }))
    assert.deepEqual([code, sent('USER').length, sent('PASS')], ['ERR_LOGIN', 1, []])
    assert.match(message, /asks for a password/)
  }
})

for (const lingers of [0, 300]) {
  test(`a login that is refused as one too many works again after a cut, whose slot lingers ${lingers} ms`, async (t) => {
    let [logins, transfers] = [0, 0]
    const PASS = (session, _, usual) => {
      if (logins > 0) return session.socket.end('530 Nein\r\n')
      logins++
      session.socket.on('close', () => setTimeout(() => logins--, lingers))
      return usual()
    }
    const RETR = (session, ...rest) => (++transfers === 4 ? session.socket.destroy() : slowly(session, ...rest))
    const { urls } = await serveFtp(t, FILES, { on: { PASS, RETR } })
    assert.deepEqual(await fetchAll(urls, { max: 4, source: LOGIN }), FILES)
  })
}

test('a password that stops working in mid-run is tried twice more at most', async (t) => {
  const PASS = (session, _, usual) => (server.sent('PASS').length > 1 ? session.say('530 No') : usual())
  const server = await serveFtp(t, FILES, { on: { PASS, RETR: (session) => session.socket.destroy() } })
  assert.equal(
    (await failureOf(fetchAll(server.urls, { source: LOGIN, retries: 9, stopOnError: false }))).code,
    'ERR_LOGIN',
  )
  assert.equal(server.sent('PASS').length, 3)
})

test('a server that wants no password gets none', async (t) => {
  const { urls, sent } = await serveFtp(t, FILES, { on: { USER: '230 Come in' } })
  assert.deepEqual(await fetchAll(urls, { max: 4, source: LOGIN }), FILES)
  assert.deepEqual(sent('PASS'), [])
})

for (const [name, PASS] of Object.entries({
  'a 530 that repeats it': (session, password) => session.say(`530 'PASS ${password}' is wrong`),
  'a 421': '421 Too many failed logins',
  'a request for an account': '332 Account, please',
  'a hang-up': (session) => session.socket.destroy(),
  silence: () => {},
  'a 530 that other replies overtake': (session) => void setTimeout(() => session.say('530 Wrong'), 100),
})) {
  test(`a password that is refused with ${name} is sent once, and not shown`, async (t) => {
    const { urls, sent } = await serveFtp(t, FILES, { on: { PASS } })
    const source = { ...LOGIN, stallTimeout: 1500 }
    const { code } = await failureOf(fetchAll(urls, { max: 8, retries: 3, stopOnError: false, source }))
    assert.equal(code, 'ERR_LOGIN')
    assert.equal(sent('PASS').length, 1)
  })
}

test('a line break in a login is refused before connecting', async (t) => {
  const server = await serveFtp(t, FILES)
  const { code } = await failureOf(fetchAll(server.urls, { source: { user: 'me', password: 'hunter2\r\nDELE f0' } }))
  assert.deepEqual([code, server.sockets], ['ERR_INVALID_ITEM', 0])
})

for (const [stage, reply] of [
  ['greeting', '421 Too many connections'],
  ['USER', '530 Too many users'],
  ['PASS', '530 Sorry, the maximum number of clients (2) for this user are already connected.'],
  ['PASS', '530 Zu viele Verbindungen'],
]) {
  test(`"${reply}" at the ${stage} is a limit`, async (t) => {
    let logins = 0
    const admit = (session, _, usual) => {
      if (++logins > 2) session.socket.end(`${reply}\r\n`)
      else usual()
    }
    const greet = stage === 'greeting' && ((session) => admit(session, '', () => session.say('220 Ready')))
    const { urls } = await serveFtp(t, FILES, { greet, on: { [stage]: admit, RETR: slowly } })
    assert.deepEqual(await fetchAll(urls, { max: 6, source: LOGIN }), FILES)
    assert.ok(logins > 2 && logins < 14, `${logins} logins were tried`)
  })
}

test('a login that is checked in the background is not taken for a refusal', async (t) => {
  const PASS = (session) =>
    void sleep(20).then(() => {
      session.isIn = true
      session.say('230 Welcome')
    })
  const onceIn = (session, _, usual) => (session.isIn ? usual() : session.say('530 Log in first'))
  const { urls } = await serveFtp(t, FILES, { on: { PASS, OPTS: onceIn, TYPE: onceIn, PWD: onceIn, EPSV: onceIn } })
  assert.deepEqual(await fetchAll(urls, { source: LOGIN }), FILES)
})

test('after the first login, a session logs in with one packet', async (t) => {
  const { urls, packets } = await serveFtp(t, FILES, { on: { RETR: slowly } })
  await fetchAll(urls, { max: 2, source: LOGIN })
  assert.deepEqual(
    packets.filter((lines) => lines.some((line) => /^(USER|PASS)/.test(line))),
    [['FEAT', 'USER me'], ['PASS hunter2'], ['USER me', 'PASS hunter2', 'OPTS UTF8 ON', 'TYPE I', 'PWD', 'EPSV']],
  )
})

test('explicit TLS starts before the login', async (t) => {
  const { urls, packets } = await serveFtp(t, FILES, { scheme: 'ftpes' })
  assert.deepEqual(await fetchAll(urls, { source: LOGIN }), FILES)
  assert.deepEqual(packets[0], ['AUTH TLS'])
})

for (const [name, script, source] of [
  ['refuses TLS', { on: { AUTH: '502 No' } }],
  ['sends more in the clear', { on: { AUTH: '234 Go ahead\r\n230 Welcome' } }],
  ['is not trusted', {}, { ca: undefined }],
  ['greets in the clear on ftps://', { scheme: 'ftps' }],
]) {
  test(`a server that ${name} gets no login`, async (t) => {
    const { urls, sent } = await serveFtp(t, FILES, { scheme: 'ftpes', ...script })
    assert.equal((await failureOf(fetchAll(urls, { source: { ...LOGIN, ...source } }))).code, 'ERR_TLS')
    assert.deepEqual([...sent('USER'), ...sent('PASS')], [])
  })
}

test('no file is fetched from a server that will not protect the data', async (t) => {
  const { urls, sent } = await serveFtp(t, FILES, { scheme: 'ftpes', on: { PROT: '536 Only in the clear' } })
  assert.equal((await failureOf(fetchAll(urls))).code, 'ERR_TLS')
  assert.deepEqual(sent('RETR'), [])
})

test('a server that is silent, endless or not FTP fails clearly', async (t) => {
  for (const [greeting, code] of [
    ['', 'ERR_TIMEOUT'],
    ['2'.repeat(300_000), 'ERR_BAD_RESPONSE'],
    ['SSH-2.0-OpenSSH\r\n', 'ERR_BAD_RESPONSE'],
  ]) {
    const { urls } = await serveFtp(t, FILES, { greet: (session) => session.socket.write(greeting) })
    assert.equal((await failureOf(fetchAll(urls, { source: { stallTimeout: 300 } }))).code, code)
  }
})

test('wrong options are refused', () => {
  assert.throws(() => ftp({ passive: true }), { name: 'TypeError', message: /passive/ })
  assert.throws(() => ftp({ ca: 'no certificate' }), { name: 'TypeError', message: /`ca`/ })
})

test('the login in the options does not go to a mirror on another server', async (t) => {
  const [own, mirror] = [await serveFtp(t, {}), await serveFtp(t, { a: 'a' })]
  const item = { url: own.url('a'), mirrors: [mirror.url('a')] }
  await pooledDownload(ftp({ user: 'me', password: 'SECRET' }), () => {}, [item], 1)
  assert.deepEqual(own.sent('PASS'), ['PASS SECRET'])
  assert.deepEqual([mirror.sent('USER'), mirror.sent('PASS')], [['USER anonymous'], ['PASS ftp@example.com']])
})

test('nor to a mirror on the same server without TLS', async (t) => {
  const server = await serveFtp(t, { a: 'a' }, { on: { AUTH: '502 No' } })
  const item = { url: server.url('a').replace('ftp:', 'ftpes:'), mirrors: [server.url('a')] }
  await pooledDownload(ftp({ user: 'me', password: 'SECRET' }), () => {}, [item], 1)
  assert.deepEqual(server.sent('USER'), ['USER anonymous'])
})
