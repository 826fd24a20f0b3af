'use strict'

// Passwords from a file, the environment and a terminal, and the terminal's question about a host key.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { fromUrls, http, pooledDownload } = require('../..')
const { workspace } = require('../support/cli.js')
const { startNginx, startProftpd, startSshd } = require('../support/daemons/index.js')
const { serveFtp } = require('../support/ftp-server.js')
const { redirect, serve } = require('../support/server.js')
const { useHome } = require('../support/ssh-home.js')
const { HOST_KEY, LOGIN, failureOf, fetchAll, makeKey, serveSftp, takes } = require('../support/ssh-server.js')
const { onTerminal } = require('../support/terminal.js')
const { assertFolder, folderWith, range, rejectionOf, sleep } = require('../support/util.js')

const FILES = { a: 'first', b: 'second' }
const as = (user, url) => url.replace('//', `//${user}@`)
const basic = (login) => `Basic ${Buffer.from(login).toString('base64')}`
const logins = ({ requests }) => requests.map(({ headers }) => headers.authorization)
const demanding = (request, response) =>
  response.writeHead(request.headers.authorization === basic('me:pw') ? 200 : 401).end()

describe('a password that is in no argument', { concurrency: 2 }, () => {
  test('its file may be saved in any usual way', async (t) => {
    const server = await serve(t, (_, response) => response.end())
    const password = ' pä:ss #1 '
    for (const contents of [
      password,
      `${password}\n\n`,
      `\ufeff${password}\r\n`,
      Buffer.from(`\ufeff${password}\r\n`, 'utf16le'),
    ]) {
      const { run, write } = workspace(t)
      write('secret', contents)
      assert.equal((await run(as('me', server.url('a')), '--password-file', 'secret')).code, 0)
      assert.equal(logins(server).at(-1), basic(`me:${password}`))
    }
  })

  test('a file that is no password is refused, and not shown', async (t) => {
    const { run, write } = workspace(t)
    for (const [contents, message, ...flags] of [
      ['\n', /one line, got 0/],
      ['me\nhunter2', /one line, got 2/],
      [Buffer.from('hunter2\xe9', 'latin1'), /in UTF-8/],
      ['hunter2', /Choose one/, '--password', 'x'],
    ]) {
      write('secret', contents)
      const { code, stderr } = await run('http://127.0.0.1:1/a', '--password-file', 'secret', ...flags)
      assert.deepEqual([code, message.test(stderr), stderr.includes('hunter2')], [2, true, false], stderr)
    }
  })

  test("the environment's is for one host, and for no URL without a user", async (t) => {
    const [web, ftp, { begin }] = [
      await serve(t, (_, response) => response.end()),
      await serveFtp(t, FILES),
      workspace(t),
    ]
    const run = (...args) => begin(['--overwrite', ...args], { env: { POOLED_DOWNLOAD_PASSWORD: 'hunter2' } }).done
    const elsewhere = web.url('c').replace('127.0.0.1', 'localhost')
    assert.equal((await run(ftp.url('a'), web.url('b'), elsewhere)).code, 0)
    assert.deepEqual(logins(web), [undefined, undefined])
    assert.deepEqual(ftp.sent('PASS'), ['PASS ftp@example.com'])

    const two = [as('me', web.url('d')), as('me', elsewhere)]
    const refused = await run(...two)
    assert.deepEqual([refused.code, /for one host/.test(refused.stderr), web.requests.length], [2, true, 2])
    await run(...two, '--secrets-for', '127.0.0.1')
    const sent = new Set(web.requests.slice(2).map(({ url, headers }) => `${url} ${headers.authorization}`))
    assert.deepEqual(sent, new Set([`/d ${basic('me:hunter2')}`, `/c ${basic('me:')}`]))
    for (const [user, login] of [
      ['you', 'you:hunter2'],
      ['you:own', 'you:own'],
    ]) {
      await run(web.url('e'), '-u', user)
      assert.equal(logins(web).at(-1), basic(login))
    }
  })

  test('on SFTP it is for whichever user logs in', async (t) => {
    const [{ urls }, { begin, out }] = [await serveSftp(t, FILES), workspace(t)]
    await begin([...urls, '--host-key', HOST_KEY.public], { env: { POOLED_DOWNLOAD_PASSWORD: LOGIN.password } }).done
    assertFolder(out, FILES)
  })
})

