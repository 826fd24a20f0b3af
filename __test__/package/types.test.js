'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { ROOT, start, tempDir } = require('../support/util.js')

/** Compiles files of `types/` in a project that has a copy of the package's declarations. */
async function assertCompiles(t, files, ...flags) {
  const project = tempDir(t)
  fs.cpSync(path.join(__dirname, '..', 'types'), project, { recursive: true })
  for (const name of ['package.json', 'index.d.ts', 'exercise.d.ts', 'types']) {
    fs.cpSync(path.join(ROOT, name), path.join(project, 'node_modules', 'pooled-download', name), { recursive: true })
  }
  const common = ['--noEmit', '--strict', '--exactOptionalPropertyTypes', '--module', 'node16', '--target', 'es2022']
  const args = [require.resolve('typescript/bin/tsc'), ...common, ...flags, ...files]
  const { code, stdout } = await start(process.execPath, args, { cwd: project }).done
  assert.deepEqual({ code, stdout }, { code: 0, stdout: '' })
}

test('the types hold from .mts and .cts in a project that depends on the package', (t) => {
  const types = ['--types', 'node', '--typeRoots', path.join(ROOT, 'node_modules', '@types')]
  return assertCompiles(t, ['usage.mts', 'usage.cts', 'api.mts', 'with-node.mts'], '--lib', 'es2022', ...types)
})

test("they hold without Node's types", (t) =>
  assertCompiles(t, ['usage.cts', 'api.mts', 'without-node.mts'], '--lib', 'es2022,dom', '--typeRoots', 'none'))
