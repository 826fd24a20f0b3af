'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { Readable } = require('node:stream')
const { describe, test } = require('node:test')
const { pathToFileURL } = require('node:url')
const { gzipSync } = require('node:zlib')
const { pooledDownload, http, toDirectory } = require('../..')
const { LONG_AGO, sendFile, serve } = require('../support/server.js')
const { copyInPlace, hiddenName, methodsOf, recordedRanges, saveAll, suffixed } = require('../support/store.js')
const {
  ROOT,
  assertFolder,
  bytesOf,
  filesIn,
  range,
  rejectionOf,
  sha256,
  sleep,
  start,
  tempDir,
  until,
} = require('../support/util.js')

const notWindows = { skip: process.platform === 'win32' }
const download = (folder, list, existing, options) =>
  pooledDownload(http(), toDirectory(folder, { existing }), list, 4, options)
const codesOf = async (promise) => (await rejectionOf(promise)).errors.map(({ cause }) => cause.code)

describe('as an ordinary save', () => {
  test('it takes a string, bytes or a readable stream', async (t) => {
    const folder = path.join(tempDir(t), 'new', 'folder')
    const large = bytesOf('large', 3 * 2 ** 20 + 1)
    const given = {
      text: 'é',
      empty: '',
      large,
      view: new Uint8Array([0, 1, 2, 3]).subarray(1, 3),
      buffer: new Uint8Array([7]).buffer,
      node: Readable.from(['a', large]),
      web: new Blob(['web']).stream(),
    }
    const save = toDirectory(pathToFileURL(folder))
    for (const [name, contents] of Object.entries(given)) await save(contents, `/pub/${name}`)
    assertFolder(folder, { ...given, node: Buffer.concat([Buffer.from('a'), large]), web: 'web' })
  })

  test('other contents, a stream that fails and a wrong sha256 leave nothing', async (t) => {
    const folder = tempDir(t)
    const save = toDirectory(folder)
    async function* failing() {
      yield 'the start'
      throw 'reset'
    }
    for (const contents of [undefined, 7, {}, Readable.from([{}])])
      await assert.rejects(save(contents, 'a'), /`contents`/)
    assert.equal(await rejectionOf(save(failing(), 'a')), 'reset')
    await assert.rejects(save('b', { url: 'a', sha256: sha256('a') }), { code: 'ERR_CHECKSUM' })
    assertFolder(folder, {})
  })

  test('a file that is there is compared, and a stream that is not needed is destroyed', async (t) => {
    const folder = tempDir(t)
    const save = toDirectory(folder)
    await save('one', 'a')
    await save('one', 'a')
    await assert.rejects(save('two', 'a'), { code: 'ERR_FILE_EXISTS' })
    const unneeded = Readable.from(range(1000).map(String))
    await toDirectory(folder, { existing: 'skip' })(unneeded, 'a')
    assert.ok(unneeded.destroyed)
    assertFolder(folder, { a: 'one' })
    await toDirectory(folder, { existing: 'overwrite' })('two', 'a')
    assertFolder(folder, { a: 'two' })
  })

  test('bad arguments throw with their name', () => {
    for (const location of ['', undefined, 'a\0b', new URL('http://h/')])
      assert.throws(() => toDirectory(location), /`path`/)
    assert.throws(() => toDirectory('a', { existing: 'replace' }), /`existing`.*'overwrite'/)
  })
})

