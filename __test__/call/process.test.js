'use strict'

// What can only be seen from outside a process.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { sendFile, serve } = require('../support/server.js')
const { ROOT, bytesOf, filesIn, range, runScript, start, tempDir, until } = require('../support/util.js')

const cleanExit = (stdout, code = 0) => ({ code, signal: null, stdout, stderr: '' })
const CONNECT = 'const connect = (download) => () => ({ download, close() {} });'
const REPORT = `.then(() => console.log('resolved'), (error) => console.log(error.message ?? error))`

for (const [name, call, expected] of [
  ['after success', 'connect((n) => n), () => {}, [1, 2, 3], 2', 'resolved'],
  ['after Connection Failed', '() => Promise.reject(1), () => {}, [1], 2', 'Connection Failed'],
  ['after a bad argument', 'connect(), () => {}, [1], 1, 1', 'Expected `options` to be an object, got 1'],
  ['with a long timeout unspent', 'connect((n) => n), () => {}, [1], 1, { timeout: 1e9, onProgress() {} }', 'resolved'],
  [
    'after several failures, with no unhandled rejection',
    'connect((n) => new Promise((_, reject) => setTimeout(reject, 50 * n, n))), () => {}, [1, 2, 3], 3',
    '1',
  ],
  [
    'only after back-offs have run their course',
    `connect(() => Promise.reject('again')), () => {}, [1], 1, { retries: 2 }`,
    'again',
  ],
  [
    'only after a timeout has ended a call that never answers',
    '() => new Promise(() => {}), () => {}, [1], 1, { timeout: 20 }',
    'Connection Failed',
  ],
]) {
  test(`the process exits by itself ${name}`, async () => {
    assert.deepEqual(await runScript(`${CONNECT} pooledDownload(${call})${REPORT}`), cleanExit(`${expected}\n`))
  })
}

test('a download that never settles keeps the process alive no more than any promise', async () => {
  const result = await runScript(
    `${CONNECT} pooledDownload(connect(() => new Promise(() => {})), () => {}, [1], 1)${REPORT}`,
  )
  assert.deepEqual(result, cleanExit(''))
})

test('the process exits by itself after streams, with a connection opened by hand left open', async (t) => {
  const url = JSON.stringify((await serve(t)).url('a'))
  const result = await runScript(`
    const connect = pooledDownload.http({ stream: true })
    pooledDownload(connect, (stream) => stream.destroy(), [${url}], 1)
      .then(() => connect().download(${url}))
      .then((stream) => stream.pipe(process.stdout))`)
  assert.deepEqual(result, cleanExit('/a'))
})

test('a run without options starts no thread', { skip: process.platform !== 'linux' }, async () => {
  const result = await runScript(`${CONNECT}
    const threads = () => fs.readdirSync('/proc/self/task').length, before = threads()
    pooledDownload(connect((n) => n), () => {}, [1, 2], 2).then(() => console.log(threads() - before))`)
  assert.deepEqual(result, cleanExit('0\n'))
})

/** The source of a call that never ends, for each pairing. It calls `running` once under way. */
async function endlessCalls(t) {
  const large = bytesOf('large', 2 ** 21)
  const server = await serve(t, (request, response) =>
    request.url === '/0' ? sendFile(request, response, large, { stopAt: 1000 }) : response.end(request.url),
  )
  const folder = tempDir(t)
  const urls = `(async function* () { for (let n = 0; n < 1e6; n++) yield '${server.url()}' + n })()`
  const options = `{ distribution: 'fastest', timeout: 1e6, onProgress: ({ saved }) => saved > 0 && running() }`
  const directory = `pooledDownload.toDirectory(${JSON.stringify(folder)}, { existing: 'overwrite' })`
  const calls = [
    ['connect((url) => url)', '() => {}'],
    ['connect((url) => url)', directory],
    ['pooledDownload.http()', '() => {}'],
    ['pooledDownload.http()', directory],
    ['pooledDownload.http({ stream: true })', '(stream) => stream.toArray()'],
  ].map(([connect, save]) => `${CONNECT} pooledDownload(${connect}, ${save}, ${urls}, 4, ${options})`)
  return { server, folder, calls }
}

test('process.exit() in mid-run neither crashes nor hangs', async (t) => {
  for (const call of (await endlessCalls(t)).calls) {
    assert.deepEqual(await runScript(`const running = () => process.exit(7); ${call}`), cleanExit('', 7))
  }
})

test('Worker.terminate() in mid-run neither crashes nor hangs, and closes its sockets', async (t) => {
  const { server, folder, calls } = await endlessCalls(t)
  for (const call of calls) {
    const inWorker = `const pooledDownload = require(${JSON.stringify(ROOT)})
      const running = () => require('node:worker_threads').parentPort.postMessage(0); ${call}`
    // Only the workers load the addon, so Node would unload it with the last of them.
    const child = start(process.execPath, [
      '-e',
      `
      (async () => {
        for (const _ of ${JSON.stringify(range(3))}) {
          const worker = new worker_threads.Worker(${JSON.stringify(inWorker)}, { eval: true })
          await events.once(worker, 'message')
          await worker.terminate()
        }
        console.log('terminated')
        process.stdin.resume()
      })()`,
    ])
    await Promise.race([new Promise((resolve) => child.stdout.once('data', resolve)), child.done])
    await until(() => server.open.size === 0)
    child.stdin.end()
    assert.deepEqual(await child.done, cleanExit('terminated\n'))
  }
  const finished = filesIn(folder).filter((name) => !name.startsWith('.'))
  assert.ok(finished.length > 0)
  for (const name of finished) {
    assert.ok(fs.readFileSync(path.join(folder, name), 'utf8').endsWith(`/${name}`))
  }
})

test('a missing or unloadable binary gives the real cause and the remedy', async (t) => {
  const copy = tempDir(t)
  for (const name of ['package.json', 'binding.js', 'dist'])
    fs.cpSync(path.join(ROOT, name), path.join(copy, name), { recursive: true })
  const load = async () => {
    const script = `try { require('.') } catch (error) { console.log(error.message) }`
    return (await start(process.execPath, ['-e', script], { cwd: copy }).done).stdout
  }
  assert.match(await load(), /cannot load its native addon.*no binary for this platform.*install Rust/s)
  for (const name of fs.readdirSync(ROOT).filter((name) => name.endsWith('.node'))) {
    fs.writeFileSync(path.join(copy, name), 'not a library')
  }
  assert.match(await load(), /cannot load its native addon.*pooled-download\.[\w-]+\.node.*install Rust/s)
})
