'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const pooledDownload = require('../..')
const { fetchAll, serveFtp } = require('../support/ftp-server.js')
const { deadUrl } = require('../support/server.js')
const { assertFolder, bytesOf, range, sleep, tempDir, until } = require('../support/util.js')

const FILES = Object.fromEntries(range(6).map((index) => [`f${index}`, `file ${index}`]))
const LARGE = bytesOf('large', 3 * 2 ** 20)
const IMPATIENT = { stallTimeout: 500 }

const isPortAskedAhead = (lines) => lines.at(-1) === 'EPSV' && lines.some((line) => /^RETR/.test(line))
const toFolder = (out, list, options) =>
  pooledDownload(pooledDownload.ftp(), pooledDownload.toDirectory(out), list, 1, options)

test('on a server that queues commands, a file takes one packet', async (t) => {
  const { urls, packets } = await serveFtp(t, FILES)
  assert.deepEqual(await fetchAll(urls), FILES)
  assert.deepEqual(
    packets.filter((lines) => lines[0] !== 'QUIT').slice(-3),
    [3, 4, 5].map((index) => [...['SIZE', 'MDTM', 'RETR', 'MDTM'].map((verb) => `${verb} /home/f${index}`), 'EPSV']),
  )
})

for (const inTransfer of ['answers', 'refuses', 'ignores']) {
  test(`a server that ${inTransfer} commands in a transfer is not asked for a port in one`, async (t) => {
    const { urls, packets } = await serveFtp(t, FILES, { inTransfer })
    assert.deepEqual(await fetchAll(urls, { source: IMPATIENT }), FILES)
    assert.deepEqual(packets.filter(isPortAskedAhead), [])
  })
}

test('a server that stops queueing loses no file', async (t) => {
  const script = {
    on: {
      RETR(_, name, usual) {
        if (name.endsWith('f4')) script.inTransfer = 'refuses'
        usual()
      },
    },
  }
  const { urls, packets } = await serveFtp(t, FILES, script)
  assert.deepEqual(await fetchAll(urls), FILES)
  assert.match(packets.findLast(isPortAskedAhead)[0], /f4$/)
})

test('a server that drops commands sent together is found out once', async (t) => {
  const { urls, packets } = await serveFtp(t, FILES, { dropsPipelined: true })
  assert.deepEqual(await fetchAll(urls, { max: 3, source: IMPATIENT }), FILES)
  assert.deepEqual(
    packets.filter((lines) => lines.length > 1 && !lines.includes('QUIT')),
    [['FEAT', 'USER anonymous']],
  )
})

test('a server that answers out of order gets one command at a time', async (t) => {
  const { urls } = await serveFtp(t, FILES, { on: { SIZE: (_session, _name, usual) => void sleep(10).then(usual) } })
  assert.deepEqual(await fetchAll(urls), FILES)
})

test("without EPSV, PASV's port is used with the control connection's address", async (t) => {
  const { urls, sent } = await serveFtp(t, FILES, { on: { EPSV: '500 Unknown' } })
  assert.deepEqual(await fetchAll(urls), FILES)
  assert.ok(sent('EPSV').length <= 2 && sent('PASV').length >= urls.length)
})

test("PASV is also used if EPSV's port cannot be reached", async (t) => {
  const { port } = new URL((await deadUrl(t))())
  const { urls } = await serveFtp(t, FILES, { on: { EPSV: `229 (|||${port}|)` } })
  assert.deepEqual(await fetchAll(urls), FILES)
})

test('replies are read by their class, and SIZE and MDTM may be missing', async (t) => {
  const RETR = (session, name) =>
    session.withFile(name, (file) => session.send(file, { first: '125 Open', last: '200-All\r\n200 sent' }))
  const greet = (session) => session.say('120 Soon', '220 Ready')
  const on = { RETR, PASS: '202 Needless', TYPE: '250 Binary', SIZE: '502 No', MDTM: '500 No', PWD: '550 No' }
  const { urls } = await serveFtp(t, FILES, { greet, on })
  assert.deepEqual(await fetchAll(urls), FILES)
})

