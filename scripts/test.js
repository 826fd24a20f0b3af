'use strict'

// Runs the *.test.js files of the named folders in __test__, or of those that need nothing installed.
// Node 20 expands no patterns, and nor does Windows.

const { readdirSync } = require('node:fs')
const path = require('node:path')
const { ROOT, run } = require('./tools.js')

const SELF_CONTAINED = ['call', 'pool', 'http', 'ftp-and-sftp', 'store', 'cli', 'package']

const args = process.argv.slice(2)
const named = args.filter((arg) => !arg.startsWith('-'))
const folders = (named.length > 0 ? named : SELF_CONTAINED).map((name) => path.join('__test__', name))
const files = folders.flatMap((folder) => readdirSync(path.join(ROOT, folder)).map((file) => path.join(folder, file)))
const flags = args.filter((arg) => arg.startsWith('-'))
run(process.execPath, [
  '--test',
  '--test-reporter=spec',
  ...flags,
  ...files.filter((file) => file.endsWith('.test.js')),
])
