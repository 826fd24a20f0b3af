'use strict'

const assert = require('node:assert/strict')
const { existsSync, readFileSync } = require('node:fs')
const { join, parse } = require('node:path')
const { describe, test } = require('node:test')
const { FLAGS, parseFlags } = require('../../cli/flags.js')
const { HELP, LONG_HELP } = require('../../cli/help.js')
const { optionsFrom } = require('../../cli/options.js')
const { setUp } = require('../support/cli.js')
const { serve } = require('../support/server.js')
const { CLI, ROOT, assertFolder, range, rejectionOf, start } = require('../support/util.js')

const flagsOf = (line) => parseFlags(['http://h/a', ...line.split(' ').filter(Boolean)])
const optionsOf = async (line) => optionsFrom(flagsOf(line))

test('the spellings of curl, wget and aria2 mean the same as ours', () => {
  for (const [theirs, ours] of [
    ['-fsSLO -C - --retry 2 -o a', '-q --retries 2 -o a'],
    ['-OJL -OC - -sO -- http://h/b', '-J -q http://h/b'],
    ['-s -j 4', '-q -j 4'],
    ['-c -nc -nv -np -P out --input-file=list --tries 3', '--skip-existing -q -d out -i list --retries 2'],
    ['--continue=true --allow-overwrite=true -x4 --max-concurrent-downloads=9', '--overwrite --max-sockets 4 -j 9'],
    [
      '-x http://p:1 -b jar -n -E pem --url http://h/b',
      '--proxy http://p:1 --cookie jar --netrc --cert pem http://h/b',
    ],
    ['--content-disposition --http-user=me --http-password=pw -t 0', '-J -u me --password pw --retries inf'],
  ]) {
    assert.deepEqual(flagsOf(theirs), flagsOf(ours), theirs)
  }
  assert.deepEqual(flagsOf('--user-agent me -e http://r/').header, ['User-Agent: me', 'Referer: http://r/'])
})

test('a flag that is unknown, or that another tool means otherwise, is refused with a way on', async () => {
  for (const [line, message] of [
    ['--overwirte', /^Unknown flag --overwirte\. Did you mean --overwrite\?$/],
    ['--dry', /Did you mean --dry-run\?/],
    ['--pasword=SECRET', /^Unknown flag --pasword\. Did you mean --password\?$/],
    ['--constructor', /^Unknown flag --constructor/],
    ['-Y', /^Unknown flag -Y$/],
    ['-k', /--cacert/],
    ['-O name', /name the file with -o/],
    ...['-O-', '-qO-', '-qO -', '-qO name', '-Oout.txt', '-qOdata', '-O/tmp/a', '-qO- http://h/b'].map((line) => [
      line,
      /^Cannot use -O\..*standard output/,
    ]),
    ['-q-', /^Unknown flag -q-$/],
    ['-o /dev/stdout', /standard output/],
    ['-x16 -s16', /^Cannot use -s\./],
    ['-x 16 -s 16', /^Cannot use -s\./],
    ['-r -A *.csv', /--include/],
    ['--continue=false', /always on/],
    ['--passphrase x', /POOLED_DOWNLOAD_PASSPHRASE/],
    ['-d', /-d needs a value/],
    ['-d --json', /-d needs a value/],
    ['--json=1', /takes no value/],
    ['--rate 5', /such as 5\/s/],
    ['--limit-rate fast', /--limit-rate/],
    ['--include *.csv', /needs -r/],
    ['-o a -o b', /one -o for each URL/],
    ['-o -', /standard output/],
    ['--key k', /--identity/],
  ]) {
    assert.match((await rejectionOf(optionsOf(line))).message, message)
  }
})

