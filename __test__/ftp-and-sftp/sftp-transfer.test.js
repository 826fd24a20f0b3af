'use strict'

const assert = require('node:assert/strict')
const path = require('node:path')
const { buffer } = require('node:stream/consumers')
const { test } = require('node:test')
const { pooledDownload, sftp, toDirectory } = require('../..')
const { LONG_AGO, MODE, STATUS, answer, packet } = require('../support/sftp-session.js')
const { TRUSTING, failureOf, fetchAll, serveSftp } = require('../support/ssh-server.js')
const { assertFolder, bytesOf, filesIn, range, seeded, sleep, tempDir, until } = require('../support/util.js')

const MIB = 2 ** 20
const FILES = Object.fromEntries(range(40).map((index) => [`f${index}`, `file ${index}`]))
const LARGE = bytesOf('large', 3 * MIB + 5)

const slowly = (_, usual) => sleep(10).then(() => usual())
const bytesAsked = (server) => server.sent('READ').reduce((sum, { length }) => sum + length, 0)

function download(t, list, { max = 1, source, ...options } = {}) {
  const out = tempDir(t)
  return { out, done: pooledDownload(sftp({ ...TRUSTING, ...source }), toDirectory(out), list, max, options) }
}

async function assertArrives(t, server, options) {
  const { out, done } = download(t, server.urls, options)
  await done
  assertFolder(out, server.files)
}

test('a path is absolute unless it starts with /~/, and is sent as its bytes', async (t) => {
  const { url, sent } = await serveSftp(t, { a: '1', 'home/a': '2', 'caf\xe9 ?\n': '3', 'x/~/a': '4' })
  await fetchAll(['a', '~/a', 'caf%E9%20%3F%0A', 'x/~/a'].map(url))
  assert.deepEqual(
    sent('OPEN').map(({ subject }) => subject),
    ['/a', 'a', '/caf\xe9 ?\n', '/x/~/a'],
  )
  for (const name of ['a%00b', 'a?b', 'a'.repeat(20_000)]) {
    assert.equal((await failureOf(fetchAll([url(name)]))).code, 'ERR_INVALID_ITEM')
  }
})

test('many files share a socket, and each is closed', async (t) => {
  let most = 0
  const READ = (request, usual, session) => {
    most = Math.max(most, session.handles.size)
    return slowly(request, usual)
  }
  const server = await serveSftp(t, FILES, { on: { READ } })
  assert.deepEqual(await fetchAll(server.urls, { max: 8, maxSockets: 1 }), FILES)
  assert.equal(server.sockets, 1)
  assert.ok(most > 1 && most <= 8, `${most} files were open`)
  await until(() => server.open.size === 0)
  assert.ok(server.sent('CLOSE').length >= 40 - 8)
})

const random = seeded('reads')
for (const [name, READ] of Object.entries({
  'gives at most 10,000 bytes': ({ length }, usual) => usual({ length: Math.min(length, 10_000) }),
  'gives any part of what is asked': ({ length }, usual) => usual({ length: 1 + (random.below(length * 2) % length) }),
  'answers out of order': (_, usual) => sleep(random.below(10)).then(() => usual()),
  'calls a read at the end a failure': ({ offset }, usual) =>
    offset < LARGE.length ? usual() : answer.status(STATUS.FAILURE),
})) {
  test(`a file arrives from a server that ${name}`, async (t) => {
    await assertArrives(t, await serveSftp(t, { large: LARGE }, { on: { READ } }))
  })
}

const refuse = () => answer.status(STATUS.UNSUPPORTED)
const describe = (facts) => () => answer.attributes(facts)
for (const [name, on] of Object.entries({
  'has no STAT': { STAT: refuse },
  'has no FSTAT': { FSTAT: refuse },
  'has neither': { STAT: refuse, FSTAT: refuse },
  'describes a handle wrongly': { FSTAT: describe({ size: 0 }) },
  'tells no size': { STAT: describe({}), FSTAT: describe({}) },
  'says that every size is 0': { STAT: describe({ size: 0 }), FSTAT: describe({ size: 0 }) },
})) {
  test(`files arrive from a server that ${name}`, async (t) => {
    await assertArrives(t, await serveSftp(t, { empty: '', small: 'text', large: LARGE.subarray(0, 300_000) }, { on }))
  })
}

