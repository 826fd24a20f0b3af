'use strict'

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const { inspect } = require('node:util')
const pooledDownload = require('../../..')
const { assertFolder, bytesOf, rejectionOf, sha256 } = require('../util.js')
const { LATER, LONG_AGO, statuses } = require('./site.js')

const SIZES = [0, 1, 16_383, 16_384, 32_768, 32_769, 65_536, 262_145, 2 ** 20 + 7]
const NAMES = ['a b.bin', '-l', '100%.bin', '%41.bin', 'Track #1.mp3', 'é 日本.bin', 'a+b&c=d;e', '[x]{y}', "it's"]
const AWKWARD = Object.fromEntries([
  ...SIZES.map((size) => [`${size}.bin`, bytesOf(size, size)]),
  ...NAMES.map((name) => [name, bytesOf(name, 100)]),
  ['lines.txt', Buffer.from('one\r\ntwo\nthree\r')],
])

const fileTests = {
  async 'files of awkward sizes and names reach a directory'(makeSite) {
    const { download, urls, out } = await makeSite(AWKWARD)
    const saved = await download(urls)
    assertFolder(out, AWKWARD)
    for (const [name, { length }] of Object.entries(AWKWARD)) assert.equal(saved[name].bytes, length)
  },

  async "they reach the user's own save"(makeSite) {
    const { connect, url, urls } = await makeSite(AWKWARD)
    const saved = new Map()
    await pooledDownload(connect(), (contents, item) => saved.set(item, contents), urls, 3)
    assert.deepEqual(saved, new Map(Object.entries(AWKWARD).map(([name, bytes]) => [url(name), bytes])))
  },

  async 'checksums are verified'(makeSite) {
    const good = bytesOf('good', 100_000)
    const { download, url, out } = await makeSite({ good, bad: 'other bytes' })
    const sums = { sha256: sha256(good), md5: createHash('md5').update(good).digest('hex') }
    await download([{ url: url('good'), ...sums }])
    await assert.rejects(download([{ url: url('bad'), ...sums }]), { code: 'ERR_CHECKSUM' })
    assertFolder(out, { good })
  },

  async "a file gets the server's time"(makeSite) {
    const { download, urls, out } = await makeSite({ old: 'text' })
    await download(urls)
    assert.equal(Math.floor(fs.statSync(path.join(out, 'old')).mtimeMs / 1000), LONG_AGO / 1000)
  },

  async 'a rerun fetches no unchanged file'(makeSite) {
    const files = { a: bytesOf('a', 500_000), b: bytesOf('b', 500_000) }
    const { download, urls, out, relay } = await makeSite(files, {})
    assert.deepEqual(statuses(await download(urls)), { a: 'downloaded', b: 'downloaded' })
    const before = relay.bytes()
    assert.ok(before >= 1_000_000)
    assert.deepEqual(statuses(await download(urls)), { a: 'unchanged', b: 'unchanged' })
    assert.ok(relay.bytes() - before < 50_000)
    assertFolder(out, files)
  },

  async 'a changed file is refused, or overwritten if that is asked for'(makeSite, { lists }) {
    const { download, urls, out, put } = await makeSite({ kept: 'same', changed: 'first' })
    await download(urls)
    put('changed', 'other', LATER)
    const { code, keptAs } = await rejectionOf(download(urls))
    assert.equal(code, 'ERR_FILE_EXISTS')
    const aside = lists ? { [keptAs]: 'other' } : {}
    assertFolder(out, { kept: 'same', changed: 'first', ...aside })
    const saved = await download(urls, { existing: 'overwrite' })
    assert.deepEqual(statuses(saved), { kept: 'unchanged', changed: 'downloaded' })
    assertFolder(out, { kept: 'same', changed: 'other', ...aside })
  },

  async 'missing files fail alone, and no password is shown'(makeSite, { missing }) {
    const files = { a: 'first', b: 'second', c: 'third' }
    const { download, url, out } = await makeSite(files)
    const [trace, list] = [[], ['a', 'gone1', 'gone2', 'no/gone3', 'b', 'gone4', 'c'].map(url)]
    const onTrace = (line) => trace.push(line)
    const { message, errors } = await rejectionOf(download(list, { max: 1, stopOnError: false, onTrace }))
    assertFolder(out, files)
    assert.deepEqual(
      errors.map(({ item, cause: { code, status } }) => ({ item, code, status })),
      list.filter((item) => item.includes('gone')).map((item) => ({ item, ...missing })),
    )
    const shown = inspect([message, trace, errors.map((error) => [error.message, error.cause])], { depth: 9 })
    assert.match(shown, /gone1/)
    const { password } = new URL(url(''))
    if (password) assert.ok(!shown.includes(password), shown)
  },
}

module.exports = { AWKWARD, fileTests }
