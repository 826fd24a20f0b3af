'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { pooledDownload, http, toDirectory } = require('../..')
const { workspace } = require('../support/cli.js')
const { redirect, sendFile, serve } = require('../support/server.js')
const { assertFolder, filesIn, range, rejectionOf, sha256, tempDir } = require('../support/util.js')

const indexOf = (path, ...links) =>
  `<title>Index of ${path}</title><pre><a href="../">../</a>\n${links.map((link) => `<a href="${link}">x</a>\n`).join('')}</pre>`

/** A page is text or a function of the response. Any other path is a file that holds its path. */
const servePages = (t, pages) =>
  serve(t, (request, response) => {
    const page = pages[request.url]
    if (typeof page === 'function') page(response, request)
    else if (page === undefined) sendFile(request, response, Buffer.from(request.url))
    else response.setHeader('content-type', 'text/html').end(page)
  })

async function mirror(t, url, { source, ...options } = {}, out = tempDir(t)) {
  await pooledDownload(http(source), toDirectory(out), [{ url, recursive: true }], 4, options)
  return out
}
const asked = ({ requests }) => requests.map(({ url }) => url).sort()

test('only what lies beneath the folder is followed, and once', async (t) => {
  const other = await serve(t)
  const links = [
    'a',
    './a',
    '/pub/a#top',
    'a?raw',
    '?C=N;O=D',
    '.',
    '/',
    '/public/b',
    '%2e%2e/c',
    other.url('pub/d'),
    'sub/',
    'sub/e',
  ]
  const server = await servePages(t, {
    '/pub/': indexOf('/pub/', ...links),
    '/pub/sub/': indexOf('/pub/sub/', 'e', '../a'),
  })
  assertFolder(await mirror(t, server.url('pub')), { a: '/pub/a', 'sub/e': '/pub/sub/e' })
  assert.deepEqual([asked(server), other.sockets], [['/pub/', '/pub/a', '/pub/sub/', '/pub/sub/e'], 0])
})

test("IIS's page, which has each size before its link", async (t) => {
  const page = `<html><head><title>host - /Pub/</title></head><body><H1>host - /Pub/</H1><hr>
    <pre><A HREF="/">[To Parent Directory]</A><br><br> 2/3/2020  4:05 AM          999 <A HREF="/Pub/a%20b.txt">a b.txt</A><br>
    2020-02-03 04:05 5<br>Monday, February 3, 2020  4:05 AM  &lt;dir&gt; <A HREF="/Pub/sub/">sub</A><br></pre><hr></body></html>`
  const empty = '<title>host - /Pub/sub/</title><pre><A HREF="/Pub/">[To Parent Directory]</A></pre>'
  // Its links have the case of the disk, whatever was asked for.
  const server = await servePages(t, { '/Pub/': page, '/pub/': page, '/Pub/sub/': empty, '/pub/sub/': empty })
  for (const path of ['Pub/', 'pub/']) {
    const out = tempDir(t)
    await pooledDownload(
      http(),
      toDirectory(out),
      [{ url: server.url(path), recursive: true, maxSize: 100, minSize: 6 }],
      4,
    )
    assert.deepEqual(filesIn(out), ['a b.txt'])
  }
})

test('a page that is no index is an error', async (t) => {
  const pages = {
    '/login/': '<title>Sign in to /login/</title><form><input type=PASSWORD></form><a href="help.html">help.html</a>',
    '/sso/': '<title>Sign in / Register</title><a href="login">login</a>',
    '/app/': '<!doctype html><title>Files</title><div id=root></div><script src="main.js"></script>',
    '/blog/': '<h1>News</h1><a href="first.html">Our first post</a>',
    '/json/': '[{"name":"a"}]',
    '/blank/': '',
  }
  const server = await servePages(t, pages)
  for (const path of Object.keys(pages))
    await assert.rejects(mirror(t, server.url(path.slice(1))), { code: 'ERR_NO_INDEX' }, path)
})

