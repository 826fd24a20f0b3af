'use strict'

// The command line against a server that misbehaves at random, killed again and again.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { sendFile, serve } = require('../__test__/support/server.js')
const {
  assertFolder,
  bytesOf,
  filesIn,
  range,
  seeded,
  sha256,
  sleep,
  startCli,
  tempDir,
  until,
} = require('../__test__/support/util.js')

module.exports = async (scope, kills, seed) => {
  const random = seeded(seed)
  // Every version of a file has the same size, so that a mix of two would pass any check of length.
  const files = range(40).map((index) => ({
    size: random.pick([0, 100, 50_000, 900_000, 2_000_000, 5_000_000]),
    index,
    hashes: [],
  }))
  const change = (file) => {
    file.bytes = bytesOf(`${file.index} ${file.hashes.length}`, file.size)
    file.hashes.push(sha256(file.bytes))
  }
  files.forEach(change)

  let isCalm = false
  const server = await serve(scope, (request, response) => {
    const file = files[request.url.slice(1)]
    const send = (options) =>
      sendFile(request, response, file.bytes, { validators: { etag: `"${file.hashes.length}"` }, ...options })
    const stopAt = random.below(file.size)
    if (isCalm || random() < 0.5) return send()
    random.pick([
      () => request.socket.resetAndDestroy(),
      () => send({ stopAt }),
      () => send({ stopAt, hangUp: true }),
      () => {
        send({ stopAt, hangUp: true })
        change(file)
      },
      () => {
        change(file)
        send()
      },
      () => response.writeHead(random.pick([500, 503])).end('an error page'),
      () => {
        // A new version from a server that ignores If-Range.
        change(file)
        if (request.headers.range) request.headers['if-range'] = `"${file.hashes.length}"`
        send()
      },
    ])()
  })
  server.server.on('connection', (socket) => !isCalm && random() < 0.1 && socket.destroy())

  const folder = tempDir(scope)
  const args = [
    ...files.map(({ index }) => server.url(index)),
    '-d',
    folder,
    '--overwrite',
    '--timeout',
    '200ms',
    '--quiet',
  ]
  let checked = 0
  for (const kill of range(kills)) {
    const before = server.requests.length
    const child = startCli(args)
    await until(() => server.requests.length > before)
    await sleep(random.below(random.pick([30, 500])))
    child.kill('SIGKILL')
    const { code, stderr } = await child.done
    assert.ok([null, 0, 1].includes(code) && !stderr.includes('panicked'), stderr)
    for (const name of filesIn(folder).filter((name) => !name.startsWith('.'))) {
      const file = path.join(folder, name)
      assert.ok(
        files[name].hashes.includes(sha256(fs.readFileSync(file))),
        `after kill ${kill}, ${name} is no version of its file`,
      )
      checked++
      if (random() < 0.3) fs.rmSync(file)
    }
  }
  isCalm = true
  assert.equal((await startCli([...args, '--timeout', '30']).done).code, 0)
  assertFolder(folder, Object.fromEntries(files.map(({ index, bytes }) => [index, bytes])))
  const resumes = server.requests.filter(({ headers }) => headers.range).length
  assert.ok(checked > 0 && resumes > 0)
  return `${kills} kills, ${checked} files checked, ${resumes} attempts to resume; no wrong byte, nothing left over`
}
