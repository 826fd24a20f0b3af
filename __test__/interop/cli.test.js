'use strict'

// The command line against OpenSSH.

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { workspace } = require('../support/cli.js')
const { startSshd } = require('../support/daemons/index.js')
const { CLI, assertFolder, folderWith, start } = require('../support/util.js')

const FILES = { a: 'first', b: 'second' }

test('--host-key, and --identity with a passphrase from the environment or a terminal', async (t) => {
  const sshd = await startSshd()
  t.after(sshd.stop)
  const { cwd, out, begin } = workspace(t)
  const { host, port, username, privateKey } = sshd.login
  fs.writeFileSync(path.join(cwd, 'key'), privateKey, { mode: 0o600 })
  execFileSync('ssh-keygen', ['-q', '-p', '-P', '', '-N', 'open sesame', '-f', 'key'], { cwd })
  const args = ['-r', `sftp://${username}@${host}:${port}${folderWith(t, FILES)}/`, '--identity', 'key']
  const env = { HOME: cwd, SSH_AUTH_SOCK: '' }
  const unlocked = { env: { ...env, POOLED_DOWNLOAD_PASSPHRASE: 'open sesame' } }

  const locked = await begin(args, { env }).done
  assert.equal(locked.code, 2)
  assert.match(locked.stderr, /Set POOLED_DOWNLOAD_PASSPHRASE/)

  const unknown = await begin(args, unlocked).done
  assert.equal(unknown.code, 1)
  assert.match(unknown.stderr, /--host-key/)
  args.push('--host-key', /SHA256:[\w+/]+/.exec(unknown.stderr)[0])
  assert.equal((await begin(args, unlocked).done).code, 0)
  assertFolder(out, FILES)

  const command = [process.execPath, CLI, ...args, '-d', 'typed'].map((arg) => `'${arg}'`).join(' ')
  const terminal = start('script', ['-qec', command, '/dev/null'], { cwd, env })
  terminal.stdout.once('data', () => terminal.stdin.write('open sesame\r'))
  const { code, stdout } = await terminal.done
  assert.equal(code, 0, stdout)
  assert.match(stdout, /^Passphrase/)
  assert.doesNotMatch(stdout, /sesame/)
  assertFolder(path.join(cwd, 'typed'), FILES)
})
