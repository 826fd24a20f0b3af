'use strict'

// The documentation: its code runs, its links lead somewhere, and it leaves no name out.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { gzipSync } = require('node:zlib')
const { serveFtp } = require('../support/ftp-server.js')
const { blocksOf, newProject, read, testRecipes } = require('../support/markdown.js')
const { redirect, sendFile, serve } = require('../support/server.js')
const { ROOT, assertFolder, bytesOf, filesIn, range, sha256, sleep, startCli } = require('../support/util.js')

const PAGES = filesIn(path.join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`)
const INDEXES = { 'index.json': '[{"version":"v20.17.0"}]', 'index.tab': 'version\nv20.17.0\n' }

/** Serves each file under its name, in any folder. */
const serveFiles = (t, files) =>
  serve(t, (request, response) => {
    const contents = files[path.posix.basename(request.url)]
    if (contents === undefined) response.writeHead(404).end()
    else sendFile(request, response, Buffer.from(contents))
  })

describe('the README', () => {
  // __test__/install runs its npm commands.
  const blocks = blocksOf(read('README.md'))
    .map((block) => ({ ...block, code: block.code.replace(/^npm .*\n/gm, '') }))
    .filter(({ code }) => code !== '')

  test('shows the command, the call and the pool', () => {
    assert.deepEqual(
      blocks.map(({ language }) => language),
      ['sh', 'js', 'js'],
    )
  })

  for (const [index, name] of ['command line', 'call'].entries()) {
    test(`its ${name} downloads, and fetches nothing twice`, async (t) => {
      const server = await serveFiles(t, INDEXES)
      const project = newProject(t, { 'https://nodejs.org/': server.url() })
      await project.run(blocks[index])
      await project.run(blocks[index])
      assertFolder(path.join(project.cwd, 'out'), INDEXES)
      assert.equal(server.requests.filter(({ method }) => method === 'GET').length, 2)
    })
  }

  test('its pool downloads', async (t) => {
    const server = await serveFiles(t, INDEXES)
    const project = newProject(t, { 'https://nodejs.org/': server.url() })
    assert.equal((await project.run(blocks[2])).stdout, 'v20.17.0\n')
  })
})

describe('the guide', { concurrency: 3 }, () => {
  const files = { 'a.csv': 'a', 'b.csv': 'bb' }
  const both = { 'out/a.csv': 'a', 'out/b.csv': 'bb' }
  const outcomes = {
    'Download a list': { saved: both },
    'Go on after failures': { saved: { 'out/a.csv': 'a' }, printed: /^missing.csv ERR_HTTP_STATUS 404\n$/ },
    'Act on each file': { saved: { 'out/a.csv': 'a' }, printed: /^downloaded a.csv\n$/ },
    'Choose names and check contents': { saved: { 'out/2026/first.csv': 'a' } },
    'Mirror a folder': { saved: both },
    "Keep to a server's limits": { saved: both },
    'Share limits between calls': { saved: { 'out/b.csv': 'bb' }, printed: /^1 1\n$/ },
    'Read files in a loop': { saved: {}, printed: /a.csv 1\n.*b.csv 2\n$/ },
    'Bring your own client': { saved: files },
  }
  for (const section of read('docs/guide.md').split(/^## /m).slice(1)) {
    const [title] = section.split('\n')
    for (const block of blocksOf(section)) {
      test(`${title}, ${block.language}`, async (t) => {
        const { saved, printed = /^$/ } = outcomes[title]
        const server = await serveFiles(t, files)
        const ftp = await serveFtp(t, { ...files, 'notes.txt': 'left out' })
        const hosts = { 'https://example.com/': server.url(), 'ftp://ftp.example.com/reports/': ftp.url() }
        const project = newProject(t, hosts)
        const list = Object.keys(files).map(server.url).join('\n')
        project.write('urls.txt', list)
        assert.match((await project.run(block)).stdout, printed)
        assertFolder(project.cwd, { ...saved, 'urls.txt': list })
      })
    }
  }
})

testRecipes(
  { interop: false },
  {
    async 'A service on one pool'(t, block) {
      let [underWay, most] = [0, 0]
      const upstream = await serve(t, async (request, response) => {
        most = Math.max(most, ++underWay)
        await sleep(20)
        underWay--
        response.writeHead(request.url === '/invoices/404.pdf' ? 404 : 200).end(request.url)
      })
      const service = newProject(t, { 8080: '0', 'https://files.example.com/': upstream.url() }).start(block)
      const [port] = await Promise.race([
        once(service.stdout, 'data'),
        service.done.then((end) => assert.fail(end.stderr)),
      ])
      async function get(name) {
        const response = await fetch(`http://127.0.0.1:${Number(port)}/${name}`)
        return [response.status, await response.text()]
      }
      const names = range(20).map((index) => `${index}.pdf`)
      assert.deepEqual(await Promise.all(['404.pdf', 'other', ...names].map(get)), [
        [404, ''],
        [404, ''],
        ...names.map((name) => [200, `/invoices/${name}`]),
      ])
      assert.ok(most <= 4, `${most} at once`)
      service.kill('SIGTERM')
      const { code } = await service.done
      // Windows has no signal that a process could handle.
      if (process.platform !== 'win32') assert.equal(code, 0)
    },

    async 'Results in order, into a database'(t, block) {
      let missing
      const server = await serve(t, async (request, response) => {
        const day = Number(path.posix.basename(request.url, '.json'))
        if (day % 5 === 1) await sleep(20)
        response.writeHead(day === missing ? 404 : 200).end(JSON.stringify({ day }))
      })
      const project = newProject(t, { 'https://data.example.com/': server.url() })
      project.write('../database.mjs', 'export const insert = async ({ day }) => console.log(String(day))')
      const daysUpTo = (last) =>
        range(last)
          .map((index) => `${index + 1}\n`)
          .join('')
      assert.equal((await project.run(block)).stdout, daysUpTo(31))
      missing = 12
      assert.equal((await project.run(block, 1)).stdout, daysUpTo(11))
    },

    async 'An index tree'(t, block) {
      const folders = { '/pub/': ['a.nc', 'notes.txt', '2026/', 'old/'], '/pub/2026/': ['b.nc'], '/pub/old/': ['c.nc'] }
      const server = await serve(t, (request, response) => {
        const links = folders[request.url]?.map((name) => `<a href="${name}">${name}</a>`)
        if (!links) return sendFile(request, response, Buffer.from(request.url))
        response.writeHead(200, { 'content-type': 'text/html' })
        response.end(
          `<html><title>Index of ${request.url}</title><pre><a href="../">../</a>\n${links.join('\n')}</pre></html>`,
        )
      })
      const project = newProject(t, { 'https://data.example.org/': server.url() })
      await project.run(block)
      assertFolder(path.join(project.cwd, 'data'), { 'a.nc': '/pub/a.nc', '2026/b.nc': '/pub/2026/b.nc' })
      assert.match((await project.run(block)).stderr, /2 unchanged/)
    },

    async 'A model from a hub'(t, block) {
      const [config, weights] = [Buffer.from('{}'), bytesOf('weights', 1_500_000)]
      const pages = [
        [
          { type: 'directory', path: 'onnx', size: 0 },
          { type: 'file', path: 'config.json', size: config.length },
        ],
        [{ type: 'file', path: 'onnx/model #1.bin', size: weights.length, lfs: { oid: sha256(weights) } }],
      ]
      let token
      const storage = await serve(t, (request, response, { requests }) => {
        if (request.url !== `/blob?token=${token}`) return response.writeHead(403).end()
        sendFile(request, response, weights, { stopAt: requests.length === 1 ? 1_200_000 : undefined, hangUp: true })
      })
      const tree = 'api/models/acme/tiny/tree/v1.0?recursive=true'
      const hub = await serve(t, (request, response, { requests, url }) => {
        if (request.headers.authorization !== 'Bearer secret') return response.writeHead(401).end()
        switch (request.url) {
          case `/${tree}`:
            return response
              .writeHead(200, { link: `<${url(tree)}&cursor=1>; rel="next"` })
              .end(JSON.stringify(pages[0]))
          case `/${tree}&cursor=1`:
            return response.end(JSON.stringify(pages[1]))
          case '/acme/tiny/resolve/v1.0/config.json':
            return sendFile(request, response, config)
          case '/acme/tiny/resolve/v1.0/onnx/model%20%231.bin':
            token = sha256(String(requests.length))
            return redirect(response, storage.url(`blob?token=${token}`))
          default:
            response.writeHead(404).end()
        }
      })
      const hosts = { 'https://hub.example.com': hub.url().slice(0, -1) }
      const project = newProject(t, hosts, { HUB_TOKEN: 'secret' })
      await project.run(block)
      assertFolder(path.join(project.cwd, 'model'), { 'config.json': config, 'onnx/model #1.bin': weights })
      assert.match(storage.requests.at(-1).headers.range, /^bytes=[1-9]/)
      assert.ok(storage.requests.every(({ headers }) => headers.authorization === undefined))

      const asked = storage.requests.length
      await project.run(block)
      assert.equal(storage.requests.length, asked)

      weights[0] ^= 1
      const second = newProject(t, hosts, { HUB_TOKEN: 'secret' })
      assert.match((await second.run(block, 1)).stderr, /ERR_CHECKSUM/)
      assert.deepEqual(filesIn(path.join(second.cwd, 'model', 'onnx')), [])
    },

    async 'A portal with a token and a rate'(t, block) {
      const files = { '2023.csv': 'a', '2024.csv': 'bb', '2025.csv': 'ccc' }
      const storage = await serveFiles(t, files)
      let [tokens, valid] = [0, 'none yet']
      const portal = await serve(t, async (request, response) => {
        if (request.url === '/token') {
          if ((await request.toArray()).join('') !== 'key') return response.writeHead(403).end()
          valid = `Bearer ${++tokens}`
          return response.end(JSON.stringify({ token: String(tokens) }))
        }
        if (request.headers.authorization !== valid) return response.writeHead(401).end()
        if (tokens === 1) valid = 'expired'
        redirect(response, storage.url(request.url.slice(1)))
      })
      const project = newProject(t, { 'https://portal.example.com': portal.url().slice(0, -1) }, { API_KEY: 'key' })
      await project.run(block)
      assertFolder(path.join(project.cwd, 'data'), files)
      assert.equal(tokens, 2)
      assert.deepEqual(
        storage.requests.map(({ headers }) => headers.authorization),
        [undefined, undefined, undefined],
      )
    },

    async 'Streaming into a pipeline'(t, block) {
      const logs = { 'monday.log': bytesOf(1, 300_000), 'tuesday.log': bytesOf(2, 300_000) }
      // The first answer is cut, and has no version to resume by.
      const server = await serve(t, (request, response, { requests }) => {
        const stopAt = requests.length === 1 ? 100_000 : undefined
        const packed = gzipSync(logs[path.posix.basename(request.url, '.gz')])
        sendFile(request, response, packed, { validators: {}, stopAt, hangUp: true })
      })
      const project = newProject(t, { 'https://logs.example.com/': server.url() })
      await project.run(block)
      assertFolder(project.cwd, logs)
      // The other file may be asked for once more, to see whether the server is down.
      assert.equal(server.requests.filter(({ url }) => url === server.requests[0].url).length, 2)
    },
  },
)

