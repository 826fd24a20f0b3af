'use strict'

// Jump hosts, old algorithms and new hosts, with OpenSSH at the other end.

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const { test } = require('node:test')
const { sftp } = require('../..')
const { workspace } = require('../support/cli.js')
const { makeKeyFile, startSshd } = require('../support/daemons/index.js')
const { freePorts } = require('../support/daemons/daemon.js')
const { useHome } = require('../support/ssh-home.js')
const { failureOf, fetchAll } = require('../support/ssh-server.js')
const { assertFolder, bytesOf, folderWith, range, tempDir, until } = require('../support/util.js')

const FILES = { a: 'first' }

async function serve(t, options = {}) {
  const sshd = await startSshd({ ...options, settings: `LogLevel VERBOSE\n${options.settings ?? ''}` })
  t.after(sshd.stop)
  return { ...sshd, logins: () => sshd.log().match(/^Accepted publickey/gm)?.length ?? 0 }
}

/** A home that knows each server by its name, with a key of its own. `settings` go under that name. */
function introduce(t, servers, settings = {}) {
  const all = Object.entries(servers)
  const section = ([name, { port }]) =>
    `Host ${name}\nHostName 127.0.0.1\nPort ${port}\nIdentityFile ~/.ssh/${name}\n${settings[name] ?? ''}\n`
  return useHome(t, {
    ...Object.fromEntries(all.map(([name, { login }]) => [name, login.privateKey])),
    config: all.map(section).join(''),
    known_hosts: all.map(([, { port, hostKey }]) => `[127.0.0.1]:${port} ${hostKey}\n`).join(''),
  })
}

test('a chain of jump hosts has one login each for many sockets, however it is spelt', async (t) => {
  const [outer, inner, files] = await Promise.all(range(3).map(() => serve(t)))
  const contents = Object.fromEntries(range(200).map((name) => [name, bytesOf(name, name === 0 ? 3_000_000 : 100)]))
  const folder = folderWith(t, contents)
  const ssh = 'ssh -F /dev/null -i %d/.ssh/outer -o UserKnownHostsFile=%d/.ssh/known_hosts'
  const urls = Object.keys(contents).map((name) => `sftp://files${folder}/${name}`)
  for (const [index, [settings, flags]] of [
    [{ files: 'ProxyJump outer,inner', inner: 'ProxyCommand false' }, []],
    [{ files: 'ProxyJump inner', inner: 'ProxyJump outer' }, []],
    [{ inner: `ProxyCommand ${ssh} -W %h:%p -p ${outer.port} 127.0.0.1` }, ['--jump', 'inner']],
  ].entries()) {
    introduce(t, { outer, inner, files }, settings)
    const [{ run, out }, before] = [workspace(t), files.logins()]
    const { code, stderr } = await run(...urls, '-j', '200', '--still-for', '0', ...flags)
    assert.equal(code, 0, stderr)
    assertFolder(out, contents)
    assert.ok(files.logins() > before + 1)
    assert.deepEqual([outer.logins(), inner.logins()], [index + 1, index + 1])
    await until(() => [outer, inner, files].every((sshd) => sshd.sessions().length === 0))
  }
})

test('a jump host that dies under many sockets is logged in to once more', async (t) => {
  const [gate, files] = [await serve(t), await serve(t)]
  introduce(t, { gate, files }, { files: 'ProxyJump gate' })
  const folder = folderWith(t, Object.fromEntries(range(600).map((name) => [name, String(name)])))
  const urls = range(600).map((name) => `sftp://files${folder}/${name}`)
  let count = 0
  const onSaved = () => ++count === 100 && gate.killSession()
  const saved = await fetchAll(urls, { source: {}, max: 192, retries: 3, stillFor: 0, onSaved })
  assert.deepEqual([Object.keys(saved).length, gate.logins()], [600, 2])
})

test("a jump host's refusals are told apart, and its key can be pinned", async (t) => {
  const [gate, closed, [port]] = [
    await serve(t),
    await serve(t, { settings: 'AllowTcpForwarding no' }),
    await freePorts(1),
  ]
  const { write } = introduce(t, { gate, closed })
  const reach = (jump) => failureOf(fetchAll([`sftp://127.0.0.1:${port}/a`], { source: { jump }, giveUpAfter: 0 }))
  assert.match((await reach('gate')).message, /The jump host gate cannot connect to 127.0.0.1 port/)
  assert.match((await reach('closed')).message, /The jump host closed does not allow forwarding/)

  write('known_hosts', '')
  const { run, out } = workspace(t)
  const args = [`sftp://closed${folderWith(t, FILES)}/a`, '--jump', 'gate', '--host-key', closed.hostKey]
  const { stderr } = await run(...args)
  assert.match(stderr, /At the jump host gate: .*--jump-host-key/)
  assert.equal((await run(...args, '--still-for', '0', '--jump-host-key', /SHA256:[\w+/]+/.exec(stderr)[0])).code, 0)
  assertFolder(out, FILES)
})

