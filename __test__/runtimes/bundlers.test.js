'use strict'

// Bundles a program with the commands and settings of docs/bundling.md, and downloads with what that page says to deploy.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const fs = require('node:fs')
const net = require('node:net')
const path = require('node:path')
const { test } = require('node:test')
const { PLATFORM_PACKAGE, installInto } = require('../support/installed.js')
const { blocksOf, read } = require('../support/markdown.js')
const { serve } = require('../support/server.js')
const { ROOT, assertFolder, bytesOf, start, tempDir, until } = require('../support/util.js')

const TOOLS = path.join(__dirname, 'tools')
const FILE = bytesOf('bundled', 100_000)
const BLOCKS = blocksOf(read('docs/bundling.md')).map(({ code }) => code)
const documented = (text) => BLOCKS.find((code) => code.includes(text)) ?? assert.fail(`the page lacks ${text}`)

async function run(cwd, command, ...args) {
  const env = { NEXT_TELEMETRY_DISABLED: '1' }
  const { code, stdout, stderr } = await start(command, args, { cwd, env, timeout: 300_000 }).done
  assert.equal(code, 0, stdout + stderr)
}

function newProject(t) {
  const folder = tempDir(t)
  fs.cpSync(path.join(__dirname, 'bundled'), folder, { recursive: true })
  installInto(folder)
  return folder
}

/** Copies these parts of the project to a new folder, and deletes the project. */
function deploy(t, project, ...names) {
  const folder = tempDir(t)
  for (const name of names) {
    fs.cpSync(path.join(project, name), path.join(folder, name), { recursive: true, verbatimSymlinks: true })
  }
  fs.rmSync(project, { recursive: true })
  return folder
}

async function assertDownloads(t, download) {
  const server = await serve(t, (_, response) => response.end(FILE))
  const folder = tempDir(t)
  await download(server.url('file'), folder)
  assertFolder(folder, { file: FILE })
}

const assertRuns = (t, cwd, bundle) => assertDownloads(t, (...args) => run(cwd, process.execPath, bundle, ...args))

function esbuild(project, command) {
  const [program, ...args] = command.trim().split(' ')
  return run(project, path.join(ROOT, 'node_modules/.bin', program), ...args)
}

for (const [format, extension] of Object.entries({ cjs: 'cjs', esm: 'mjs' })) {
  test(`esbuild, with the package external, as ${format}`, async (t) => {
    const project = newProject(t)
    await esbuild(
      project,
      documented('--external').replace('=esm', `=${format}`).replace('build/app.mjs', `build/app.${extension}`),
    )
    await assertRuns(t, deploy(t, project, 'build', 'node_modules'), `build/app.${extension}`)
  })
}

test('esbuild, with the binary copied', async (t) => {
  const project = newProject(t)
  await esbuild(project, documented('=copy'))
  await assertRuns(t, deploy(t, project, 'build'), 'build/app.cjs')
})

for (const setting of [`--external:${PLATFORM_PACKAGE}`, '--loader:.node=file', '--loader:.node=empty']) {
  test(`a bundle that lacks the binary, after ${setting}, says what to do`, async (t) => {
    const project = newProject(t)
    await esbuild(project, documented('=copy').replace('--loader:.node=copy', setting))
    const { code, stderr } = await start(process.execPath, ['build/app.cjs'], { cwd: deploy(t, project, 'build') }).done
    assert.equal(code, 1)
    assert.match(stderr, /^Error: .*cannot load its native addon.*mark pooled-download as external/m)
    assert.match(stderr, /\[cause\]/)
  })
}

test('webpack', async (t) => {
  const project = newProject(t)
  fs.writeFileSync(path.join(project, 'webpack.config.js'), documented('webpack.config.js'))
  const build = `require(process.argv[1])(require('./webpack.config.js'), (error, stats) => {
    if (error || stats.hasErrors() || stats.hasWarnings()) throw error ?? stats.toString()
  })`
  await run(project, process.execPath, '-e', build, path.join(TOOLS, 'node_modules/webpack'))
  await assertRuns(t, deploy(t, project, 'dist', 'node_modules'), 'dist/main.js')
})

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

test("Next.js's standalone output", async (t) => {
  const project = newProject(t)
  fs.writeFileSync(path.join(project, 'next.config.js'), documented('next.config.js'))
  // Next.js follows no link out of the project, so it needs its own copy.
  const query = ['query', '#next, #next *, #react, #react-dom, #react-dom *']
  for (const { location } of JSON.parse((await start('npm', query, { cwd: TOOLS }).done).stdout)) {
    fs.cpSync(path.join(TOOLS, location), path.join(project, location), { recursive: true })
  }
  await run(project, process.execPath, 'node_modules/next/dist/bin/next', 'build')

  const cwd = deploy(t, project, '.next/standalone')
  const env = { HOSTNAME: '127.0.0.1', PORT: await freePort(), NEXT_TELEMETRY_DISABLED: '1' }
  const server = start(process.execPath, ['.next/standalone/server.js'], { cwd, env })
  t.after(() => server.kill('SIGKILL'))
  const route = `http://127.0.0.1:${env.PORT}/download`
  await until(() => fetch(route, { method: 'OPTIONS' }).catch(() => false))
  await assertDownloads(t, async (url, folder) => {
    const answer = await (await fetch(route, { method: 'POST', body: JSON.stringify({ url, folder }) })).text()
    server.kill('SIGKILL')
    assert.equal(answer, 'saved', (await server.done).stderr)
  })
})