describe('askPassword', () => {
  const fetch = (urls, options) => pooledDownload(http(options), () => {}, urls, 4)

  test('its answer stays with its origin, and no redirect raises the question', async (t) => {
    const other = await serve(t, demanding)
    const listed = await serve(t, (request, response) =>
      request.url === '/away' ? redirect(response, as('me', other.url('a'))) : demanding(request, response),
    )
    const asked = []
    const askPassword = (account) => asked.push(account) && 'pw'
    const urls = ['a', 'b', 'c', 'd', 'away'].map((name) => as('me', listed.url(name)))
    assert.equal((await rejectionOf(fetch(urls, { askPassword }))).status, 401)
    assert.deepEqual(asked, [{ scheme: 'http', host: '127.0.0.1', port: listed.port, user: 'me' }])
    assert.deepEqual(logins(other), [basic('me:')])
  })

  test('the answer may come after every time limit, and after the server has hung up', async (t) => {
    const server = await serve(t, demanding)
    async function askPassword() {
      for (const socket of server.open) socket.destroy()
      return sleep(1200, 'pw')
    }
    await fetch([as('me', server.url('a'))], { askPassword, stallTimeout: 1000, connectTimeout: 1000 })
    assert.deepEqual(logins(server), [basic('me:'), basic('me:pw')])
  })

  test('it is not asked where a user alone is enough, and must give a string', async (t) => {
    const [open, closed] = [await serve(t, (_, response) => response.end()), await serve(t, demanding)]
    await fetch([as('token', open.url('a'))], { askPassword: () => 1234 })
    const { code, message } = await rejectionOf(fetch([as('me', closed.url('a'))], { askPassword: () => 1234 }))
    assert.deepEqual([code, /must give a string/.test(message)], ['ERR_LOGIN', true])
    assert.throws(() => http({ urlPassword: 'a', user: 'b' }), /cannot go with/)
  })

  test('a wrong answer is sent once, also where the source is wrapped in a function', async (t) => {
    const [web, ftp, ssh] = [
      await serve(t, demanding),
      await serveFtp(t, FILES, { on: { PASS: (session) => session.say('530 No') } }),
      await serveSftp(t, FILES),
    ]
    for (const [server, sent] of [
      [web, () => logins(web).filter((login) => login !== basic('me:'))],
      [ftp, () => ftp.sent('PASS')],
      [ssh, () => ssh.attempts.filter(({ method }) => method === 'password')],
    ]) {
      for (const [round, wrap] of [(connect) => connect, (connect) => () => connect()].entries()) {
        let asked = 0
        const askPassword = () => `wrong${++asked}`
        const connect = fromUrls({
          http: { askPassword },
          ftp: { askPassword },
          sftp: { askPassword, hostKey: HOST_KEY.public },
        })
        const urls = range(40).map((name) => as('me', server.url(name)))
        await rejectionOf(pooledDownload(wrap(connect), () => {}, urls, 8, { stopOnError: false }))
        assert.deepEqual([asked, sent().length], [1, round + 1], urls[0])
      }
    }
    assert.ok(web.requests.length < 40, 'the other files are not asked for')
  })

  test('a busy server has not accepted the answer', async (t) => {
    let tries = 0
    const server = await serve(t, ({ headers }, response) =>
      response.writeHead(headers.authorization !== basic('me:') && ++tries === 1 ? 502 : 401).end(),
    )
    const urls = range(40).map((name) => as('me', server.url(name)))
    await rejectionOf(pooledDownload(http({ askPassword: () => 'wrong' }), () => {}, urls, 8, { stopOnError: false }))
    assert.equal(tries, 2)
  })

  test('a function that has thrown is asked again by the next connection', async (t) => {
    const [{ url }, thrown] = [await serve(t, demanding), new Error('The vault is down')]
    let asked = 0
    const connect = http({ askPassword: () => (++asked === 1 ? Promise.reject(thrown) : 'pw') })
    async function get() {
      const connection = await connect()
      return connection.download(as('me', url('a'))).finally(connection.close)
    }
    assert.equal((await rejectionOf(get())).cause, thrown)
    await get()
    await get()
    assert.equal(asked, 2)
  })

  test('on SFTP a wrong answer is sent once, however the URLs spell the account', async (t) => {
    const { attempts, port } = await serveSftp(t, FILES)
    useHome(t, { config: `HostName 127.0.0.1\nPort ${port}\nUser me` })
    const urls = ['one', 'me@one', `one:${port}`, 'two'].map((name) => `sftp://${name}/a`)
    const source = { hostKey: HOST_KEY.public, askPassword: () => 'wrong' }
    assert.equal((await failureOf(fetchAll(urls, { source, max: 4, stopOnError: false }))).code, 'ERR_LOGIN')
    assert.equal(attempts.filter(({ method }) => method === 'password').length, 1)
  })

  test('on SFTP a wrong answer is sent once, and a server that takes only keys raises no question', async (t) => {
    const [server, keysOnly] = [await serveSftp(t, FILES), await serveSftp(t, FILES, { login: takes.key(makeKey()) })]
    let asked = 0
    const options = { max: 128, retries: 3, source: { hostKey: HOST_KEY.public, askPassword: () => `wrong${++asked}` } }
    for (const { urls } of [server, keysOnly])
      assert.equal((await failureOf(fetchAll(urls, options))).code, 'ERR_LOGIN')
    assert.deepEqual([asked, server.attempts.filter(({ method }) => method === 'password').length], [1, 1])
  })
})

