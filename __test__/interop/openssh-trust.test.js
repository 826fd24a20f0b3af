'use strict'

// We trust a server exactly when ssh does, and read its configuration alike.

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const { test } = require('node:test')
const { makeKeyFile, startSshd } = require('../support/daemons/index.js')
const { useHome } = require('../support/ssh-home.js')
const { TRUSTING, fetchAll, serveSftp } = require('../support/ssh-server.js')
const { folderWith, start, tempDir } = require('../support/util.js')

/** Gives a function that takes the lines of a known_hosts, and asserts what both clients make of the server. */
function comparer(t, sshd) {
  const { write } = useHome(t)
  const [url, key] = [`${sshd.url}${folderWith(t, { a: 'first' })}/a`, write('id_ed25519', sshd.login.privateKey)]
  const settings = ['StrictHostKeyChecking yes', 'UpdateHostKeys no', 'GlobalKnownHostsFile none', 'BatchMode yes']
  const config = write('config', [...settings, `UserKnownHostsFile ${write('known_hosts', '')}`].join('\n'))
  return async (lines, isTrusted, { hash = false } = {}) => {
    const file = write('known_hosts', `${lines.join('\n')}\n`)
    if (hash) execFileSync('ssh-keygen', ['-H', '-f', file], { stdio: 'ignore' })
    const args = ['-F', config, '-i', key, '-p', sshd.port, '-s', '127.0.0.1', 'sftp']
    const { stderr } = await start('ssh', args, { input: '' }).done
    const ours = await fetchAll([url], { source: {} }).then(
      () => true,
      (error) => (error.cause ?? error).code !== 'ERR_HOST_KEY' && error,
    )
    const verdicts = { ours, theirs: !stderr.includes('Host key verification failed') }
    assert.deepEqual({ lines, ...verdicts }, { lines, ours: isTrusted, theirs: isTrusted })
  }
}

test('known_hosts is read as ssh reads it', async (t) => {
  const sshd = await startSshd({ hostKeyTypes: ['ed25519', 'ecdsa', 'rsa'] })
  t.after(sshd.stop)
  const [compare, name] = [comparer(t, sshd), `[127.0.0.1]:${sshd.port}`]
  const [[key, ecdsa, rsa], other] = [sshd.hostKeys, makeKeyFile(`${tempDir(t)}/other`).public]
  for (const lines of [
    [`${name} ${key}`],
    [`${name} ${ecdsa}`],
    [`${name} ${rsa}`],
    [`${name} ${other}`, `${name} ${key}`],
    ['junk', '@junk', `${name} ssh-ed25519 !!`, ` \tfirst,${name},last\t${key.replace(' ', '  ')} a comment\r`],
    [`[127.0.0.?]:* ${key}`],
    [`*,!other ${key}`],
    [`127.0.0.1 ${key}`],
    [`${name} ${key}`, `@revoked * ${other}`, `@revoked other ${key}`],
  ]) {
    await compare(lines, true)
  }
  await compare([`${name} ${rsa}`], true, { hash: true })
  await compare([`[127.0.0.2]:${sshd.port} ${key}`], false, { hash: true })
  for (const lines of [
    [],
    [`${name} ${other}`],
    [`${name} ${other}`, `${name} ${rsa}`],
    [`${name} ${other}`, `127.0.0.1 ${key}`],
    [`[127.0.0.1]:1 ${key}`],
    [`#${name} ${key}`],
    [`*,!*127.0.0.1* ${key}`],
    [`${name} ${key.replace('ssh-ed25519', 'ssh-rsa')}`],
    [`@cert-authority ${name} ${key}`],
    [`${name} ${key}`, `@revoked * ${key}`],
    [`@revoked ${name} ${key}`, `${name} ${key}`],
  ]) {
    await compare(lines, false)
  }
})

test("a host's certificate is judged as ssh judges it", async (t) => {
  const keys = tempDir(t)
  const [authority, other] = [makeKeyFile(`${keys}/authority`), makeKeyFile(`${keys}/other`)]
  for (const [flags, isValid] of [
    [['-h', '-n', 'first,127.0.0.1'], true],
    [['-h', '-n', 'other'], false],
    [['-h', '-n', '127.0.0.1', '-V', '-2d:-1d'], false],
  ]) {
    const key = makeKeyFile(`${tempDir(t)}/host`)
    execFileSync('ssh-keygen', ['-q', '-s', authority.file, '-I', 'host', ...flags, `${key.file}.pub`])
    const sshd = await startSshd({ settings: `HostKey ${key.file}\nHostCertificate ${key.file}-cert.pub` })
    t.after(sshd.stop)
    const compare = comparer(t, sshd)
    await compare([`@cert-authority * ${authority.public}`], isValid)
    await compare([`@cert-authority * ${other.public}`], false)
    await compare([`@cert-authority * ${authority.public}`, `* ${key.public}`], true)
    await compare([`@cert-authority * ${authority.public}`, `@revoked * ${authority.public}`], false)
    await compare([`@cert-authority * ${authority.public}`, `@revoked * ${key.public}`], false)
  }
})

test('the configuration gives the user that ssh takes from it', async (t) => {
  const { url, attempts } = await serveSftp(t, { a: 'first' }, { login: (context) => context.accept() })
  const { write } = useHome(t)
  const included = write('included', 'Host other\nUser never\n')
  for (const config of [
    'User first\nUser second',
    'Host other\nUser other\nHost 127.0.0.?\n\tUSER = "two words" # a comment',
    'Host * !127.*\nUser other\nHost *\nUser last',
    'Host 127.0.0.1,other\nUser other\nHost *\nUser last',
    'Match originalhost other,127.* !localuser nobody\nUser matched',
    'Match final host 127.0.0.1\nUser final',
    'Match canonical\nUser other\nMatch all\nUser last',
    `Include ${included}\nUser after`,
    `Host other\nInclude ${write('plain', 'User never')}\nHost *\nUser last`,
    `Include ${included}-missing ${write('a.conf', 'User a').replace('a.conf', '*.conf')}`,
  ]) {
    const file = write('config', config)
    const [, expected] = /^user (.*)$/m.exec(execFileSync('ssh', ['-T', '-G', '-F', file, '127.0.0.1']))
    await fetchAll([url('a')], { source: { hostKey: TRUSTING.hostKey } })
    assert.equal(attempts.at(-1).username, expected, config)
  }
})
