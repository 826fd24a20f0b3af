'use strict'

// The tests of the store and of folders once more, on a disk like FAT's or NFS version 3's, where strace refuses
// extended attributes and links.

const assert = require('node:assert/strict')
const path = require('node:path')
const { test } = require('node:test')
const { ROOT, filesIn, start } = require('../support/util.js')

const REFUSED = { 'fsetxattr,fgetxattr,fremovexattr': 'EOPNOTSUPP', linkat: 'EPERM' }

const testsIn = (folder, pattern) =>
  filesIn(path.join(ROOT, '__test__', folder))
    .filter((name) => pattern.test(name))
    .map((name) => path.join('__test__', folder, name))

test('the store and folders keep their promises without attributes and links', async () => {
  const injections = Object.entries(REFUSED).flatMap(([calls, error]) => ['-e', `inject=${calls}:error=${error}`])
  const strace = ['-f', '-qq', '--seccomp-bpf', '-o', '/dev/null', '-e', `trace=${Object.keys(REFUSED)}`, ...injections]
  const files = [
    ...testsIn('store', /./),
    ...testsIn('ftp-and-sftp', /folder|choosing|mailboxes|removal|uploads/),
    ...testsIn('http', /index-pages|rerun/),
  ]
  const node = [process.execPath, '--test', '--test-reporter=spec', '--test-concurrency=2', ...files]
  const { code, stdout, stderr } = await start('strace', [...strace, ...node], { cwd: ROOT, timeout: 900_000 }).done
  assert.equal(code, 0, stdout.split('failing tests').at(-1) + stderr)
  assert.ok(Number(/ℹ pass (\d+)/.exec(stdout)[1]) > 200)
})
