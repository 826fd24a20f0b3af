'use strict'

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const { describe, test } = require('node:test')
const { missing, setUp } = require('../support/cli.js')
const { assertFolder, bytesOf, sha256 } = require('../support/util.js')

const hash = (algorithm, text) => createHash(algorithm).update(text).digest('hex')

describe("the command line's lists", { concurrency: 3 }, () => {
  test('two names with a # are two files', async (t) => {
    const { url, out, run, write } = await setUp(t)
    write('list', `${url('Track #1.mp3')}\n${url('Track #2.mp3')}\n`)
    assert.equal((await run('-i', 'list')).code, 0)
    assertFolder(out, { 'Track #1.mp3': '/Track%20%231.mp3', 'Track #2.mp3': '/Track%20%232.mp3' })
  })

  test('a table, JSON Lines and an aria2 list are downloaded and checked', async (t) => {
    const { url, out, run, write } = await setUp(t, missing)
    write('1', `Our files\n\nName;URL;MD5\nx/a;${url('a')};${hash('md5', '/a')}\nbad;${url('bad')};${hash('md5', '')}`)
    write(
      '2',
      JSON.stringify({ url: url('b'), SHA512: hash('sha512', '/b'), size: 2, modified: '2020-01-01T00:00:00Z' }),
    )
    write('3', `${url('missing')}\t${url('c')}\n dir=y\n out=c\n checksum=sha-1=${hash('sha1', '/c')}`)
    const { code, stdout } = await run('-i', '1', '-i', '2', '-i', '3', '--json')
    assert.equal(code, 1)
    assert.deepEqual(
      JSON.parse(stdout).failures.map(({ line, code }) => [line, code]),
      [[5, 'ERR_CHECKSUM']],
    )
    assertFolder(out, { 'x/a': '/a', b: '/b', 'y/c': '/c' })
  })

  test('a file that is no list is wrong usage, and nothing is requested', async (t) => {
    const { server, url, begin, run, write } = await setUp(t)
    write('noise', bytesOf('noise', 2 ** 20))
    for (const { code, stderr } of [
      await run(url('a'), '-i', 'noise', '--json'),
      await begin(['-i', '-'], { input: '<html>\n' }).done,
    ]) {
      assert.equal(code, 2)
      assert.match(stderr, /is not a list of URLs/)
      assert.doesNotMatch(stderr, /same command/)
      assert.ok(stderr.length < 300, stderr)
    }
    assert.equal(server.sockets, 0)
  })

  test('--checksums checks what it covers, and names what it does not', async (t) => {
    const { url, out, run, write } = await setUp(t)
    write('sums', `${sha256('/1/a')}  ./1/a\n${sha256('/2/b')} *b\n${sha256('')}  a\nMD5 (c d) = ${hash('md5', '')}\n`)
    const { code, stdout, stderr } = await run(
      ...['1/a', '2/b', 'c%20d', 'e'].map(url),
      '--checksums',
      'sums',
      '--json',
    )
    const { failures, uncovered } = JSON.parse(stdout)
    assert.deepEqual(
      [code, uncovered, failures.map(({ path, code }) => [path, code])],
      [1, 1, [['c d', 'ERR_CHECKSUM']]],
    )
    assert.match(stderr, /Not covered by --checksums \(.*\/e\)/)
    assertFolder(out, { a: '/1/a', b: '/2/b', e: '/e' })
  })

  test('--checksums refuses a file with a line that it cannot use', async (t) => {
    const { url, run, write } = await setUp(t)
    for (const line of ['<html>', `${hash('sha384', '')}  b`, `${sha256('other')}  a`]) {
      write('sums', `${sha256('')}  a\n${line}\n`)
      const { code, stderr } = await run(url('a'), '--checksums', 'sums')
      assert.equal(code, 2)
      assert.match(stderr, /sums, line 2: /)
    }
  })

  test('-J with --checksums is refused unless every URL has a path', async (t) => {
    const { server, url, out, begin, run, write } = await setUp(t)
    const flags = ['-J', '--checksums', 'sums']
    write('sums', `${sha256('/a')}  named\n`)
    write('list', `${url('a')}\n out=named\n${url('b')}\n`)
    for (const [{ code, stderr }, expected] of [
      [await run(...flags, url('a')), 2],
      [await run(...flags, '-i', 'list'), 2],
      [await begin([...flags, '-i', '-'], { input: url('a') }).done, 1],
    ]) {
      assert.equal(code, expected)
      assert.match(stderr, /Cannot use -J with --checksums/)
    }
    assert.equal(server.sockets, 0)
    assert.equal((await run(...flags, url('b'), '-o', 'named')).code, 1)
    assert.equal((await run(...flags, url('a'), '-o', 'named')).code, 0)
    assertFolder(out, { named: '/a' })
  })

  test('of a header in a list, only the name is shown', async (t) => {
    const { url, run, write } = await setUp(t)
    const header = 'Authorization: Bearer SECRET'
    for (const text of [
      `${url('a')}\n header=${header}\n${url('b')}\theader=${header}\n${header}\n--header=${header}\n-H '${header}'`,
      `url,path\n${url('a')},a\n header=${header}`,
      `header=${header}`,
    ]) {
      write('list', text)
      const { stdout, stderr } = await run('-i', 'list', '--json', '--ndjson')
      assert.match(stderr, /header=/)
      assert.doesNotMatch(stdout + stderr, /SECRET/)
    }
  })

  test('--checksum checks a single URL', async (t) => {
    const { url, run } = await setUp(t)
    assert.equal((await run(url('a'), '--checksum', `sha-256=${sha256('')}`)).code, 1)
    assert.equal((await run(url('a'), '--checksum', `sha-256=${sha256('/a')}`)).code, 0)
  })
})
