'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { formatEntry } = require('../../cli/lists/write.js')
const { parse, summarize } = require('../support/lists.js')
const { range, rejectionOf, seeded, sha256 } = require('../support/util.js')

const MD5 = '0cc175b9c0f1b6a831c399e269772661'

function randomEntries(random) {
  return range(random.below(12)).map((index) => ({
    url: `${random.pick(['http', 'sftp'])}://h/${index}${random.pick(['', '?a=b', '/é', '?next=http://x/', '.txt,v', ';'])}`,
    ...random.pick([{}, { mirrors: ['ftp://m/a', 'http://m/a.c,v'] }]),
    ...random.pick([
      {},
      { path: random.pick(['a b.txt', 'x/日本', 'out=1', 'a #1', ' x/y ', '"q"', 'a\nb', '\ufffd']) },
    ]),
    ...random.pick([{}, { sha256: sha256(`${index}`) }, { md5: MD5, sha1: 'a'.repeat(40), sha512: 'b'.repeat(128) }]),
    ...random.pick([{}, { recursive: false }, { recursive: true, include: ['*.a', '{b,c}'], exclude: ['d/**'] }]),
  }))
}

test('a long stretch of bare URLs keeps its line numbers, and the options that follow it', async () => {
  const urls = range(500).map((index) => `http://h/${index}`)
  const text = urls.map((url, index) => `${url}\n${index % 100 === 99 ? `  out=${index}.txt\n` : ''}`).join('')
  const expected = urls.map((url, index) => ({
    url,
    list: 'list',
    line: 1 + index + Math.floor(index / 100),
    ...(index % 100 === 99 && { path: `${index}.txt` }),
  }))
  for (const size of range(60)) assert.deepEqual(await parse(text, { nextSize: () => 20 + size }), expected)
})

test('a written list gives the same entries and line numbers however it is saved and cut', async () => {
  for (const seed of range(300)) {
    const random = seeded(seed)
    const entries = randomEntries(random)
    const space = () => random.pick(['', '', ' ', '\t', '  \u00a0'])
    const lines = entries
      .flatMap((entry) => formatEntry(entry).trimEnd().split('\n'))
      .flatMap((line) => [
        ...random.pick([[], [], [space()], [`${space()}# a comment`]]),
        space() + line.trim() + space(),
      ])
    const ending = random.pick(['\n', '\r\n', '\r'])
    const text = lines.join(ending) + random.pick(['', ending])
    const utf16 = () => Buffer.from(`\ufeff${text}`, 'utf16le')
    const saved = random.pick([text, `\ufeff${text}`, utf16(), utf16().swap16()])
    const parsed = await parse(saved, { nextSize: () => 1 + random.below(60) })
    assert.deepEqual(summarize(parsed), entries, `seed ${seed}`)
    assert.ok(
      parsed.every(({ url, line }) => lines[line - 1].includes(url)),
      `seed ${seed}`,
    )
  }
})

test('any text after a URL is entries or problems, and no URL line is dropped in silence', async () => {
  const pieces = 'http://h/a|out=|dir=|checksum=|sha-256=|x| |\t|\n|\n|\r|#|"|,|\0|\ufffd|=|\x1b'.split('|')
  for (const seed of range(1000)) {
    const random = seeded(seed)
    const text = ['http://h/a\n', ...range(random.below(25)).map(() => random.pick(pieces))].join('')
    const entries = await parse(text, { nextSize: () => 1 + random.below(9) })
    assert.deepEqual(entries, await parse(text), `seed ${seed}`)
    const urlLines = text.split(/[\r\n]/).filter((line) => line.trim().startsWith('http'))
    assert.ok(entries.length >= urlLines.length, `seed ${seed}`)
    assert.ok(
      entries.every(({ url, problem }) => (problem ? !/\p{Cc}/u.test(problem) : url.startsWith('http://h/a'))),
      `seed ${seed}`,
    )
    const rewritten = await parse(entries.map(formatEntry).join(''))
    assert.equal(rewritten.length, entries.filter(({ problem }) => !problem).length, `seed ${seed}`)
  }
})

test('quotes and a comment are not part of a URL, and a space or a # in a name is', async () => {
  for (const [line, url] of [
    ['"http://h/a.txt,b"', 'http://h/a.txt,b'],
    ['http://h/c # note', 'http://h/c'],
    ['http://h/c  #note', 'http://h/c'],
    ['http://h/c\t#note', 'http://h/c'],
    ['HTTP://h/my file', 'HTTP://h/my file'],
    ['http://h/Track #1.mp3', 'http://h/Track %231.mp3'],
    ['http://h/Track #2.mp3 # the second', 'http://h/Track %232.mp3'],
    ['http://h/My track#3.mp3', 'http://h/My track%233.mp3'],
    ['ftp://h/Track#4', 'ftp://h/Track%234'],
    ['http://h/a.pdf#page=2', 'http://h/a.pdf#page=2'],
    ['http://h/full/200,200/0/default.jpg', 'http://h/full/200,200/0/default.jpg'],
    ['http://h/a.jsp;jsessionid=1?ids=a.txt,b.txt', 'http://h/a.jsp;jsessionid=1?ids=a.txt,b.txt'],
  ]) {
    assert.deepEqual(summarize(await parse(line)), [{ url }])
  }
})

