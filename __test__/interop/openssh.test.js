'use strict'

// What only OpenSSH's own server, agent and key files can show.

const assert = require('node:assert/strict')
const { execFileSync, spawn } = require('node:child_process')
const fs = require('node:fs')
const net = require('node:net')
const path = require('node:path')
const { test } = require('node:test')
const { pooledDownload, sftp, toDirectory } = require('../..')
const { LONG_AGO } = require('../support/conformance/site.js')
const { makeKeyFile, startSshd } = require('../support/daemons/index.js')
const { startRelay } = require('../support/relay.js')
const { useHome } = require('../support/ssh-home.js')
const { failureOf } = require('../support/ssh-server.js')
const { assertFolder, bytesOf, filesIn, folderWith, range, runScript, tempDir, until } = require('../support/util.js')

const MIB = 2 ** 20
const ONE = { a: 'first' }
const MANY = Object.fromEntries(range(300).map((index) => [`${index}.bin`, bytesOf(index, index * 211)]))

async function setUp(t, files, serverOptions) {
  const [root, sshd] = [folderWith(t, files), await startSshd(serverOptions)]
  t.after(sshd.stop)
  // A file that has just changed is neither split nor resumed.
  for (const name of Object.keys(files)) fs.utimesSync(`${root}/${name}`, LONG_AGO, LONG_AGO)
  const trusting = { hostKey: sshd.hostKey }
  const usual = { ...trusting, privateKey: sshd.login.privateKey }
  const folder = [{ url: `${sshd.url}${root}/`, recursive: true }]
  async function mirror(source = usual, { max = 1, out = tempDir(t), ...options } = {}) {
    await pooledDownload(typeof source === 'function' ? source : sftp(source), toDirectory(out), folder, max, options)
    return out
  }
  return { root, sshd, trusting, usual, mirror }
}

async function startAgent(t) {
  const socket = path.join(tempDir(t), 'agent')
  const agent = spawn('ssh-agent', ['-D', '-a', socket], { stdio: 'ignore' })
  t.after(() => agent.kill())
  await until(() => fs.existsSync(socket))
  const add = (...args) => execFileSync('ssh-add', ['-q', ...args], { env: { ...process.env, SSH_AUTH_SOCK: socket } })
  return { socket, add }
}

test('the keys that ssh-keygen writes log in', async (t) => {
  const { sshd, trusting, mirror } = await setUp(t, ONE)
  const locked = ['-N', 'open sesame', '-a', '2']
  for (const [type, ...flags] of [
    ['ed25519', ...locked],
    ['ed25519', ...locked, '-Z', 'aes256-gcm@openssh.com'],
    ['ed25519', ...locked, '-Z', 'chacha20-poly1305@openssh.com'],
    ['ecdsa', '-b', '384'],
    ['ecdsa', '-b', '521'],
    ['ecdsa', '-m', 'PEM'],
    ['ecdsa', '-m', 'PKCS8', ...locked],
    ['rsa'],
    ['rsa', '-m', 'PEM', ...locked],
  ]) {
    const key = makeKeyFile(path.join(tempDir(t), 'key'), type, flags)
    sshd.authorize(key.public)
    await t.test([type, ...flags].join(' '), async () => {
      assertFolder(await mirror({ ...trusting, privateKey: key.private, passphrase: 'open sesame' }), ONE)
    })
  }
})

for (const type of ['ed25519', 'ecdsa', 'rsa']) {
  test(`ssh-agent signs with an ${type} key`, async (t) => {
    const [{ sshd, trusting, mirror }, agent] = [await setUp(t, ONE), await startAgent(t)]
    const { home } = useHome(t, {}, agent.socket)
    const [other, key] = [makeKeyFile(`${home}/other`), makeKeyFile(`${home}/key`, type)]
    agent.add(other.file, key.file)
    assert.match((await failureOf(mirror(trusting))).message, /with 2 keys/)
    sshd.authorize(key.public)
    assertFolder(await mirror(trusting), ONE)
  })
}

test('ssh-agent signs with a key that is kept for this host', async (t) => {
  const [{ sshd, trusting, mirror }, agent] = [await setUp(t, ONE), await startAgent(t)]
  const { home, write } = useHome(t, {}, agent.socket)
  const key = makeKeyFile(`${home}/key`)
  sshd.authorize(key.public)
  agent.add('-H', write('hosts', `vault ${sshd.hostKey}\n`), '-h', 'vault', key.file)
  assertFolder(await mirror(trusting), ONE)
})

