'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { LONG_AGO, sendFile, serve, serveRaw } = require('../support/server.js')
const { assertResumedAt, hiddenName, recordedRanges, saveAll, suffixed } = require('../support/store.js')
const { assertFolder, bytesOf, filesIn, range, sha256, startCli, tempDir, until } = require('../support/util.js')

const SIZE = 3 * 2 ** 20
const CUT = 2 ** 20 + 17
const FILE = bytesOf('first', SIZE)
const CHANGED = bytesOf('second', SIZE)
const ETAG = { etag: '"first"' }
const [PART, RECORD] = [hiddenName('a', 'part'), hiddenName('a', 'resume')]

const download = (folder, item, options) => pooledDownload(http(), toDirectory(folder), [item], 1, options)

/** A folder with the start of FILE in it, from a server whose later answers come from `then`. */
async function interrupted(t, then, validators = ETAG) {
  const server = await serve(t, (request, response, { requests }) =>
    requests.length === 1
      ? sendFile(request, response, FILE, { validators, stopAt: CUT, hangUp: true })
      : then(request, response),
  )
  const folder = tempDir(t)
  await assert.rejects(download(folder, server.url('a')), { code: 'ERR_CONNECTION_LOST' })
  return { server, folder, url: server.url('a') }
}

for (const validators of [ETAG, { 'last-modified': LONG_AGO }]) {
  test(`a partial file resumes by its ${Object.keys(validators)}`, async (t) => {
    const { server, folder, url } = await interrupted(
      t,
      (request, response) => sendFile(request, response, FILE, { validators }),
      validators,
    )
    assert.deepEqual(filesIn(folder), [PART, RECORD])
    await download(folder, { url, sha256: sha256(FILE) })
    assertFolder(folder, { a: FILE })
    assertResumedAt(server.requests, [0, CUT])
  })
}

test('a retry resumes within the run', async (t) => {
  const server = await serve(t, (request, response, { requests }) =>
    sendFile(request, response, FILE, requests.length < 3 ? { stopAt: CUT * requests.length, hangUp: true } : {}),
  )
  const folder = tempDir(t)
  await download(folder, server.url('a'), { retries: 2 })
  assertFolder(folder, { a: FILE })
  assertResumedAt(server.requests, [0, CUT, 2 * CUT])
})

const part = (response, headers, bytes, from, to = SIZE, total = SIZE) =>
  response
    .writeHead(206, { ...headers, 'content-range': `bytes ${from}-${to - 1}/${total}` })
    .end(bytes.subarray(from, to))
const startOf = ({ headers }) => Number(/\d+/.exec(headers.range))

/** The same as FILE around the cut, so that comparing the overlap does not give it away. */
const ALIKE = Buffer.concat([CHANGED.subarray(0, 100), FILE.subarray(100, CUT), CHANGED.subarray(CUT)])

for (const [name, answerRange, whole = ALIKE] of [
  ['sends the whole of a new version', (response) => response.writeHead(200, { etag: '"second"' }).end(ALIKE)],
  ['ignores If-Range', (response, from) => part(response, { etag: '"second"' }, ALIKE, from)],
  ['does not name the version', (response, from) => part(response, {}, ALIKE, from)],
  ['gives other bytes the same ETag', (response, from) => part(response, ETAG, CHANGED, from), CHANGED],
  ['starts at another byte', (response, from) => part(response, ETAG, ALIKE, from - 1)],
  ['stops before the end', (response, from) => part(response, ETAG, ALIKE, from, SIZE - 1)],
  ['gives another length', (response, from) => part(response, ETAG, ALIKE, from, SIZE - 1, SIZE - 1)],
  ['sends the range as a 200', (response, from) => response.writeHead(200, ETAG).end(FILE.subarray(from))],
  [
    'sends the range of a new version as a 200',
    (response, from) => response.writeHead(200, { etag: '"second"' }).end(ALIKE.subarray(from)),
  ],
  [
    'sends a range of anything as a 200',
    (response) => response.writeHead(200, { 'content-range': `bytes 1-2/${SIZE}` }).end('ab'),
  ],
  ['answers 416', (response) => response.writeHead(416).end()],
  ['answers 501', (response) => response.writeHead(501).end()],
]) {
  test(`it starts over if the server ${name}`, async (t) => {
    const { folder, url } = await interrupted(t, (request, response) =>
      request.headers.range ? answerRange(response, startOf(request)) : sendFile(request, response, whole),
    )
    await download(folder, url)
    assertFolder(folder, { a: whole })
  })
}