test('the options of a URL that is commented out go with it', async () => {
  const text = `http://h/a\n#http://h/b\n  out=b\n  checksum=md5=${MD5}\nhttp://h/c\n  # see http://h/notes\n  out=c`
  assert.deepEqual(summarize(await parse(text)), [{ url: 'http://h/a' }, { url: 'http://h/c', path: 'c' }])
})

test("aria2's dir= goes before the name, whichever line is first", async () => {
  const text =
    'http://h/a\n dir=x/\n out=b\nhttp://h/a\n out=b\n dir=./y\nhttp://h/p/my%20f%2F?q\n dir=z\nhttp://h/a\n dir=.'
  assert.deepEqual(
    (await parse(text)).map(({ path }) => path),
    ['x/b', 'y/b', 'z/my f_', undefined],
  )
})

test('a bad line spoils its own entry only, and has its number', async () => {
  for (const [text, line, problem] of [
    ['example.com/a', 1, /or sftp URL, got "example.com\/a"/],
    ['  out=a', 1, /URL right before out=/],
    ['http://h/a http://h/b', 1, /one URL/],
    ['http://h/a\tname.txt', 1, /After a tab comes a mirror/],
    ['http://h/a.txt,name.txt', 1, /looks like a row/],
    ['http://h/a.txt name.txt', 1, /looks like a row/],
    [`http://h/a;${MD5}`, 1, /looks like a row/],
    ['"http://h/a","b"', 1, /looks like a row|Expected an http/],
    ...['/', '#', '?', '\\'].map((mark) => [`http://me:pa${mark}ss@h/a`, 1, /password needs escaping/]),
    ['sftp://me:pa/ss@h/a', 1, /password needs escaping/],
    ['http://h/Track#1.mp3', 1, /write it as %23/],
    ['http://h/caf\ufffd', 1, /not UTF-8/],
    ['http://h/a\n\n split=4\n out=b', 3, /Unknown option split=/],
    ['http://h/a\n checksum=md5=00', 2, /md5 to be 32 hexadecimal digits/],
    ['http://h/a\n checksum=adler32=00', 2, /checksum of type md5, sha-1/],
    ['http://h/a\n out=a\n out=b', 3, /two out=/],
    ['http://h/a\n dir=/etc', 1, /dir= to be relative/],
    ['http://h/a\n# off: http://h/b\n out=b', 3, /Cannot tell whether out=/],
    [`http://h/${'a'.repeat(200_000)}`, 1, /longer than 65536/],
  ]) {
    const [bad, good, ...rest] = await parse(`${text}\nhttp://h/good`, { nextSize: () => 50_000 })
    assert.match(bad.problem, problem)
    assert.deepEqual([bad.line, good.url, good.problem, rest], [line, 'http://h/good', undefined, []])
  }
})

test('what is no list is refused from its start, however long it is', async () => {
  const noise = Buffer.concat(range(500).map((n) => Buffer.from(sha256(`${n}`), 'hex')))
  for (const [start, repeated, message] of [
    ['', noise, /binary data/],
    ['', Buffer.alloc(16_384), /binary data/],
    ['http://h/a\n', noise, /binary data/],
    ['', Buffer.from('http://h/a\n', 'utf16le'), /byte order mark/],
    ['PK\x03\x04', noise, /Save the sheet as CSV/],
    ['<!DOCTYPE html>\n', 'http://h/a\n', /HTML/],
    ['["http://h/a"', ',"http://h/a"', /JSON array/],
    ['', 'Jan 1 12:00 started\n', /starts with "Jan 1 12:00 started"/],
    ['', 'a.txt,http://h/a\n', /needs a header/],
  ]) {
    const endless = function* () {
      yield Buffer.from(start)
      const chunk = Buffer.alloc(16_384, repeated)
      for (const _ of range(20)) yield chunk
      assert.fail('it read on')
    }
    assert.match((await rejectionOf(parse(endless()))).message, message)
  }
})

test('a long stretch of comments is still a list', async () => {
  const entries = await parse(`${'# http://h/done\n'.repeat(30_000)}http://h/a`, { nextSize: () => 16_384 })
  assert.deepEqual(entries, [{ url: 'http://h/a', list: 'list', line: 30_001 }])
})
