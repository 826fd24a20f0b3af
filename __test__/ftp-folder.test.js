'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const pooledDownload = require('..')
const { fetchAll, serveFtp } = require('./support/ftp-server.js')
const { filesIn, rejectionOf, tempDir } = require('./support/util.js')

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

test("a listing's local time is trusted only once MDTM shows that it has passed", async (t) => {
  for (const [minutesAgo, asked] of [
    [10, 0],
    [-1, 1],
  ]) {
    const time = Date.now() - minutesAgo * 60_000
    const [, day, month, , clock] = new Date(time - 8 * 3_600_000).toUTCString().split(' ')
    const MDTM = `213 ${new Date(time).toISOString().replace(/\D/g, '').slice(0, 14)}`
    const on = { ...WITHOUT_MLSD, MDTM, LIST: unixAt(`${month} ${day} ${clock.slice(0, 5)}`) }
    const [server, out] = [await serveFtp(t, { a: 'first' }, { on }), tempDir(t)]
    await mirror(server, out)
    server.packets.length = 0
    await mirror(server, out)
    assert.equal(server.sent('RETR').length, asked)
  }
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
