'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { ROOT, start, tempDir } = require('../support/util.js')

const tool = (name) => path.join(__dirname, 'tools', 'node_modules', name)
const node = (version) => tool(`node${version}/bin/node`)

async function run(cwd, command, ...args) {
  const { code, stdout, stderr } = await start(command, args, {
    cwd,
    timeout: 600_000,
    env: { NO_COLOR: '1', DENO_NO_UPDATE_CHECK: '1' },
  }).done
  assert.equal(code, 0, stdout.split('failing tests').at(-1) + stderr)
  return stdout + stderr
}

/** A project with the files of `projects/` and a copy of the package. */
function project(t) {
  const folder = tempDir(t)
  fs.cpSync(path.join(__dirname, 'projects'), folder, { recursive: true })
  fs.writeFileSync(path.join(folder, 'package.json'), '{ "dependencies": { "pooled-download": "*" } }')
  for (const name of fs.readdirSync(ROOT).filter((name) => /^(dist|package\.json|.*\.(js|node))$/.test(name))) {
    fs.cpSync(path.join(ROOT, name), path.join(folder, 'node_modules', 'pooled-download', name), { recursive: true })
  }
  return folder
}

for (const version of [20, 22, 24, 26]) {
  test(`the JavaScript tests pass on Node ${version}`, async () => {
    assert.match(await run(ROOT, node(version), '--version'), RegExp(`^v${version}\\.`))
    assert.match(await run(ROOT, node(version), 'scripts/test.js', '--test-concurrency=3'), /ℹ pass [1-9]/)
  })
}

test('the smoke test passes on Bun', async (t) => {
  assert.equal(await run(project(t), tool('.bin/bun'), 'smoke.mjs'), 'ok\n')
})

test('the smoke test passes on Deno', async (t) => {
  assert.equal(await run(project(t), tool('.bin/deno'), 'run', '--allow-all', 'smoke.mjs'), 'ok\n')
})

test('it works from Jest', async (t) => {
  assert.match(
    await run(project(t), node(24), tool('jest/bin/jest.js'), '--no-watchman', 'jest.spec'),
    /Tests: +7 passed/,
  )
})

test('it works from Vitest, in processes and in threads', async (t) => {
  for (const pool of ['forks', 'threads']) {
    const output = await run(
      project(t),
      node(24),
      tool('vitest/vitest.mjs'),
      'run',
      '--globals',
      '--pool',
      pool,
      'vitest.spec',
    )
    assert.match(output, /Tests +7 passed/)
  }
})

test('test:original runs a file under Jest 24, and passes on its failure', async (t) => {
  const file = path.join(project(t), 'exercise.spec.js')
  assert.match(await run(ROOT, 'npm', 'run', 'test:original', '--', file), /Tests: +2 passed/)
  fs.appendFileSync(file, "it('fails', () => expect(1).toBe(2))")
  assert.equal((await start('npm', ['run', 'test:original', '--', file], { cwd: ROOT }).done).code, 1)
})
