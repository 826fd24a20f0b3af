'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { parseList } = require('../../cli/lists/parse.js')
const { parse, summarize } = require('../support/lists.js')
const { range, rejectionOf, seeded, sha256 } = require('../support/util.js')

const MD5 = '0cc175b9c0f1b6a831c399e269772661'

test('a table gives the same entries and line numbers however a spreadsheet saves it', async () => {
  for (const seed of range(300)) {
    const random = seeded(seed)
    const delimiter = random.pick([',', ';', '\t', '|'])
    const quotesAll = random() < 0.3
    const quote = (cell) =>
      quotesAll || /["\n]/.test(cell) || cell.includes(delimiter) ? `"${cell.replaceAll('"', '""')}"` : cell
    const order = range(4).sort(() => random() - 0.5)
    const row = (...cells) => order.map((column) => quote(cells[column] ?? '')).join(delimiter)
    const entries = range(1 + random.below(5)).map((index) => ({
      url: `https://h/${index}${random.pick(['', '.txt,v', '?a;b|c'])}`,
      ...random.pick([{}, { path: random.pick(['a, b.txt', 'é/"q"', '#1.mp3']) }]),
      ...random.pick([{}, { sha256: sha256(`${index}`) }]),
    }))
    const lines = [
      ...random.pick([[], ['Download links', ''], [row('Our files')], [`sep=${delimiter}`], ['Source: https://h/']]),
      row(
        random.pick(['url', 'URL', ' Url ', 'Download link', 'file_url']),
        random.pick(['path', 'Name', 'File Name', 'file\nname', 'fileName']),
        random.pick(['sha256', 'SHA-256', 'SHA256 checksum', 'sha256sum', 'Checksum']),
        random.pick(['note', '#', '', 'Checksum type']),
      ),
      ...entries.flatMap(({ url, path, sha256 }) => [
        ...random.pick([[], [], [''], [row()]]),
        row(url, path, random.pick([sha256, sha256?.toUpperCase()]), random.pick(['', '12" disk', 'two\nlines'])),
      ]),
    ]
    const text = lines.join(random.pick(['\n', '\r\n', '\r']))
    const parsed = await parse(text, { nextSize: () => 1 + random.below(200) })
    assert.deepEqual(summarize(parsed), entries, `seed ${seed}`)
    const physical = text.split(/\r\n?|\n/)
    assert.ok(
      parsed.every(({ url, line }) => physical[line - 1].includes(url) || /two$/.test(physical[line - 1])),
      `seed ${seed}`,
    )
  }
})

test('a table may have one column, no rows, or a second link', async () => {
  assert.deepEqual(await parse('URL\nhttp://h/a'), [{ url: 'http://h/a', list: 'list', line: 2 }])
  assert.deepEqual(await parse('url,path\n'), [])
  assert.deepEqual(summarize(await parse('Info link,url\nhttp://h/info,http://h/a')), [{ url: 'http://h/a' }])
})

test('a table that is ambiguous is refused, with the cause', async () => {
  for (const [text, message] of [
    ['url,URL\nhttp://h/a,http://h/b', /line 1: Both "url" and "URL" could be the URL/],
    ['url,name,path\nhttp://h/a,a,b', /Both "name" and "path"/],
    ['title\nfile,address\na,http://h/a', /line 2: No column is named url.*"address"/],
    ['url,crc32\nhttp://h/a,00', /Cannot verify "crc32"/],
    ['url path\nhttp://h/a a', /commas or tabs/],
    ['http://h/\nurl,path\nhttp://h/a,a', /line 2: A table's header must come before/],
    ['url,path\nhttp://h/a,a\nhttp://h/b,"b\nhttp://h/c,c', /line 3: .*quote that is never closed/],
    ['url,path\nhttp://h/a,"a\nhttp://h/b,b\n', /line 2: .*quote that is never closed/],
    ['path;url\n"a;http://h/a\nb;http://h/b\n', /line 2: .*quote that is never closed/],
    [`url,path\nhttp://h/a,"a\n${'http://h/b,b\n'.repeat(30_000)}`, /line 2: .*quote that is never closed/],
    [`url,path\nhttp://h/a,a\nhttp://h/b,${'b'.repeat(70_000)}`, /line 3: The line is longer/],
  ]) {
    assert.match((await rejectionOf(parse(text))).message, message)
  }
})

test('a bad row spoils its own entry only, and has its number', async () => {
  for (const [row, problem] of [
    [',a,', /no URL/],
    ['Total,2,', /got "Total"/],
    ['http://h/a,b,c,d', /4 cells and the header 3/],
    ['http://h/a,a,1.2E+31', /md5 to be 32 hexadecimal digits/],
    [`http://h/a,a,sha1:${'a'.repeat(40)}`, /checksum of type md5/],
    ['http://h/a,caf\ufffd,', /not UTF-8/],
    ['http://h/a,"a,\nhttp://h/b,b",', /not closed until line 3/],
  ]) {
    const [bad, good, ...rest] = await parse(`url,path,md5\n${row}\nhttp://h/good,,`)
    assert.match(bad.problem, problem)
    assert.deepEqual([bad.line, summarize([good]), rest], [2, [{ url: 'http://h/good' }], []])
  }
})

test('no row of a .csv file without a header is taken for a URL', async () => {
  const [row, quoted] = await parse('http://h/1,one\n"http://h/1,2"', { name: 'files.CSV' })
  assert.match(row.problem, /Add a header/)
  assert.deepEqual(summarize([quoted]), [{ url: 'http://h/1,2' }])
})

test('JSON Lines are items, and a checksum is kept or refused', async () => {
  const lines = [
    { url: 'http://h/a', path: 'b', MD5, size: 3, modified: '2020-01-02T03:04:05Z', line: 9, problem: 'none' },
    'http://h/c',
    { URL: 'sftp://h/d/', recursive: true, include: ['*.csv'], sha256: null },
    { url: 'http://h/a', sha384: 'ab' },
    { url: 'http://h/a', checksums: { md5: MD5 } },
    { url: 'http://h/a', mirrors: 'http://m/a' },
    { path: 'a' },
  ].map((item) => JSON.stringify(item))
  const entries = await parse([...lines, '{"url": "http://me:SECRET@h/'].join('\n'))
  assert.deepEqual(summarize(entries.slice(0, 3)), [
    { url: 'http://h/a', path: 'b', md5: MD5, size: 3, modified: new Date('2020-01-02T03:04:05Z') },
    { url: 'http://h/c' },
    { url: 'sftp://h/d/', recursive: true, include: ['*.csv'] },
  ])
  assert.deepEqual(
    entries.slice(3).map(({ line, problem }) => `${line} ${problem.split(/[;,]/)[0]}`),
    [
      '4 Cannot verify "sha384"',
      '5 Cannot verify "checksums"',
      '6 Expected "mirrors" to be an array of strings',
      '7 Expected an item with a "url"',
      '8 The line is not valid JSON',
    ],
  )
})

test('rows are given as they are read', async () => {
  for (const [header, row] of [
    ['url,path\n', 'http://h/a,a\n'],
    ['', '{"url":"http://h/a"}\n'],
  ]) {
    let written = 0
    let given = 0
    const chunks = function* () {
      yield Buffer.from(header)
      for (; written < 5000; written += 500) {
        assert.ok(written - given <= 1, `${written} written, ${given} given`)
        yield Buffer.from(row.repeat(500))
      }
    }
    for await (const batch of parseList('list', chunks())) given += batch.length
    assert.equal(given, 5000)
  }
})