for (const type of ['ed25519', 'rsa']) {
  test(`an ${type} certificate logs in, from beside its key or from the agent`, async (t) => {
    const [{ sshd, trusting, mirror }, agent] = [await setUp(t, ONE), await startAgent(t)]
    const { home, write } = useHome(t, { config: '' }, agent.socket)
    const [authority, key] = [makeKeyFile(`${home}/authority`), makeKeyFile(`${home}/.ssh/id_${type}`, type)]
    execFileSync('ssh-keygen', ['-q', '-s', authority.file, '-I', 'me', '-n', sshd.login.username, `${key.file}.pub`])
    sshd.authorize(`cert-authority ${authority.public}`)
    assertFolder(await mirror(trusting), ONE)
    agent.add(key.file)
    write('config', 'IdentityFile ~/.ssh/none')
    assertFolder(await mirror(trusting), ONE)
  })
}

test('more keys than MaxAuthTries are offered on one socket only', async (t) => {
  const { sshd, trusting, mirror } = await setUp(t, ONE, { settings: 'MaxAuthTries 2\nLogLevel VERBOSE' })
  const agent = await startAgent(t)
  const { home } = useHome(t, {}, agent.socket)
  agent.add(...range(4).map((index) => makeKeyFile(`${home}/${index}`).file))
  const failure = await failureOf(mirror(trusting, { max: 16, retries: 3, stopOnError: false }))
  assert.equal(failure.code, 'ERR_LOGIN')
  assert.match(failure.message, /Too many authentication failures/)
  // The first sockets connect together, and the others never begin to log in.
  const ports = [...sshd.log().matchAll(/^Failed publickey .* port (\d+)/gm)].map(([, port]) => port)
  assert.equal(new Set(ports).size, 1)
})

test('each cipher, key exchange and MAC works, and so does changing keys in a transfer', async (t) => {
  const files = { a: bytesOf('a', MIB) }
  for (const settings of [
    'Ciphers aes256-gcm@openssh.com\nKexAlgorithms ecdh-sha2-nistp256\nRekeyLimit 100K',
    'Ciphers chacha20-poly1305@openssh.com\nKexAlgorithms ecdh-sha2-nistp521\nRekeyLimit 100K',
    'Ciphers aes128-ctr\nMACs hmac-sha1\nKexAlgorithms diffie-hellman-group14-sha256',
    'Ciphers aes192-ctr\nMACs hmac-sha2-512-etm@openssh.com\nKexAlgorithms ecdh-sha2-nistp384',
    'Ciphers aes256-ctr\nMACs hmac-sha2-256\nKexAlgorithms diffie-hellman-group-exchange-sha256',
  ]) {
    assertFolder(await (await setUp(t, files, { settings })).mirror(), files)
  }
})

test('MaxStartups and MaxSessions of 1 cost no file', async (t) => {
  const { sshd, usual, mirror } = await setUp(t, MANY, { settings: 'MaxStartups 1\nMaxSessions 1' })
  const relay = await startRelay(t, sshd.port, { bytesPerMs: 4000 })
  const connect = relay.route(() => sftp(usual))
  assertFolder(await mirror(connect, { max: 256 }), MANY)
  assert.ok(relay.links.filter(({ bytes }) => bytes > 100_000).length > 1)
  assert.ok(relay.links.length < 20, `${relay.links.length} sockets were opened`)
})

test('a run waits for a place under MaxStartups', async (t) => {
  const { sshd, usual, mirror } = await setUp(t, ONE, { settings: 'MaxStartups 1\nLogLevel INFO' })
  const other = net.connect(sshd.port, '127.0.0.1')
  t.after(() => other.destroy())
  await until(() => other.read())
  const leave = until(() => /MaxStartups/.test(sshd.log())).then(() => other.destroy())
  const [out] = await Promise.all([mirror(usual, { retries: 3 }), leave])
  assertFolder(out, ONE)
})

test('MaxSessions of 0 is told as a refused session', async (t) => {
  const { usual, mirror } = await setUp(t, ONE, { settings: 'MaxSessions 0' })
  const failure = await failureOf(mirror(usual, { giveUpAfter: 500 }))
  assert.match(failure.message, /refused to open a session/)
})

