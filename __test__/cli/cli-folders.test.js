'use strict'

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { setUp, workspace } = require('../support/cli.js')
const { serveFtp } = require('../support/ftp-server.js')
const { assertFolder, range, sha256 } = require('../support/util.js')

const TREE = { 'a.csv': 'a', 'b.txt': 'b', 'sub/c #1.csv': 'c', 'sub/deep/d.csv': 'd', 'sub/deep/e.txt': 'e' }
const only = (...names) => Object.fromEntries(names.map((name) => [name, TREE[name]]))

describe('the command line on FTP', { concurrency: 3 }, () => {
  test('takes a list of mixed schemes', async (t) => {
    const [{ url, out, run, write }, ftp] = [await setUp(t), await serveFtp(t, TREE)]
    write('list', `${url('web')}\n${ftp.url('sub/c #1.csv')}\n${ftp.url('sub/deep/')}\n recursive=true\n dir=x`)
    assert.equal((await run('-i', 'list')).code, 0)
    assertFolder(out, { web: '/web', 'c #1.csv': 'c', 'x/d.csv': 'd', 'x/e.txt': 'e' })
  })

  test('-r with --include and --exclude, in a dry run, a real one and a rerun', async (t) => {
    const [{ out, run }, ftp] = [workspace(t), await serveFtp(t, TREE)]
    const args = ['-r', ftp.url(), '--include', '*.csv', '--exclude', 'd.*']
    const { stdout } = await run(...args, '--dry-run')
    assert.deepEqual(stdout.match(/^[^\t\n]+/gm).sort(), ['a.csv', 'sub/c #1.csv'])
    assertFolder(out, {})
    assert.match((await run(...args)).stderr, /^2 files downloaded, 2 B/m)
    assertFolder(out, only('a.csv', 'sub/c #1.csv'))
    assert.match((await run(...args)).stderr, /^0 files downloaded, 2 unchanged/m)
  })

  for (const flags of [[], ['-r']]) {
    test(`a retry of --failed puts files and folders in their places, with flags [${flags}]`, async (t) => {
      let isBroken = true
      const refusing = (part) => (session, name, usual) =>
        isBroken && name.includes(part) ? session.say('550 Permission denied') : usual()
      const ftp = await serveFtp(t, TREE, { on: { RETR: refusing('c #1'), CWD: refusing('deep') } })
      const { out, run, read } = workspace(t)
      const { code, stderr } = await run('-r', ftp.url(), '--exclude', 'sub/deep/*.txt', '--failed', 'failed')
      assert.equal(code, 1)
      assert.match(stderr, /2 files downloaded, 2 failed.*\)\.\n$/)
      isBroken = false
      assert.equal((await run(...flags, '-i', 'failed', '--failed', 'failed')).code, 0)
      assertFolder(out, only('a.csv', 'b.txt', 'sub/c #1.csv', 'sub/deep/d.csv'))
      assert.equal(read('failed'), '')
    })
  }

  test('--checksums checks the files of a folder, also those that are already there', async (t) => {
    const [{ out, run, write }, ftp] = [workspace(t), await serveFtp(t, TREE)]
    const check = async (sums) => {
      write('sums', sums)
      const { failures, uncovered } = JSON.parse(
        (await run('-r', ftp.url('sub/'), '--checksums', 'sums', '--json')).stdout,
      )
      return [failures.map(({ path }) => path), uncovered]
    }
    assert.deepEqual(await check(`${sha256('d')}  deep/d.csv\n${sha256('wrong')}  deep/e.txt`), [['deep/e.txt'], 1])
    assertFolder(out, { 'c #1.csv': 'c', 'deep/d.csv': 'd' })
    assert.deepEqual(await check(`${sha256('wrong')}  deep/d.csv`), [['deep/d.csv'], 2])
  })

  test('a refused login is tried once and told once, and every file is in --failed', async (t) => {
    const [{ run, write, read }, ftp] = [workspace(t), await serveFtp(t, TREE, { on: { PASS: '530 Login incorrect' } })]
    write('list', range(1000).map(ftp.url).join('\n'))
    const { code, stderr } = await run('-i', 'list', '-u', 'me:SECRET', '--failed', 'failed', '-q')
    assert.equal(code, 1)
    assert.match(stderr, /^.*530.*password of -u.*\n.*999 more files on 127.0.0.1:\d+ failed the same way.*\n$/)
    assert.deepEqual(ftp.sent('PASS'), ['PASS SECRET'])
    assert.equal(read('failed').match(/^ftp:/gm).length, 1000)
  })
})
