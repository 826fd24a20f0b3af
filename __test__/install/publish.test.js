'use strict'

// scripts/publish-release.js, with the real npm and a registry on loopback.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { ROOT, tempDir } = require('../support/util.js')
const { SHELLS } = require('./commands.js')
const { startRegistry } = require('./registry.js')

const shell = SHELLS['npm 12']
const ALL = ['pooled-download-first', 'pooled-download-second', 'pooled-download']
const [FIRST, SECOND, MAIN] = ALL

/** No two calls give the same bytes, as two builds may not. */
async function stage(t, { version = '1.0.0', gitHead = 'a'.repeat(40), names = ALL }) {
  const folder = tempDir(t)
  fs.mkdirSync(path.join(folder, 'package'))
  for (const name of names) {
    const optionalDependencies = name === MAIN ? { [FIRST]: version, [SECOND]: version } : undefined
    const manifest = { name, version, gitHead, optionalDependencies, description: folder }
    fs.writeFileSync(path.join(folder, 'package/package.json'), JSON.stringify(manifest))
    await shell.run(folder, 'tar', '-czf', `${name}-${version}.tgz`, 'package')
  }
  return folder
}

async function setUp(t) {
  const registry = await startRegistry(t, tempDir(t))
  async function release(expectedCode, staging = {}) {
    const command = ['node', 'scripts/publish-release.js', await stage(t, staging)]
    const { code, stderr } = await shell.attempt(ROOT, command, registry.env)
    assert.equal(code, expectedCode, stderr)
    return stderr
  }
  const refuseUploadOf = (refused) => {
    registry.statusOf = (method, name) => method === 'PUT' && name === refused && 503
  }
  return { registry, release, refuseUploadOf }
}

test('a release that fails at each package in turn is finished by reruns, and one more changes nothing', async (t) => {
  const { registry, release, refuseUploadOf } = await setUp(t)
  for (const [index, name] of ALL.entries()) {
    refuseUploadOf(name)
    await release(1)
    assert.deepEqual(registry.uploads, ALL.slice(0, index))
  }
  refuseUploadOf(undefined)
  await release(0)
  await release(0)
  assert.deepEqual(registry.uploads, ALL)
})

test('a prerelease does not become the latest version', async (t) => {
  const { registry, release } = await setUp(t)
  await release(0)
  await release(0, { version: '1.1.0-rc.1' })
  for (const name of ALL) {
    assert.deepEqual(registry.packages.get(name)['dist-tags'], { latest: '1.0.0', next: '1.1.0-rc.1' })
  }
})

test('a release that another commit began is not finished', async (t) => {
  const { registry, release, refuseUploadOf } = await setUp(t)
  refuseUploadOf(SECOND)
  await release(1)
  refuseUploadOf(undefined)
  assert.match(await release(1, { gitHead: 'b'.repeat(40) }), /first@1.0.0 is already published from another commit/)
  assert.deepEqual(registry.uploads, [FIRST])
})

test('the main package waits until the registry shows every binary', async (t) => {
  const { registry, release } = await setUp(t)
  const uploadsWhileHidden = []
  registry.statusOf = (method, name) => {
    if (method !== 'GET' || name !== SECOND || !registry.packages.has(name) || uploadsWhileHidden.length === 2) return
    uploadsWhileHidden.push(registry.uploads.length)
    return 404
  }
  await release(0)
  assert.deepEqual(uploadsWhileHidden, [2, 2])
  assert.deepEqual(registry.uploads, ALL)
})

test('nothing is published if a tarball is missing, or if the registry cannot say what it has', async (t) => {
  const { registry, release } = await setUp(t)
  assert.match(await release(1, { names: [FIRST, MAIN] }), /lacks pooled-download-second/)
  registry.statusOf = (method, name) => method === 'GET' && name === MAIN && 500
  assert.match(await release(1), /Cannot tell whether pooled-download@1.0.0 is published/)
  assert.deepEqual(registry.uploads, [])
})
