'use strict'

// Installs the committed tree into empty projects, as a user would.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { pathToFileURL } = require('node:url')
const { serve } = require('../support/server.js')
const { ROOT, assertFolder, start, tempDir } = require('../support/util.js')

async function run(cwd, command, ...args) {
  // The checkout's compiled dependencies save minutes, and change nothing in the result.
  const env = { CARGO_TARGET_DIR: process.env.CARGO_TARGET_DIR ?? path.join(ROOT, 'target') }
  const { code, stdout, stderr } = await start(command, args, { cwd, env, timeout: 1_200_000 }).done
  assert.equal(code, 0, stdout + stderr)
  return stdout
}

async function assertInstalls(t, source) {
  const [project, { url }] = [tempDir(t), await serve(t)]
  const write = (name, text) => fs.writeFileSync(path.join(project, name), text)
  write('package.json', '{}')
  await run(project, 'npm', 'install', source)
  assert.deepEqual(
    fs.readdirSync(path.join(project, 'node_modules')).filter((name) => name[0] !== '.'),
    ['pooled-download'],
  )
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

test("it installs and runs from npm pack's tarball", async (t) => {
  const folder = tempDir(t)
  await run(ROOT, 'npm', 'pack', '--pack-destination', folder)
  await assertInstalls(t, path.join(folder, fs.readdirSync(folder)[0]))
})

test('it installs and runs from a git URL', (t) => assertInstalls(t, `git+${pathToFileURL(ROOT)}`))
