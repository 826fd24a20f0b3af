'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const pooledDownload = require('../..')
const { fetchAll, serveFtp } = require('../support/ftp-server.js')
const { assertFolder, filesIn, rejectionOf, tempDir } = require('../support/util.js')

const TREE = { a: 'first', 'sub/b c': 'second', 'sub/deep/d': 'third' }
const WITHOUT_MLSD = { FEAT: '500 Unknown', MLSD: '500 Unknown' }

const everything = (server) => [{ url: server.url(), recursive: true }]
const listAs = (line) => (session) => session.send(session.entries('.').map(line).join(''))
const unixAt = (time) =>
  listAs(([name, file]) => `${file ? '-' : 'd'}rw-r--r-- 1 a b ${file.length ?? 0} ${time} ${name}\r\n`)
const unix = unixAt('Feb  3  2020')
const dos = listAs(([name, file]) => `02-03-20  04:05AM  ${file ? file.length : '<DIR>     '} ${name}\r\n`)

const mirror = (server, out, options) =>
  pooledDownload(pooledDownload.ftp(), pooledDownload.toDirectory(out), everything(server), 1, options)

for (const [name, on] of Object.entries({
  MLSD: {},
  'a Unix LIST': { ...WITHOUT_MLSD, LIST: unix },
  'a DOS LIST': { ...WITHOUT_MLSD, LIST: dos },
  'a LIST that refuses -a': { ...WITHOUT_MLSD, LIST: (it, option) => (option ? it.say('550 No -a') : unix(it)) },
  'a LIST that finds no -a': { ...WITHOUT_MLSD, LIST: (it, option) => (option ? it.send('') : unix(it)) },
  'a server that does not tell its folder': { PWD: '502 No' },
})) {
  test(`a tree is mirrored by ${name}, and a rerun asks only for listings`, async (t) => {
    const [server, out] = [await serveFtp(t, TREE, { on }), tempDir(t)]
    await mirror(server, out)
    assert.deepEqual(filesIn(out), Object.keys(TREE))
    server.packets.length = 0
    await mirror(server, out)
    assert.deepEqual(['SIZE', 'MDTM', 'RETR'].flatMap(server.sent), [])
  })
}

for (const minutesAhead of [-8 * 60, -7, 0, 9 * 60]) {
  test(`a rewrite within the listed minute is seen, on a server whose clock is ${minutesAhead} minutes ahead`, async (t) => {
    const minute = Math.floor(Date.now() / 60_000 + minutesAhead) * 60_000
    const [, day, month, , clock] = new Date(minute).toUTCString().split(' ')
    const on = { ...WITHOUT_MLSD, LIST: unixAt(`${month} ${day} ${clock.slice(0, 5)}`) }
    const [server, out] = [await serveFtp(t, { a: 'first' }, { on }), tempDir(t)]
    const run = () =>
      pooledDownload(
        pooledDownload.ftp(),
        pooledDownload.toDirectory(out, { existing: 'overwrite' }),
        everything(server),
        1,
        { stillFor: 0 },
      )
    server.times.a = minute
    await run()
    Object.assign(server, { files: { a: 'other' }, times: { a: minute + 1000 } })
    await run()
    assertFolder(out, { a: 'other' })
  })
}

test('a listing that the server cut short gives its files, and then fails', async (t) => {
  const lines = (session) =>
    session
      .entries('.')
      .slice(0, 2)
      .map(([name]) => `type=file; ${name}\r\n`)
  const MLSD = (session) => session.send(lines(session).join(''), { last: '226 Output truncated to 2 matches' })
  const server = await serveFtp(t, { a: 'a', b: 'b', c: 'c' }, { on: { MLSD } })
  const [out, other, [folder]] = [tempDir(t), tempDir(t), everything(server)]
  await assert.rejects(mirror(server, out), { code: 'ERR_FTP_STATUS', message: /did not list all.*truncated to 2/ })
  const { errors } = await rejectionOf(
    pooledDownload(pooledDownload.ftp(), pooledDownload.toDirectory(other), [folder], 4, { stopOnError: false }),
  )
  assert.deepEqual(
    errors.map(({ item }) => item === folder),
    [true],
  )
  for (const each of [out, other]) assertFolder(each, { a: 'a', b: 'b' })
})

test("a folder's own name in the last reply is not taken for a failure", async (t) => {
  const MLSD = (session) => session.send('type=file; a\r\n', { last: `226 Sent "${session.folder}"` })
  const { url } = await serveFtp(t, { 'failed/a': 'a' }, { on: { MLSD } })
  assert.deepEqual(await fetchAll([{ url: url('failed/'), recursive: true }]), { a: 'a' })
})

