'use strict'

// Installs the committed tree into empty projects, as a user would.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { pathToFileURL } = require('node:url')
const { dependencies, version } = require('../../package.json')
const { ROOT, tempDir } = require('../support/util.js')
const { SHELLS, newProject } = require('./commands.js')
const { assertDownloads } = require('./downloads.js')

const { "the machine's npm": usual, 'npm 12': npm12 } = SHELLS
const GIT_URL = `git+${pathToFileURL(ROOT)}`

async function assertInstalls(t, shell, args, ours = ['pooled-download']) {
  const project = newProject(t)
  await shell.run(project, 'npm', 'install', ...args)
  const installed = fs.readdirSync(path.join(project, 'node_modules')).filter((name) => name[0] !== '.')
  assert.deepEqual(installed.sort(), [...ours, ...Object.keys(dependencies)].sort())
  await assertDownloads(t, shell, project)
}

async function clone(t) {
  const folder = tempDir(t)
  await usual.run(folder, 'git', 'clone', ROOT, '.')
  return folder
}

test("in a fresh clone npm start sets itself up, and npm pack's tarball installs and downloads", async (t) => {
  const folder = await clone(t)
  assert.match(await npm12.run(folder, 'npm', 'start'), /connection 3: [67] files.*Saved 20 files.*left open: 0/s)
  assert.equal(fs.readFileSync(path.join(folder, 'downloads', '20.txt'), 'utf8'), 'The contents of 20.txt\n')
  assert.match(await usual.run(folder, 'npm', 'start', '--', '--help'), /Usage: pooled-download/)
  await npm12.run(folder, 'npm', 'pack')
  for (const [name, shell] of Object.entries(SHELLS)) {
    await t.test(name, (t) => assertInstalls(t, shell, [path.join(folder, `pooled-download-${version}.tgz`)]))
  }
})

test('a staged release installs and downloads, with the binary in its platform package alone', async (t) => {
  const folder = await clone(t)
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(folder, 'node_modules'))
  for (const name of fs.readdirSync(ROOT).filter((name) => /^binding\.js$|\.node$/.test(name))) {
    fs.cpSync(path.join(ROOT, name), path.join(folder, 'artifacts', name))
  }
  const target = (await usual.run(folder, 'rustc', '--print', 'host-tuple')).trim()
  await usual.run(folder, 'npm', 'pkg', 'set', '--json', `napi.targets=["${target}"]`)
  await usual.run(folder, 'node', 'scripts/stage-release.js')

  const [platform] = fs.readdirSync(path.join(folder, 'npm'))
  const names = ['pooled-download', `pooled-download-${platform}`]
  const tarballs = names.map((name) => path.join(folder, 'packages', `${name}-${version}.tgz`))
  const manifestOf = async (file) => JSON.parse(await usual.run(folder, 'tar', '-xOf', file, 'package/package.json'))
  const commit = (await usual.run(folder, 'git', 'rev-parse', 'HEAD')).trim()
  for (const tarball of tarballs) assert.equal((await manifestOf(tarball)).gitHead, commit)
  assert.deepEqual((await manifestOf(tarballs[0])).optionalDependencies, { [names[1]]: version })
  assert.doesNotMatch(await usual.run(folder, 'tar', '-tf', tarballs[0]), /\.node$/m)
  for (const tarball of tarballs) {
    for (const name of ['LICENSE', 'THIRD-PARTY-NOTICES.txt']) {
      const packed = await usual.run(folder, 'tar', '-xOf', tarball, `package/${name}`)
      assert.ok(packed === fs.readFileSync(path.join(folder, name), 'utf8'), `${name} differs in ${tarball}`)
    }
  }

  await assertInstalls(t, npm12, tarballs, names)
  assert.match(await usual.run(folder, 'node', '__test__/install/try-release.js', platform), /pass 1\b/)
})

test('npm 12 refuses a git URL without a flag', async (t) => {
  const { code, stderr } = await npm12.attempt(newProject(t), ['npm', 'install', GIT_URL])
  assert.equal(code, 1)
  assert.match(stderr, /EALLOWGIT/)
})

for (const [name, shell] of Object.entries(SHELLS)) {
  test(`the README's command installs from a git URL with ${name}`, async (t) => {
    const command = /npm install ((?:--\S+ )*)git\+/.exec(fs.readFileSync(path.join(ROOT, 'README.md'), 'utf8'))
    assert.ok(command, 'the README has no such command')
    await assertInstalls(t, shell, [...command[1].split(' ').filter(Boolean), GIT_URL])
  })
}