for (const [name, change] of Object.entries({
  shrinks: (server) => Object.assign(server.files, { large: LARGE.subarray(0, 2.5 * MIB) }),
  grows: (server) => Object.assign(server.files, { large: Buffer.concat([LARGE, Buffer.from('more')]) }),
  'is rewritten': (server) => Object.assign(server, { time: LONG_AGO + 1, files: { large: bytesOf(2, LARGE.length) } }),
})) {
  const serveChanging = async (t) => {
    const READ = ({ offset }, usual) => {
      if (offset > 2 * MIB && server.files.large === LARGE) change(server)
      return usual()
    }
    const server = await serveSftp(t, { large: LARGE }, { on: { READ } })
    return server
  }
  test(`a file that ${name} on the way is fetched again, or fails if nothing is waited for`, async (t) => {
    const { out, done } = download(t, (await serveChanging(t)).urls, { stillFor: 0 })
    await assert.rejects(done, { code: 'ERR_BAD_RESPONSE', message: /changed while/ })
    assert.ok(!filesIn(out).includes('large'))
    await assertArrives(t, await serveChanging(t), { stillFor: 100 })
  })
}

test('a file that is not as long as the server says fails', async (t) => {
  for (const size of [3, 5]) {
    const { urls } = await serveSftp(t, { a: 'four' }, { on: { STAT: describe({ size }), FSTAT: describe({ size }) } })
    assert.equal((await failureOf(fetchAll(urls))).code, 'ERR_BAD_RESPONSE')
  }
})

test('a file starts over if the server reads only from its start', async (t) => {
  let isCut = false
  const READ = ({ offset, subject }, usual, session) => {
    const handle = session.handles.get(subject)
    handle.isInOrder ??= offset === 0
    return handle.isInOrder && (isCut || offset < 2 * MIB) ? usual() : answer.status(STATUS.FAILURE)
  }
  const [server, out] = [await serveSftp(t, { large: LARGE }, { on: { READ } }), tempDir(t)]
  const run = () => pooledDownload(sftp(TRUSTING), toDirectory(out), server.urls, 1)
  await assert.rejects(run(), { status: STATUS.FAILURE })
  assert.equal(filesIn(out).length, 2)
  isCut = true
  await run()
  assertFolder(out, { large: LARGE })
})

test('the first handle brings the whole file if no other is given', async (t) => {
  const large = bytesOf('larger', 12 * MIB)
  const OPEN = (_, usual) => (server.sent('OPEN').length > 1 ? answer.status(STATUS.DENIED) : usual())
  const READ = ({ offset }, usual) => sleep(offset / 2 ** 16).then(() => usual())
  const server = await serveSftp(t, { large }, { on: { OPEN, READ } })
  const { out, done } = download(t, server.urls, { max: 8 })
  await done
  assertFolder(out, { large })
  assert.ok(server.sent('OPEN').length > 1 && server.sent('OPEN').length < 20, `${server.sent('OPEN').length} opens`)
})