test('a name is sent as its bytes, from the home unless it starts with a slash', async (t) => {
  const { url } = await serveFtp(t, { 'caf\xe9': 'Latin-1', '../etc/x': 'absolute', '../etc/y': 'too' })
  const saved = await fetchAll(['caf%E9', '/etc/x', '%2Fetc/y'].map(url))
  assert.deepEqual(saved, { 'caf%E9': 'Latin-1', x: 'absolute', y: 'too' })
})

test('a line break in a name never becomes a command', async (t) => {
  const { url, sent } = await serveFtp(t, FILES)
  for (const ending of ['%0D%0A', '%0A', '%0D']) {
    await assert.rejects(fetchAll([url(`f0${ending}DELE%20f1`)]), { code: 'ERR_INVALID_ITEM' })
  }
  assert.deepEqual([...sent('RETR'), ...sent('DELE')], [])
})

for (const [name, RETR, error] of [
  ['ends short of its SIZE', (it) => it.send('fil'), { code: 'ERR_CONNECTION_LOST', message: /3 bytes short/ }],
  ['is empty despite its SIZE', (it) => it.send(''), { code: 'ERR_CONNECTION_LOST' }],
  ['the server gives up on', (it) => it.send('file 0', { last: '451 Disk' }), { code: 'ERR_FTP_STATUS', status: 451 }],
  ['stalls', (it) => it.send((socket) => new Promise(() => socket.write('fil'))), { code: 'ERR_TIMEOUT' }],
]) {
  test(`a file that ${name} fails`, async (t) => {
    const { url } = await serveFtp(t, FILES, { on: { RETR } })
    await assert.rejects(fetchAll([url('f0')], { source: IMPATIENT }), error)
  })
}

test('TLS that is cut off passes only if the size shows the file to be whole', async (t) => {
  const cutOff = (socket, plain) => new Promise((resolve) => socket.write('file 0', () => resolve(plain.destroy())))
  const RETR = (session) => session.send(cutOff)
  const sized = await serveFtp(t, FILES, { scheme: 'ftpes', on: { RETR } })
  assert.deepEqual(await fetchAll([sized.url('f0')]), { f0: 'file 0' })
  const unsized = await serveFtp(t, FILES, { scheme: 'ftpes', on: { RETR, SIZE: '502 No' } })
  await assert.rejects(fetchAll([unsized.url('f0')]), { code: 'ERR_CONNECTION_LOST' })
})

test('a 4xx is retried, and a 5xx is not', async (t) => {
  let tries = 0
  const RETR = (session, _, usual) => (++tries === 1 ? session.say('450 In use') : usual())
  const { url, sent } = await serveFtp(t, FILES, { on: { RETR } })
  assert.deepEqual(await fetchAll([url('f0')], { retries: 1 }), { f0: 'file 0' })
  await assert.rejects(fetchAll([url('gone')], { retries: 3 }), { code: 'ERR_FTP_STATUS', status: 550 })
  assert.deepEqual(sent('RETR'), ['RETR /home/f0', 'RETR /home/f0', 'RETR /home/gone'])
})

test('a 5xx after part of the file is retried', async (t) => {
  let tries = 0
  const RETR = (session, _, usual) => (++tries === 1 ? session.send('fil', { last: '551 Error' }) : usual())
  const { url } = await serveFtp(t, FILES, { on: { RETR } })
  assert.deepEqual(await fetchAll([url('f0')], { retries: 1 }), { f0: 'file 0' })
})

test('a session that the server has ended is replaced without a retry', async (t) => {
  const SIZE = (session, _, usual) => {
    session.count = (session.count ?? 0) + 1
    return session.count === 3 ? session.socket.end('421 Timeout\r\n') : usual()
  }
  const server = await serveFtp(t, FILES, { on: { SIZE } })
  assert.deepEqual(await fetchAll(server.urls, { stillFor: 0 }), FILES)
  assert.equal(server.sockets, 3)
})

