'use strict'

// The very file of examples/, against OpenSSH.

const assert = require('node:assert/strict')
const { once } = require('node:events')
const { test } = require('node:test')
const { promisify } = require('node:util')
const { Client } = require('ssh2')
const { pooledDownload, toDirectory } = require('../..')
const downloadAll = require('../../examples/own-connect.js')
const { startSshd } = require('../support/daemons/index.js')
const { assertFolder, bytesOf, filesIn, folderWith, range, rejectionOf, tempDir, until } = require('../support/util.js')

const FILES = Object.fromEntries(range(200).map((index) => [`file ${index}.bin`, bytesOf(index, index * 997)]))

async function setUp(t) {
  const [root, folder, sshd] = [folderWith(t, FILES), tempDir(t), await startSshd()]
  t.after(sshd.stop)
  const paths = Object.keys(FILES).map((file) => `${root}/${file}`)
  const assertAllArrived = async () => {
    assertFolder(folder, FILES)
    await until(() => sshd.sessions().length === 0)
  }
  return { sshd, paths, folder, assertAllArrived }
}

test('200 files arrive byte for byte, and no client is left', async (t) => {
  const { sshd, paths, folder, assertAllArrived } = await setUp(t)
  await Promise.all([downloadAll(sshd.login, paths, folder), until(() => sshd.sessions().length >= 8)])
  await assertAllArrived()
})

test('they do with a connection killed in mid-run, and retries on', { timeout: 60_000 }, async (t) => {
  const { sshd, paths, folder, assertAllArrived } = await setUp(t)
  let retried = 0
  const done = downloadAll(sshd.login, paths, folder, { retries: 2, shouldRetry: () => ++retried > 0 })
  await until(() => filesIn(folder).length >= 3)
  sshd.killSession()
  await done
  assert.equal(retried, 1)
  await assertAllArrived()
})

test('they do but for a missing one, with stopOnError: false', async (t) => {
  const { sshd, paths, folder, assertAllArrived } = await setUp(t)
  const list = paths.toSpliced(50, 0, '/missing')
  const { errors } = await rejectionOf(downloadAll(sshd.login, list, folder, { stopOnError: false }))
  assert.deepEqual(
    errors.map(({ item, cause }) => [item, cause.code]),
    [['/missing', 2]],
  )
  await assertAllArrived()
})

test('a read stream that fails after its end, when it closes its file, costs nothing', async (t) => {
  const { sshd, paths, folder, assertAllArrived } = await setUp(t)
  let lateErrors = 0
  async function connect() {
    const client = new Client()
    await once(client.connect(sshd.login), 'ready')
    const sftp = await promisify(client.setNoDelay(true).sftp).call(client)
    const close = sftp.close.bind(sftp)
    // So it goes when the connection ends before the answer.
    sftp.close = (handle, done) => close(handle, () => done(new Error(`No response from server (${++lateErrors})`)))
    return { download: (path) => sftp.createReadStream(path), close: () => once(client.end(), 'close') }
  }
  await pooledDownload(connect, toDirectory(folder), paths, 4)
  await assertAllArrived()
  assert.ok(lateErrors > paths.length / 2, `${lateErrors} streams failed`)
})