test("the server's limit on open files costs no file", async (t) => {
  const { usual, mirror } = await setUp(t, MANY, { sftpPrefix: ['prlimit', '--nofile=12'] })
  assertFolder(await mirror(usual, { max: 64, maxSockets: 1 }), MANY)
})

test('a session that is killed in mid-run costs one retry', async (t) => {
  const { sshd, usual, mirror } = await setUp(t, MANY)
  const [relay, out] = [await startRelay(t, sshd.port, { bytesPerMs: 8000 }), tempDir(t)]
  const connect = relay.route(() => sftp(usual))
  const done = mirror(connect, { max: 16, maxSockets: 1, retries: 1, out })
  await until(() => relay.bytes() > 2 * MIB)
  sshd.killSession()
  assertFolder(await done, MANY)
  assert.equal(relay.links.length, 2)
})

test('names that are not UTF-8 download, and a pipe is left out', async (t) => {
  const { root, mirror } = await setUp(t, {})
  const names = ['caf\xe8', 'caf\xe9', 'line\nbreak', 'back\\slash']
  for (const name of names) fs.writeFileSync(Buffer.from(`${root}/${name}`, 'latin1'), name)
  execFileSync('mkfifo', [`${root}/pipe`])
  const out = await mirror()
  const contents = filesIn(out).map((name) => fs.readFileSync(path.join(out, name), 'utf8'))
  assert.deepEqual(contents.sort(), names.sort())
})

test('a file that shrinks under the transfer is fetched anew', async (t) => {
  const large = bytesOf('large', 32 * MIB)
  const { root, sshd, usual, mirror } = await setUp(t, { large })
  const relay = await startRelay(t, sshd.port, { bytesPerMs: 8000 })
  const connect = relay.route(() => sftp(usual))
  const done = mirror(connect, { max: 4, retries: 1 })
  await until(() => relay.bytes() > 4 * MIB)
  const other = bytesOf('other', MIB)
  // No attempt may find the new file half written.
  const old = fs.openSync(`${root}/large`, 'r+')
  fs.writeFileSync(`${root}/next`, other)
  fs.renameSync(`${root}/next`, `${root}/large`)
  fs.ftruncateSync(old)
  fs.closeSync(old)
  assertFolder(await done, { large: other })
})

for (const [name, save] of Object.entries({
  'a directory': 'pooledDownload.toDirectory(out)',
  'a stream':
    "(stream) => require('stream/promises').pipeline(stream, require('fs').createWriteStream(out + '/large'))",
})) {
  test(`memory stays flat while a large file goes to ${name}`, async (t) => {
    const [{ root, sshd, usual }, out] = [await setUp(t, { large: '' }), tempDir(t)]
    fs.truncateSync(`${root}/large`, 600 * MIB)
    fs.utimesSync(`${root}/large`, LONG_AGO, LONG_AGO)
    const given = { out, url: `${sshd.url}${root}/large`, source: { ...usual, privateKey: String(usual.privateKey) } }
    const { stdout, stderr } = await runScript(`
      const { out, url, source } = ${JSON.stringify(given)}
      const before = process.memoryUsage.rss()
      pooledDownload(pooledDownload.sftp({ ...source, stream: ${name === 'a stream'} }), ${save}, [url], 4)
        .then(() => console.log(process.resourceUsage().maxRSS * 1024 - before))`)
    assert.equal(stderr, '')
    assert.equal(fs.statSync(`${out}/large`).size, 600 * MIB)
    assert.ok(Number.parseInt(stdout, 10) < 200 * MIB, `it grew by ${stdout} bytes`)
  })
}

test('a server whose only key exchange is with a group of 2,048 bits', async (t) => {
  const moduli = fs
    .readFileSync('/etc/ssh/moduli', 'utf8')
    .split('\n')
    .filter((line) => line.split(' ')[4] === '2047')
  const file = path.join(folderWith(t, { moduli: `${moduli.join('\n')}\n` }), 'moduli')
  const sshd = await startSshd({ settings: `KexAlgorithms diffie-hellman-group-exchange-sha256\nModuliFile ${file}` })
  t.after(sshd.stop)
  const [saved, { hostKey, login }] = [[], sshd]
  const save = (contents) => saved.push(`${contents}`)
  await pooledDownload(sftp({ hostKey, privateKey: login.privateKey }), save, [sshd.url + file], 1, { stillFor: 0 })
  assert.deepEqual([moduli.length > 0, saved], [true, [fs.readFileSync(file, 'utf8')]])
})
