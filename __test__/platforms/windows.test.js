'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { jsonLines } = require('../support/cli.js')
const { serve } = require('../support/server.js')
const { useHome } = require('../support/ssh-home.js')
const { failureOf, fetchAll, serveSftp } = require('../support/ssh-server.js')
const { saveAll } = require('../support/store.js')
const { ROOT, bytesOf, filesIn, tempDir, until } = require('../support/util.js')

describe('on Windows', { skip: process.platform !== 'win32' }, () => {
  function useCommand(t, words) {
    const log = path.join(tempDir(t), 'log')
    const pipe = `"${process.execPath}" "${path.join(ROOT, '__test__/support/pipe-to-port.js')}" %p "${log}"`
    useHome(t, { config: `ProxyCommand ${pipe} ${words}` })
    return () => jsonLines(fs.readFileSync(log, 'utf8'))
  }
  function isGone({ pid }) {
    try {
      return !process.kill(pid, 0)
    } catch {
      return true
    }
  }

  test('a ProxyCommand gets its tokens, carries a file, and ends with the run', async (t) => {
    const files = { a: bytesOf('a', 500_000).toString('latin1') }
    const { port } = await serveSftp(t, files)
    const runs = useCommand(t, '%h "%r and"')
    assert.deepEqual(await fetchAll([`sftp://files:${port}/a`]), files)
    assert.deepEqual(runs()[0].words, ['files', 'me and'])
    await until(() => runs().every(isGone))
  })

  test('a ProxyCommand that will not end is killed, and not only its cmd.exe', async (t) => {
    const { urls } = await serveSftp(t, { a: 'first' })
    const runs = useCommand(t, 'stubborn')
    assert.deepEqual(await fetchAll(urls), { a: 'first' })
    await until(() => runs().every(isGone))
  })

  test('what a ProxyCommand says explains its failure', async (t) => {
    const { urls } = await serveSftp(t, { a: 'first' })
    useHome(t, { config: `ProxyCommand "${process.execPath}" -e "console.error('expired'); process.exit(3)"` })
    const { code, message } = await failureOf(fetchAll(urls, { giveUpAfter: 0 }))
    assert.equal(code, 'ERR_PROXY')
    assert.match(message, /exit code: 3\) and said "expired/)
  })

  test('names that it forbids, or takes for one, are changed', async (t) => {
    const [server, out] = [await serve(t), tempDir(t)]
    const urls = ['nul', 'COM1.txt', 'a%3Ab', 'a%3F', 'dot.', 'same', 'SAME', '%C3%A9'].map(server.url)
    await saveAll(out, urls)
    const contents = filesIn(out).map((name) => fs.readFileSync(path.join(out, name), 'utf8'))
    assert.deepEqual(contents.sort(), urls.map((url) => new URL(url).pathname).sort())
  })

  // Wine 8's GetFinalPathNameByHandleW fails on such a path.
  test('a path may be longer than 260 characters', { skip: 'WINECONFIGDIR' in process.env }, async (t) => {
    const [server, out] = [await serve(t), tempDir(t)]
    const item = { url: server.url('a'), path: `${`${'folder'.repeat(10)}/`.repeat(5)}a` }
    assert.deepEqual(await saveAll(out, [item]), [`downloaded ${item.path}`])
    assert.deepEqual(await saveAll(out, [item]), [`unchanged ${item.path}`])
  })
})
