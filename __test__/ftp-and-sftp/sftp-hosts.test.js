'use strict'

// Which server is reached, and whether it is trusted. interop/openssh-trust.test.js compares this with ssh itself.

const assert = require('node:assert/strict')
const { createHmac } = require('node:crypto')
const fs = require('node:fs')
const { test } = require('node:test')
const { useHome } = require('../support/ssh-home.js')
const {
  HOST_KEY,
  LOGIN,
  TRUSTING,
  failureOf,
  fetchAll,
  makeKey,
  serveSftp,
  takes,
} = require('../support/ssh-server.js')

const FILES = { a: 'first', b: 'second', c: 'third' }
const [OTHER, ECDSA, RSA] = [makeKey(), makeKey('ecdsa'), makeKey('rsa')]
const INSISTING = { max: 8, retries: 3, stopOnError: false }

/** The first sockets open together. With only one at a time, a second shows a retry. */
const ONE_SOCKET = { ...INSISTING, maxSockets: 1 }

async function assertDistrusted(server, source, message, options = INSISTING) {
  const [sockets, attempts] = [server.sockets, server.attempts.length]
  const failure = await failureOf(fetchAll(server.urls, { ...options, source }))
  assert.equal(failure.code, 'ERR_HOST_KEY')
  assert.match(failure.message, message)
  assert.ok(failure.message.includes(HOST_KEY.fingerprint), failure.message)
  assert.equal(server.attempts.length, attempts)
  return { message: failure.message, sockets: server.sockets - sockets }
}

test('an unknown key fails before any credential is sent, and the line that is shown makes it known', async (t) => {
  const { write } = useHome(t, { config: 'StrictHostKeyChecking no' })
  const server = await serveSftp(t, FILES)
  const { message, sockets } = await assertDistrusted(server, LOGIN, /is not known/, ONE_SOCKET)
  assert.equal(sockets, 1)
  const [, file, line] = /add this line to (.*?known_hosts): (.*)$/.exec(message)
  assert.ok(!fs.existsSync(file))
  assert.equal(write('known_hosts', line), file)
  assert.deepEqual(await fetchAll(server.urls, { source: LOGIN }), FILES)
})

test('a changed or revoked key fails, and its line is named', async (t) => {
  const server = await serveSftp(t, FILES)
  const name = `[127.0.0.1]:${server.port}`
  for (const [lines, message] of [
    [['# old', `${name} ${OTHER.public}`], /has changed.*known_hosts, line 2/],
    [[`${name} ${RSA.public}`], /has changed.*known_hosts, line 1/],
    [[`${name} ${HOST_KEY.public}`, `@revoked * ${HOST_KEY.public}`], /is revoked in .*known_hosts, line 2/],
  ]) {
    useHome(t, { known_hosts: lines.join('\n') })
    await assertDistrusted(server, LOGIN, message)
  }
})

test("the key of a host's port 22 is not called changed, or to be replaced, for another port", async (t) => {
  useHome(t, { known_hosts: `127.0.0.1 ${OTHER.public}` })
  await assertDistrusted(await serveSftp(t, FILES), LOGIN, /is not known.*add this line/)
})

test('RevokedHostKeys is followed, and is an error if it cannot be read', async (t) => {
  const server = await serveSftp(t, FILES)
  const files = { config: 'RevokedHostKeys ~/.ssh/revoked', known_hosts: `* ${HOST_KEY.public}` }
  useHome(t, { ...files, revoked: `# stolen\n\n${OTHER.public}\n` })
  assert.deepEqual(await fetchAll(server.urls, { source: LOGIN }), FILES)
  useHome(t, { ...files, revoked: `${OTHER.public}\n${HOST_KEY.public} a comment\n` })
  await assertDistrusted(server, LOGIN, /is revoked in .*revoked, line 2/)
  for (const unreadable of [{}, { revoked: 'SSHKRL\n\0\0\0\0\x01' }]) {
    useHome(t, { ...files, ...unreadable })
    assert.equal((await failureOf(fetchAll(server.urls, { source: LOGIN }))).code, 'ERR_SSH_CONFIG')
  }
})

test('known_hosts may hash names and have patterns', async (t) => {
  const server = await serveSftp(t, FILES)
  const [name, salt] = [`[127.0.0.1]:${server.port}`, Buffer.alloc(20, 7)]
  const hashed = (name) => `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update(name).digest('base64')}`
  for (const hosts of [hashed(name), `other,${name}`, '[127.0.?.*]:*', '127.0.0.1']) {
    useHome(t, { known_hosts: `not a line\r\n${hosts}\t${HOST_KEY.public}\r\n` })
    assert.deepEqual(await fetchAll(server.urls, { source: LOGIN }), FILES)
  }
  for (const hosts of [hashed('other'), '[127.0.0.1]:1', '*,!*127.*', `#${name}`, `@cert-authority ${name}`]) {
    useHome(t, { known_hosts: `${hosts} ${HOST_KEY.public}` })
    await assertDistrusted(server, LOGIN, /is not known/)
  }
})

test("any one of a server's keys is enough, in known_hosts or as hostKey", async (t) => {
  const hostKeys = [HOST_KEY, ECDSA, RSA]
  const server = await serveSftp(t, FILES, { hostKeys })
  for (const key of hostKeys) {
    for (const hostKey of [key.public, key.fingerprint, [OTHER.fingerprint, `host ${key.public}`]]) {
      assert.deepEqual(await fetchAll(server.urls, { source: { ...LOGIN, hostKey } }), FILES)
    }
    useHome(t, { known_hosts: `[127.0.0.1]:${server.port} ${key.public}` })
    assert.deepEqual(await fetchAll(server.urls, { source: LOGIN }), FILES)
  }
})

