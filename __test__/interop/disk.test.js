'use strict'

// The store under Linux's own tools: strace watches its system calls or makes them fail, and unshare gives it mounts.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { OBEYING_PERMISSIONS } = require('../support/daemons/index.js')
const { DROP_BOXES } = require('../support/drop-boxes.js')
const { STRACE_ARGUMENTS, replay } = require('../support/power-cut.js')
const { LONG_AGO, sendFile, serve } = require('../support/server.js')
const { methodsOf, startOf, suffixed } = require('../support/store.js')
const { CLI, ROOT, assertFolder, bytesOf, filesIn, range, sleep, start, tempDir } = require('../support/util.js')

const LARGE = 2 ** 21

/** The usual temporary folder may be in memory, where nothing is flushed. */
function folderOnDisk(t) {
  const folder = fs.realpathSync(fs.mkdtempSync('/var/tmp/pooled-download-'))
  t.after(() => fs.rmSync(folder, { recursive: true }))
  return folder
}

/** Runs a download after `prefix`. It prints `saved PATH` for each file, and the codes of each failure. */
async function download(prefix, folder, list, directoryOptions = {}, options = {}) {
  const script = `const { pooledDownload, http, toDirectory } = require(${JSON.stringify(ROOT)})
    const [folder, list, directoryOptions, options] = JSON.parse(process.argv[1])
    const print = (text) => { fs.writeSync(1, text); fs.writeSync(1, '\\n') }
    const onSaved = (saved) => print('saved ' + path.join(folder, saved.path))
    pooledDownload(http(), toDirectory(folder, directoryOptions), list, 16, { onSaved, split: false, ...options })
      .catch((error) => {
        for (const each of error.errors?.map(({ cause }) => cause) ?? [error]) print(each.code + ' ' + each.cause?.code)
      })`
  const input = JSON.stringify([folder, list, directoryOptions, options])
  const { code, stdout, stderr } = await start(prefix[0], [...prefix.slice(1), process.execPath, '-e', script, input])
    .done
  assert.equal(code, 0, stderr)
  return stdout.trim().split('\n')
}

const strace = (output, ...rest) => ['strace', '-f', '-qq', '-o', output, ...rest]
const failing = (...faults) => strace('/dev/null', ...faults.flatMap((fault) => ['-e', `inject=${fault}`]))
const serveFiles = (t, files, options) =>
  serve(t, (request, response) => sendFile(request, response, files[request.url.slice(1)], options))

describe('a power cut at any moment', () => {
  async function traceOf(t, fsync) {
    const files = Object.fromEntries(range(60).map((index) => [`new/${index % 3}/${index}`, bytesOf(index, 1000)]))
    Object.assign(files, { large: bytesOf('large', LARGE), replaced: bytesOf('replaced', 10) })
    const { url } = await serve(t, async (request, response) => {
      const bytes = files[request.url.slice(1)]
      if (bytes.length < LARGE) return sendFile(request, response, bytes)
      // Slowly, so that bytes keep arriving while the record is written.
      response.writeHead(200, { etag: '"large"', 'content-length': LARGE })
      for (const piece of range(64))
        await sleep(10, response.write(bytes.subarray(piece * 2 ** 15, (piece + 1) * 2 ** 15)))
      response.end()
    })
    const [folder, trace] = [folderOnDisk(t), path.join(tempDir(t), 'trace')]
    fs.writeFileSync(path.join(folder, 'replaced'), 'old')
    const list = Object.keys(files).map((name) => ({ url: url(name), path: name }))
    await download(strace(trace, ...STRACE_ARGUMENTS), folder, list, { existing: 'overwrite', fsync })
    assertFolder(folder, files)
    const sizes = Object.fromEntries(
      Object.entries(files).map(([name, { length }]) => [path.join(folder, name), length]),
    )
    return replay(fs.readFileSync(trace, 'utf8'), sizes)
  }

  test('leaves no unfinished file under its name, loses no reported one, and belies no record', async (t) => {
    const { faults, counts } = await traceOf(t, true)
    assert.deepEqual(faults, [])
    assert.deepEqual([counts.names, counts.reports, counts.records > 0], [62, 62, true])
  })

  test('can do all three with fsync: false, which flushes nothing', async (t) => {
    const { faults, counts } = await traceOf(t, false)
    assert.equal(faults.length, 3)
    assert.equal(counts.flushes, 0)
  })
})