test('an old server is refused until each line that the errors give has been added, for that host alone', async (t) => {
  const settings = `KexAlgorithms diffie-hellman-group14-sha1
    HostKeyAlgorithms ssh-rsa
    Ciphers aes128-cbc
    MACs hmac-sha1
    PubkeyAcceptedAlgorithms ssh-rsa`
  const [sshd, key] = [await serve(t, { settings, hostKeyTypes: ['rsa'] }), makeKeyFile(`${tempDir(t)}/key`, 'rsa')]
  sshd.authorize(key.public)
  const old = { ...sshd, login: { privateKey: key.private } }
  const [folder, lines] = [folderWith(t, FILES), []]
  const get = (host, source = {}) => fetchAll([`sftp://${host}${folder}/a`], { source, stillFor: 0 })
  for (const _ of range(3)) {
    introduce(t, { old }, { old: lines.join('\n') })
    lines.push(/add "(.*)" under "Host old" in ~\/.ssh\/config/.exec((await failureOf(get('old'))).message)[1])
  }
  assert.deepEqual(lines, [
    'KexAlgorithms +diffie-hellman-group14-sha1',
    'HostKeyAlgorithms +ssh-rsa',
    'Ciphers +aes128-cbc',
  ])

  // This OpenSSH names SHA-2 among its signatures even when it takes none.
  introduce(t, { old, other: old }, { old: `${lines.join('\n')}\nPubkeyAcceptedKeyTypes ssh-rsa` })
  assert.deepEqual(await get('old'), FILES)
  assert.match((await failureOf(get('other'))).message, /no kex algorithm/)
  const algorithms = { kex: '^*14-sha1', hostKey: '+ssh-rsa', cipher: 'aes???-cbc', userKey: 'ssh-rsa' }
  assert.deepEqual(await get('other', { algorithms }), FILES)
  const withoutMac = await failureOf(get('other', { algorithms: { ...algorithms, mac: '-*sha1*' } }))
  assert.match(withoutMac.message, /To allow hmac-sha1, change MACs in the option algorithms.mac/)
})

test('each algorithm that has to be asked for works', async (t) => {
  const kex = ['group18-sha512', 'group-exchange-sha1', 'group1-sha1'].map((name) => `diffie-hellman-${name}`)
  const ciphers = ['aes128-cbc', 'aes192-cbc', 'aes256-cbc']
  const files = await serve(t, { settings: `KexAlgorithms ${kex}\nCiphers ${ciphers}` })
  const url = `sftp://files${folderWith(t, FILES)}/a`
  for (const index of range(3)) {
    introduce(t, { files }, { files: `KexAlgorithms unheard-of,${kex[index]}\nCiphers ^${ciphers[index]}` })
    assert.deepEqual(await fetchAll([url], { source: {}, stillFor: 0 }), FILES)
  }
})

test('a mistake in the algorithms option is named', () => {
  for (const [algorithms, message] of [
    [{ cipher: '+3des-cbc' }, /"3des-cbc" for cipher, which is none of .*aes128-cbc/],
    [{ cipher: 'none' }, /"none" for cipher/],
    [{ kex: '' }, /"" for kex/],
    [{ mac: '-*' }, /leaves nothing for mac/],
    [{ ciphers: 'x' }, /Unknown option/],
    [{ kex: ['x'] }, /kex.* a list as in/],
  ]) {
    assert.throws(() => sftp({ algorithms }), { name: 'TypeError', message })
  }
})

test('ssh finds the key that was added, hashed or not', async (t) => {
  const [files, folder] = [await serve(t), folderWith(t, FILES)]
  for (const hashes of ['no', 'yes']) {
    const { write } = introduce(t, { files }, { files: `StrictHostKeyChecking accept-new\nHashKnownHosts ${hashes}` })
    const file = write('known_hosts', '')
    assert.deepEqual(await fetchAll([`sftp://files${folder}/a`], { source: {}, stillFor: 0 }), FILES)
    assert.ok(execFileSync('ssh-keygen', ['-F', `[127.0.0.1]:${files.port}`, '-f', file]).includes(files.hostKey))
    assert.equal(fs.readFileSync(file, 'utf8').startsWith('|1|'), hashes === 'yes')
  }
})