test('hostKey replaces known_hosts', async (t) => {
  useHome(t, { known_hosts: `* ${HOST_KEY.public}` })
  for (const hostKeys of [[HOST_KEY], [HOST_KEY, ECDSA, RSA]]) {
    const server = await serveSftp(t, FILES, { hostKeys })
    for (const hostKey of [OTHER.public, OTHER.fingerprint]) {
      await assertDistrusted(server, { ...LOGIN, hostKey }, /not the one that was given/)
    }
  }
})

test('a server with only weak algorithms is refused, and they are named', async (t) => {
  for (const algorithms of [{ serverHostKey: ['ssh-rsa'] }, { kex: ['diffie-hellman-group14-sha1'] }]) {
    const server = await serveSftp(t, FILES, { hostKeys: [RSA], algorithms })
    const failure = await failureOf(fetchAll(server.urls, { ...ONE_SOCKET, source: { ...LOGIN, hostKey: RSA.public } }))
    assert.match(failure.message, new RegExp(`only ${Object.values(algorithms)}`))
    assert.deepEqual([server.sockets, server.attempts], [1, []])
  }
})

test('an RSA key signs with SHA-1 only when that is asked for', async (t) => {
  const login = (context) => (context.hashAlgo ? context.reject(['publickey']) : takes.key(RSA)(context))
  const { urls, attempts } = await serveSftp(t, FILES, { login })
  const source = { hostKey: HOST_KEY.public, privateKey: RSA.private }
  assert.equal((await failureOf(fetchAll(urls, { source }))).code, 'ERR_LOGIN')
  assert.ok(attempts.every(({ hashAlgo }) => hashAlgo?.startsWith('sha') && hashAlgo !== 'sha1'))
  assert.deepEqual(await fetchAll(urls, { source: { ...source, algorithms: { userKey: 'ssh-rsa' } } }), FILES)
  const without = await failureOf(fetchAll(urls, { source: { ...source, algorithms: { userKey: '-rsa-*' } } }))
  assert.match(without.message, /A key was not offered, since it would sign with rsa-sha2/)
})

test('~/.ssh/config gives the address, the user and the keys', async (t) => {
  const { port, attempts } = await serveSftp(t, FILES, { login: takes.key(OTHER) })
  useHome(t, {
    config: 'Include conf.d/*\nHost *\n  User nobody\n  Port 1\n',
    'conf.d/work': `Host other localhost\n HostName=127.0.0.1\n port ${port}\n User "the clerk"\n IdentityFile ~/.ssh/%n`,
    localhost: OTHER.private,
    known_hosts: `[127.0.0.1]:${port} ${HOST_KEY.public}`,
  })
  assert.deepEqual(await fetchAll(['sftp://localhost/a'], { source: {} }), { a: 'first' })
  assert.deepEqual(await fetchAll(['sftp://boss@localhost/a'], { source: {} }), { a: 'first' })
  assert.deepEqual(
    attempts.map(({ username }) => username),
    ['the clerk', 'boss'],
  )
})

test("the URL's port comes before the configuration's, and HostKeyAlias names the key", async (t) => {
  const [unused, { urls }] = [await serveSftp(t, FILES), await serveSftp(t, FILES)]
  const config = `Port ${unused.port}\nHostKeyAlias vault\nUserKnownHostsFile ~/.ssh/none ~/.ssh/mine`
  useHome(t, { config, mine: `vault ${HOST_KEY.public}` })
  assert.deepEqual(await fetchAll(urls, { source: LOGIN }), FILES)
  assert.equal(unused.sockets, 0)
})

test('a jump host or a proxy command is never bypassed', async (t) => {
  const server = await serveSftp(t, FILES)
  for (const [config, code] of [
    ['Host 127.*\nProxyJump gate:port', 'ERR_SSH_CONFIG'],
    ['\nproxycommand=false', 'ERR_PROXY'],
    ['Match host 127.0.0.1 user me\nProxyCommand false', 'ERR_PROXY'],
    ['Match final all\nProxyCommand false', 'ERR_PROXY'],
    ['ProxyUseFdpass yes\nProxyCommand false', 'ERR_SSH_CONFIG'],
    ['Match exec "exit 1"\nProxyJump gate', 'ERR_SSH_CONFIG'],
    ['\nHost "open', 'ERR_SSH_CONFIG'],
  ]) {
    useHome(t, { config })
    const failure = await failureOf(fetchAll(server.urls, INSISTING))
    assert.equal(failure.code, code)
    assert.match(failure.message, /config, line 2/)
  }
  assert.equal(server.sockets, 0)
  for (const config of ['Host * !127.0.0.1\nProxyJump gate', 'ProxyCommand none\nHost *\nProxyJump gate']) {
    useHome(t, { config })
    assert.deepEqual(await fetchAll(server.urls), FILES)
  }
})

test('a server that is silent, or speaks no SSH or no SFTP, fails clearly', async (t) => {
  for (const [script, message] of [
    [{ greet: () => {} }, /no answer within 1000 ms/],
    [{ greet: (socket) => socket.write('<html>'.repeat(5000)) }, /does not speak SSH 2/],
    [{ start: (_, reject) => reject() }, /offers SSH, but not SFTP/],
    [{ start: (accept) => accept().write('Welcome to the server\n') }, /not SFTP, such as a login script/],
  ]) {
    const { urls } = await serveSftp(t, FILES, script)
    const source = { ...TRUSTING, connectTimeout: script.start ? undefined : 1000 }
    assert.match((await failureOf(fetchAll(urls, { source }))).message, message)
  }
})