test('a failed flush fails the file, and leaves nothing', async (t) => {
  const { url } = await serveFiles(t, { small: bytesOf('small', 9), large: bytesOf('large', LARGE) })
  const [folder, list] = [folderOnDisk(t), [url('small'), url('large')]]
  const output = await download(failing('fsync:error=EIO'), folder, list, {}, { stopOnError: false })
  assert.deepEqual(
    output.map((line) => line.split(' ')[0]),
    ['ERR_WRITE', 'ERR_WRITE'],
  )
  assertFolder(folder, {})
})

test('without a rename that refuses to replace, or links either, a file that appears is still left alone', async (t) => {
  for (const faults of [['renameat2:error=EINVAL'], ['renameat2:error=EINVAL', 'linkat:error=EPERM']]) {
    const folder = tempDir(t)
    const { url } = await serve(t, (request, response) => {
      if (request.url === '/taken') fs.writeFileSync(path.join(folder, 'taken'), 'mine')
      sendFile(request, response, bytesOf('a', LARGE))
    })
    const output = await download(failing(...faults), folder, [url('free'), url('taken')], {}, { stopOnError: false })
    assert.deepEqual(output, [`saved ${folder}/free`, 'ERR_FILE_EXISTS undefined'])
    assertFolder(folder, { free: bytesOf('a', LARGE), taken: 'mine' })
  }
})

test('without extended attributes a rerun keeps its names, fetches nothing, and notices a change', async (t) => {
  const withoutAttributes = failing('fsetxattr:error=EOPNOTSUPP')
  for (const validators of [{ etag: '"one"' }, { etag: '"one"', 'last-modified': LONG_AGO }]) {
    const files = { '1/a': Buffer.from('one'), '2/a': Buffer.from('two') }
    const [server, folder] = [await serveFiles(t, files, { validators }), tempDir(t)]
    const list = Object.keys(files).map(server.url)
    await download(withoutAttributes, folder, list)
    await download(withoutAttributes, folder, list.toReversed())
    assert.deepEqual(methodsOf(server), ['GET', 'GET', 'HEAD', 'HEAD'])
    validators.etag = '"new"'
    files['2/a'] = Buffer.from('new')
    await download(withoutAttributes, folder, list, { existing: 'overwrite' })
    assertFolder(folder, { a: 'one', [suffixed('a', list[1])]: 'new' })
  }
})

test('a full or read-only disk stops the fetching', async (t) => {
  for (const [options, code] of [
    ['size=256k', 'ENOSPC'],
    ['ro', 'EROFS'],
  ]) {
    const server = await serve(t, (request, response) => sendFile(request, response, bytesOf('a', 100_000)))
    const folder = tempDir(t)
    const mounted = ['unshare', '-rm', 'sh', '-c', `mount -t tmpfs -o ${options} none "$0" && exec "$@"`, folder]
    const output = await download(mounted, folder, range(500).map(server.url), {}, { stopOnError: false, retries: 2 })
    assert.ok(output.includes(`ERR_WRITE ${code}`), output.join('\n'))
    assert.ok(server.requests.length < 100, `${server.requests.length} requests`)
  }
})

test('a path of nearly 4,000 bytes fails no other file', async (t) => {
  const [{ url }, folder] = [await serve(t), fs.mkdtempSync(`/var/tmp/${'long-'.repeat(45)}`)]
  // Node cannot reach so deep.
  t.after(() => start('rm', ['-rf', folder]).done)
  const list = [{ url: url('deep'), path: `${`${'d'.repeat(245)}/`.repeat(16)}deep.txt` }, ...range(20).map(url)]
  const output = await download(['env'], folder, list)
  assert.deepEqual(
    output.map((line) => line.split(' ')[0]),
    list.map(() => 'saved'),
  )
})

test('under umask 222, folders are made, and files resume, keep their names and are overwritten', async (t) => {
  const files = { '1/a': Buffer.from('one'), '2/a': Buffer.from('two'), large: bytesOf('large', LARGE) }
  const [options, folder] = [{ stopAt: 1_500_000, hangUp: true }, path.join(tempDir(t), 'new/out')]
  const server = await serveFiles(t, files, options)
  const list = [server.url('1/a'), server.url('2/a'), { url: server.url('large'), path: 'in/deep/large' }]
  const run = () =>
    download([...OBEYING_PERMISSIONS, 'sh', '-c', 'umask 222 && exec "$@"', 'sh'], folder, list, {
      existing: 'overwrite',
    })
  await run()
  delete options.stopAt
  files['1/a'] = Buffer.from('new')
  await run()
  assertFolder(folder, { a: 'new', [suffixed('a', list[1])]: 'two', 'in/deep/large': files.large })
  assert.ok(server.requests.findLast(({ url }) => url === '/large').headers.range)
  assert.equal(fs.statSync(path.join(folder, 'in/deep/large')).mode & 0o777, 0o444)
})

