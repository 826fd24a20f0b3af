'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { ROOT, start, tempDir } = require('./support/util.js')

test('the types hold from .mts and .cts in a project that depends on the package', async (t) => {
  const project = tempDir(t)
  fs.cpSync(path.join(__dirname, 'types'), project, { recursive: true })
  fs.mkdirSync(path.join(project, 'node_modules'))
  fs.symlinkSync(ROOT, path.join(project, 'node_modules', 'pooled-download'), 'junction')
  const flags = [
    '--noEmit',
    '--strict',
    '--exactOptionalPropertyTypes',
    '--module',
    'node16',
    '--target',
    'es2022',
    '--lib',
    'es2022',
  ]
  const types = ['--types', 'node', '--typeRoots', path.join(ROOT, 'node_modules', '@types')]
  const args = [require.resolve('typescript/bin/tsc'), ...flags, ...types, 'usage.mts', 'usage.cts']
  const { code, stdout } = await start(process.execPath, args, { cwd: project }).done
  assert.deepEqual({ code, stdout }, { code: 0, stdout: '' })
})
