'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { version } = require('../../package.json')
const { jsonLines, missing, setUp } = require('../support/cli.js')
const { deadUrl, sendFile, serve } = require('../support/server.js')
const {
  CLI,
  assertFolder,
  bytesOf,
  filesIn,
  fixture,
  range,
  sha256,
  start,
  tempDir,
  until,
} = require('../support/util.js')

describe('the command line', { concurrency: 3 }, () => {
  test('downloads URLs and lists, and prints a summary', async (t) => {
    const { url, out, begin, write } = await setUp(t)
    write('list', `# files\n${url('b')}\n  out=sub/name\n  checksum=sha-256=${sha256('/b')}\n`)
    const { code, stdout, stderr } = await begin([url('a'), '-i', 'list', '-i', '-'], { input: url('c') }).done
    assert.deepEqual([code, stdout], [0, ''])
    assert.match(stderr, /^3 files downloaded, 6 B in [\d.]+ s \(.*\/s\)\.\n$/m)
    assertFolder(out, { a: '/a', 'sub/name': '/b', c: '/c' })
  })

  test('reads UTF-8 with a BOM and UTF-16 in both orders', async (t) => {
    const { url, out, run, write } = await setUp(t)
    const text = (name) => `\ufeff${url('a')}\r\n\tout=${name}é\r\n`
    write('1', text(1))
    write('2', Buffer.from(text(2), 'utf16le'))
    write('3', Buffer.from(text(3), 'utf16le').swap16())
    assert.equal((await run('-i', '1', '-i', '2', '-i', '3')).code, 0)
    assertFolder(out, { '1é': '/a', '2é': '/a', '3é': '/a' })
  })

  test('starts on a pipe that is still open', async (t) => {
    const { url, out, begin } = await setUp(t)
    const child = begin(['-i', '-'])
    child.stdin.write(`${url('a')}\n`)
    await until(() => filesIn(out).includes('a'))
    child.stdin.end(url('b'))
    assert.equal((await child.done).code, 0)
    assertFolder(out, { a: '/a', b: '/b' })
  })

  test('goes on after a failed file or a bad line, names their lines, and exits 1', async (t) => {
    const { url, out, run, write } = await setUp(t, missing)
    write('list', `${url('missing?token=SECRET')}\n\nnon\x1b[2Jsense\n${url('a')}`)
    const { code, stderr } = await run('-i', 'list')
    assert.equal(code, 1)
    assert.match(stderr, /list, line 1: The server answered 404 Not Found/)
    assert.match(stderr, /list, line 3: Expected an http, .* URL, got "non\\u001b\[2Jsense"/)
    assert.match(stderr, /1 file downloaded, 2 failed/)
    assert.doesNotMatch(stderr, /SECRET/)
    assertFolder(out, { a: '/a' })
  })

  test('--failed writes a list that gives each file the name that it would have had', async (t) => {
    let isBroken = true
    const { url, out, run, read } = await setUp(t, ({ url }, response) =>
      response.writeHead(isBroken && url === '/2/x' ? 403 : 200).end(url),
    )
    assert.equal((await run(url('1/x'), url('2/x'), '--failed', 'failed')).code, 1)
    const [, name] = /out=(x-\w{8})\n$/.exec(read('failed'))
    isBroken = false
    assert.equal((await run('-i', 'failed', '--failed', 'failed')).code, 0)
    assertFolder(out, { x: '/1/x', [name]: '/2/x' })
    assert.equal(read('failed'), '')
  })

  test('--failed makes its folder, and its list outlasts readers that have gone', async (t) => {
    const { url, begin, read } = await setUp(t, missing)
    const child = begin([url('missing'), '--json', '--failed', 'logs/failed'])
    child.stdout.destroy()
    child.stderr.destroy()
    assert.equal((await child.done).code, 1)
    assert.equal(read('logs/failed'), `${url('missing')}\n  out=missing\n`)
  })

  test('a reader that has gone does not change the exit status', async (t) => {
    const { url, begin } = await setUp(t)
    for (const [args, status] of [
      [[url('a'), '--json'], 0],
      [[url('a')], 0],
      [['--help'], 0],
      [['--bogus'], 2],
    ]) {
      const child = begin(args)
      child.stdout.destroy()
      child.stderr.destroy()
      assert.equal((await child.done).code, status, args.join(' '))
    }
  })

  test('a list that cannot be rewritten stays whole', { skip: process.platform === 'win32' }, async (t) => {
    const [{ url }, cwd] = [await serve(t, missing), tempDir(t)]
    const list = range(100)
      .map((n) => `${url(`missing${n}`)}\n`)
      .join('')
    fs.writeFileSync(path.join(cwd, 'list'), list)
    const command = [process.execPath, CLI, '-i', 'list', '--failed', 'list']
    const { code, stderr } = await start('sh', ['-c', 'ulimit -f 1; exec "$@"', 'sh', ...command], { cwd }).done
    assert.equal(code, 1)
    assert.match(stderr, /EFBIG/)
    assertFolder(cwd, { list })
  })

  test('--fail-fast stops, though its pipe is open, and does not cut short the list that it retries', async (t) => {
    const { url, out, begin, run, write, read } = await setUp(t, missing)
    const list = `${url('missing')}\n${url('a')}\n`
    write('list', list)
    const piped = begin(['-i', '-', '--fail-fast', '-j', '1'])
    piped.stdin.write(list)
    for (const { code, stderr } of [
      await piped.done,
      await run('-i', 'list', '--failed', 'list', '--fail-fast', '-j1'),
    ]) {
      assert.equal(code, 1)
      assert.match(stderr, /Stopped at the first failure\.\n$/)
    }
    assertFolder(out, {})
    assert.equal(read('list'), list)
  })

  test('retries by default, and a dead server is told of once', async (t) => {
    const { url, run } = await setUp(t, (_, response, { requests }) =>
      response.writeHead(requests.length < 3 ? 500 : 200).end(),
    )
    assert.equal((await run(url('a'), '--retries', '0')).code, 1)
    assert.equal((await run(url('a'))).code, 0)
    const { code, stderr } = await run(...range(2).map(await deadUrl(t)))
    assert.equal(code, 1)
    assert.match(
      stderr,
      /Cannot connect to 127.0.0.1:\d+: .*refused.*\n.*1 more file on 127.0.0.1:\d+ failed the same way.*\n0 files downloaded, 2 failed[^;]*$/,
    )
  })

  test('a file that differs names the flags, and they work', async (t) => {
    const { url, out, run, write } = await setUp(t)
    fs.mkdirSync(out)
    write('out/a', 'mine')
    assert.match((await run(url('a'))).stderr, /differs.*\. Use --overwrite, --keep-both or --skip-existing/)
    assert.equal((await run(url('a'), '--skip-existing')).code, 0)
    assertFolder(out, { a: 'mine' })
    assert.equal((await run(url('a'), '--overwrite')).code, 0)
    assertFolder(out, { a: '/a' })
  })

  test('-H, --cacert, -j, --even and --quiet', async (t) => {
    const slowFirst = ({ url }, response) => setTimeout(() => response.end(), url === '/0' ? 200 : 0)
    const { server, url, run } = await setUp(t, slowFirst, { certificate: 'localhost' })
    const result = await run(
      ...range(6).map(url),
      '--cacert',
      fixture('ca.pem'),
      '-H',
      'X-Key: a:b',
      '-j',
      '2',
      '--even',
      '--quiet',
    )
    assert.deepEqual(result, { code: 0, signal: null, stdout: '', stderr: '' })
    assert.ok(server.requests.every(({ headers }) => headers['x-key'] === 'a:b'))
    assert.equal(server.requests.filter(({ socket }) => socket === server.requests[0].socket).length, 3)
  })

  test('--json and --timeout', async (t) => {
    const { url, run } = await setUp(t, (request, response) => request.url === '/a' && response.end('abc'))
    const { code, stdout } = await run(url('a'), url('silent'), '--json', '--timeout', '700ms', '--retries', '0')
    const { seconds, ...summary } = JSON.parse(stdout)
    const message = `The server sent nothing for 700 ms (${url('silent')})`
    assert.deepEqual(summary, {
      ok: false,
      saved: 1,
      downloaded: 1,
      unchanged: 0,
      failed: 1,
      bytes: 3,
      failures: [{ url: url('silent'), path: 'silent', code: 'ERR_TIMEOUT', message }],
    })
    assert.ok(code === 1 && seconds >= 0.7)
  })

  test('Ctrl-C exits 130, and the same command resumes', {
    skip: process.platform === 'win32',
  }, async (t) => {
    const file = bytesOf('a', 2 ** 22)
    const { server, url, out, begin, run } = await setUp(t, (request, response, { requests }) =>
      sendFile(request, response, file, requests.length === 1 ? { stopAt: 2 ** 21 } : {}),
    )
    const child = begin([url('a'), '--no-split'])
    await until(
      () => fs.existsSync(out) && fs.readdirSync(out).some((name) => fs.statSync(`${out}/${name}`).size === 2 ** 21),
    )
    child.kill('SIGINT')
    const { code, stderr } = await child.done
    assert.equal(code, 130)
    assert.match(stderr, /^0 files downloaded.*Interrupted; run the same command/)
    assert.equal((await run(url('a'))).code, 0)
    assertFolder(out, { a: file })
    assert.ok(Number(/^bytes=(\d+)-/.exec(server.requests[1].headers.range)[1]) > 2 ** 20)
  })

  test('counts downloaded and unchanged apart, in the summary, --json and --ndjson', async (t) => {
    const { url, run, write } = await setUp(t, missing)
    await run(url('a'), '--no-fsync')
    assert.match((await run(url('a'), url('b'))).stderr, /^1 file downloaded, 1 unchanged, /m)
    write('list', [url('a'), url('c?token=SECRET'), url('missing')].join('\n'))
    const { stdout } = await run('-i', 'list', '--ndjson', '--json')
    const lines = jsonLines(stdout)
    const { saved, downloaded, unchanged, failed } = lines.pop()
    assert.deepEqual([saved, downloaded, unchanged, failed], [2, 1, 1, 1])
    const message = `The server answered 404 Not Found (${url('missing')})`
    assert.deepEqual(
      lines.sort((a, b) => a.line - b.line),
      [
        { status: 'unchanged', url: url('a'), path: 'a', line: 1, bytes: 2 },
        { status: 'downloaded', url: url('c?…'), path: 'c', line: 2, bytes: 15 },
        {
          status: 'failed',
          url: url('missing'),
          path: 'missing',
          line: 3,
          code: 'ERR_HTTP_STATUS',
          message,
          serverStatus: 404,
        },
      ],
    )
  })

  test('--ndjson prints a file as it lands', async (t) => {
    const { url, begin } = await setUp(t)
    const child = begin(['-i', '-', '--ndjson'])
    child.stdin.write(`url,path\n${url('a')},first\n`)
    child.stdout.once('data', () => child.stdin.end(`${url('b')},second\n`))
    assert.deepEqual(
      jsonLines((await child.done).stdout).map(({ path }) => path),
      ['first', 'second'],
    )
  })

  test('progress says what it waits for', async (t) => {
    const { url, begin } = await setUp(t, (_, response) => response.writeHead(429, { 'retry-after': '50' }).end())
    const child = begin([url('a')])
    child.stderr.once('data', () => child.kill())
    assert.match((await child.done).stderr, /waiting 0:\d\d for .*127.0.0.1.* \(it asked for a pause\)/)
  })

  test('--give-up-after bounds the wait for a busy server', async (t) => {
    const { url, run } = await setUp(t, (_, response) => response.writeHead(429).end())
    const { code, stderr } = await run(url('a'), '--give-up-after', '300ms')
    assert.equal(code, 1)
    assert.match(stderr, /429.*--give-up-after/)
  })

  test('-v shows requests without their secrets', async (t) => {
    const { url, run } = await setUp(t)
    const { stderr } = await run('-v', url('a?token=SECRET'), '-u', 'me:SECRET', '-H', 'X-Key: SECRET')
    assert.match(stderr, /^\* .*127.0.0.1:\d+\/a/m)
    assert.doesNotMatch(stderr, /SECRET/)
  })

  test('--help, --version and wrong usage', async (t) => {
    const { server, url, run } = await setUp(t)
    assert.match((await run('--help')).stdout, /^Usage: pooled-download/)
    assert.equal((await run('--version')).stdout, `${version}\n`)
    assert.match((await run()).stderr, /Nothing to download/)
    for (const [args, message] of [
      [['--bogus'], /Unknown flag --bogus\n/],
      [['-j', '0'], /--jobs.*got "0"/],
      [['--retries', 'x'], /--retries.*got "x"/],
      [['--timeout', '0'], /--timeout/],
      [['-H', 'token'], /--header/],
      [['-i', 'absent'], /no such file.*absent/],
      [['-i', '.'], /directory/],
      [['--cacert', fixture('key.pem')], /--cacert .*PEM certificate/],
      [['-H', 'Range: bytes=1-'], /--header .*Range/i],
      [['-d', __filename], /--dir to be a directory/],
      [['--failed', '.'], /--failed: it must name a file/],
      [['--failed', ''], /--failed: it must name a file/],
      [['--failed', path.join(__filename, 'list')], /Cannot write the list of --failed/],
      [['--overwrite', '--skip-existing'], /Choose one/],
    ]) {
      const { code, stderr } = await run(url('a'), ...args)
      assert.equal(code, 2)
      assert.match(stderr, message)
    }
    assert.equal(server.sockets, 0)
  })
})