test('a general failure is retried, and a refusal is not', async (t) => {
  for (const [status, opens] of [
    [STATUS.FAILURE, 3],
    [STATUS.DENIED, 1],
    [STATUS.MISSING, 1],
  ]) {
    const { urls, sent } = await serveSftp(t, { a: 'a' }, { on: { OPEN: () => answer.status(status, 'No\x1b[0m') } })
    await assert.rejects(fetchAll(urls, { retries: 2 }), { code: 'ERR_SFTP_STATUS', status, message: /No \[0m/ })
    assert.equal(sent('OPEN').length, opens)
  }
})

test('a folder, a pipe or a device is not a file', async (t) => {
  for (const mode of [MODE.FOLDER, MODE.PIPE]) {
    const { urls } = await serveSftp(t, { a: 'a' }, { on: { STAT: describe({ mode }), OPEN: () => {} } })
    await assert.rejects(fetchAll(urls), { code: 'ERR_INVALID_ITEM', message: /Expected a file/ })
  }
})

for (const limits of [{ handles: 3 }, undefined]) {
  test(`a limit on open files is kept to, ${limits ? 'announced' : 'unannounced'}`, async (t) => {
    const OPEN = (_, usual, { handles }) => (handles.size < 3 ? usual() : answer.status(STATUS.FAILURE))
    const server = await serveSftp(t, FILES, { limits, on: { OPEN, READ: slowly } })
    assert.deepEqual(await fetchAll(server.urls, { max: 16, maxSockets: 1 }), FILES)
    assert.ok(server.sent('OPEN').length < 80, `${server.sent('OPEN').length} files were asked for`)
  })
}

test('a server that refuses a second session gives every file', async (t) => {
  const script = { limits: { handles: 1 }, admit: ({ sessions }) => sessions.size === 0, on: { READ: slowly } }
  const server = await serveSftp(t, FILES, script)
  assert.deepEqual(await fetchAll(server.urls, { max: 4 }), FILES)
  assert.ok(server.sockets > 1 && server.sockets < 8, `${server.sockets} sockets`)
})

test('a session that dies fails its files, and a retry resumes them', async (t) => {
  const files = { ...FILES, large: LARGE }
  const serveDying = async () => {
    const READ = ({ offset }, usual) => (offset > 2.5 * MIB && server.sockets === 1 ? server.hangUp() : usual())
    const server = await serveSftp(t, files, { on: { READ } })
    return server
  }
  const options = { max: 8, maxSockets: 1, split: false }
  await assert.rejects(download(t, (await serveDying()).urls, options).done, { code: 'ERR_CONNECTION_LOST' })
  const server = await serveDying()
  await assertArrives(t, server, { ...options, retries: 1 })
  assert.equal(server.sockets, 2)
  assert.equal(server.sent('READ').filter(({ path, offset }) => path === 'large' && offset === 0).length, 1)
})

for (const [name, end] of Object.entries({
  'hung up': (server) => server.hangUp(),
  'closed its channel': ({ sessions }) => [...sessions][0].stream.end(),
})) {
  test(`a session that has ${name} while idle is replaced without a retry`, async (t) => {
    const server = await serveSftp(t, { a: 'first', b: 'second' })
    const saved = []
    async function* list() {
      yield server.url('a')
      await until(() => saved.length > 0)
      end(server)
      await sleep(100)
      yield server.url('b')
    }
    await assertArrives(t, { ...server, urls: list() }, { onSaved: (file) => saved.push(file) })
    assert.equal(server.sockets, 2)
  })
}

test('a server that falls silent times out', async (t) => {
  const { urls } = await serveSftp(t, { a: 'a' }, { on: { READ: () => {} } })
  await assert.rejects(download(t, urls, { source: { stallTimeout: 500 } }).done, { code: 'ERR_TIMEOUT' })
})

for (const [name, READ] of Object.entries({
  'more than was asked for': ({ offset, length }, usual) =>
    offset > 0 ? usual() : answer.data(Buffer.alloc(length + 1)),
  'an answer of the wrong kind': () => answer.handle('x'),
  'a packet that is cut short': () => [103, 4],
  'an answer to no request': ({ id }, _, { stream }) => void stream.write(packet(103, [id + 1000, 'text'])),
  'something that is not SFTP': (_, __, { stream }) => void stream.write(Buffer.alloc(8, 255)),
})) {
  test(`${name} is a failure`, async (t) => {
    const { urls } = await serveSftp(t, { a: 'text' }, { on: { READ } })
    await assert.rejects(fetchAll(urls), { code: 'ERR_BAD_RESPONSE', message: new RegExp(name) })
  })
}

test('a stream that is not read stops its own reads, and holds up no other file', async (t) => {
  const huge = bytesOf('huge', 24 * MIB)
  const server = await serveSftp(t, { huge, a: 'first' })
  const saved = {}
  async function save(stream, url) {
    if (url.endsWith('huge')) {
      await until(() => saved.a)
      await sleep(500)
      assert.ok(bytesAsked(server) < huge.length / 2, `${bytesAsked(server)} bytes were asked for`)
    }
    saved[path.basename(url)] = await buffer(stream)
  }
  await pooledDownload(sftp({ ...TRUSTING, stream: true }), save, server.urls, 2, { maxSockets: 1 })
  assert.ok(saved.huge.equals(huge))
  assert.equal(String(saved.a), 'first')
})

test('a transfer that is dropped closes its file, and leaves its session fit for the next', async (t) => {
  const server = await serveSftp(t, { large: LARGE, a: 'first' })
  const saved = []
  const save = async (stream, url) => (url.endsWith('large') ? stream.destroy() : saved.push(await buffer(stream)))
  await pooledDownload(sftp({ ...TRUSTING, stream: true }), save, server.urls, 1)
  assert.deepEqual(saved.map(String), ['first'])
  assert.equal(server.sockets, 1)
  assert.equal(server.sent('CLOSE')[0].path, 'large')
})
