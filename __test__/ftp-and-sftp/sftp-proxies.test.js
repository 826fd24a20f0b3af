'use strict'

// Jump hosts and ProxyCommand.

const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { createPool, sftp } = require('../..')
const { jsonLines } = require('../support/cli.js')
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
const { ROOT, runScript, tempDir, until } = require('../support/util.js')

const FILES = { a: 'first', b: 'second' }
const [GATE_KEY, USER_KEY] = [makeKey(), makeKey()]
const NO_WAITING = { giveUpAfter: 0 }

describe('a jump host', () => {
  async function setUp(t, script) {
    const gate = await serveSftp(t, {}, { hostKeys: [GATE_KEY], login: takes.key(USER_KEY), forwards: true, ...script })
    const source = { ...TRUSTING, jump: `guard@127.0.0.1:${gate.port}`, jumpHostKey: GATE_KEY.fingerprint }
    return { gate, source, server: await serveSftp(t, FILES), ...useHome(t, { id_ed25519: USER_KEY.private }) }
  }

  test('has one login for all the servers behind it, which ends with the run', async (t) => {
    const { gate, source, server, write } = await setUp(t)
    const other = await serveSftp(t, { c: 'third' })
    write('config', 'Host inner\nHostName only.the.gate.knows')
    const urls = [...server.urls, ...other.urls].map((url) => url.replace('127.0.0.1', 'inner'))
    assert.deepEqual(await fetchAll(urls, { source, max: 4 }), { ...FILES, c: 'third' })
    assert.deepEqual(new Set(gate.forwarded), new Set([server, other].map(({ port }) => `only.the.gate.knows:${port}`)))
    assert.deepEqual([gate.sockets, gate.attempts.map(({ username }) => username)], [1, ['guard']])
    await until(() => gate.open.size === 0)
  })

  test('is logged in to again once it is lost, and left when the pool is idle', async (t) => {
    const { gate, source, server } = await setUp(t)
    const pool = createPool(sftp(source), 2, { retries: 1, idleTimeout: 300 })
    t.after(() => pool.close())
    assert.equal(String(await pool.download(server.url('a'))), 'first')
    gate.hangUp()
    assert.equal(String(await pool.download(server.url('b'))), 'second')
    assert.equal(gate.sockets, 2)
    await until(() => gate.open.size === 0)
  })

  test('that has gone silent is replaced, though a socket still holds it', async (t) => {
    const { gate, source, server } = await setUp(t)
    const other = await serveSftp(t, FILES)
    const pool = createPool(sftp({ ...source, connectTimeout: 2000 }), 2)
    t.after(() => pool.close())
    await pool.download(server.url('a'))
    for (const socket of gate.open) socket.pause()
    assert.equal(String(await pool.download(other.url('b'))), 'second')
    assert.equal(gate.sockets, 2)
  })

  test('is not trusted for the pin of the server, nor the server for its pin', async (t) => {
    const { gate, source, server } = await setUp(t)
    const both = [HOST_KEY.public, GATE_KEY.public]
    const atGate = await failureOf(
      fetchAll(server.urls, { source: { ...source, hostKey: both, jumpHostKey: undefined } }),
    )
    assert.equal(atGate.code, 'ERR_HOST_KEY')
    assert.match(atGate.message, /^At the jump host 127.0.0.1: .* is not known/)
    assert.deepEqual(gate.attempts, [])
    const behind = await failureOf(
      fetchAll(server.urls, { source: { ...source, hostKey: undefined, jumpHostKey: both } }),
    )
    assert.match(behind.message, /^The host key .* is not known/)
    await until(() => gate.open.size === 0)
  })

  test("never gets the server's user or password, but one of its own", async (t) => {
    const { gate, source, server, write } = await setUp(t, { login: takes.password })
    const netrc = write('netrc', `default login me password ${LOGIN.password}`)
    const refused = await failureOf(
      fetchAll(server.urls, { source: { ...source, netrc, jump: `127.0.0.1:${gate.port}` } }),
    )
    assert.equal(refused.code, 'ERR_LOGIN')
    assert.ok(gate.attempts.every(({ method, username }) => method !== 'password' && username !== LOGIN.user))

    const asked = []
    const askPassword = (account) => asked.push(account) && LOGIN.password
    assert.deepEqual(await fetchAll(server.urls, { source: { ...source, askPassword } }), FILES)
    assert.deepEqual(asked, [{ scheme: 'sftp', host: '127.0.0.1', port: gate.port, user: 'guard' }])

    write('netrc', `machine 127.0.0.1 login guard password ${LOGIN.password}`)
    assert.deepEqual(await fetchAll(server.urls, { source: { ...source, netrc } }), FILES)
  })

  test('is not sent a password again that it has refused, for any server behind it', async (t) => {
    let logins = 0
    const login = (context) =>
      context.method === 'password' && ++logins === 1 ? context.accept() : context.reject(['password'])
    const { gate, source, server } = await setUp(t, { login })
    const pool = createPool(sftp({ ...source, askPassword: () => 'good once' }), 1, { idleTimeout: 50 })
    t.after(() => pool.close())
    await pool.download(server.url('a'))
    for (const other of [await serveSftp(t, FILES), await serveSftp(t, FILES), await serveSftp(t, FILES)]) {
      await until(() => gate.open.size === 0)
      assert.equal((await failureOf(pool.download(other.url('a')))).code, 'ERR_LOGIN')
    }
    assert.equal(logins, 2)
  })

  test('has one login for all the tries of a server that is down, which ends with the run', async (t) => {
    const { gate, source, server } = await setUp(t)
    server.stop()
    assert.match((await failureOf(fetchAll(server.urls, { source, retries: 2 }))).message, /cannot connect/)
    assert.deepEqual([gate.sockets, gate.forwarded.length > 1], [1, true])
    await until(() => gate.open.size === 0)
  })

  test('a forward that comes too late is closed, and one that never comes holds nothing', async (t) => {
    const waiting = []
    function login(context, client) {
      client.on('tcpip', (accept) => waiting.push(accept))
      context.accept()
    }
    const { gate, source, server } = await setUp(t, { login, forwards: false })
    const pool = createPool(sftp({ ...source, connectTimeout: 1000 }), 1, { retries: 1 })
    t.after(() => pool.close())
    const failure = failureOf(pool.download(server.url('a')))
    await until(() => waiting.length === 2)
    let isClosed = false
    waiting[0]()
      .resume()
      .on('close', () => {
        isClosed = true
      })
    await until(() => isClosed)
    assert.equal(gate.open.size, 1)
    await failure
    await pool.close()
    await until(() => gate.open.size === 0)
  })

  test('takes privateKey, and stays logged in while the user is asked about the server', async (t) => {
    const { gate, source, server } = await setUp(t)
    useHome(t)
    const asking = { ...source, privateKey: USER_KEY.private, hostKey: undefined, confirmHostKey: () => true }
    assert.deepEqual(await fetchAll(server.urls, { source: asking }), FILES)
    assert.equal(gate.sockets, 1)
  })

  test('the option comes before the configuration, and none goes directly', async (t) => {
    const { gate, source, server, write } = await setUp(t)
    write('config', 'Match user me\nProxyCommand false')
    for (const jump of [`ssh://guard@127.0.0.1:${gate.port}`, 'none']) {
      assert.deepEqual(await fetchAll(server.urls, { source: { ...source, jump } }), FILES)
      assert.equal(gate.sockets, 1)
    }
  })

  test('a loop is an error that names the line', async (t) => {
    for (const config of [
      'Host *\nProxyJump gate',
      'Host 127.0.0.1 two\nProxyJump one,last\nHost one\nProxyJump two',
      'Host *\nProxyJump x%n',
    ]) {
      useHome(t, { config: `${config}\nHost *\nHostName 127.0.0.1` })
      const failure = await failureOf(fetchAll(['sftp://127.0.0.1:1/a']))
      assert.equal(failure.code, 'ERR_SSH_CONFIG')
      assert.match(failure.message, /config, line \d: the jump hosts form a loop/)
    }
  })

  test('a list that is none is refused, and not shown', () => {
    for (const jump of ['', 'a,,b', 'a:0', 'a:b', '-oProxyCommand=x', '@a', '[::1', 'me:hunter2@a', 'a b']) {
      assert.throws(() => sftp({ jump }), { name: 'TypeError', message: /^`jump` must be \[user@\]host[^2]*$/ }, jump)
    }
    assert.throws(() => sftp({ jumpHostKey: 'x' }), /`jumpHostKey` is neither/)
  })
})

