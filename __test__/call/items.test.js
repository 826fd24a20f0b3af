'use strict'

// The checksums, size and mirrors of an item.

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const { buffer } = require('node:stream/consumers')
const { describe, test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { deadUrl, sendFile, serve } = require('../support/server.js')
const { assertFolder, bytesOf, range, rejectionOf, sha256, tempDir } = require('../support/util.js')

const FILE = bytesOf('file', 2 ** 21)
const digest = (algorithm, bytes, encoding = 'hex') => createHash(algorithm).update(bytes).digest(encoding)

/** Each gives the `connect` and the `save` of one way to a folder. */
const WAYS = {
  'straight to a directory': (save) => [http(), save],
  'as a Buffer': (save) => [http(), (bytes, { url }) => save(bytes, url)],
  'as a stream': (save) => [http({ stream: true }), async (stream, { url }) => save(await buffer(stream), url)],
}

describe('a checksum or size', { concurrency: true }, () => {
  const ownConnect = (save) => [() => ({ download: () => 'contents', close() {} }), save]
  const SPELLINGS = {
    md5: ['md5', 'MD5', 'md5sum'],
    sha1: ['sha1', 'SHA-1'],
    sha256: ['sha256', 'SHA256', 'sha-256', 'sha_256', 'sha256sum', 'sha256Hash'],
    sha512: ['sha512', 'Sha512'],
  }
  const spelt = (bytes) =>
    Object.entries(SPELLINGS).flatMap(([algorithm, names]) =>
      names.map((name) => ({ [name]: digest(algorithm, bytes) })),
    )

  for (const [way, ends] of Object.entries({ ...WAYS, 'from your own connect': ownConnect })) {
    /** The code that each item fails with. Only those without one may be in the folder. */
    const codesOf = async (t, checksums) => {
      const [{ url }, folder] = [await serve(t, (_, response) => response.end('contents')), tempDir(t)]
      const list = checksums.map((fields, index) => ({ url: url(index), ...fields }))
      const failure = await pooledDownload(...ends(toDirectory(folder)), list, 4, { stopOnError: false }).catch(
        (e) => e,
      )
      const codes = list.map((item) => failure?.errors.find((error) => error.item === item)?.cause.code)
      assertFolder(folder, Object.fromEntries(codes.flatMap((code, index) => (code ? [] : [[index, 'contents']]))))
      return new Set(codes)
    }

    test(`that is right passes however it is spelt, ${way}`, async (t) => {
      const inCapitals = { sha256: sha256('contents').toUpperCase() }
      assert.deepEqual(await codesOf(t, [...spelt('contents'), inCapitals]), new Set([undefined]))
    })

    test(`that is wrong fails however it is spelt, beside a right one too, ${way}`, async (t) => {
      const pairs = [
        { sha256: sha256('contents'), md5: digest('md5', 'other') },
        { sha256: sha256('contents'), SHA256: sha256('other') },
      ]
      assert.deepEqual(await codesOf(t, [...spelt('other'), ...pairs]), new Set(['ERR_CHECKSUM']))
    })

    test(`that is a number of bytes must be the file's, ${way}`, async (t) => {
      assert.deepEqual(await codesOf(t, [{ size: 8 }]), new Set([undefined]))
      assert.ok(!(await codesOf(t, [{ size: 0 }, { size: 7 }, { size: 9 }])).has(undefined))
    })

    test(`that cannot be verified is refused, ${way}`, async (t) => {
      const unknown = [
        'sha384',
        'sha3-256',
        'crc32',
        'blake3',
        'checksum',
        'hash',
        'integrity',
        'contentMD5',
        'ChecksumSHA256',
        'shasum',
      ]
      const malformed = ['', 'abc', 'g'.repeat(64), digest('md5', 'contents'), 7, Buffer.alloc(32)]
      const checksums = [...unknown.map((name) => ({ [name]: 'abcd' })), ...malformed.map((sha256) => ({ sha256 }))]
      assert.deepEqual(await codesOf(t, checksums), new Set(['ERR_INVALID_ITEM']))
    })
  }
})

describe('mirrors', { concurrency: true }, () => {
  for (const [way, ends] of Object.entries(WAYS)) {
    test(`are tried in turn until one has the file, ${way}`, async (t) => {
      const server = await serve(t, (request, response) => {
        if (request.url === '/404' || request.url === '/500') response.writeHead(Number(request.url.slice(1))).end()
        else if (request.url === '/cut') sendFile(request, response, FILE, { validators: {}, stopAt: 9, hangUp: true })
        else response.end(request.url === '/wrong' ? 'wrong' : FILE)
      })
      const [folder, dead, names] = [tempDir(t), await deadUrl(t), ['404', '500', 'cut', 'wrong', 'right']]
      const item = { url: dead('a'), mirrors: [...names, 'unused'].map(server.url), sha256: sha256(FILE) }
      const told = []
      await pooledDownload(...ends(toDirectory(folder)), [item], 2, { onSaved: (result) => told.push(result.item) })
      assertFolder(folder, { a: FILE })
      assert.deepEqual([...new Set(server.requests.map(({ url }) => url.slice(1)))], names)
      assert.ok(told.length === 1 && told[0] === item)
    })

    test(`never continue what another has begun, though their ETags are equal, ${way}`, async (t) => {
      const validators = { etag: '"same"' }
      // They agree where they would meet, so that comparing an overlap cannot tell them apart.
      const other = Buffer.from(FILE).fill(0, 0, 100)
      const first = await serve(t, (request, response, { requests }) =>
        requests.length > 1
          ? response.writeHead(500).end()
          : sendFile(request, response, other, { validators, stopAt: 1_500_000, hangUp: true }),
      )
      const second = await serve(t, (request, response) => sendFile(request, response, FILE, { validators }))
      const folder = tempDir(t)
      await pooledDownload(...ends(toDirectory(folder)), [{ url: first.url('a'), mirrors: [second.url('a')] }], 1)
      assertFolder(folder, { a: FILE })
    })
  }

  test('that all fail are one failure, and the other files arrive', async (t) => {
    const server = await serve(t, ({ url }, response) => response.writeHead(url === '/good' ? 200 : 404).end())
    const list = [{ url: server.url('a'), mirrors: [new URL(server.url('b'))] }, server.url('good')]
    const folder = tempDir(t)
    const { errors } = await rejectionOf(pooledDownload(http(), toDirectory(folder), list, 2, { stopOnError: false }))
    assert.deepEqual(
      errors.map(({ item, cause }) => [item, cause.status]),
      [[list[0], 404]],
    )
    assertFolder(folder, { good: '' })
  })

  test('carry a whole list whose server is down, and a rerun finds it unchanged', async (t) => {
    const mirror = await serve(t, (request, response) => sendFile(request, response, Buffer.from(request.url)))
    const [folder, dead, statuses] = [tempDir(t), await deadUrl(t), []]
    const list = range(30).map((name) => ({ url: dead(name), mirrors: [mirror.url(name)] }))
    await pooledDownload(http(), toDirectory(folder), list, 4)
    await pooledDownload(http(), toDirectory(folder), list, 4, { onSaved: ({ status }) => statuses.push(status) })
    assertFolder(folder, { ...range(30).map((name) => `/${name}`) })
    assert.deepEqual(statuses, Array(30).fill('unchanged'))
  })

  test("on another origin get neither the URL's login nor the options' secrets", async (t) => {
    const [first, mirror] = [await serve(t, (_, response) => response.writeHead(404).end()), await serve(t)]
    for (const [url, options] of [
      [first.url('a').replace('//', '//me:secret@'), {}],
      [first.url('a'), { user: 'me', password: 'secret' }],
      [first.url('a'), { headers: { authorization: 'Bearer secret' } }],
    ]) {
      await pooledDownload(http(options), () => {}, [{ url, mirrors: [mirror.url('a')] }], 1)
    }
    assert.deepEqual(
      [first, mirror].map(({ requests }) => requests.map(({ headers }) => 'authorization' in headers)),
      [Array(3).fill(true), Array(3).fill(false)],
    )
  })
})

test("a field that is nearly one of ours is refused, and the user's own are not", async (t) => {
  const { url } = await serve(t)
  const run = (fields) => pooledDownload(http(), () => {}, [{ url: url('a'), ...fields }], 1)
  for (const fields of [
    { exlude: '*.tmp' },
    { inculde: ['a'] },
    { Path: 'b' },
    { paht: 'b' },
    { szie: 2 },
    { mirror: url('b') },
    { recursve: true },
    { sah256: '0'.repeat(64) },
    { m5d: '0'.repeat(32) },
  ]) {
    await assert.rejects(run(fields), { code: 'ERR_INVALID_ITEM', message: /Did you mean/ }, Object.keys(fields)[0])
  }
  await run({ site: 'north', id: 1, date: new Date(), modifiedAt: 0, patch: 3 })
})