for (const inTransfer of ['queues', 'answers', 'refuses', 'ignores']) {
  test(`a long transfer keeps the control channel alive, on a server that ${inTransfer} that`, async (t) => {
    const trickle = async (socket) => {
      await until(() => sleep(20).then(() => socket.write('.') && server.sent('NOOP').length > 0))
      socket.write('end')
    }
    const RETR = (session, name, usual) => (name.endsWith('long') ? session.send(trickle) : usual())
    const server = await serveFtp(t, FILES, { inTransfer, on: { RETR } })
    const { long, ...rest } = await fetchAll([server.url('long'), ...server.urls], { source: IMPATIENT })
    assert.match(long, /^\.+end$/)
    assert.deepEqual(rest, FILES)
  })
}

test('a whole file passes though the control channel was lost on the way', async (t) => {
  const RETR = (session) =>
    session.send(async (socket) => {
      socket.write('file')
      await sleep(20)
      session.socket.destroy()
      socket.write(' 0')
    })
  const { url } = await serveFtp(t, FILES, { on: { RETR } })
  assert.deepEqual(await fetchAll([url('f0')]), { f0: 'file 0' })
})

for (const [name, on, isResumed] of [
  ['resumed with REST', {}, true],
  ['fetched anew if REST is refused', { REST: '502 No' }, false],
  [
    'fetched anew if it has changed',
    { MDTM: (it) => it.say(`213 2020020304050${it.state.sent('RETR').length > 1 ? 9 : 0}`) },
    false,
  ],
]) {
  test(`a file that is cut is ${name}`, async (t) => {
    const offsets = []
    const RETR = (session, _, usual) =>
      offsets.push(session.offset) === 1 ? session.send(LARGE.subarray(0, 2 ** 21), { last: '426 Cut' }) : usual()
    const [server, out] = [await serveFtp(t, { large: LARGE }, { on: { ...on, RETR } }), tempDir(t)]
    await toFolder(out, server.urls, { retries: 1 })
    assertFolder(out, { large: LARGE })
    assert.equal(offsets.at(-1) > 0, isResumed)
    assert.equal(server.sent('REST').filter((line) => line !== 'REST 0').length, 1)
  })
}

for (const refusal of ['451 Restart not permitted', '554 Invalid REST parameter']) {
  test(`a file starts over if its restart gets "${refusal}"`, async (t) => {
    let transfers = 0
    const REST = (session, _, usual) => {
      session.hasRestarted = true
      return usual()
    }
    const RETR = (session, _, usual) => {
      if (session.hasRestarted) return session.say(refusal)
      return ++transfers > 1 ? usual() : session.send(LARGE.subarray(0, 2 ** 21), { last: '426 Cut' })
    }
    const [server, out] = [await serveFtp(t, { large: LARGE, ...FILES }, { on: { REST, RETR } }), tempDir(t)]
    await assert.rejects(toFolder(out, server.urls), { status: 426 })
    await toFolder(out, server.urls)
    assertFolder(out, { large: LARGE, ...FILES })
  })
}

for (const [kind, speaksTelnet] of [
  ['speaks Telnet', true],
  ['does not speak Telnet', false],
]) {
  test(`byte 255 in a name reaches a server that ${kind}`, async (t) => {
    const TYPE = (session, type) => session.say(speaksTelnet || type === 'I' ? '200 Fine' : '500 What?')
    const server = await serveFtp(t, { [speaksTelnet ? 'a\xff\xff' : 'a\xff']: 'found' }, { on: { TYPE } })
    assert.deepEqual(Object.values(await fetchAll([server.url('a%FF')])), ['found'])
  })
}

test('a transfer that is dropped leaves its session fit for the next file', async (t) => {
  const server = await serveFtp(t, { large: LARGE, ...FILES })
  const options = { source: { maxBufferSize: 1000 }, stopOnError: false }
  await assert.rejects(fetchAll(server.urls, options), ({ errors }) => {
    assert.deepEqual(
      errors.map(({ cause }) => cause.code),
      ['ERR_TOO_LARGE'],
    )
    return true
  })
  assert.deepEqual([server.sockets, server.sent('RETR').length], [1, 7])
})
