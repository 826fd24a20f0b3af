'use strict'

const assert = require('node:assert/strict')
const { generateKeyPairSync } = require('node:crypto')
const { test } = require('node:test')
const { utils } = require('ssh2')
const { sftp } = require('../..')
const { useHome } = require('../support/ssh-home.js')
const ssh = require('../support/ssh-server.js')
const { range, sleep, until } = require('../support/util.js')

const { HOST_KEY, LOGIN, TRUSTING, failureOf, fetchAll, isSignedBy, makeKey, serveSftp, startAgent, takes } = ssh
const FILES = Object.fromEntries(range(20).map((index) => [`f${index}`, `file ${index}`]))
const [KEY, OTHER, LOCKED] = [makeKey(), makeKey(), makeKey('ed25519', 'open sesame')]
const NO_PASSWORD = { user: 'me', hostKey: HOST_KEY.public }
const HIDDEN = { prompt: 'Password: ', echo: false }
/** Everything that could make a run ask again. */
const INSISTING = { max: 16, retries: 3, stopOnError: false }

const methods = ({ attempts }) => attempts.map(({ method }) => method)

test('the login is that of the URL, the options or netrc', async (t) => {
  const netrc = useHome(t).write('netrc', 'machine 127.0.0.1 login third password from-netrc')
  for (const [inUrl, source, expected] of [
    ['', LOGIN, 'me hunter2'],
    ['a%40b:p%3A%20%C3%A9@', LOGIN, 'a@b p: é'],
    ['me@', { password: 'hunter2' }, 'me hunter2'],
    ['', { netrc }, 'third from-netrc'],
    ['other@', LOGIN, 'other undefined'],
  ]) {
    const { url, attempts } = await serveSftp(t, FILES, { login: (context) => context.accept() })
    await fetchAll([url('f0').replace('//', `//${inUrl}`)], { source: { ...source, hostKey: HOST_KEY.public } })
    assert.deepEqual(
      attempts.map(({ username, password }) => `${username} ${password}`),
      [expected],
    )
  }
})

for (const type of ['ed25519', 'ecdsa', 'rsa']) {
  test(`an ${type} key is taken from privateKey, or from its usual file`, async (t) => {
    const key = makeKey(type)
    const { urls } = await serveSftp(t, FILES, { login: takes.key(key) })
    assert.deepEqual(await fetchAll(urls, { source: { ...NO_PASSWORD, privateKey: Buffer.from(key.private) } }), FILES)
    useHome(t, { id_ed25519: OTHER.private, [`id_${type}`]: key.private })
    assert.deepEqual(await fetchAll(urls, { source: NO_PASSWORD }), FILES)
  })
}

test('a key may be in PEM, encrypted or not', async (t) => {
  const encryption = { cipher: 'aes-128-cbc', passphrase: 'open sesame' }
  for (const [kind, options, own] of [
    ['rsa', { modulusLength: 2048 }, 'pkcs1'],
    ['ec', { namedCurve: 'P-256' }, 'sec1'],
  ]) {
    const pair = generateKeyPairSync(kind, options)
    const pem = (type, rest) => pair.privateKey.export({ format: 'pem', type, ...rest })
    const { urls } = await serveSftp(t, { a: 'a' }, { login: takes.key({ parsed: utils.parseKey(pem(own)) }) })
    for (const privateKey of [pem(own), pem('pkcs8'), pem(own, encryption), pem('pkcs8', encryption)]) {
      const source = { ...NO_PASSWORD, privateKey, passphrase: encryption.passphrase }
      if (kind === 'ec' && privateKey.includes('DEK-Info')) assert.throws(() => sftp(source), /Convert it with/)
      else assert.deepEqual(await fetchAll(urls, { source }), { a: 'a' })
    }
  }
})

test('with privateKey, no other key is offered', async (t) => {
  useHome(t, { id_ed25519: KEY.private }, await startAgent(t, [KEY]))
  const server = await serveSftp(t, FILES, { login: takes.key(KEY) })
  const failure = await failureOf(fetchAll(server.urls, { source: { ...NO_PASSWORD, privateKey: OTHER.private } }))
  assert.match(failure.message, /refused the login of me with 1 key\. It takes publickey/)
  assert.deepEqual(methods(server), ['publickey'])
})

test('a passphrase opens privateKey and the usual files', async (t) => {
  const { urls } = await serveSftp(t, FILES, { login: takes.key(LOCKED) })
  const source = { ...NO_PASSWORD, passphrase: 'open sesame' }
  assert.deepEqual(await fetchAll(urls, { source: { ...source, privateKey: LOCKED.private } }), FILES)
  useHome(t, { id_ed25519: LOCKED.private })
  assert.deepEqual(await fetchAll(urls, { source }), FILES)
  for (const [passphrase, reason] of [
    [undefined, /id_ed25519 is encrypted, and no passphrase/],
    [LOGIN.password, /id_ed25519 cannot be decrypted/],
  ]) {
    const failure = await failureOf(fetchAll(urls, { source: { ...NO_PASSWORD, passphrase } }))
    assert.equal(failure.code, 'ERR_LOGIN')
    assert.match(failure.message, reason)
  }
})

