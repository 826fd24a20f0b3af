'use strict'

// What the library and the command line say when the binary is missing or cannot load.

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { PLATFORM_PACKAGE, installInto } = require('../support/installed.js')
const { start, tempDir } = require('../support/util.js')

const REQUIRE = `try { require('pooled-download') } catch (error) {
  const causes = []
  for (let link = error.cause; link; link = link.cause) causes.push(link.message)
  console.log(JSON.stringify({ message: error.message, causes }))
}`
const DAMAGED = /may be damaged, or made for another platform\. Delete node_modules, and run "npm install/

/** A real shared library, which needs a version of the C library. */
function library(t) {
  const file = path.join(tempDir(t), 'library.so')
  const input = '#include <stdio.h>\nvoid greet(void) { puts("hello"); }'
  execFileSync('cc', ['-shared', '-fPIC', '-xc', '-', '-o', file], { input })
  return fs.readFileSync(file)
}

function projectWith(t, contents) {
  const project = tempDir(t)
  installInto(project, contents)
  return project
}

/** Gives the message, which is the same from both. */
async function assertExplained(cwd, { cause, advice, flags = [] }) {
  const node = (...args) => start(process.execPath, [...flags, ...args], { cwd }).done
  const required = await node('-e', REQUIRE)
  assert.equal(required.code, 0, required.signal ?? required.stderr)
  const { message, causes } = JSON.parse(required.stdout)
  assert.match(message, /pooled-download cannot load its native addon/)
  assert.match(message, advice)
  assert.match(causes.join('\n'), cause)

  const { code, stderr } = await node('node_modules/pooled-download/bin/pooled-download.js', 'http://127.0.0.1:1/a')
  assert.ok(code > 0)
  assert.equal(stderr.split('\n')[0], `pooled-download: ${message}`)
  assert.doesNotMatch(stderr, /^\s+at |\\u000a/m)
  return message
}

test('a missing optional dependency is named', async (t) => {
  const project = projectWith(t, '')
  fs.rmSync(path.join(project, 'node_modules', PLATFORM_PACKAGE), { recursive: true })
  await assertExplained(project, {
    cause: RegExp(`Cannot find module '${PLATFORM_PACKAGE}'`),
    advice: RegExp(`${PLATFORM_PACKAGE} is missing.*npm install --include=optional.*bundled`),
  })
})

for (const [platform, arch, cause, advice] of [
  ['darwin', 'arm64', /darwin-arm64/, /pooled-download-darwin-arm64 is missing.*on the system that runs the program/],
  ['win32', 'x64', /win32-x64/, /pooled-download-win32-x64-msvc is missing/],
  ['freebsd', 'x64', /freebsd-x64/, /no binary is published for this platform\. To build it/],
  ['aix', 'ppc64', /Unsupported OS/, /no binary is published for this platform\. To build it/],
]) {
  test(`an install that is moved to ${platform}-${arch} says what it needs there`, async (t) => {
    const project = projectWith(t, '')
    const values = JSON.stringify({ platform: { value: platform }, arch: { value: arch } })
    fs.writeFileSync(path.join(project, 'pretend.js'), `Object.defineProperties(process, ${values})`)
    await assertExplained(project, { cause, advice, flags: ['--require', './pretend.js'] })
  })
}

test('a binary that needs a newer glibc is not called damaged', async (t) => {
  const text = library(t).toString('latin1')
  const project = projectWith(t, Buffer.from(text.replaceAll('GLIBC_2.', 'GLIBC_9.'), 'latin1'))
  const advice = /GLIBC_9.*glibc is too old.*2\.28 or later\. To build it/
  assert.doesNotMatch(await assertExplained(project, { cause: /GLIBC_9\S+ not found/, advice }), DAMAGED)
})

for (const [name, damage, cause] of [
  ['is empty', () => '', /\.node: file too short/],
  ['is no library', (bytes) => bytes.fill('text'), /\.node: invalid ELF header/],
  ['is cut short', (bytes) => bytes.subarray(0, 2000), /\.node: file too short/],
  ['is for another processor', (bytes) => bytes.fill(21, 18, 19), /\.node: cannot open shared object/],
]) {
  test(`a binary that ${name} is to be installed again`, async (t) => {
    assert.match(await assertExplained(projectWith(t, damage(library(t))), { cause, advice: DAMAGED }), cause)
  })
}

test('a Node that forbids addons is told from a bad file', async (t) => {
  const expected = { cause: /addons is disabled/, advice: /without --no-addons/, flags: ['--no-addons'] }
  await assertExplained(projectWith(t, ''), expected)
})

test('process.dlopen is left as it was, whether or not the binary loads', async (t) => {
  const script = `const { dlopen } = process
    try { require('pooled-download'); console.log('loaded') } catch {}
    console.log(dlopen === process.dlopen)`
  const outputIn = async (cwd) => (await start(process.execPath, ['-e', script], { cwd }).done).stdout
  assert.equal(await outputIn(projectWith(t)), 'loaded\ntrue\n')
  assert.equal(await outputIn(projectWith(t, '')), 'true\n')
})