test('it starts over if a weak ETag has changed and the date has not', async (t) => {
  const validators = (name) => ({ etag: `W/"${name}"`, 'last-modified': LONG_AGO })
  const { folder, url } = await interrupted(
    t,
    (request, response) => sendFile(request, response, ALIKE, { validators: validators('second') }),
    validators('first'),
  )
  await download(folder, url)
  assertFolder(folder, { a: ALIKE })
})

test('it starts over if a redirect leads to another file with the same ETag', async (t) => {
  let location = '/first'
  const { url } = await serve(t, (request, response) => {
    if (request.url === '/a') response.writeHead(302, { location }).end()
    else if (request.url === '/first')
      sendFile(request, response, FILE, { validators: ETAG, stopAt: CUT, hangUp: true })
    else sendFile(request, response, ALIKE, { validators: ETAG })
  })
  const folder = tempDir(t)
  await assert.rejects(download(folder, url('a')), { code: 'ERR_CONNECTION_LOST' })
  location = '/second'
  await download(folder, url('a'))
  assertFolder(folder, { a: ALIKE })
})

test('a signed URL resumes after its signature is renewed', async (t) => {
  const server = await serve(t, (request, response, { requests }) =>
    sendFile(request, response, FILE, requests.length === 1 ? { stopAt: CUT, hangUp: true } : {}),
  )
  const [folder, signed] = [tempDir(t), (round) => server.url(`a?sv=1&se=${round}&sig=${round}`)]
  await assert.rejects(download(folder, signed(1)), { code: 'ERR_CONNECTION_LOST' })
  await download(folder, signed(2))
  assertFolder(folder, { a: FILE })
  assertResumedAt(server.requests, [0, CUT])
})

test('a partial file keeps its name from a URL that now comes first', async (t) => {
  const { server, folder, url } = await interrupted(t, (request, response) =>
    sendFile(request, response, request.url === '/a' ? FILE : CHANGED, { validators: ETAG }),
  )
  await saveAll(folder, [server.url('new/a'), url], { split: false })
  assertFolder(folder, { a: FILE, [suffixed('a', server.url('new/a'))]: CHANGED })
  assertResumedAt(
    server.requests.filter((request) => request.url === '/a'),
    [0, CUT],
  )
})

test('a range whose body is not the announced length is not saved', async (t) => {
  const { folder, url } = await interrupted(t, (request, response) =>
    response
      .writeHead(206, { ...ETAG, 'content-range': `bytes ${startOf(request)}-${SIZE - 1}/${SIZE}` })
      .end(FILE.subarray(startOf(request), -1)),
  )
  await assert.rejects(download(folder, url), { code: 'ERR_BAD_RESPONSE' })
  assert.ok(!filesIn(folder).includes('a'))
})

test('nothing is kept of a file that has no strong validator', async (t) => {
  assertFolder((await interrupted(t, assert.fail, { etag: 'W/"weak"' })).folder, {})
})

test('a partial file is removed if the file is gone, and kept through other errors', async (t) => {
  const statuses = [401, 500, 404, 404]
  const { folder, url } = await interrupted(t, (_, response) => response.writeHead(statuses.shift()).end())
  for (const [status, files] of [
    [401, 2],
    [500, 2],
    [404, 0],
  ]) {
    await assert.rejects(download(folder, url), { status })
    assert.equal(filesIn(folder).length, files)
  }
})