test("the agent's keys are used, also for a file that cannot be opened", async (t) => {
  const agent = await startAgent(t, [OTHER, KEY, LOCKED])
  useHome(t, {}, agent)
  const first = await serveSftp(t, FILES, { login: takes.key(KEY) })
  assert.deepEqual(await fetchAll(first.urls, { source: NO_PASSWORD }), FILES)

  useHome(t, { id_ed25519: LOCKED.private }, agent)
  const second = await serveSftp(t, FILES, { login: takes.key(LOCKED) })
  assert.deepEqual(await fetchAll(second.urls, { source: NO_PASSWORD }), FILES)
  assert.ok(second.attempts.every(({ key }) => key.data.equals(LOCKED.parsed.getPublicSSH())))
})

test('an agent that will not sign is named, and the next way in is tried', async (t) => {
  const netrc = useHome(t, {}, await startAgent(t, [KEY], { signs: false })).write('netrc', 'default password hunter2')
  const login = (context) =>
    isSignedBy(KEY, context) || context.password ? context.accept() : context.reject(['publickey', 'password'])
  const { urls } = await serveSftp(t, FILES, { login })
  const source = { ...NO_PASSWORD, connectTimeout: 5000 }
  assert.match((await failureOf(fetchAll(urls, { source }))).message, /agent refused to sign/)
  assert.deepEqual(await fetchAll(urls, { source: { ...source, netrc } }), FILES)
})

test('IdentitiesOnly and IdentityAgent limit the keys that are offered', async (t) => {
  const agent = await startAgent(t, [OTHER, KEY])
  const { urls } = await serveSftp(t, FILES, { login: takes.key(KEY) })
  for (const config of ['IdentitiesOnly yes', 'IdentityAgent none']) {
    useHome(t, { config }, agent)
    assert.equal((await failureOf(fetchAll(urls, { source: NO_PASSWORD }))).code, 'ERR_LOGIN')
  }
  useHome(t, { config: 'IdentitiesOnly yes\nIdentityFile ~/.ssh/work.pub', 'work.pub': KEY.public }, agent)
  assert.deepEqual(await fetchAll(urls, { source: NO_PASSWORD }), FILES)
})

test('the password answers a hidden question, and no other', async (t) => {
  const { urls } = await serveSftp(t, FILES, { login: takes.answers([HIDDEN], [LOGIN.password]) })
  assert.deepEqual(await fetchAll(urls), FILES)

  const code = { prompt: 'Code: ', echo: false }
  for (const rounds of [[[{ ...code, echo: true }]], [[code, HIDDEN]], [[HIDDEN], [code]]]) {
    const given = []
    const ask = (context, [prompts, ...later]) =>
      context.prompt(prompts, (answers) => {
        if (!Array.isArray(answers)) return
        given.push(...answers)
        later.length > 0 ? ask(context, later) : context.accept()
      })
    const login = (context) => (context.prompt ? ask(context, rounds) : context.reject(['keyboard-interactive']))
    const server = await serveSftp(t, FILES, { login })
    assert.match((await failureOf(fetchAll(server.urls, INSISTING))).message, /It asked "Code:"/)
    assert.deepEqual(given, rounds.length > 1 ? [LOGIN.password] : [])
  }
})

test('a password that has been accepted is not given as the second factor', async (t) => {
  const given = []
  const login = (context) => {
    if (!context.prompt) return context.reject(['keyboard-interactive'], true)
    context.prompt([{ prompt: 'Code: ', echo: false }], (answers) => {
      if (!Array.isArray(answers)) return
      given.push(...answers)
      context.reject(['keyboard-interactive'])
    })
  }
  const { urls } = await serveSftp(t, FILES, { login })
  assert.match((await failureOf(fetchAll(urls, INSISTING))).message, /It asked "Code:"/)
  assert.deepEqual(given, [])
})

test('a server may want both a key and a password', async (t) => {
  const login = (context, client) => {
    if (client.hasKey) return takes.password(context)
    client.hasKey = isSignedBy(KEY, context)
    context.reject([client.hasKey ? 'password' : 'publickey'], client.hasKey)
  }
  const { urls } = await serveSftp(t, FILES, { login })
  assert.deepEqual(await fetchAll(urls, { source: { ...TRUSTING, privateKey: KEY.private } }), FILES)
  useHome(t, { id_ed25519: KEY.private })
  assert.deepEqual(await fetchAll(urls), FILES)
  assert.match((await failureOf(fetchAll(urls, { source: NO_PASSWORD }))).message, /further proof\. It takes password/)
})

for (const [name, login] of Object.entries({
  'a refusal': (context) => context.reject(['password', 'keyboard-interactive', 'publickey']),
  'a goodbye': (_, client) => client.end(),
  'a hang-up': (_, client) => client._sock.destroy(),
  silence: () => {},
})) {
  test(`a password that meets ${name} is sent once`, async (t) => {
    useHome(t, { id_ed25519: KEY.private })
    const server = await serveSftp(t, FILES, { login })
    const source = { ...TRUSTING, connectTimeout: name === 'silence' ? 1500 : undefined }
    const failure = await failureOf(fetchAll(server.urls, { ...INSISTING, source }))
    assert.deepEqual(methods(server), ['password'])
    assert.equal(failure.code, 'ERR_LOGIN')
  })
}