describe('on a terminal', { concurrency: 2 }, () => {
  function begin(t, args) {
    const { cwd, out, read } = workspace(t)
    return { out, read, ...onTerminal(t, ['-d', 'out', '--still-for', '0', ...args], { cwd, env: { HOME: cwd } }) }
  }

  test("a URL's user is asked for a password once, over HTTP, FTP and SFTP", async (t) => {
    const root = folderWith(t, { ...FILES, users: `me:{PLAIN}${LOGIN.password}` })
    fs.chmodSync(root, 0o755)
    const nginx = await startNginx(root, { locations: `auth_basic x; auth_basic_user_file ${root}/users;` })
    t.after(nginx.stop)
    const ftp = await startProftpd('ftp', root, LOGIN)
    t.after(ftp.stop)
    const ssh = await serveSftp(t, FILES)
    for (const base of [as('me', `${nginx.http}/`), as('me', `${ftp.url}/`), as('me', ssh.url(''))]) {
      const terminal = begin(t, [`${base}a`, `${base}b`, '-j', '2', '--host-key', HOST_KEY.public])
      await terminal.answer(/Password for \w+:\/\/me@127.0.0.1:\d+: $/, `${LOGIN.password}\r`)
      const { code, stdout } = await terminal.done
      assert.deepEqual([code, stdout.match(/Password/g).length, stdout.includes(LOGIN.password)], [0, 1, false], stdout)
      assertFolder(terminal.out, FILES)
    }
  })

  test('an unknown host is asked about in peace, and somebody with a key is asked nothing else', async (t) => {
    const sshd = await startSshd({ settings: 'PasswordAuthentication yes' })
    t.after(sshd.stop)
    const { cwd, out, read, write } = workspace(t)
    fs.mkdirSync(`${cwd}/.ssh`)
    write('.ssh/id_ed25519', sshd.login.privateKey)
    const late = await serve(t, async (_, response) => {
      await terminal.waitFor(/Trust it/)
      response.writeHead(404).end()
    })
    const args = ['-d', 'out', '-r', `${sshd.url}${folderWith(t, FILES)}/`, '-i', 'list', '--connect-timeout', '2s']
    write('list', JSON.stringify({ url: late.url('late'), recursive: false }))
    const terminal = onTerminal(t, [...args, '--still-for', '0'], { cwd, env: { HOME: cwd } })
    await terminal.waitFor(/SHA256:.*\s+Trust it/)
    await sleep(2200)
    assert.match(terminal.shown(), /fingerprint\)\? $/)
    await terminal.answer(/Trust it/, 'y\r')
    await terminal.answer(/Trust it/, 'yes\r')
    const { stdout } = await terminal.done
    assert.match(stdout, /yes\s.*404/s)
    assert.doesNotMatch(stdout, /Password/)
    assertFolder(out, FILES)
    assert.equal(read('.ssh/known_hosts'), `[127.0.0.1]:${sshd.port} ${sshd.hostKey}\n`)
  })

  test('hosts that share an address are asked about each by itself', async (t) => {
    const { port } = await serveSftp(t, FILES)
    const { cwd, out, write } = workspace(t)
    fs.mkdirSync(`${cwd}/.ssh`)
    write(
      '.ssh/config',
      `Host one\nHostKeyAlias one\nHost two\nHostKeyAlias two\nHost *\nHostName 127.0.0.1\nPort ${port}`,
    )
    const args = ['sftp://me@one/a', 'sftp://me@two/b', '--host-key', HOST_KEY.public, '-d', 'out', '--still-for', '0']
    const terminal = onTerminal(t, args, { cwd, env: { HOME: cwd } })
    for (const _ of args.slice(0, 2)) await terminal.answer(/Password for \S+ \(\w+\): $/, `${LOGIN.password}\r`)
    assert.deepEqual((await terminal.done).stdout.match(/\((one|two)\)/g).sort(), ['(one)', '(two)'])
    assertFolder(out, FILES)
  })

  test('a no, a wrong fingerprint and Ctrl-C end the run', async (t) => {
    const server = await serveSftp(t, FILES)
    for (const [keys, status] of [
      ['no\r', 1],
      ['SHA256:other\r', 1],
      ['\x04', 1],
      ['\x03', 130],
    ]) {
      const terminal = begin(t, server.urls)
      await terminal.answer(/Trust it/, keys)
      assert.equal((await terminal.done).code, status, keys)
    }
    assert.deepEqual(server.attempts, [])
    const terminal = begin(t, server.urls)
    await terminal.answer(/Trust it/, `${HOST_KEY.fingerprint}\r`)
    await terminal.answer(/Password for/, '\x03')
    assert.equal((await terminal.done).code, 130)
  })
})