test('whatever partial file and record are found lead to the right file', async (t) => {
  const server = await serve(t, (request, response) => sendFile(request, response, FILE, { validators: ETAG }))
  const url = server.url('a')
  const format1 = `pooled-download resume 1\n${sha256(`${url}\n`).slice(0, 16)}\n${SIZE}\n"first"\n`
  const format2 = (ranges) => {
    const text = `pooled-download resume 2\n${sha256(`${url}\n0\n`).slice(0, 16)}\n${SIZE}\n"first"\nunknown\n=\n${ranges}\n`
    return `${text}${sha256(text).slice(0, 16)}\n`
  }
  const [good, bad] = [FILE.subarray(0, CUT), ALIKE.subarray(0, CUT)]
  const withHole = Buffer.from(FILE.subarray(0, SIZE - 9)).fill(0, CUT, 2 * CUT)
  for (const [part, resume, starts, item = url] of [
    [good, format1, [CUT]],
    [FILE, format1, [SIZE]],
    [bad, format1, [CUT, 0], { url, sha256: sha256(FILE) }],
    [bad, format1, [0], `${url}?another`],
    [bad, format1.slice(0, -3), [0]],
    [bad, format1.replace('resume 1', 'resume 3'), [0]],
    [bad, undefined, [0]],
    ['', format1, [0]],
    [Buffer.concat([good, CHANGED]), format2(`0-${CUT}`), [CUT]],
    [withHole, format2(`0-${CUT} ${2 * CUT}-${SIZE - 9}`), [CUT, SIZE - 9]],
    [bad, format2(`0-${CUT + 1}`), [0]],
    [bad, format2(`0-${CUT}`).replace(`0-${CUT}`, `0-${CUT - 1}`), [0]],
  ]) {
    const folder = tempDir(t)
    fs.writeFileSync(path.join(folder, PART), part)
    if (resume) fs.writeFileSync(path.join(folder, RECORD), resume)
    server.requests.length = 0
    await download(folder, item)
    assertFolder(folder, { a: FILE })
    assertResumedAt(server.requests, starts)
  }
})

test('after a kill, no unfinished file has its name, and the next run leaves nothing over', async (t) => {
  let isStalling = true
  const files = { a: FILE, small: bytesOf('small', 1000) }
  const server = await serve(t, (request, response) => {
    const bytes = files[request.url.slice(1)]
    sendFile(request, response, bytes, isStalling ? { stopAt: bytes.length / 2 } : {})
  })
  const folder = tempDir(t)
  const args = [server.url('small'), server.url('a'), '-d', folder, '--no-split']
  const child = startCli(args)
  await until(() => recordedRanges(folder, 'a') === `0-${SIZE / 2}`)
  child.kill('SIGKILL')
  await child.done
  assert.ok(filesIn(folder).every((name) => name.startsWith('.')))
  isStalling = false
  assert.equal((await startCli(args).done).code, 0)
  assertFolder(folder, files)
  assertResumedAt(
    server.requests.filter(({ url }) => url === '/a'),
    [0, SIZE / 2],
  )
})

test('several processes can fill one folder at the same time', async (t) => {
  const files = Object.fromEntries(range(12).map((name) => [name, bytesOf(name, name % 2 ? 100 : 2 ** 21)]))
  const { url } = await serve(t, (request, response) => sendFile(request, response, files[request.url.slice(1)]))
  const folder = tempDir(t)
  const results = await Promise.all(range(3).map(() => startCli([...range(12).map(url), '-d', folder]).done))
  assert.deepEqual(
    results.map(({ code }) => code),
    [0, 0, 0],
  )
  assertFolder(folder, files)
})

for (const kept of [10_000, CUT]) {
  test(`an answer without a length is held to the one known from before, after ${kept} bytes`, async (t) => {
    let answers = 0
    const { url } = await serveRaw(t, (socket) => {
      const isFirst = answers++ === 0
      socket.write(
        `HTTP/1.1 200 OK\r\nETag: "a"\r\n${isFirst ? `Content-Length: ${SIZE}` : 'Connection: close'}\r\n\r\n`,
      )
      socket.end(FILE.subarray(0, isFirst ? kept : 2 * CUT))
    })
    const folder = tempDir(t)
    await assert.rejects(download(folder, url('a'), { retries: 1 }), { code: 'ERR_BAD_RESPONSE' })
    assert.ok(!filesIn(folder).includes('a'))
  })
}
