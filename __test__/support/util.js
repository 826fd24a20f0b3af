'use strict'

const assert = require('node:assert/strict')
const { spawn } = require('node:child_process')
const { createCipheriv, createHash } = require('node:crypto')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')

const ROOT = path.join(__dirname, '..', '..')
const CLI = path.join(ROOT, 'bin', 'pooled-download.js')

// No test may go through the machine's own proxy.
for (const name of Object.keys(process.env)) {
  if (/^(https?|no|all)_proxy$/i.test(name)) delete process.env[name]
}

const range = (length) => Array.from({ length }, (_, index) => index)
const never = () => new Promise(() => {})
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex')
const fixture = (name) => path.join(ROOT, '__test__', 'fixtures', name)

/** Bytes that differ for each name and at each position. */
function bytesOf(name, length) {
  const key = createHash('sha256').update(String(name)).digest()
  return createCipheriv('aes-256-ctr', key, Buffer.alloc(16)).update(Buffer.alloc(length))
}

/** Rows of text that shrink to about a third. */
function tableOf(name, length) {
  const rows = Array.from(bytesOf(name, Math.ceil(length / 8)), (byte, row) => `${row % 97},item,${byte}\n`)
  return Buffer.from(rows.join('')).subarray(0, length)
}

/** A seeded generator of numbers from 0 up to 1. */
function seeded(seed) {
  let count = 0
  const random = () => createHash('md5').update(`${seed} ${count++}`).digest().readUInt32BE() / 2 ** 32
  random.below = (limit) => Math.floor(random() * limit)
  random.pick = (choices) => choices[random.below(choices.length)]
  return random
}

/** What a promise rejects with, whatever that is. */
const rejectionOf = (promise) =>
  promise.then(
    () => assert.fail('expected a rejection'),
    (error) => error,
  )

async function until(condition) {
  for (const deadline = Date.now() + 20_000; !(await condition()); await sleep(5)) {
    assert.ok(Date.now() < deadline, `never true: ${condition}`)
  }
}

function tempDir(t) {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pooled-download-')))
  t.after(() => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 }))
  return folder
}

/** Where files can have no attributes, each folder has this in their place. */
const LABELS = '.pooled-download-labels'

/** Every file below a folder, hidden ones too but for the labels, with `/` between the parts of its path. */
function filesIn(folder) {
  const paths = fs.existsSync(folder) ? fs.readdirSync(folder, { recursive: true }) : []
  const files = paths.filter((file) => !fs.lstatSync(path.join(folder, file), { throwIfNoEntry: false })?.isDirectory())
  return files
    .filter((file) => path.basename(file) !== LABELS)
    .map((file) => file.replaceAll(path.sep, '/'))
    .sort()
}

/** Asserts that the folder holds exactly these files with these contents. */
function assertFolder(folder, expected) {
  assert.deepEqual(filesIn(folder), Object.keys(expected).sort())
  for (const [name, contents] of Object.entries(expected)) {
    assert.ok(fs.readFileSync(path.join(folder, name)).equals(Buffer.from(contents)), `${name} has the wrong contents`)
  }
}

/** Makes a folder with these files, for a server to serve. */
function folderWith(t, files) {
  const folder = tempDir(t)
  for (const [name, bytes] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), bytes)
  return folder
}

/** Starts a process. One that hangs is killed, and its `code` is then null. */
function start(command, args, { input, env, ...options } = {}) {
  const { NODE_TEST_CONTEXT: _, ...inherited } = process.env
  const child = spawn(command, args, {
    timeout: 60_000,
    killSignal: 'SIGKILL',
    env: { ...inherited, ...env },
    ...options,
  })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text
    })
  }
  if (input !== undefined) child.stdin.end(input)
  child.done = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => resolve({ code, signal, ...output }))
  })
  return child
}

/** Runs a script in a new Node process, with the package as `pooledDownload`. */
function runScript(source, options) {
  const script = `const pooledDownload = require(${JSON.stringify(ROOT)});\n${source}`
  return start(process.execPath, ['-e', script], options).done
}

const startCli = (args, options) => start(process.execPath, [CLI, ...args], options)

module.exports = {
  CLI,
  LABELS,
  ROOT,
  assertFolder,
  bytesOf,
  filesIn,
  fixture,
  folderWith,
  never,
  range,
  rejectionOf,
  runScript,
  seeded,
  sha256,
  sleep,
  start,
  startCli,
  tableOf,
  tempDir,
  until,
}