test('-j bounds both files and sockets', async () => {
  for (const [line, expected] of [
    ['', [1024, 'auto']],
    ['-j 3', [3, 3]],
    ['-j 32', [32, 32]],
    ['--max-sockets 2', [1024, 2]],
    ['-j 32 --max-sockets 2', [32, 2]],
    ['-j 2 --max-sockets 32', [2, 2]],
  ]) {
    const { max, run } = await optionsOf(line)
    assert.deepEqual([max, run.maxSockets], expected, line)
  }
})

test("flags become the library's options, in its units", async () => {
  const { run, directory, sources } = await optionsOf(
    '--rate 30/m --limit-rate 1.5M --give-up-after 2m --no-split --no-fsync -J --http1.1 --timeout 9 --connect-timeout 5ms',
  )
  assert.deepEqual(
    [run.requestsPerSecond, run.bytesPerSecond, run.giveUpAfter, run.split],
    [0.5, 1_572_864, 120_000, false],
  )
  assert.deepEqual(directory, { existing: 'fail', fsync: false, names: 'server' })
  const { askPassword, confirmHostKey } = require('../../cli/questions.js')
  const common = { stallTimeout: 9000, connectTimeout: 5, askPassword }
  assert.deepEqual(sources, { http: { ...common, http2: false }, ftp: common, sftp: { ...common, confirmHostKey } })
})

test('--help fits one screen, and the long help and the manual have every flag', () => {
  assert.ok(HELP.split('\n').length <= 24)
  assert.ok(`${HELP}${LONG_HELP}`.split('\n').every((line) => line.length <= 80))
  const manual = readFileSync(`${ROOT}/docs/command-line.md`, 'utf8')
  for (const name of Object.keys(FLAGS)) {
    for (const text of [LONG_HELP, manual]) assert.match(text, new RegExp(`--${name}[ \`]`))
  }
})

