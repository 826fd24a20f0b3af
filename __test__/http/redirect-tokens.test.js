'use strict'

// A listed URL that redirects to a URL with a new token each time.

const assert = require('node:assert/strict')
const { randomBytes, randomUUID } = require('node:crypto')
const { test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { LONG_AGO, redirect, sendFile, serve } = require('../support/server.js')
const { assertFolder, bytesOf, tempDir } = require('../support/util.js')

const MIB = 2 ** 20
const FILE = bytesOf('file', 7 * MIB)
const [TAG, HASH, DATE] = [
  { etag: '"5e0be100-20"' },
  { etag: `"${'c0ffee'.repeat(6)}"` },
  { 'last-modified': LONG_AGO },
]

/** Every answer is cut after 2 MiB. `targetOf` gets the number of the redirect. */
async function serveBehind(t, targetOf, validators, fileOf = () => FILE) {
  const store = await serve(t, (request, response) => {
    const from = Number(/\d+/.exec(request.headers.range ?? '0'))
    sendFile(request, response, fileOf(request.url), { validators, stopAt: from + 2 * MIB, hangUp: true })
  })
  const { url } = await serve(t, (_, response, { requests }) =>
    redirect(response, store.url(targetOf(requests.length))),
  )
  return { list: [url('a')], requests: store.requests }
}

const jwt = () => `f?jwt=${randomBytes(60).toString('hex')}&v=1`

for (const [name, targetOf, validators] of [
  ['a long token', jwt, HASH],
  ['a token of base64url in the path', (count) => `aB3dE6gH9j-kL2mN5pQ8r_sT${count}/f`, TAG],
  ['a long token, with only a date', jwt, DATE],
  ['a UUID', () => `f?ticket=${randomUUID()}`, TAG],
  ['a short token', (count) => `f?t=${count}`, TAG],
  ['a token in the path', () => `${randomUUID()}/f`, TAG],
]) {
  test(`a file behind ${name} arrives over a link that keeps cutting`, async (t) => {
    const [{ list }, out, saved] = [await serveBehind(t, targetOf, validators), tempDir(t), []]
    await pooledDownload(http(), toDirectory(out), list, 1, { retries: 1 })
    assertFolder(out, { a: FILE })
    await pooledDownload(http(), (bytes) => saved.push(bytes), list, 1, { retries: 1 })
    assert.ok(saved[0].equals(FILE))
  })
}

test('a rerun behind a long token transfers nothing', async (t) => {
  const [{ list, requests }, out] = [await serveBehind(t, jwt, HASH), tempDir(t)]
  await pooledDownload(http(), toDirectory(out), list, 1, { retries: 1 })
  requests.length = 0
  await pooledDownload(http(), toDirectory(out), list, 1)
  assert.deepEqual(
    requests.map(({ method }) => method),
    ['HEAD'],
  )
})

for (const [first, second] of [
  ['v1/f', 'v2/f'],
  ['f?id=1', 'f?id=2'],
  [`f?sha=${'a'.repeat(32)}`, `f?sha=${'b'.repeat(32)}`],
]) {
  test(`${second} does not continue ${first}, though only its start differs`, async (t) => {
    const other = Buffer.concat([Buffer.from('other'), FILE.subarray(5)])
    const fileOf = (url) => (url === `/${first}` ? FILE : other)
    const [{ list }, out] = [await serveBehind(t, (count) => (count === 1 ? first : second), TAG, fileOf), tempDir(t)]
    await pooledDownload(http(), toDirectory(out), list, 1, { retries: 3 })
    assertFolder(out, { a: other })
  })
}

test('a tag of time and size does not vouch for a file under another id', async (t) => {
  let id
  const [{ list }, out] = [
    await serveBehind(
      t,
      () => `f?sha=${id}`,
      TAG,
      (url) => Buffer.from(url.slice(-32)),
    ),
    tempDir(t),
  ]
  for (id of ['a'.repeat(32), 'b'.repeat(32)]) {
    await pooledDownload(http(), toDirectory(out, { existing: 'overwrite' }), list, 1)
    assertFolder(out, { a: id })
  }
})

test('a file resumes behind tokens that are good for one request', async (t) => {
  const [live, out] = [new Set(), tempDir(t)]
  const { url } = await serve(t, (request, response) => {
    if (request.url === '/a') return redirect(response, [...live.add(`/${randomUUID()}/f`)].at(-1))
    if (!live.delete(request.url)) return response.writeHead(403).end()
    const from = Number(/\d+/.exec(request.headers.range ?? '0'))
    sendFile(request, response, FILE, { validators: TAG, stopAt: from + 2 * MIB, hangUp: true })
  })
  await pooledDownload(http(), toDirectory(out), [url('a')], 1, { retries: 1 })
  assertFolder(out, { a: FILE })
})