test('a page that breaks off gives its files, and then fails', async (t) => {
  const [server, out] = [
    await servePages(t, { '/': indexOf('/', 'a', 'b').replace(/<a href="b.*/s, '<a hre') }),
    tempDir(t),
  ]
  await assert.rejects(mirror(t, server.url(), {}, out), /breaks off/)
  assertFolder(out, { a: '/a' })
})

test('a redirect of the folder is followed, and its login stays at home', async (t) => {
  const far = await servePages(t, { '/v7/': indexOf('/v7/', 'a', 'sub/'), '/v7/sub/': indexOf('/v7/sub/', 'b') })
  const home = await servePages(t, {
    '/far/': (response) => redirect(response, far.url('v7/').replace('127.0.0.1', 'localhost')),
    '/near/': (response) => redirect(response, home.url('v6/index.html')),
    '/v6/index.html': indexOf('/v6', 'a'),
  })
  const logins = ({ requests }) => [...new Set(requests.map(({ headers }) => headers.authorization))]
  assertFolder(await mirror(t, home.url('far'), { source: { user: 'me', password: 'pw' } }), {
    a: '/v7/a',
    'sub/b': '/v7/sub/b',
  })
  assertFolder(await mirror(t, home.url('near').replace('//', '//me:pw@')), { a: '/v6/a' })
  assert.deepEqual([logins(far), logins(home)], [[undefined], ['Basic bWU6cHc=']])
})

test('a subfolder may not redirect out of the folder, and one that leads back is left out', async (t) => {
  const server = await servePages(t, {
    '/pub/': indexOf('/pub/', 'a', 'out/', 'self/'),
    '/pub/out/': (response) => redirect(response, '/private/'),
    '/pub/self/': (response) => redirect(response, '/pub/'),
  })
  const out = tempDir(t)
  const { errors } = await rejectionOf(mirror(t, server.url('pub/'), { stopOnError: false }, out))
  assert.deepEqual(
    errors.map(({ cause }) => cause.code),
    ['ERR_REDIRECT'],
  )
  assertFolder(out, { a: '/pub/a' })
  assert.ok(!asked(server).includes('/private/'))
})

test('a listing is a request like any other: a busy server is waited for', async (t) => {
  let refusals = 2
  const server = await servePages(t, {
    '/': (response) => response.writeHead(refusals-- > 0 ? 503 : 200).end(indexOf('/', 'a')),
  })
  assertFolder(await mirror(t, server.url()), { a: '/a' })
})

test('where an index has exact sizes and settled times, a rerun asks for no file', async (t) => {
  const rows = range(3).map((name) => `<a href="${name}">${name}</a>  03-Feb-2020 04:05  2\n`)
  const server = await servePages(t, { '/': `<pre>${rows.join('')}</pre>` })
  const out = await mirror(t, server.url())
  server.requests.length = 0
  await mirror(t, server.url(), {}, out)
  assert.deepEqual(asked(server), ['/'])
})

test('an endless answer that is no page is refused', async (t) => {
  const pour = (response) => response.write(Buffer.alloc(2 ** 20, 'a'), (error) => error || pour(response))
  await assert.rejects(mirror(t, (await servePages(t, { '/': pour })).url()), { code: 'ERR_NO_INDEX' })
})

test('the command line hints at -r and at --include, and says when nothing matched', async (t) => {
  const server = await servePages(t, {
    '/pub/': indexOf('/pub/', 'a'),
    '/pub/*.csv': (response) => response.writeHead(404).end(),
  })
  const { run } = workspace(t)
  assert.match((await run(server.url('pub/'))).stderr, /add -r/)
  assert.match((await run(server.url('pub/*.csv'))).stderr, /A \* is not expanded.*--include/)
  const { code, stderr } = await run('-r', server.url('pub/'), '--include', '*.csv')
  assert.equal(code, 0)
  assert.match(stderr, /Nothing matched in .*pub\/: the filters left out/)
})

test('--list and --dry-run ask the server for what the index does not tell, and fetch nothing', async (t) => {
  const server = await servePages(t, { '/': indexOf('/', 'ab') })
  const { run, out } = workspace(t)
  assert.equal((await run('--list', server.url())).stdout, 'ab\t3\t2020-01-01T00:00:00Z\n')
  assert.deepEqual(JSON.parse((await run('--list', '--ndjson', server.url())).stdout), {
    ...{ path: 'ab', bytes: 3, modified: '2020-01-01T00:00:00.000Z', url: server.url('ab') },
  })
  assert.match((await run('-r', '--dry-run', server.url())).stderr, /1 file to download \(3 B\)/)
  assert.ok(server.requests.every(({ url, method }) => url === '/' || method === 'HEAD'))
  assertFolder(out, {})
})

test('files that were found behind a redirect get no secrets when they are listed again', async (t) => {
  let isDown = true
  const far = await servePages(t, {
    '/p/': indexOf('/p/', 'a'),
    '/p/a': (response) => response.writeHead(isDown ? 404 : 200).end('a'),
  })
  const home = await servePages(t, { '/p/': (response) => redirect(response, far.url('p/')) })
  const [{ run, write }, header] = [workspace(t), ['-H', 'Authorization: secret']]
  assert.equal((await run('-r', home.url('p/'), '--failed', 'failed', ...header)).code, 1)
  isDown = false
  write('sums', `${sha256('a')}  a\n`)
  assert.equal((await run('-i', 'failed', ...header)).code, 0)
  assert.equal((await run('-r', home.url('p/'), '--checksums', 'sums', ...header)).code, 0)
  assert.deepEqual([...new Set(far.requests.map(({ headers }) => headers.authorization))], [undefined])
})

test('a subfolder that fails on a rerun fails at once, though no file is asked for', async (t) => {
  const row = '<a href="a">a</a> 03-Feb-2020 04:05 4\n<a href="s/">s/</a>'
  const pages = { '/p/': `<title>Index of /p/</title><pre>${row}</pre>`, '/p/s/': indexOf('/p/s/') }
  const server = await servePages(t, pages)
  const out = await mirror(t, server.url('p/'))
  pages['/p/s/'] = (response) => response.writeHead(500).end()
  server.requests.length = 0
  const { errors } = await rejectionOf(mirror(t, server.url('p/'), { stopOnError: false }, out))
  assert.deepEqual([errors.map(({ cause }) => cause.status), server.requests.length < 10], [[500], true])
})

test('a folder that is linked to as a file fails, and its page is not saved', async (t) => {
  const server = await servePages(t, {
    '/p/': indexOf('/p/', 's'),
    '/p/s': (response) => redirect(response, '/p/s/'),
    '/p/s/': indexOf('/p/s/', 'a'),
  })
  await assert.rejects(mirror(t, server.url('p/')), /it is a folder/)
})