describe('names', () => {
  test("are the item's path, or the URL's decoded last segment made usable", async (t) => {
    const [{ url }, folder] = [await serve(t, (_, response) => response.end()), tempDir(t)]
    const names = {
      'x/my%20file.txt?query#part': 'my file.txt',
      '%E6%97%A5%E6%9C%AC': '日本',
      'x/': 'index.html',
      '..%2F..%2Fup': '.._.._up',
      'a%00b%0A%1B%5C': 'a_b___',
      '%FF%zz': '%FF%zz',
      '.pooled-download-0.part': '_.pooled-download-0.part',
    }
    await download(folder, [...Object.keys(names).map(url), { url: url('a'), path: './deep//er/b' }])
    assert.deepEqual(filesIn(folder), [...Object.values(names), 'deep/er/b'].sort())
  })

  test('a plain name keeps its colon, and only HTTP drops a fragment', notWindows, async (t) => {
    const folder = tempDir(t)
    const plain = ['backup-2024-01-01T10:00:00.log', 'log:a#1', 'log:a#2', 'log:100%25?']
    const list = [...plain, 'disk:/pub/b#1', 'ftp://h/x#1', 'ftp://h/x#2', 'http://h/y#1', 'http://h/y#2']
    await pooledDownload(
      () => ({ download: (item) => (item.startsWith('http:') ? 'same' : item), close() {} }),
      toDirectory(folder),
      list,
      1,
    )
    const second = filesIn(folder).find((name) => name.startsWith('x-'))
    assertFolder(folder, {
      ...Object.fromEntries(plain.map((name) => [name, name])),
      'b#1': 'disk:/pub/b#1',
      x: 'ftp://h/x#1',
      [second]: 'ftp://h/x#2',
      y: 'same',
    })
  })

  test('a name that is too long is cut, and keeps its extension', notWindows, async (t) => {
    const [{ url }, folder] = [await serve(t), tempDir(t)]
    await download(folder, [url(`${'日'.repeat(300)}.tar.gz`)])
    assert.match(filesIn(folder)[0], /^日{79}-[\da-f]{8}\.tar\.gz$/)
  })

  test('different URLs never share a file, and get the same names whichever finishes first', async (t) => {
    const list = ['http://h/a/x.txt', 'http://h/b/x.txt', 'http://h/a/x.txt?v=2']
    for (const delays of [
      [0, 10, 20],
      [20, 10, 0],
    ]) {
      const folder = tempDir(t)
      const connect = () => ({ download: (url) => sleep(delays[list.indexOf(url)], url), close() {} })
      await pooledDownload(connect, toDirectory(folder), list, 3)
      const [second, third] = list.slice(1).map((url) => suffixed('x.txt', url))
      assertFolder(folder, { 'x.txt': list[0], [second]: list[1], [third]: list[2] })
    }
  })

  test('a URL listed twice is no error, though it is large or its contents change', async (t) => {
    const answers = []
    const large = bytesOf('large', 2 ** 21)
    const { url } = await serve(t, (request, response) =>
      request.url === '/large'
        ? sendFile(request, response, large)
        : response.end(answers[answers.push(`answer ${answers.length}`.repeat(answers.length + 1)) - 1]),
    )
    const folder = tempDir(t)
    await download(
      folder,
      range(16).map((index) => url(index % 2 ? 'large' : 'changing')),
    )
    assert.deepEqual(filesIn(folder), ['changing', 'large'])
    assert.ok(fs.readFileSync(path.join(folder, 'large')).equals(large))
    assert.ok(answers.length > 1 && answers.includes(fs.readFileSync(path.join(folder, 'changing'), 'utf8')))
  })

  test('two items with one path: the later fails', async (t) => {
    const [{ url }, folder] = [await serve(t), tempDir(t)]
    const list = [url('a'), { url: url('b'), path: 'a' }, { url: url('c'), path: 'a/c' }]
    assert.deepEqual(await codesOf(download(folder, list, 'overwrite', { stopOnError: false })), [
      'ERR_PATH_CONFLICT',
      'ERR_PATH_CONFLICT',
    ])
    assertFolder(folder, { a: '/a' })
  })

  test('nothing is written outside the directory, by a path or through a link', notWindows, async (t) => {
    const [{ url }, parent] = [await serve(t), tempDir(t)]
    const [folder, outside] = ['folder', 'outside'].map((name) => path.join(parent, name))
    for (const made of [folder, outside]) fs.mkdirSync(made)
    fs.writeFileSync(path.join(outside, 'kept'), 'kept')
    fs.symlinkSync('../outside', path.join(folder, 'link'))
    fs.symlinkSync('../outside/kept', path.join(folder, 'file'))
    fs.symlinkSync('../outside/kept', path.join(folder, hiddenName('part', 'part')))
    const paths = [
      '../outside/a',
      path.join(outside, 'a'),
      'a/../../outside/a',
      '',
      'a/',
      'link/a',
      'link/new/a',
      'part',
      'file',
    ]
    const codes = await codesOf(
      download(
        folder,
        paths.map((path) => ({ url: url('a'), path })),
        'overwrite',
        { stopOnError: false },
      ),
    )
    assert.deepEqual(codes, [...Array(5).fill('ERR_INVALID_ITEM'), ...Array(3).fill('ERR_WRITE')])
    assertFolder(outside, { kept: 'kept' })
    assert.ok(fs.lstatSync(path.join(folder, 'file')).isFile())
  })
})

