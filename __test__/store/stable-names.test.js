'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { LONG_AGO, sendFile, serve } = require('../support/server.js')
const { copyInPlace, hiddenName, methodsOf, saveAll, suffixed } = require('../support/store.js')
const { assertFolder, filesIn, range, seeded, sha256, tempDir } = require('../support/util.js')

/** Each file holds its own path. Paths of one length get the very same headers. */
async function setUp(t) {
  const server = await serve(t, (request, response) =>
    sendFile(request, response, Buffer.from(request.url.split('?')[0]), { validators: { 'last-modified': LONG_AGO } }),
  )
  return { server, folder: tempDir(t), year: (year) => server.url(`${year}/data.csv`) }
}

for (const existing of ['fail', 'overwrite', 'skip']) {
  describe(`with existing: '${existing}'`, () => {
    test('files keep their names however the list is reordered, grown or cut', async (t) => {
      const [{ folder, year }, random] = [await setUp(t), seeded(existing)]
      const nameOf = (each) => (each === 2024 ? 'data.csv' : suffixed('data.csv', year(each)))
      const saved = new Set()
      const anyYears = () => [...new Set(range(1 + random.below(4)).map(() => 2024 + random.below(8)))]
      for (const years of [[2024, 2025], [2026, 2024, 2025], [2027], [2025], [2024], ...range(10).map(anyYears)]) {
        const there = existing === 'skip' ? 'skipped' : 'unchanged'
        const expected = years.map((each) => `${saved.has(each) ? there : 'downloaded'} ${nameOf(each)}`)
        assert.deepEqual(await saveAll(folder, years.map(year), { existing }), expected)
        for (const each of years) saved.add(each)
        assertFolder(folder, Object.fromEntries([...saved].map((each) => [nameOf(each), `/${each}/data.csv`])))
      }
    })

    test('a new URL does not take the name of one that comes later in the list', async (t) => {
      const { folder, year } = await setUp(t)
      await saveAll(folder, [year(2024)])
      await saveAll(folder, [year(2025), year(2024)], { existing })
      assertFolder(folder, { 'data.csv': '/2024/data.csv', [suffixed('data.csv', year(2025))]: '/2025/data.csv' })
    })

    test("a copied file is shown to be a URL's by its bytes or a checksum, never by its time", async (t) => {
      for (const owner of [(url) => url, (url) => ({ url, sha256: sha256('/2024/data.csv') })]) {
        const { folder, year } = await setUp(t)
        await saveAll(folder, [year(2024)])
        copyInPlace(folder, 'data.csv')
        const other = suffixed('data.csv', year(2025))
        assert.deepEqual(await saveAll(folder, [year(2025), owner(year(2024))], { existing }), [
          `downloaded ${other}`,
          'unchanged data.csv',
        ])
        assertFolder(folder, { 'data.csv': '/2024/data.csv', [other]: '/2025/data.csv' })
      }
    })
  })
}

test('a URL that alone wants a name replaces the file of another, whatever dated files lie beside it', async (t) => {
  const { server, folder } = await setUp(t)
  await saveAll(folder, [server.url('v1/f'), server.url('f-20240131')])
  copyInPlace(folder, 'f-20240131')
  await assert.rejects(saveAll(folder, [server.url('v2/f')]), { code: 'ERR_FILE_EXISTS' })
  await saveAll(folder, [server.url('v2/f')], { existing: 'overwrite' })
  assertFolder(folder, { f: '/v2/f', 'f-20240131': '/f-20240131' })
})

test('a URL that had to give up its plain name keeps the later one', async (t) => {
  const { folder, year } = await setUp(t)
  await saveAll(folder, [year(2024)])
  await saveAll(folder, [{ url: year(2025), path: 'data.csv' }, year(2024)], { existing: 'skip' })
  assert.deepEqual(await saveAll(folder, [year(2024)]), [`unchanged ${suffixed('data.csv', year(2024))}`])
})

test('an edited file keeps its owner', async (t) => {
  const { folder, year } = await setUp(t)
  await saveAll(folder, [year(2024)])
  fs.appendFileSync(path.join(folder, 'data.csv'), 'edited')
  await saveAll(folder, [year(2025), year(2024)], { existing: 'overwrite' })
  assertFolder(folder, { 'data.csv': '/2024/data.csv', [suffixed('data.csv', year(2025))]: '/2025/data.csv' })
})

test('two URLs whose suffixes are equal still keep their own files', async (t) => {
  const [{ server, folder }, seen] = [await setUp(t), new Map()]
  let pair
  for (let index = 0; !pair; index++) {
    const url = server.url(`${index}/f`)
    const name = suffixed('f', url)
    if (seen.has(name)) pair = [seen.get(name), url]
    seen.set(name, url)
  }
  const [, first, second] = await saveAll(folder, [server.url('f'), ...pair])
  assert.equal(filesIn(folder).length, 3)
  assert.deepEqual(
    await saveAll(folder, pair.toReversed()),
    [second, first].map((result) => result.replace('downloaded', 'unchanged')),
  )
})