describe('the programs of the reference run', () => {
  const names = 'behaviour busy-servers directory errors ftp http items network options pool splitting streams'.split(
    ' ',
  )
  for (const page of names.map((name) => `docs/${name}.md`)) {
    test(page, async (t) => {
      const server = await serveFiles(t, { ...INDEXES, 'index.html': 'Hello', 'large.iso': bytesOf(1, 100_000) })
      const ftp = await serveFtp(t, { README: 'Hello' })
      const hosts = {
        'https://nodejs.org/': server.url(),
        'https://example.com/': server.url(),
        'ftp://ftp.gnu.org/': ftp.url(),
      }
      const programs = blocksOf(read(page)).filter(({ code }) => code.startsWith('import '))
      assert.ok(programs.length > 0)
      for (const program of programs) {
        const project = newProject(t, hosts)
        project.write('urls.txt', server.url('index.json'))
        const { stdout } = await project.run(program)
        assert.ok(stdout !== '' || filesIn(path.join(project.cwd, 'out')).length > 0, program.code)
      }
    })
  }
})

const proseOf = (page) => read(page).replace(/^```.*?^```$/gms, '')

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

test('every link leads to a file, and to a heading in it', () => {
  const links = ['README.md', 'CHANGELOG.md', ...PAGES].flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? path.posix.join(path.posix.dirname(page), file) : page,
      anchor,
    })),
  )
  const isBroken = ({ target, anchor }) =>
    !fs.existsSync(path.join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor))
  assert.deepEqual(links.filter(isBroken), [])
  const listed = links.filter(({ page }) => page === 'README.md').map(({ target }) => target)
  assert.deepEqual(
    PAGES.filter((page) => !listed.includes(page)),
    [],
  )
})

test('every option, field and error code of the types, and every flag, is in a table', async () => {
  const types = ['index.d.ts', ...filesIn(path.join(ROOT, 'types')).map((name) => `types/${name}`)].map(read).join('')
  const fields = types.match(/(?<=^ +)\w+(?=\??: )|ERR_\w+/gm)
  const flags = (await startCli(['--help-all']).done).stdout.match(/(?<=^ +(-\w, )?)--[\w.-]+/gm)
  assert.ok(fields.length > 50 && flags.length > 30)
  const rows = PAGES.flatMap((page) => proseOf(page).match(/^\|.*/gm) ?? []).join('\n')
  const words = new Set(rows.match(/`[^`]*`/g).flatMap((code) => code.match(/[\w.-]+/g)))
  assert.deepEqual(
    [...fields, ...flags].filter((name) => !words.has(name) && !['--help', '--help-all', '--version'].includes(name)),
    [],
  )
})
