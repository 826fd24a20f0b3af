'use strict'

// Runs the *.test.js files of some folders in __test__. Node 20 expands no patterns, and nor does Windows.

const { readdirSync } = require('node:fs')
const path = require('node:path')
const { ROOT, run } = require('./tools.js')

const args = process.argv.slice(2)
const folders = args.filter((arg) => !arg.startsWith('-')).map((name) => path.join('__test__', name))
const files = folders.flatMap((folder) => readdirSync(path.join(ROOT, folder)).map((file) => path.join(folder, file)))
const flags = args.filter((arg) => arg.startsWith('-'))
run(process.execPath, [
  '--test',
  '--test-reporter=spec',
  ...flags,
  ...files.filter((file) => file.endsWith('.test.js')),
])