describe('a file that is already there', () => {
  async function setUp(t, validators) {
    const site = { contents: 'first' }
    const server = await serve(t, (request, response) =>
      sendFile(request, response, Buffer.from(site.contents), { validators: validators?.(site) }),
    )
    const folder = tempDir(t)
    return { site, server, folder, file: path.join(folder, 'a'), list: [server.url('a')] }
  }

  for (const [shown, validators] of [
    ['ETag and Last-Modified', undefined],
    ['ETag', (site) => ({ etag: `"${site.contents}"` })],
    [
      'Last-Modified',
      (site) => ({ 'last-modified': site.contents === 'first' ? LONG_AGO : LONG_AGO.replace('00 GMT', '01 GMT') }),
    ],
  ]) {
    test(`is done without a transfer if ${shown} can show it, and a change of the same size is noticed`, async (t) => {
      const { site, server, folder, list } = await setUp(t, validators)
      await download(folder, list)
      await download(folder, list)
      await download(folder, list, 'overwrite')
      assert.deepEqual(methodsOf(server), ['GET', 'HEAD', 'HEAD'])
      site.contents = 'other'
      await assert.rejects(download(folder, list), {
        code: 'ERR_FILE_EXISTS',
        message: /existing: 'overwrite', 'keep-both' or 'skip'/,
      })
      assertFolder(folder, { a: 'first' })
      await download(folder, list, 'overwrite')
      assertFolder(folder, { a: 'other' })
    })
  }

  test('is compared byte for byte if the headers cannot show it', async (t) => {
    const { site, folder, list } = await setUp(t, () => ({
      etag: 'W/"weak"',
      'last-modified': new Date(Date.now() + 5000).toUTCString(),
    }))
    await download(folder, list)
    await download(folder, list)
    site.contents = 'other'
    await assert.rejects(download(folder, list), { code: 'ERR_FILE_EXISTS' })
    assertFolder(folder, { a: 'first' })
  })

  test('is not taken for that of another URL with the same headers', async (t) => {
    const { site, server, folder, list } = await setUp(t, () => ({ 'last-modified': LONG_AGO }))
    await download(folder, list)
    site.contents = 'other'
    await assert.rejects(download(folder, [server.url('elsewhere/a')]), { code: 'ERR_FILE_EXISTS' })
  })

  test('is noticed if it was edited, and recognised if wget saved it', async (t) => {
    const { server, folder, file, list } = await setUp(t)
    await download(folder, list)
    fs.writeFileSync(file, 'FIRST')
    await assert.rejects(download(folder, list), { code: 'ERR_FILE_EXISTS' })
    fs.writeFileSync(file, 'first')
    fs.utimesSync(file, new Date(LONG_AGO), new Date(LONG_AGO))
    copyInPlace(folder, 'a')
    methodsOf(server)
    await download(folder, list)
    assert.deepEqual(methodsOf(server), ['HEAD'])
  })

  test("needs no request with a sha256 or with existing: 'skip'", async (t) => {
    const { server, folder, file, list } = await setUp(t)
    fs.writeFileSync(file, 'mine')
    await download(folder, list, 'skip')
    await download(folder, [{ url: list[0], sha256: sha256('mine').toUpperCase() }])
    await assert.rejects(download(folder, [{ url: list[0], sha256: sha256('first') }]), { code: 'ERR_FILE_EXISTS' })
    assert.equal(server.sockets, 0)
    await assert.rejects(download(folder, [{ url: list[0], sha256: sha256('neither') }], 'overwrite'), {
      code: 'ERR_CHECKSUM',
    })
    assertFolder(folder, { a: 'mine' })
  })

  test('is stale once its weak ETag or its redirect has changed, though its date has not', async (t) => {
    let contents
    const validators = { 'last-modified': LONG_AGO }
    const { url } = await serve(t, (request, response) => {
      if (request.url === '/latest') return response.writeHead(302, { location: `/${contents}` }).end()
      if (request.url === '/weak') response.setHeader('etag', `W/"${contents}"`)
      sendFile(request, response, Buffer.from(contents), { validators })
    })
    const folder = tempDir(t)
    for (contents of ['first', 'other']) {
      await download(folder, [url('latest'), url('weak')], 'overwrite')
      assertFolder(folder, { latest: contents, weak: contents })
    }
  })

  test("has the server's time, and a checksum still finds damage that kept it", async (t) => {
    const { folder, file, list } = await setUp(t)
    const items = [{ url: list[0], sha256: sha256('first') }]
    await download(folder, items)
    assert.equal(fs.statSync(file).mtime.toUTCString(), LONG_AGO)
    fs.writeFileSync(file, 'FIRST')
    fs.utimesSync(file, new Date(LONG_AGO), new Date(LONG_AGO))
    await assert.rejects(download(folder, items), { code: 'ERR_FILE_EXISTS' })
  })

  test('needs no request if its checksum was that of the compressed form', async (t) => {
    const compressed = gzipSync('a,b\n')
    const server = await serve(t, (_, response) => response.setHeader('content-encoding', 'gzip').end(compressed))
    const [folder, list] = [tempDir(t), [{ url: server.url('t.csv'), sha256: sha256(compressed) }]]
    assert.deepEqual(await saveAll(folder, list), ['downloaded t.csv'])
    assert.deepEqual(await saveAll(folder, list), ['unchanged t.csv'])
    assert.deepEqual(methodsOf(server), ['GET'])
    assertFolder(folder, { 't.csv': 'a,b\n' })
  })

  test("is not downloaded again while it has the item's size and modified", async (t) => {
    const folder = tempDir(t)
    let downloads = 0
    const connect = () => ({ download: () => `take ${++downloads}`, close() {} })
    const save = toDirectory(folder, { existing: 'overwrite' })
    for (const [time, contents] of [
      [1e12 + 250, 'take 1'],
      [1e12 + 250, 'take 1'],
      [1e12 + 500, 'take 2'],
    ]) {
      await pooledDownload(connect, save, [{ url: 'a', size: 6, modified: new Date(time) }], 1)
      assertFolder(folder, { a: contents })
      assert.equal(fs.statSync(path.join(folder, 'a')).mtime.toUTCString(), new Date(time).toUTCString())
    }
  })

  test('keeps its permissions when it is overwritten', notWindows, async (t) => {
    for (const [mode, size] of [
      [0o600, 10],
      [0o755, 10],
      [0o444, 2 ** 21],
    ]) {
      const { url } = await serve(t, (request, response) => sendFile(request, response, bytesOf('a', size)))
      const folder = tempDir(t)
      fs.writeFileSync(path.join(folder, 'a'), 'old')
      fs.chmodSync(path.join(folder, 'a'), mode)
      await download(folder, [url('a')], 'overwrite')
      assertFolder(folder, { a: bytesOf('a', size) })
      assert.equal(fs.statSync(path.join(folder, 'a')).mode & 0o777, mode)
    }
  })

  test('and is private has a private partial file', notWindows, async (t) => {
    const { url } = await serve(t, (request, response) =>
      sendFile(request, response, bytesOf('a', 2 ** 21), { stopAt: 99 }),
    )
    const [folder, stop] = [tempDir(t), new AbortController()]
    fs.writeFileSync(path.join(folder, 'a'), 'old', { mode: 0o600 })
    const run = rejectionOf(download(folder, [url('a')], 'overwrite', { signal: stop.signal, split: false }))
    await until(() => recordedRanges(folder, 'a'))
    const modes = filesIn(folder).map((name) => fs.statSync(path.join(folder, name)).mode & 0o777)
    stop.abort()
    await run
    assert.deepEqual(modes, [0o600, 0o600, 0o600])
  })

  test('is compared if the server refuses HEAD', async (t) => {
    const { url } = await serve(t, ({ method }, response) =>
      response.writeHead(method === 'HEAD' ? 403 : 200).end('same'),
    )
    const folder = tempDir(t)
    for (const _ of range(2)) await download(folder, [url('a')])
    assertFolder(folder, { a: 'same' })
  })

  test('is left alone if it appears during the transfer', async (t) => {
    for (const size of [10, 2 ** 21]) {
      const folder = tempDir(t)
      const { url } = await serve(t, (request, response) => {
        fs.writeFileSync(path.join(folder, 'a'), 'mine')
        sendFile(request, response, bytesOf('a', size))
      })
      await assert.rejects(download(folder, [url('a')]), { code: 'ERR_FILE_EXISTS' })
      assertFolder(folder, { a: 'mine' })
    }
  })
})

