'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { pooledDownload, sftp, toDirectory } = require('../..')
const { LONG_AGO, MODE, STATUS, answer } = require('../support/sftp-session.js')
const { TRUSTING, failureOf, fetchAll, serveSftp } = require('../support/ssh-server.js')
const { assertFolder, filesIn, range, tempDir } = require('../support/util.js')

const folder = (server, name = '') => [{ url: server.url(name), recursive: true }]
const mirror = (list, out, options) => pooledDownload(sftp(TRUSTING), toDirectory(out), list, 8, options)
const contentsIn = (out) => filesIn(out).map((name) => fs.readFileSync(path.join(out, name), 'utf8'))

/** A `READDIR` for which the folder `top` has these entries. */
function listing(entries) {
  const seen = new Set()
  return ({ path, subject }, usual) => {
    if (path !== 'top') return usual()
    return seen.size < seen.add(subject).size ? answer.names(entries) : answer.status(STATUS.END)
  }
}

test('a long listing arrives whole, and a rerun asks only for listings', async (t) => {
  const files = Object.fromEntries(range(750).map((index) => [`${index < 700 ? '' : 'sub/'}f${index}`, `${index}`]))
  const [server, out] = [await serveSftp(t, files), tempDir(t)]
  await mirror(folder(server), out)
  assertFolder(out, files)
  server.requests.length = 0
  await mirror(folder(server), out)
  assert.deepEqual([server.sent('OPENDIR').length, server.sent('OPEN'), server.sent('STAT')], [2, [], []])
})

test('/~/ is the home folder', async (t) => {
  const server = await serveSftp(t, { 'home/a': '1', 'home/sub/b': '2', outside: '3' })
  assert.deepEqual(await fetchAll(folder(server, '~/')), { a: '1', 'sub/b': '2' })
})

test('names that are not UTF-8 download, and stay apart', async (t) => {
  const files = { 'caf\xe9': '1', 'caf\xe8': '2', '\xff/a': '3', '\xfe/a': '4', 'caf\xc3\xa9': '5' }
  const out = tempDir(t)
  await mirror(folder(await serveSftp(t, files)), out)
  assert.deepEqual(contentsIn(out).sort(), Object.values(files))
})

test('no listed name leads out of the directory', async (t) => {
  const parent = tempDir(t)
  const names = [
    '.',
    '..',
    '',
    '../up',
    'a/../../up2',
    `${parent}/absolute`,
    '..\\up3',
    'C:\\x',
    'a\0b',
    'a\nb',
    '%2e%2e',
  ]
  const facts = { size: 1, mode: MODE.FILE, time: LONG_AGO }
  const READDIR = listing([...names, 'good'].map((name) => [name, facts]))
  const anyFile = (request, usual) => usual({ path: request.path === 'top/good' ? 'top/good' : 'other' })
  const on = { READDIR, STAT: anyFile, OPEN: anyFile }
  const server = await serveSftp(t, { 'top/good': 'g', other: 'x' }, { on })
  const failed = []
  const options = { stopOnError: false, onFailed: ({ cause }) => failed.push(cause.code) }
  await assert.rejects(mirror(folder(server, 'top/'), path.join(parent, 'out'), options), AggregateError)
  assert.deepEqual(failed, ['ERR_INVALID_ITEM'])
  assert.deepEqual(contentsIn(parent).sort().join(''), 'gxxxxxxx')
  assert.deepEqual(filesIn(parent).map(path.posix.dirname), Array(8).fill('out'))
})

test('a folder named ~ in the root is not the home', async (t) => {
  const files = { '~/a': 'in the root', 'home/a': 'at home', 'home/~/b': 'beneath' }
  assert.deepEqual(await fetchAll(folder(await serveSftp(t, files))), files)
})

test('links are followed, and pipes and links that lead nowhere are left out', async (t) => {
  const link = { mode: MODE.LINK, size: 99 }
  const READDIR = listing([
    ['file', link],
    ['sub', link],
    ['nowhere', link],
    ['pipe', { mode: MODE.PIPE }],
    ['untold', {}],
  ])
  const files = { 'top/file': '1', 'top/sub/a': '2', 'top/untold': '3', 'top/pipe': '4' }
  const server = await serveSftp(t, files, { on: { READDIR } })
  assert.deepEqual(await fetchAll(folder(server, 'top')), { file: '1', 'sub/a': '2', untold: '3' })
})

test('a link back to a folder is not followed, whatever letters the path has', async (t) => {
  for (const name of ['plain', "Ann's", 'café']) {
    const inner = `top/${Buffer.from(name).toString('latin1')}`
    const resolving = (request, usual) => usual({ path: request.path.replaceAll('/back', '') })
    const entries = answer.names([
      ['a', { mode: MODE.FILE, size: 1 }],
      ['back', { mode: MODE.LINK }],
    ])
    const READDIR = (request, usual) => {
      const real = resolving(request, usual)
      return request.path !== 'top' && real[0] === entries[0] ? entries : real
    }
    const on = { OPEN: resolving, OPENDIR: resolving, REALPATH: resolving, STAT: resolving, READDIR }
    const server = await serveSftp(t, { [`${inner}/a`]: '1' }, { on })
    assert.deepEqual(await fetchAll(folder(server, 'top')), { [`${name}/a`]: '1' })
  }
})

test('a listing that fails half way is a failure', async (t) => {
  const files = Object.fromEntries(range(150).map((index) => [`f${index}`, 'x']))
  const READDIR = (_, usual) => (server.sent('READDIR').length === 2 ? answer.status(STATUS.DENIED) : usual())
  const server = await serveSftp(t, files, { on: { READDIR } })
  assert.equal((await failureOf(fetchAll(folder(server)))).status, STATUS.DENIED)
})

test('a loop that the server shows as plain folders ends with a failure', async (t) => {
  const looping = (request, usual) => usual({ path: request.path.replace(/^(self\/?)+/, '') })
  const on = { OPENDIR: looping, OPEN: looping, STAT: looping }
  const server = await serveSftp(t, { a: '1', 'self/a': '1' }, { on })
  const failure = await failureOf(fetchAll(folder(server), { stopOnError: false }))
  assert.equal(failure.code, 'ERR_BAD_RESPONSE')
  assert.equal(server.sent('OPENDIR').length, 5)
})

test("an item's path is a prefix, and its files are described", async (t) => {
  const [server, items] = [await serveSftp(t, { 'top/sub/a b': 'text' }), []]
  const list = [{ url: server.url('top'), recursive: true, path: 'eu' }]
  await pooledDownload(sftp(TRUSTING), (_, item) => items.push(item), list, 1)
  const modified = new Date(LONG_AGO * 1000)
  assert.deepEqual(items, [{ url: server.url('top/sub/a%20b'), path: 'eu/sub/a b', size: 4, modified }])
})

test('an entry of no kind is fetched though STAT denies it, and a listing that is cut short fails', async (t) => {
  const READDIR = (_, __, session) => {
    session.reads = (session.reads ?? 0) + 1
    return session.reads > 1 ? answer.status(STATUS.DENIED) : answer.names([['a', { size: 1 }]])
  }
  const server = await serveSftp(t, { a: 'a' }, { on: { READDIR, STAT: () => answer.status(STATUS.MISSING) } })
  const out = tempDir(t)
  const run = pooledDownload(sftp(TRUSTING), toDirectory(out), [{ url: server.url(), recursive: true }], 1)
  await assert.rejects(run, { status: STATUS.DENIED, message: /did not list all/ })
  assertFolder(out, { a: 'a' })
})