describe('ProxyCommand', { skip: process.platform === 'win32' }, () => {
  function useCommand(t, words, before = '') {
    const log = path.join(tempDir(t), 'log')
    const pipe = `'${process.execPath}' '${path.join(ROOT, '__test__/support/pipe-to-port.js')}' %p ${log}`
    const file = useHome(t).write('config', `${before}\nProxyCommand ${pipe} ${words}`)
    return { file, log, runs: () => (fs.existsSync(log) ? jsonLines(fs.readFileSync(log, 'utf8')) : []) }
  }
  /** A process that has ended and is not reaped still takes a signal. */
  const assertGone = ({ pid }) => assert.throws(() => process.kill(pid, 0), { code: 'ESRCH' })

  test('gets its tokens, is read by a shell, and is gone when the run ends', async (t) => {
    const { port } = await serveSftp(t, FILES)
    const { runs } = useCommand(t, `%h %n "%r and" 100%% $((1+1)) \${UNSET_NAME:-x} # note`, 'HostName %h.inner')
    assert.deepEqual(await fetchAll([`sftp://files:${port}/a`]), { a: 'first' })
    assert.deepEqual(runs()[0].words, ['files.inner', 'files', 'me and', '100%', '2', 'x'])
    runs().forEach(assertGone)
  })

  test('one that will not end is killed, also after a failure', async (t) => {
    const { urls } = await serveSftp(t, FILES)
    const { runs } = useCommand(t, 'stubborn')
    assert.deepEqual(await fetchAll(urls), FILES)
    assert.equal((await failureOf(fetchAll(urls, { source: LOGIN }))).code, 'ERR_HOST_KEY')
    assert.equal(runs().length, 2)
    runs().forEach(assertGone)
  })

  test('is ended by an abort while it connects', async (t) => {
    const server = await serveSftp(t, FILES, { greet: (socket) => socket.resume() })
    const [{ runs }, controller] = [useCommand(t, 'stubborn'), new AbortController()]
    const run = failureOf(fetchAll(server.urls, { signal: controller.signal }))
    await until(() => server.sockets === 1)
    controller.abort()
    assert.equal((await run).name, 'AbortError')
    await until(() => !fs.existsSync(`/proc/${runs()[0].pid}`))
  })

  test('one that will not end does not outlive a process that exits after an abort', async (t) => {
    const server = await serveSftp(t, FILES, { greet: (socket) => socket.resume() })
    const { runs, log } = useCommand(t, 'stubborn')
    await runScript(`const controller = new AbortController()
      setInterval(() => require('node:fs').existsSync('${log}') && setTimeout(() => controller.abort(), 200), 20).unref()
      pooledDownload(pooledDownload.sftp(), () => {}, ['${server.url('a')}'], 1, { signal: controller.signal }).catch(() => {})`)
    // An orphan is not reaped everywhere.
    const state = () => spawnSync('ps', ['-o', 'state=', '-p', runs()[0].pid], { encoding: 'utf8' }).stdout
    await until(() => /^Z?\s*$/.test(state()))
  })

  test('an asked password does not go to the same address by another way', async (t) => {
    const [one, two, asked] = [await serveSftp(t, FILES), await serveSftp(t, FILES), []]
    const { file } = useCommand(t, '')
    const command = fs.readFileSync(file, 'utf8')
    const sections = [one, two].map(({ port }) => `Host at${port}${command.replace('%p', port)}`)
    fs.writeFileSync(file, ['HostName localhost', ...sections].join('\n'))
    const source = { hostKey: HOST_KEY.public, askPassword: ({ via }) => asked.push(via) && LOGIN.password }
    assert.deepEqual(await fetchAll([`sftp://at${one.port}/a`, `sftp://at${two.port}/b`], { source }), FILES)
    assert.equal(new Set(asked).size, 2)
    assert.match(asked[0], /^ProxyCommand [\da-f]{16}$/)
  })

  test("a URL's host or user never becomes syntax or an option", async (t) => {
    const { port } = await serveSftp(t, FILES)
    const { runs } = useCommand(t, '%h %r')
    const users = ['a b', 'a;b', '$(id)', '`id`', "a'b", 'a\nb', '-oX', '@file', 'a*', '~'].map(encodeURIComponent)
    const hosts = ['a;b', '$(id)', '`id`', "a'b", '-oX', 'a&b', 'a*', 'a,b']
    for (const login of [...users.map((user) => `${user}@host`), ...hosts]) {
      const failure = await failureOf(fetchAll([`sftp://${login}:${port}/a`]))
      assert.match(failure.message, /line 2: %[hr] takes only a (host|user) of letters/, login)
    }
    assert.deepEqual(runs(), [])
    useCommand(t, '%h')
    assert.deepEqual(await fetchAll([`sftp://DOM%5Cme:${LOGIN.password}@[::1]:${port}/a`]), { a: 'first' })
  })

  test('what it says explains a failure, and stays text', async (t) => {
    for (const [command, code, message] of [
      ['no-such-program-here %h', 'ERR_PROXY', /line 1 failed \(exit status: 127\) and said ".*no-such-program-here/],
      [
        `sh -c 'printf "token \\033[2Jexpired" >&2; exit 3'`,
        'ERR_PROXY',
        /status: 3\) and said "token {2}\[2Jexpired"/,
      ],
      [
        `sh -c 'echo Log in first >&2; exec sleep 30'`,
        'ERR_CONNECTION_FAILED',
        /no answer within .*said "Log in first"/,
      ],
    ]) {
      useHome(t, { config: `ProxyCommand ${command}` })
      const source = { ...TRUSTING, connectTimeout: code === 'ERR_PROXY' ? undefined : 1000 }
      const failure = await failureOf(fetchAll(['sftp://127.0.0.1:1/a'], { ...NO_WAITING, source }))
      assert.match(failure.message, message)
      if (code === 'ERR_PROXY') assert.equal(failure.code, code)
    }
  })

  test('is not run from a file that others can write to', async (t) => {
    const { file, runs } = useCommand(t, '')
    fs.chmodSync(file, 0o666)
    assert.match((await failureOf(fetchAll(['sftp://127.0.0.1:1/a']))).message, /others can write/)
    assert.deepEqual(runs(), [])
  })
})
