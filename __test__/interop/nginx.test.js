'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { startNginx } = require('../support/daemons/index.js')
const { assertFolder, bytesOf, filesIn, fixture, folderWith, range, tempDir, until } = require('../support/util.js')

const connect = http({ ca: fs.readFileSync(fixture('ca.pem')) })

async function setUp(t, files, rules = '', settings = '') {
  const [root, log] = [folderWith(t, files), path.join(tempDir(t), 'log')]
  const nginx = await startNginx(root, {
    settings: `log_format status '$status'; ${settings}`,
    locations: `access_log ${log} status; location / { ${rules} }`,
  })
  t.after(nginx.stop)
  const urls = (scheme) => Object.keys(files).map((name) => `${nginx[scheme]}/${encodeURIComponent(name)}`)
  return { root, urls, statuses: () => fs.readFileSync(log, 'utf8').split('\n') }
}

/** Returns the last progress report. */
async function download(folder, urls, max, { onProgress, ...options } = {}) {
  const reports = []
  await pooledDownload(connect, toDirectory(folder), urls, max, {
    ...options,
    onProgress: (report) => {
      reports.push(report)
      return onProgress?.(report)
    },
  })
  return reports.at(-1)
}

for (const scheme of ['http', 'https']) {
  test(`${scheme}: every file arrives, and a second run transfers nothing`, async (t) => {
    const files = Object.fromEntries(range(300).map((index) => [`é ${index}?.bin`, bytesOf(index, index ** 2 * 17)]))
    const [{ urls }, folder] = [await setUp(t, files), tempDir(t)]
    await download(folder, urls(scheme), 8)
    assertFolder(folder, files)
    const { saved, bytes } = await download(folder, urls(scheme), 8)
    assert.deepEqual({ saved, bytes }, { saved: 300, bytes: 0 })
  })

  test(`${scheme}: with limit_conn 3, max 16 and no options, every file arrives`, async (t) => {
    const files = Object.fromEntries(range(20).map((index) => [index, bytesOf(index, 2 ** 20)]))
    const [{ urls }, folder] = [
      await setUp(t, files, 'limit_conn all 3; limit_rate 4m; sendfile_max_chunk 64k;'),
      tempDir(t),
    ]
    const statuses = await Promise.all(
      range(8)
        .map(connect)
        .map((c) =>
          c
            .download(urls(scheme)[0])
            .then(
              () => 200,
              ({ status }) => status,
            )
            .finally(c.close),
        ),
    )
    assert.ok(statuses.includes(503), 'the limit is in force')
    await pooledDownload(connect, toDirectory(folder), urls(scheme), 16)
    assertFolder(folder, files)
  })

  test(`${scheme}: an interrupted file resumes, unless it has changed`, async (t) => {
    const SIZE = 2 ** 23
    const { root, urls } = await setUp(t, { large: bytesOf('first', SIZE) }, 'limit_rate 8m; sendfile_max_chunk 64k;')
    fs.utimesSync(path.join(root, 'large'), 1e9, 1e9)
    const [same, changed] = [tempDir(t), tempDir(t)]
    for (const folder of [same, changed]) {
      const controller = new AbortController()
      const onProgress = ({ bytes }) => bytes > 0 && controller.abort()
      await assert.rejects(download(folder, urls(scheme), 1, { signal: controller.signal, onProgress }), {
        name: 'AbortError',
      })
    }
    const kept = fs.statSync(path.join(same, filesIn(same)[0])).size
    assert.equal((await download(same, urls(scheme), 1)).bytes, SIZE - kept)
    assertFolder(same, { large: bytesOf('first', SIZE) })
    fs.writeFileSync(path.join(root, 'large'), bytesOf('second', SIZE))
    await download(changed, urls(scheme), 1)
    assertFolder(changed, { large: bytesOf('second', SIZE) })
  })
}

test('a large file that is capped for each socket comes in parts', async (t) => {
  const files = { large: bytesOf('large', 2 ** 24) }
  const { urls, statuses } = await setUp(t, files, 'limit_rate 4m; sendfile_max_chunk 64k;')
  const folder = tempDir(t)
  await download(folder, urls('http'), 8)
  assertFolder(folder, files)
  await until(() => statuses().filter((status) => status === '206').length >= 2)
})

/** Fetches `count` files from a server that allows 100 requests a second by `rule`. Gives how many it refused. */
async function refusalsAt100(t, count, rule, options) {
  const files = { ...range(count).map((name) => bytesOf(name, 1000)) }
  const zone = 'limit_req_zone $server_port zone=pace:1m rate=100r/s; limit_req_status 429;'
  const [{ urls, statuses }, folder] = [await setUp(t, files, rule, zone), tempDir(t)]
  const began = performance.now()
  await download(folder, urls('http'), 8, options)
  const seconds = (performance.now() - began) / 1000
  assertFolder(folder, files)
  await until(() => statuses().filter((status) => status === '200').length >= count)
  const refusals = statuses().filter((status) => status === '429').length
  t.diagnostic(`${count} files took ${seconds.toFixed(1)} s, of ${count / 100} s at best, with ${refusals} refusals`)
  return refusals
}

test('the pace of limit_req is learnt, with under a tenth refused', async (t) => {
  const refusals = await refusalsAt100(t, 1000, 'limit_req zone=pace;')
  assert.ok(refusals > 0 && refusals < 100, `${refusals} refusals`)
})

test('with requestsPerSecond at the stated rate, nothing is refused', async (t) => {
  // On a busy machine, nginx may find a request waiting on each of the 8 sockets.
  const rule = 'limit_req zone=pace burst=8 nodelay;'
  assert.equal(await refusalsAt100(t, 300, rule, { requestsPerSecond: 100 }), 0)
})