test('nothing is taken from a mailbox for a folder that cannot be written to', async (t) => {
  const [server, folder] = [await DROP_BOXES.FTP(t, { a: 'a' }, { isMailbox: true }), tempDir(t)]
  fs.chmodSync(folder, 0o555)
  const [command, ...args] = [...OBEYING_PERMISSIONS, process.execPath, CLI, '-d', `${folder}/new`, ...server.urls]
  assert.match((await start(command, args).done).stderr, /Permission denied/)
  assert.deepEqual(server.files, { a: 'a' })
})

test('a netrc may come from a pipe', async (t) => {
  const server = await DROP_BOXES.FTP(t, { a: 'a' })
  const script = 'echo "machine 127.0.0.1 login me password word" | "$@" --netrc-file /dev/stdin'
  await start('sh', ['-c', script, 'sh', process.execPath, CLI, '-d', tempDir(t), ...server.urls]).done
  assert.deepEqual(server.sent('PASS'), ['PASS word'])
})

test('a directory that tells case apart keeps both names, and no trace of finding that out', async (t) => {
  const [{ url }, folder] = [await serve(t), tempDir(t)]
  await download(['env'], folder, [url('readme'), url('README')])
  assert.deepEqual(filesIn(folder), ['README', 'readme'])
})

describe('a name that is refused', { concurrency: true }, () => {
  const renames = 'rename,renameat,renameat2'

  async function setUp(t, size) {
    const [bytes, folder] = [bytesOf('new', size), tempDir(t)]
    const server = await serveFiles(t, { a: bytes })
    fs.writeFileSync(path.join(folder, 'a'), 'old')
    return {
      bytes,
      folder,
      server,
      run: (prefix) => download(prefix, folder, [server.url('a')], { existing: 'overwrite' }),
    }
  }

  test('is asked for again, with no second download', async (t) => {
    const { bytes, folder, server, run } = await setUp(t, 100)
    assert.deepEqual(await run(failing(`${renames}:error=EBUSY:when=1`)), [`saved ${folder}/a`])
    assertFolder(folder, { a: bytes })
    assert.deepEqual(methodsOf(server), ['HEAD', 'GET'])
  })

  for (const calls of ['rename,renameat', `${renames},linkat`]) {
    test(`for good by ${calls} leaves a small file beside it`, async (t) => {
      const { bytes, folder, run } = await setUp(t, 100)
      assert.deepEqual(await run(failing(`${calls}:error=EACCES`)), ['ERR_WRITE EACCES'])
      assertFolder(folder, { a: 'old', [filesIn(folder).find((name) => name.startsWith('a.kept-'))]: bytes })
    })
  }

  test('for good leaves a large file for the next run, which checks that it is current', async (t) => {
    const { bytes, folder, server, run } = await setUp(t, LARGE)
    assert.deepEqual(await run(failing(`${renames}:error=EACCES`)), ['ERR_WRITE EACCES'])
    server.requests.length = 0
    await run(['env'])
    assertFolder(folder, { a: bytes })
    assert.ok(startOf(server.requests.at(-1)) > LARGE - 100_000)
  })
})

test('a partial file is flushed less often where a flush takes long', async (t) => {
  const { url } = await serve(t, async (_, response) => {
    response.writeHead(200, { etag: '"large"', 'content-length': LARGE })
    for (const _ of range(32)) await sleep(100, response.write(Buffer.alloc(LARGE / 32)))
    response.end()
  })
  const trace = path.join(tempDir(t), 'trace')
  await download(strace(trace, '-y', '-e', 'trace=fsync', '-e', 'inject=fsync:delay_enter=100ms'), folderOnDisk(t), [
    url('a'),
  ])
  const records = fs.readFileSync(trace, 'utf8').match(/fsync\(.*\.resume>/g)
  assert.ok(records.length <= 3, `${records.length} records`)
})

test('without attributes, a time that changes within the second is another file', async (t) => {
  const [files, folder] = [{ a: Buffer.from('one') }, tempDir(t)]
  const { url } = await serveFiles(t, files)
  const run = (modified) =>
    download(failing('fsetxattr:error=EOPNOTSUPP'), folder, [{ url: url('a'), size: 3, modified }], {
      existing: 'overwrite',
    })
  await run(1e12 + 100)
  files.a = Buffer.from('two')
  await run(1e12 + 200)
  assertFolder(folder, files)
})
