'use strict'

// Runs the *.test.js files of one folder. Node 20 expands no patterns, and nor does Windows.

const { readdirSync } = require('node:fs')
const path = require('node:path')
const { ROOT, run } = require('./tools.js')

const [folder, ...flags] = process.argv.slice(2)
const files = readdirSync(path.join(ROOT, folder)).filter((file) => file.endsWith('.test.js'))
run(process.execPath, ['--test', '--test-reporter=spec', ...flags, ...files.map((file) => path.join(folder, file))])
