'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('..')
const { LONG_AGO, sendFile, serve } = require('./support/server.js')
const { assertFolder, bytesOf, filesIn, range, sha256, startCli, tempDir, until } = require('./support/util.js')

const SIZE = 3 * 2 ** 20
const CUT = 2 ** 20 + 17
const FILE = bytesOf('first', SIZE)
const CHANGED = bytesOf('second', SIZE)
const ETAG = { etag: '"first"' }
const STEM = `.pooled-download-${sha256('a\n').slice(0, 16)}`

const download = (folder, item, options) => pooledDownload(http(), toDirectory(folder), [item], 1, options)
const rangesOf = ({ requests }) => requests.map(({ headers }) => headers.range)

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
    assert.deepEqual(filesIn(folder), [`${STEM}.part`, `${STEM}.resume`])
    await download(folder, { url, sha256: sha256(FILE) })
    assertFolder(folder, { a: FILE })
    assert.deepEqual(rangesOf(server), [undefined, `bytes=${CUT}-`])
  })
}

test('a retry resumes within the run', async (t) => {
  const server = await serve(t, (request, response, { requests }) =>
    sendFile(request, response, FILE, requests.length < 3 ? { stopAt: CUT * requests.length, hangUp: true } : {}),
  )
  const folder = tempDir(t)
  await download(folder, server.url('a'), { retries: 2 })
  assertFolder(folder, { a: FILE })
  assert.deepEqual(rangesOf(server), [undefined, `bytes=${CUT}-`, `bytes=${2 * CUT}-`])
})

const partial =
  (headers, from, to = SIZE, total = SIZE) =>
  (response) =>
    response
      .writeHead(206, { ...headers, 'content-range': `bytes ${from}-${to - 1}/${total}` })
      .end(CHANGED.subarray(from, to))

for (const [name, answerRange] of [
  ['sends the whole of a new version', (response) => response.writeHead(200, { etag: '"second"' }).end(CHANGED)],
  ['ignores If-Range', partial({ etag: '"second"' }, CUT)],
  ['does not name the version', partial({}, CUT)],
  ['starts at another byte', partial(ETAG, CUT - 1)],
  ['stops before the end', partial(ETAG, CUT, SIZE - 1)],
  ['gives another length', partial(ETAG, CUT, SIZE - 1, SIZE - 1)],
  ['sends the range as a 200', (response) => response.writeHead(200, ETAG).end(FILE.subarray(CUT))],
  [
    'sends a range of anything as a 200',
    (response) => response.writeHead(200, { 'content-range': `bytes 1-2/${SIZE}` }).end('ab'),
  ],
  ['answers 416', (response) => response.writeHead(416).end()],
  ['answers 501', (response) => response.writeHead(501).end()],
]) {
  test(`it starts over if the server ${name}`, async (t) => {
    const { folder, url } = await interrupted(t, (request, response) =>
      request.headers.range ? answerRange(response) : sendFile(request, response, CHANGED),
    )
    await download(folder, url)
    assertFolder(folder, { a: CHANGED })
  })
}

test('a range whose body is not the announced length is not saved', async (t) => {
  const { folder, url } = await interrupted(t, (_, response) =>
    response
      .writeHead(206, { ...ETAG, 'content-range': `bytes ${CUT}-${SIZE - 1}/${SIZE}` })
      .end(FILE.subarray(CUT, -1)),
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

test('format 1 on disk opens, and whatever else is found there leads to the right file', async (t) => {
  const server = await serve(t, (request, response) => sendFile(request, response, FILE, { validators: ETAG }))
  const url = server.url('a')
  const record = `pooled-download resume 1\n${sha256(`${url}\n`).slice(0, 16)}\n${SIZE}\n"first"\n`
  const [good, bad] = [FILE.subarray(0, CUT), CHANGED.subarray(0, CUT)]
  for (const [part, resume, ranges, item = url] of [
    [good, record, [`bytes=${CUT}-`]],
    [FILE, record, [`bytes=${SIZE - 1}-`]],
    [bad, record, [`bytes=${CUT}-`, undefined], { url, sha256: sha256(FILE) }],
    [bad, record, [undefined], `${url}?another`],
    [bad, record.slice(0, -3), [undefined]],
    [bad, record.replace('resume 1', 'resume 2'), [undefined]],
    [bad, undefined, [undefined]],
    ['', record, [undefined]],
  ]) {
    const folder = tempDir(t)
    fs.writeFileSync(path.join(folder, `${STEM}.part`), part)
    if (resume) fs.writeFileSync(path.join(folder, `${STEM}.resume`), resume)
    server.requests.length = 0
    await download(folder, item)
    assertFolder(folder, { a: FILE })
    assert.deepEqual(rangesOf(server), ranges)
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
  const args = [server.url('small'), server.url('a'), '-d', folder]
  const child = startCli(args)
  await until(() => fs.statSync(path.join(folder, `${STEM}.part`), { throwIfNoEntry: false })?.size === SIZE / 2)
  child.kill('SIGKILL')
  await child.done
  assert.ok(filesIn(folder).every((name) => name.startsWith('.')))
  isStalling = false
  assert.equal((await startCli(args).done).code, 0)
  assertFolder(folder, files)
  assert.ok(rangesOf(server).includes(`bytes=${SIZE / 2}-`))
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
