'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { ListParser, formatEntry } = require('../lib/cli/list-format.js')
const { range, seeded, sha256 } = require('./support/util.js')

function parse(text, nextSize = () => text.length) {
  const parser = new ListParser('list')
  const entries = []
  for (let at = 0, size = nextSize(); at < text.length; at += size, size = nextSize()) {
    entries.push(...parser.push(text.slice(at, at + size)))
  }
  return [...entries, ...parser.end()]
}

const essentials = (entries) => entries.map(({ url, path, sha256, problem }) => [url, path, sha256, problem])

function randomEntries(random) {
  return range(random.below(12)).map((index) => ({
    url: `http://h/${index}${random.pick(['', '?a=b', '#part', '/é', '?next=http://x/'])}`,
    path: random.pick([undefined, 'a b.txt', 'x/日本', 'out=1', 'a #1']),
    sha256: random.pick([undefined, sha256(`${index}`)]),
  }))
}

test('a list gives the same entries and line numbers however it is saved and cut', () => {
  for (const seed of range(500)) {
    const random = seeded(seed)
    const entries = randomEntries(random)
    const space = () => random.pick(['', '', ' ', '\t', '  \u00a0'])
    const lines = entries
      .flatMap((entry) => formatEntry(entry).trimEnd().split('\n'))
      .flatMap((line) => [
        ...random.pick([[], [], [space()], [`${space()}# http://h/comment`]]),
        space() + line.trim() + space(),
      ])
    const ending = random.pick(['\n', '\r\n', '\r'])
    const parsed = parse(lines.join(ending) + random.pick(['', ending]), () => 1 + random.below(30))
    assert.deepEqual(essentials(parsed), essentials(entries), `seed ${seed}`)
    assert.ok(
      parsed.every(({ url, line }) => lines[line - 1].trim() === url),
      `seed ${seed}`,
    )
  }
})

test('any text is entries or problems, and no URL line is dropped in silence', () => {
  const pieces = [
    'http://h/a',
    'out=',
    'checksum=',
    'sha-256=',
    'x',
    ' ',
    '\t',
    '\n',
    '\n',
    '\r',
    '#',
    '"',
    '\0',
    '\ufffd',
    '=',
    '\x1b',
  ]
  for (const seed of range(1000)) {
    const random = seeded(seed)
    const text = range(random.below(25))
      .map(() => random.pick(pieces))
      .join('')
    const entries = parse(text, () => 1 + random.below(9))
    assert.deepEqual(entries, parse(text), `seed ${seed}`)
    assert.ok(
      entries.length >= text.split(/[\r\n]/).filter((line) => line.trim().startsWith('http')).length,
      `seed ${seed}`,
    )
    assert.ok(
      entries.every(({ url, problem }) => (problem ? !/\p{Cc}/u.test(problem) : url.startsWith('http://h/a'))),
      `seed ${seed}`,
    )
    const rewritten = parse(entries.map(formatEntry).join(''))
    assert.equal(rewritten.length, entries.filter(({ problem }) => !problem).length, `seed ${seed}`)
  }
})

test('quotes and a comment after a URL are not part of it, and a space inside is', () => {
  const urls = parse('"http://h/a,b"\nhttp://h/c  # note\nHTTP://h/my file').map(({ url }) => url)
  assert.deepEqual(urls, ['http://h/a,b', 'http://h/c', 'HTTP://h/my file'])
})

test('a bad line spoils its own entry only, and has its number', () => {
  for (const [text, line, problem] of [
    ['example.com/a', 1, /http or https URL, got "example.com\/a"/],
    ['  out=a', 1, /URL right before out=/],
    ['http://h/a\thttp://mirror/a', 1, /one URL/],
    ['http://h/caf\ufffd', 1, /not UTF-8/],
    ['http://h/a\n\n dir=x\n out=b', 3, /Unknown option dir=/],
    ['http://h/a\n checksum=md5=00', 2, /sha-256/],
    ['http://h/a\n out=a\n out=b', 3, /two out=/],
    [`http://h/${'a'.repeat(200_000)}`, 1, /longer than 65536/],
  ]) {
    const [bad, good, ...rest] = parse(`${text}\nhttp://h/good`, () => 50_000)
    assert.match(bad.problem, problem)
    assert.deepEqual([bad.line, good.url, good.problem, rest], [line, 'http://h/good', undefined, []])
  }
})
