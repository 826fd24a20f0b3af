'use strict'

// Runs your copy of the exercise's test file under Jest 24, against pooled-download/exercise.

const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { ROOT, npm, run } = require('./tools.js')

const [given, ...jestFlags] = process.argv.slice(2)
const testFile = path.resolve(process.env.INIT_CWD ?? '.', given ?? '')
if (!fs.statSync(testFile, { throwIfNoEntry: false })?.isFile()) {
  console.error(`${given ? `There is no file ${testFile}\n` : ''}Usage: npm run test:original -- PATH`)
  process.exit(2)
}

const home = path.join(__dirname, 'jest24')
const jest = path.join(home, 'node_modules/jest/bin/jest.js')
if (!fs.existsSync(jest)) npm(['install', '--ignore-scripts', '--no-audit', '--loglevel=error'], home)

// The file loads the function with require('.'), so a copy of it runs beside an index.js of ours.
const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pooled-download-')))
process.on('exit', () => fs.rmSync(folder, { recursive: true }))
fs.copyFileSync(testFile, path.join(folder, 'index.test.js'))
fs.writeFileSync(path.join(folder, 'index.js'), `module.exports = require(${JSON.stringify(`${ROOT}/exercise`)})\n`)
fs.writeFileSync(path.join(folder, 'package.json'), '{}\n')
run(process.execPath, [jest, '--no-watchman', ...jestFlags], { cwd: folder })
