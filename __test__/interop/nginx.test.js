'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { startNginx } = require('../support/daemons/index.js')
const { assertFolder, bytesOf, filesIn, fixture, folderWith, range, tempDir } = require('../support/util.js')

const connect = http({ ca: fs.readFileSync(fixture('ca.pem')) })

async function setUp(t, files, rules = '') {
  const root = folderWith(t, files)
  const nginx = await startNginx(root, { locations: `location / { ${rules} }` })
  t.after(nginx.stop)
  const urls = (scheme) => Object.keys(files).map((name) => `${nginx[scheme]}/${encodeURIComponent(name)}`)
  return { root, urls }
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