describe('a write that fails', () => {
  async function downloadUnder(t, folder, shell, before = '') {
    const { url } = await serve(t, (request, response) =>
      sendFile(request, response, bytesOf('a', request.url === '/large' ? 2 ** 22 : 9)),
    )
    const script = `const { pooledDownload, http, toDirectory } = require(${JSON.stringify(ROOT)}); ${before}
      pooledDownload(http(), toDirectory('.'), ['${url('small')}', '${url('large')}'], 1, { retries: 2 })
        .catch((error) => console.log(error.code, error.cause.code, error.message))`
    return (await start('sh', ['-c', `${shell}; exec "$0" -e "$1"`, process.execPath, script], { cwd: folder }).done)
      .stdout
  }

  test('for want of room names the cause, and harms no finished file', notWindows, async (t) => {
    const folder = tempDir(t)
    assert.match(
      await downloadUnder(t, folder, 'ulimit -f 1024'),
      /^ERR_WRITE EFBIG Cannot write "large": File too large/,
    )
    assertFolder(folder, { small: bytesOf('a', 9) })
  })

  test('for want of permission names the cause', notWindows, async (t) => {
    const output = await downloadUnder(
      t,
      tempDir(t),
      'chmod 555 .',
      'if (process.getuid() === 0) process.setuid(65534)',
    )
    assert.match(output, /^ERR_WRITE EACCES Cannot (write|use the directory) .*Permission denied/)
  })

  test('because the directory is a file names the cause', async (t) => {
    const file = path.join(tempDir(t), 'file')
    fs.writeFileSync(file, '')
    await assert.rejects(toDirectory(file)('contents', 'a'), { code: 'ERR_WRITE', message: /Cannot use the directory/ })
  })
})