describe('a signed URL', () => {
  for (const [service, query] of Object.entries({
    'S3 version 4':
      'X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=N&X-Amz-Date=N&X-Amz-Expires=N&X-Amz-Security-Token=N&X-Amz-Signature=N',
    'S3 version 2': 'AWSAccessKeyId=N&Expires=N&Signature=N',
    'Google Cloud version 4': 'X-Goog-Credential=N&X-Goog-Date=N&X-Goog-Expires=N&X-Goog-Signature=N',
    'Google Cloud version 2': 'GoogleAccessId=N&Expires=N&Signature=N',
    Azure: 'sv=N&st=N&se=N&sr=b&sp=r&skt=N&ske=N&sig=N',
    CloudFront: 'Expires=N&Policy=N&Signature=N&Key-Pair-Id=N',
  })) {
    test(`of ${service} is the same file when renewed, and another with another version`, async (t) => {
      const { server, folder } = await setUp(t)
      const url = (name, round) => server.url(`${name}${query.replaceAll('=N', `=${round}`)}`)
      const list = (round) => [url('f?versionId=1&', round), url('f?versionId=2&', round)]
      const second = suffixed('f', server.url('f?versionId=2'))
      assert.deepEqual(await saveAll(folder, list(1)), ['downloaded f', `downloaded ${second}`])
      methodsOf(server)
      assert.deepEqual(await saveAll(folder, list(2).toReversed()), [`unchanged ${second}`, 'unchanged f'])
      assert.deepEqual(methodsOf(server), ['HEAD', 'HEAD'])
    })
  }
})

describe("names: 'server'", () => {
  const names = 'server'

  /** `/ID/NAME` suggests NAME, and `/moved/…` redirects to `/…`. */
  async function setUpPortal(t) {
    const server = await serve(t, (request, response) => {
      const [, id, name] = request.url.split('/')
      if (id === 'moved') return response.writeHead(302, { location: '/target.txt' }).end()
      if (name) response.setHeader('content-disposition', `attachment; filename*=UTF-8''${name.replace('~', '')}`)
      sendFile(request, response, Buffer.from(id))
    })
    return { server, folder: tempDir(t) }
  }

  test('takes the suggested name, else that of the redirect, else that of the URL, and makes it safe', async (t) => {
    const { server, folder } = await setUpPortal(t)
    const list = ['1/caf~%C3%A9.pdf', '2/..%2F..%2Fup', '3/.profile', 'moved', 'plain.txt'].map(server.url)
    await saveAll(folder, [...list, { url: server.url('4/ignored'), path: 'given' }], { names })
    const expected = { 'café.pdf': '1', up: '2', '_.profile': '3', given: '4' }
    assertFolder(folder, { ...expected, 'target.txt': 'target.txt', 'plain.txt': 'plain.txt' })
  })

  test('gives equal suggestions their own files, and the same ones on a rerun', async (t) => {
    const { server, folder } = await setUpPortal(t)
    const list = range(6).map((id) => server.url(`${id}/re~port.pdf`))
    const first = await saveAll(folder, list, { names })
    assertFolder(folder, Object.fromEntries(first.map((result, id) => [result.split(' ')[1], String(id)])))
    assert.equal(filesIn(folder).length, 6)
    methodsOf(server)
    const second = await saveAll(folder, list.toReversed(), { names })
    assert.deepEqual(
      second.toReversed(),
      first.map((result) => result.replace('downloaded', 'unchanged')),
    )
    assert.deepEqual(methodsOf(server), Array(6).fill('HEAD'))
  })

  test("never replaces a file that is not that URL's", async (t) => {
    const { server, folder } = await setUpPortal(t)
    fs.writeFileSync(path.join(folder, 'notes.txt'), 'mine')
    const url = server.url('1/no~tes.txt')
    await saveAll(folder, [url], { names, existing: 'overwrite' })
    assertFolder(folder, { 'notes.txt': 'mine', [suffixed('notes.txt', url)]: '1' })
  })

  test('saves a new release beside the last', async (t) => {
    let release = 'v1'
    const { url } = await serve(t, (request, response) => {
      response.setHeader('content-disposition', `attachment; filename="${release}.zip"`)
      sendFile(request, response, Buffer.from(release))
    })
    const folder = tempDir(t)
    await saveAll(folder, [url('latest')], { names })
    release = 'v10'
    assert.deepEqual(await saveAll(folder, [url('latest')], { names }), ['downloaded v10.zip'])
    assert.deepEqual(await saveAll(folder, [url('latest')], { names }), ['unchanged v10.zip'])
    assertFolder(folder, { 'v1.zip': 'v1', 'v10.zip': 'v10' })
  })
})

test('a partial file without a record is removed, though its URL now gets another name', async (t) => {
  const { folder, year } = await setUp(t)
  for (const name of ['data.csv', suffixed('data.csv', year(2025))]) {
    fs.writeFileSync(path.join(folder, hiddenName(name, 'part')), 'the start')
  }
  await saveAll(folder, [year(2025), year(2024)])
  assertFolder(folder, { 'data.csv': '/2025/data.csv', [suffixed('data.csv', year(2024))]: '/2024/data.csv' })
})
