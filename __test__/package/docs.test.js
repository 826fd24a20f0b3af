'use strict'

// The documentation: its code runs, its links lead somewhere, and it leaves no name out.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { gzipSync } = require('node:zlib')
const { serveFtp } = require('../support/ftp-server.js')
const { blocksOf, newProject, read, testRecipes } = require('../support/markdown.js')
const { redirect, sendFile, serve } = require('../support/server.js')
const { ROOT, assertFolder, bytesOf, filesIn, startCli } = require('../support/util.js')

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

  test('has a command line and two programs', () => {
    assert.deepEqual(
      blocks.map(({ language }) => language),
      ['sh', 'js', 'js'],
    )
  })

  for (const [index, name] of ['command line', 'program with built-in parts'].entries()) {
    test(`its ${name} downloads, and fetches nothing twice`, async (t) => {
      const server = await serveFiles(t, INDEXES)
      const project = newProject(t, { 'https://nodejs.org/': server.url() })
      await project.run(blocks[index])
      await project.run(blocks[index])
      assertFolder(path.join(project.cwd, 'out'), INDEXES)
      assert.equal(server.requests.filter(({ method }) => method === 'GET').length, 2)
    })
  }

  test('its program with a connection of its own downloads', async (t) => {
    const server = await serveFiles(t, INDEXES)
    const project = newProject(t, { 'https://nodejs.org/': server.url() })
    await project.run(blocks[2])
    assertFolder(project.cwd, INDEXES)
  })
})

testRecipes(
  { interop: false },
  {
    async 'A portal with a token and a rate'(t, block) {
      const files = { '2023.csv': 'a', '2024.csv': 'bb', '2025.csv': 'ccc' }
      const storage = await serveFiles(t, files)
      let [tokens, valid] = [0, 'Bearer lasting']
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
      project.write('headers.txt', 'Authorization: Bearer lasting\n')
      project.write('urls.txt', Object.keys(files).map(portal.url).join('\n'))
      await project.run(block)
      assertFolder(path.join(project.cwd, 'data'), files)
      assert.equal(tokens, block.language === 'js' ? 2 : 0)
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

    async 'Going on after failures'(t, block) {
      const files = { 'a.csv': 'a', 'b.csv': 'b' }
      const project = newProject(t, { 'https://data.example.com/': (await serveFiles(t, files)).url() })
      assert.equal((await project.run(block, 1)).stdout, 'missing.csv ERR_HTTP_STATUS 404\n')
      assertFolder(path.join(project.cwd, 'out'), files)
    },
  },
)

describe('the programs of the reference run', () => {
  const names = 'behaviour busy-servers directory errors http items network options splitting streams'.split(' ')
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
