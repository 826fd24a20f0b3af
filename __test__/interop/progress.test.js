'use strict'

// What the command shows while it works.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { workspace } = require('../support/cli.js')
const { DROP_BOXES } = require('../support/drop-boxes.js')
const { serve } = require('../support/server.js')
const { CLI, range, sleep, start, tempDir } = require('../support/util.js')

describe('progress', { concurrency: true }, () => {
  test('on a terminal, a folder has a bar that moves, a time left, and its files under way', async (t) => {
    const files = Object.fromEntries(range(24).map((index) => [`f${index}.csv`, 'x'.repeat(2048)]))
    const server = await DROP_BOXES.FTP(t, files, { onRead: () => sleep(200) })
    const command = `${process.execPath} ${CLI} -r ${server.url()} -j 3`
    const env = { ...process.env, TERM: 'xterm' }
    const { code, stdout } = await start('script', ['-qec', `stty cols 120 rows 30; ${command}`, '/dev/null'], {
      cwd: tempDir(t),
      env,
    }).done
    assert.equal(code, 0)
    assert.ok(new Set(stdout.match(/\[#+-+\]/g)).size > 3)
    assert.match(stdout, /\d+\/24\+ files .* 0:0\d left/)
    assert.match(stdout, /\n +50% +1.0 KiB of 2.0 KiB +f\d+\.csv/)
    assert.match(stdout, /\[K24 files downloaded/)
  })

  test('a log gets a line with the time every 30 s', async (t) => {
    const { url } = await serve(t, async (_, response) => {
      response.writeHead(200, { 'content-length': 32 })
      for (const _ of range(32)) response.write(await sleep(1000).then(() => 'x'))
      response.end()
    })
    const { stderr } = await workspace(t).run(url('a'))
    assert.match(stderr, /^\d{4}-\d\d-\d\dT[\d:]{8}Z {2}0\/1 files {2}\d+ B .* 1 connection\n1 file downloaded/)
  })
})
