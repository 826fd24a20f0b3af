'use strict'

// Hosts that have no key on record.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { useHome } = require('../support/ssh-home.js')
const { HOST_KEY, LOGIN, failureOf, fetchAll, makeKey, serveSftp } = require('../support/ssh-server.js')
const { sleep } = require('../support/util.js')

const FILES = { a: 'first', b: 'second' }
const OTHER = makeKey()
const ACCEPT_NEW = 'StrictHostKeyChecking accept-new'
const NEVER_ASKED = { ...LOGIN, confirmHostKey: () => assert.fail('it was asked') }

function knownHosts(home) {
  const file = path.join(home, '.ssh', 'known_hosts')
  return fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : undefined
}

test('one question serves all sockets and users, takes its time, and a yes is recorded', async (t) => {
  const [{ home }, { urls, port }, asked] = [useHome(t), await serveSftp(t, FILES), []]
  const confirmHostKey = (key) => sleep(1200, asked.push(key) > 0)
  const list = [urls[0], urls[1].replace('//', `//you:${LOGIN.password}@`)]
  const source = { ...LOGIN, confirmHostKey, connectTimeout: 1000, stallTimeout: 1000 }
  assert.deepEqual(await fetchAll(list, { source, max: 8, giveUpAfter: 500 }), FILES)
  assert.deepEqual(asked, [{ host: '127.0.0.1', port, type: 'ssh-ed25519', fingerprint: HOST_KEY.fingerprint }])
  assert.equal(knownHosts(home), `[127.0.0.1]:${port} ${HOST_KEY.public.trim()}\n`)
  assert.deepEqual(await fetchAll(urls, { source: NEVER_ASKED }), FILES)
})

test('anything but true is a no, and what the function throws is the cause', async (t) => {
  const [{ home }, server, thrown] = [useHome(t), await serveSftp(t, FILES), new Error('No screen')]
  for (const answer of [false, 'no', undefined]) {
    const failure = await failureOf(fetchAll(server.urls, { source: { ...LOGIN, confirmHostKey: () => answer } }))
    assert.match(failure.message, /is not known/)
  }
  const source = { ...LOGIN, confirmHostKey: () => Promise.reject(thrown) }
  const { code, cause } = await failureOf(fetchAll(server.urls, { source }))
  assert.deepEqual([code, cause, server.attempts, knownHosts(home)], ['ERR_HOST_KEY', thrown, [], undefined])
})

test('accept-new adds a line of its own, unasked', async (t) => {
  const [{ home }, { urls, port }] = [
    useHome(t, { config: ACCEPT_NEW, known_hosts: '# mine' }),
    await serveSftp(t, FILES),
  ]
  await Promise.all([1, 2].map(() => fetchAll(urls, { source: NEVER_ASKED, max: 4 })))
  assert.equal(knownHosts(home), `# mine\n[127.0.0.1]:${port} ${HOST_KEY.public.trim()}\n`)
})

test('nothing is asked or added for a changed, revoked or pinned key, or where the settings forbid it', async (t) => {
  const server = await serveSftp(t, FILES)
  const name = `[127.0.0.1]:${server.port}`
  for (const [files, message, options] of [
    [{ known_hosts: `${name} ${OTHER.public}` }, /has changed/],
    [{ known_hosts: `${name} ${OTHER.public}`, config: ACCEPT_NEW }, /has changed/],
    [{ known_hosts: `@revoked * ${HOST_KEY.public}`, config: ACCEPT_NEW }, /is revoked/],
    [{ config: ACCEPT_NEW }, /not the one that was given/, { hostKey: OTHER.public }],
    [{ config: 'StrictHostKeyChecking yes' }, /is not known/],
    [{ config: 'BatchMode yes' }, /is not known/],
    [{ config: `Match exec x\nStrictHostKeyChecking yes\nHost *\n${ACCEPT_NEW}` }, /is not known/],
    [{ config: `HostKeyAlias bank,*\n${ACCEPT_NEW}` }, /is not known/],
    [{ config: `UserKnownHostsFile ~/no/such/folder\n${ACCEPT_NEW}` }, /Cannot add to .*folder/],
  ]) {
    const { home } = useHome(t, files)
    assert.match((await failureOf(fetchAll(server.urls, { source: { ...NEVER_ASKED, ...options } }))).message, message)
    assert.equal(knownHosts(home), files.known_hosts)
  }
  assert.deepEqual(server.attempts, [])
})

test('a key or a revocation that is recorded while the host is first met is heeded', async (t) => {
  for (const config of [ACCEPT_NEW, '']) {
    for (const [file, line, message] of [
      ['known_hosts', `* ${OTHER.public}`, /has changed/],
      ['known_hosts2', `* ${OTHER.public}`, /has changed/],
      ['known_hosts', `@revoked * ${HOST_KEY.public}`, /is revoked/],
    ]) {
      const { home, write } = useHome(t, { config })
      const server = await serveSftp(t, FILES, { greet: (_, usual) => write(file, line) && usual() })
      const failure = await failureOf(fetchAll(server.urls, { source: { ...LOGIN, confirmHostKey: () => true } }))
      assert.match(failure.message, message)
      assert.deepEqual([failure.code, server.attempts], ['ERR_HOST_KEY', []])
      assert.equal(knownHosts(home), file === 'known_hosts' ? line : undefined)
    }
  }
})

test("a URL's user or host chooses no folder and no pattern", async (t) => {
  const { port } = await serveSftp(t, FILES)
  for (const line of ['UserKnownHostsFile ~/.ssh/%n/%r', 'Include %n/%r']) {
    const { home } = useHome(t, { config: `HostName 127.0.0.1\n${ACCEPT_NEW}\n${line}`, 'host/me': '' })
    for (const login of ['..%2F..%2Foutside@host', '..@host', '*@host', 'outside@..']) {
      const failure = await failureOf(fetchAll([`sftp://${login}:${port}/a`], { source: {} }))
      assert.match(failure.message, /line 3: %[nr] takes only a (host|user) of letters/, login)
    }
    assert.deepEqual(fs.readdirSync(home), ['.ssh'])
    assert.deepEqual(await fetchAll([`sftp://me@host:${port}/a`], { source: LOGIN }), { a: 'first' })
  }
})

test('a yes is for the key that was shown, and no other', async (t) => {
  useHome(t)
  const impostor = await serveSftp(t, FILES, { hostKeys: [OTHER] })
  let isAnswered = false
  const greet = (socket, usual) => (isAnswered ? impostor.server.emit('connection', socket) : usual())
  const { urls } = await serveSftp(t, FILES, { greet })
  const confirmHostKey = () => {
    isAnswered = true
    return true
  }
  assert.match((await failureOf(fetchAll(urls, { source: { ...LOGIN, confirmHostKey } }))).message, /has changed/)
  assert.deepEqual(impostor.attempts, [])
})