test('a refused password is not sent again because another socket failed in a way that is retried', async (t) => {
  const greet = (socket, usual) => (server.sockets === 2 ? sleep(500).then(() => socket.destroy()) : usual())
  const server = await serveSftp(t, FILES, { greet, login: (context) => context.reject(['password']) })
  const failure = await failureOf(fetchAll(server.urls, INSISTING))
  assert.deepEqual(methods(server), ['password'])
  assert.equal(failure.code, 'ERR_LOGIN')
})

test('an unanswered password is not sent again by a session that began to open later', async (t) => {
  const server = await serveSftp(t, FILES, { login: () => {} })
  async function* list() {
    yield server.urls[0]
    await until(() => server.attempts.length > 0)
    await sleep(500)
    yield* server.urls.slice(1)
  }
  const failure = await failureOf(fetchAll(list(), { ...INSISTING, source: { ...TRUSTING, connectTimeout: 1500 } }))
  assert.deepEqual(methods(server), ['password'])
  assert.equal(failure.code, 'ERR_LOGIN')
})

test('a key that goes unanswered once is tried again, since it locks no account', async (t) => {
  const login = (context) => server.attempts.length > 1 && takes.key(KEY)(context)
  const server = await serveSftp(t, FILES, { login })
  async function* list() {
    yield server.urls[0]
    await until(() => server.attempts.length > 0)
    yield* server.urls.slice(1)
  }
  const source = { ...NO_PASSWORD, privateKey: KEY.private, connectTimeout: 1500 }
  assert.deepEqual(await fetchAll(list(), { ...INSISTING, source }), FILES)
})

test("a mirror on another server gets its own login from netrc, and nothing of the options'", async (t) => {
  const netrc = useHome(t).write('netrc', 'machine 127.0.0.1 login guest password from-netrc')
  const login = (context) => context.accept()
  const [own, mirror] = [await serveSftp(t, {}), await serveSftp(t, FILES, { login })]
  const item = { url: own.url('f0'), mirrors: [mirror.url('f0')], path: 'f0' }
  assert.deepEqual(await fetchAll([item], { source: { ...TRUSTING, netrc } }), { f0: FILES.f0 })
  assert.deepEqual(
    mirror.attempts.map(({ username, password }) => `${username} ${password}`),
    ['guest from-netrc'],
  )
})

test('later sessions offer only what worked', async (t) => {
  useHome(t, { id_ed25519: OTHER.private, id_rsa: KEY.private })
  const server = await serveSftp(t, FILES, { login: takes.key(KEY), limits: { handles: 1 } })
  assert.deepEqual(await fetchAll(Array(10).fill(server.urls).flat(), { max: 3, source: NO_PASSWORD }), FILES)
  assert.ok(server.sockets > 1)
  assert.equal(server.attempts.filter((attempt) => !isSignedBy(KEY, attempt)).length, 1)
})

test('a password that stops working in a run is refused once', async (t) => {
  const login = (context) => (server.attempts.length === 1 ? context.accept() : context.reject(['password']))
  const OPEN = ({ path }, usual) => (path === 'f5' ? server.hangUp() : usual())
  const server = await serveSftp(t, FILES, { login, on: { OPEN } })
  const failure = await failureOf(fetchAll(server.urls, { ...INSISTING, max: 1 }))
  assert.equal(failure.code, 'ERR_LOGIN')
  assert.deepEqual(methods(server), ['password', 'password'])
})

test('a login that is refused while another session works is a limit, and is not tried again', async (t) => {
  const login = (context) => (server.attempts.length === 1 ? context.accept() : context.reject(['password']))
  const READ = (_, usual) => sleep(20).then(() => usual())
  const server = await serveSftp(t, FILES, { login, limits: { handles: 1 }, on: { READ } })
  assert.deepEqual(await fetchAll(server.urls, { max: 8 }), FILES)
  assert.deepEqual(methods(server), ['password', 'password'])
})

test('wrong options are refused, and not shown', () => {
  for (const [options, message] of [
    [{ privateKey: KEY.public }, /`privateKey` is a public key/],
    [{ privateKey: '~/.ssh/hunter2' }, /`privateKey` holds no private key/],
    [{ privateKey: LOCKED.private }, /`privateKey` is encrypted/],
    [{ privateKey: LOCKED.private, passphrase: 'hunter2' }, /`privateKey` cannot be decrypted/],
    [{ passphrase: ['hunter2'] }, /passphrase/],
    [{ hostKey: [] }, /hostKey/],
    [{ hostKey: '' }, /hostKey/],
    [{ hostKey: 'SHA256:short' }, /hostKey/],
    [{ hostKey: `@revoked host ${KEY.public}` }, /hostKey/],
    [{ ca: 'text' }, /ca/],
  ]) {
    const isRight = (error) => error instanceof TypeError && message.test(error) && !/hunter2/.test(error)
    assert.throws(() => sftp(options), isRight)
  }
})