describe('flags, against a server', { concurrency: 3 }, () => {
  test('-o names a file, inside the directory or outside it', async (t) => {
    const { url, cwd, run } = await setUp(t)
    await run('-o', 'x/1', url('a'), '-o', '2', url('b'))
    await run('-o', '../3', url('c'))
    assertFolder(cwd, { 'out/x/1': '/a', 'out/2': '/b', 3: '/c' })
  })

  test('an absolute -o starts from the directory of -d, if there is one', async (t) => {
    const { url, cwd, run } = await setUp(t)
    const path = join(cwd, 'x')
    await run('-o', path, url('a'))
    assert.equal(readFileSync(join(cwd, 'out', path.slice(parse(path).root.length)), 'utf8'), '/a')
    assert.equal(existsSync(path), false)
    await start(process.execPath, [CLI, '-o', path, url('b')], { cwd }).done
    assert.equal(readFileSync(path, 'utf8'), '/b')
  })

  test('an argument that is no URL is wrong usage, and is not shown if it may be a secret', async (t) => {
    const { server, url, run } = await setUp(t)
    for (const [line, message] of [
      ['-H Authorization: Bearer SECRET', /Argument 6 is not a URL.* -H, put the whole value in quotes/],
      ['-qu me SECRET', /Argument 6 is not a URL.*USER:PASSWORD/],
      ['--http-user me -q SECRET', /Argument 7 is not a URL/],
      ['-b a=1; SECRET', /Argument 6 is not a URL/],
      ['list.txt', /Argument 4: Expected an http.*got "list.txt"/],
    ]) {
      const { code, stderr } = await run(url('a'), ...line.split(' '))
      assert.equal(code, 2)
      assert.match(stderr, message)
      assert.doesNotMatch(stderr, /SECRET/)
    }
    assert.equal(server.sockets, 0)
  })

  test('advice fits what was given, and what the server said', async (t) => {
    const { url, run } = await setUp(t, ({ url }, response) =>
      response.writeHead(url === '/busy' ? 429 : 401, { 'retry-after': '7200' }).end(),
    )
    const untrusted = await serve(t, undefined, { certificate: 'localhost' })
    for (const [args, advice] of [
      [[url('busy')], /Try again in 2:00:00/],
      [[url('a'), '-u', 'me:pw'], /Check the user and password of -u/],
      [[url('a').replace('//', '//me:pw@'), '--fail-fast'], /Check the user and password in the URL/],
      [[url('a'), '-H', 'Authorization: Bearer x'], /Check the Authorization header/],
      [[untrusted.url('a')], /UnknownIssuer.*--cacert/],
    ]) {
      const { stderr } = await run(...args)
      assert.match(stderr, advice)
      assert.doesNotMatch(stderr, /Give a login|--give-up-after/)
    }
  })

  test('-u, --netrc-file, -H @FILE and --cookie reach the server', async (t) => {
    const { server, url, run, write } = await setUp(t)
    write('netrc', 'machine 127.0.0.1 login you password two')
    write('headers', '\ufeffX-A: 1\r\n\r\nX-B: 2\r\n')
    write('jar', '127.0.0.1\tFALSE\t/\tFALSE\t0\tid\t7\nother.example\tFALSE\t/\tFALSE\t0\tno\t8\n')
    await run(url('a'), '-u', 'me:o:ne', '-H', '@headers', '--cookie', 'jar', '-A', 'agent')
    await run(url('b'), '--netrc-file', 'netrc', '-b', 'k=v')
    const [first, second] = server.requests.map(({ headers }) => headers)
    assert.deepEqual(
      [first.authorization, first['x-a'], first['x-b'], first.cookie, first['user-agent']],
      [`Basic ${btoa('me:o:ne')}`, '1', '2', 'id=7', 'agent'],
    )
    assert.deepEqual([second.authorization, second.cookie], [`Basic ${btoa('you:two')}`, 'k=v'])
  })

  test('--proxy is used', async (t) => {
    const [{ url, out, run }, proxy] = [await setUp(t), await serve(t)]
    await run(url('a'), '--proxy', proxy.url())
    assertFolder(out, { a: url('a') })
  })

  test('a refused login is told once', async (t) => {
    const { url, run } = await setUp(t, (_, response) => response.writeHead(401).end())
    const { stderr } = await run(...range(20).map(url), '-q')
    assert.match(stderr, /^.*401.*--netrc.*\n.*19 more files on 127.0.0.1:\d+ failed the same way.*\n$/)
  })

  test("-J takes the server's name, also for a file that is retried", async (t) => {
    const { url, out, run } = await setUp(t, (_, response, { requests }) =>
      response
        .writeHead(requests.length === 1 ? 404 : 200, { 'content-disposition': 'attachment; filename=b.txt' })
        .end('b'),
    )
    assert.equal((await run('-J', url('a'), '--failed', 'failed')).code, 1)
    assert.equal((await run('-J', '-i', 'failed')).code, 0)
    assertFolder(out, { 'b.txt': 'b' })
  })

  test('--dry-run prints what is missing, and fetches and writes nothing', async (t) => {
    const { server, url, cwd, run } = await setUp(t)
    await run(url('a'))
    const { code, stdout, stderr } = await run(url('a'), url('b'), '--skip-existing', '--dry-run', '--failed', 'f')
    assert.deepEqual([code, stdout, stderr], [0, `b\t${url('b')}\n`, '1 file to download, 1 skipped.\n'])
    assert.equal(server.requests.length, 1)
    assertFolder(cwd, { 'out/a': '/a' })
  })

  test('a plain run loads no dependency, and its own code as one file', async (t) => {
    const { url, cwd, write } = await setUp(t)
    write('list', url('a'))
    write('spy.js', "process.on('exit', () => console.log(Object.keys(require.cache).join('\\n')))")
    const { code, stdout } = await start(process.execPath, ['-r', './spy.js', CLI, '-qi', 'list'], { cwd }).done
    assert.equal(code, 0)
    const scripts = stdout.match(/[\w-]+\.c?js$/gm)
    assert.deepEqual(scripts, ['spy.js', 'pooled-download.js', 'cli.js', 'binding.js'])
  })
})
