'use strict'

// Runs in a process that is short of descriptors, or of time on its main thread.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { serve } = require('../support/server.js')
const { ROOT, assertFolder, range, runScript, sleep, start, tempDir } = require('../support/util.js')

const CLEAN_EXIT = { code: 0, signal: null, stdout: '', stderr: '' }

describe('with 128 descriptors and max 64, every file arrives', { skip: process.platform === 'win32' }, () => {
  for (const [name, servers, pathOf] of [
    ['from one server', 1, String],
    ['from 100 servers into 300 folders', 100, (index) => `${index}/a`],
  ]) {
    test(name, async (t) => {
      const answer = async ({ url }, response) => response.end(await sleep(20, url))
      const [urls, folder] = [
        await Promise.all(range(servers).map(async () => (await serve(t, answer)).url)),
        tempDir(t),
      ]
      const list = range(300).map((index) => ({ url: urls[index % servers](index), path: pathOf(index) }))
      const script = `const { pooledDownload, http, toDirectory } = require(${JSON.stringify(ROOT)})
        pooledDownload(http(), toDirectory(${JSON.stringify(folder)}), ${JSON.stringify(list)}, 64)`
      const limited = ['-c', 'ulimit -n 128 && exec "$@"', 'sh', process.execPath, '-e', script]
      assert.deepEqual(await start('sh', limited).done, CLEAN_EXIT)
      assertFolder(folder, Object.fromEntries(list.map(({ path }, index) => [path, `/${index}`])))
    })
  }
})

describe('timeout fails nothing healthy when the event loop is blocked', { concurrency: true }, () => {
  const BLOCK = 'const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);'
  const own = '() => ({ download: () => new Promise(setImmediate), close: () => new Promise(setImmediate) })'
  for (const [name, connect] of Object.entries({ 'your own connect': own, 'http()': 'pooledDownload.http()' })) {
    for (const [when, save, afterCall] of [
      ['straight after the call', '() => {}', 'block()'],
      ['by a save', `(_, item) => /\\/[27]$/.test(item) && block()`, ''],
    ]) {
      test(`${when}, with ${name}`, async (t) => {
        const list = JSON.stringify(range(8).map((await serve(t)).url))
        const script = `${BLOCK} pooledDownload(${connect}, ${save}, ${list}, 3, { timeout: 1000 }); ${afterCall}`
        assert.deepEqual(await runScript(script), CLEAN_EXIT)
      })
    }
  }
})
