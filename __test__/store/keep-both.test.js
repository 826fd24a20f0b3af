'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { test } = require('node:test')
const { toDirectory } = require('../..')
const { sendFile, serve } = require('../support/server.js')
const { methodsOf, saveAll } = require('../support/store.js')
const { assertFolder, filesIn, tempDir } = require('../support/util.js')

async function setUp(t, name = 'report.csv') {
  const file = {}
  const server = await serve(t, (request, response) =>
    sendFile(request, response, Buffer.from(file.text), {
      validators: {
        etag: `"${file.text}${file.day}"`,
        'last-modified': new Date(`2020-01-0${file.day}`).toUTCString(),
      },
    }),
  )
  const out = tempDir(t)
  async function fetchDay(day, text) {
    Object.assign(file, { day, text })
    return (await saveAll(out, [server.url(name)], { existing: 'keep-both' }))[0]
  }
  return { server, out, fetchDay }
}

test("each day's file is kept once, and a rerun transfers nothing", async (t) => {
  const { server, out, fetchDay } = await setUp(t)
  assert.equal(await fetchDay(1, 'one'), 'downloaded report.csv')
  assert.equal(await fetchDay(2, 'two'), 'downloaded report.2020-01-02T000000Z.csv')
  assert.equal(await fetchDay(3, 'six'), 'downloaded report.2020-01-03T000000Z.csv')
  methodsOf(server)
  assert.equal(await fetchDay(3, 'six'), 'unchanged report.2020-01-03T000000Z.csv')
  assert.deepEqual(methodsOf(server), ['HEAD'])
  assert.equal(await fetchDay(4, 'two'), 'unchanged report.2020-01-02T000000Z.csv')
  assertFolder(out, {
    'report.csv': 'one',
    'report.2020-01-02T000000Z.csv': 'two',
    'report.2020-01-03T000000Z.csv': 'six',
  })
})

test('files with one time get the next free second', async (t) => {
  const { out, fetchDay } = await setUp(t, 'a')
  for (const text of ['one', 'two', 'six', 'two']) await fetchDay(1, text)
  assertFolder(out, { a: 'one', 'a.2020-01-01T000000Z': 'two', 'a.2020-01-01T000001Z': 'six' })
})

test('a file that is kept is not saved again when the plain name is free', async (t) => {
  const { out, fetchDay } = await setUp(t, 'a')
  await fetchDay(1, 'one')
  await fetchDay(2, 'two')
  fs.rmSync(`${out}/a`)
  assert.equal(await fetchDay(2, 'two'), 'unchanged a.2020-01-02T000000Z')
  assert.equal(await fetchDay(3, 'three'), 'downloaded a')
})

test('the longest name, and contents with no time, are kept once too', async (t) => {
  const [out, name] = [tempDir(t), `${'é'.repeat(125)}.csv`]
  const save = toDirectory(out, { existing: 'keep-both' })
  for (const text of ['one', 'two', 'six', 'two', 'one']) await save(text, name)
  assert.deepEqual(
    filesIn(out)
      .map((file) => fs.readFileSync(`${out}/${file}`, 'utf8'))
      .sort(),
    ['one', 'six', 'two'],
  )
})
