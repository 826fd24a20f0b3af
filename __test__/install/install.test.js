'use strict'

// Installs the committed tree into empty projects, as a user would.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { pathToFileURL } = require('node:url')
const { dependencies } = require('../../package.json')
const { serve } = require('../support/server.js')
const { ROOT, assertFolder, start, tempDir } = require('../support/util.js')

async function run(cwd, command, ...args) {
  // Compiled dependencies are kept between runs, apart from the checkout's own build.
  const env = { CARGO_TARGET_DIR: path.join(ROOT, 'target', 'install') }
  const { code, stdout, stderr } = await start(command, args, { cwd, env, timeout: 1_200_000 }).done
  assert.equal(code, 0, stdout + stderr)
  return stdout
}

async function assertInstalls(t, ...sources) {
  const [project, { url }] = [tempDir(t), await serve(t)]
  const write = (name, text) => fs.writeFileSync(path.join(project, name), text)
  write('package.json', '{}')
  await run(project, 'npm', 'install', ...sources)
  const installed = fs.readdirSync(path.join(project, 'node_modules')).filter((name) => name[0] !== '.')
  assert.equal(installed.length, sources.length + Object.keys(dependencies).length, `${installed}`)
  write(
    'use.cjs',
    `const connect = () => ({ download: async (url) => (await fetch(url)).text(), close() {} })
    require('pooled-download')(connect, (text) => require('fs').writeFileSync('out/cjs', text), ['${url('cjs')}'], 2)`,
  )
  write(
    'use.mjs',
    `import { http, toDirectory } from 'pooled-download'
    import exercise from 'pooled-download/exercise'
    await exercise(http(), toDirectory('out'), ['${url('esm')}'], 2)`,
  )
  for (const file of ['use.mjs', 'use.cjs']) await run(project, process.execPath, file)
  await run(project, 'node_modules/.bin/pooled-download', url('cli'), '-d', 'out')
  assertFolder(path.join(project, 'out'), { cjs: '/cjs', esm: '/esm', cli: '/cli' })
}

async function pack(t, folder) {
  const destination = tempDir(t)
  await run(folder, 'npm', 'pack', '--pack-destination', destination)
  return path.join(destination, fs.readdirSync(destination)[0])
}

async function clone(t) {
  const folder = tempDir(t)
  await run(folder, 'git', 'clone', ROOT, '.')
  return folder
}

test("in a fresh clone npm start sets itself up, and npm pack's tarball installs and runs", async (t) => {
  const folder = await clone(t)
  assert.match(await run(folder, 'npm', 'start'), /connection 3: [67] files.*Saved 20 files.*left open: 0/s)
  assert.equal(fs.readFileSync(path.join(folder, 'downloads', '20.txt'), 'utf8'), 'The contents of 20.txt\n')
  assert.match(await run(folder, 'npm', 'start', '--', '--help'), /Usage: pooled-download/)
  await assertInstalls(t, await pack(t, folder))
})

test('a staged release installs and runs, with the binary in its platform package alone', async (t) => {
  const folder = await clone(t)
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(folder, 'node_modules'))
  for (const name of fs.readdirSync(ROOT).filter((name) => /^binding\.js$|\.node$/.test(name))) {
    fs.cpSync(path.join(ROOT, name), path.join(folder, 'artifacts', name))
  }
  const target = (await run(folder, 'rustc', '--print', 'host-tuple')).trim()
  await run(folder, 'npm', 'pkg', 'set', '--json', `napi.targets=["${target}"]`)
  await run(folder, process.execPath, 'scripts/stage-release.js')
  const [platform] = fs.readdirSync(path.join(folder, 'npm'))
  const { optionalDependencies, version } = require(path.join(folder, 'package.json'))
  assert.deepEqual(optionalDependencies, { [`pooled-download-${platform}`]: version })
  const main = await pack(t, folder)
  assert.doesNotMatch(await run(folder, 'tar', '-tf', main), /\.node$/m)
  await assertInstalls(t, main, await pack(t, path.join(folder, 'npm', platform)))
})

test('it installs and runs from a git URL', (t) => assertInstalls(t, `git+${pathToFileURL(ROOT)}`))