test('a file and a folder of one name both arrive, and two files of one name are a failure', async (t) => {
  let listing = 'type=file; a\r\ntype=dir; a\r\ntype=dir; a\r\n'
  const MLSD = (session, _, usual) => (session.folder === '/home' ? session.send(listing) : usual())
  const [server, out] = [await serveFtp(t, { a: 'file', 'a/b': 'inside' }, { on: { MLSD } }), tempDir(t)]
  await mirror(server, out)
  assertFolder(out, { [filesIn(out).find((name) => /^a-[\da-f]{8}$/.test(name))]: 'file', 'a/b': 'inside' })
  listing = 'type=file;size=4; a\r\ntype=file;size=5; a\r\n'
  await assert.rejects(mirror(server, tempDir(t)), { message: /several files named "a"/ })
})

test('what is no file is counted and named', async (t) => {
  const MLSD = (session) => session.send('type=file; a\r\ntype=OS.unix=slink:x; dead\r\ntype=OS.unix=chr-1/3; null\r\n')
  const [server, trace, counts] = [await serveFtp(t, { a: 'a' }, { on: { MLSD } }), [], []]
  await mirror(server, tempDir(t), {
    onTrace: (line) => trace.push(line),
    onProgress: ({ leftOut }) => counts.push(leftOut),
  })
  assert.equal(counts.at(-1), 2)
  assert.match(trace.join('\n'), /Leaving out \S+\/dead, which is a link that leads nowhere\n.*\/null, which is a pipe/)
})

test('a name that turns the text around is repaired', async (t) => {
  const [server, out] = [await serveFtp(t, { [Buffer.from('a\u202etxt.exe').toString('latin1')]: 'a' }), tempDir(t)]
  await mirror(server, out)
  assert.match(filesIn(out).join(), /^a_txt-[\da-f]{8}\.exe$/)
})

test('names that are not UTF-8 download, and stay apart', async (t) => {
  const server = await serveFtp(t, { 'caf\xe9': 'acute', 'caf\xe8': 'grave', 'd\xe9/a;type=a': 'inside' })
  assert.deepEqual(Object.values(await fetchAll(everything(server))).sort(), ['acute', 'grave', 'inside'])
})

test('a listed name with a line break fails alone', async (t) => {
  const [server, out] = [await serveFtp(t, { a: 'fine', 'b\nDELE a': 'x', 'c\rDELE a': 'y' }), tempDir(t)]
  const { errors } = await rejectionOf(mirror(server, out, { stopOnError: false }))
  assert.deepEqual(
    errors.map(({ cause }) => cause.code),
    ['ERR_INVALID_ITEM', 'ERR_INVALID_ITEM'],
  )
  assert.deepEqual(filesIn(out), ['a'])
  assert.doesNotMatch(server.packets.join(), /DELE/)
})

test('links are followed, and one that leads nowhere is left out', async (t) => {
  const links = ['a', 'sub', 'nowhere'].map((name) => `type=OS.unix=symlink;size=1; ${name}\r\n`).join('')
  const MLSD = (session, _, usual) => (session.folder === '/home' ? session.send(links) : usual())
  assert.deepEqual(await fetchAll(everything(await serveFtp(t, TREE, { on: { MLSD } }))), TREE)
})

test('"No files found" is an empty folder', async (t) => {
  const server = await serveFtp(t, TREE, { on: { ...WITHOUT_MLSD, LIST: '450 No files found' } })
  assert.deepEqual(await fetchAll(everything(server)), {})
})

for (const [name, LIST, code] of [
  ['is refused', '550 Permission denied', 'ERR_FTP_STATUS'],
  [
    'only seems to succeed',
    (it) => it.send('', { last: '226 Done (but failed to open directory).' }),
    'ERR_FTP_STATUS',
  ],
  ['is cut', (it) => it.send('-rw-r--r-- 1 a b 5 Feb  3  2020 a\r\n', { last: '426 Cut' }), 'ERR_FTP_STATUS'],
  ['is in an unknown format', (it) => it.send('A.TXT;1  1/3  3-FEB-2020 04:05\r\n'), 'ERR_BAD_RESPONSE'],
]) {
  test(`a listing that ${name} is a failure`, async (t) => {
    const server = await serveFtp(t, TREE, { on: { ...WITHOUT_MLSD, LIST } })
    await assert.rejects(fetchAll(everything(server)), { code })
  })
}

test("a folder's own name hides no failure, and is taken for none", async (t) => {
  const list = async (last) => {
    const server = await serveFtp(
      t,
      { 'failed/a': 'a' },
      { on: { MLSD: (it) => it.send('', { last: last.replace('PATH', it.folder) }) } },
    )
    return fetchAll([{ url: server.url('failed/'), recursive: true }])
  }
  await list('226 Listed "PATH"')
  await assert.rejects(list('226 Done (but failed to open directory).'), { code: 'ERR_FTP_STATUS' })
})
