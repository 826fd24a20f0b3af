'use strict'

// The very files of examples/, against vsftpd and OpenSSH.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const downloadOverFtp = require('../../examples/ftp.js')
const downloadOverSftp = require('../../examples/sftp.js')
const { startSshd, startVsftpd } = require('../support/daemons/index.js')
const { assertFolder, bytesOf, filesIn, folderWith, range, rejectionOf, tempDir, until } = require('../support/util.js')

const FILES = Object.fromEntries(range(200).map((index) => [`file ${index}.bin`, bytesOf(index, index * 997)]))

const PROTOCOLS = {
  'FTP, with max_clients=3 and max 8': {
    connections: 3,
    missingCode: 550,
    async start(root) {
      const daemon = await startVsftpd(root, { settings: { max_clients: 3 } })
      return [daemon, (...args) => downloadOverFtp({ host: '127.0.0.1', port: daemon.port }, ...args)]
    },
  },
  SFTP: {
    connections: 8,
    missingCode: 2,
    async start() {
      const daemon = await startSshd()
      return [daemon, (...args) => downloadOverSftp(daemon.login, ...args)]
    },
  },
}

for (const [name, { connections, missingCode, start }] of Object.entries(PROTOCOLS)) {
  const setUp = async (t) => {
    const [root, folder] = [folderWith(t, FILES), tempDir(t)]
    const [daemon, download] = await start(root)
    t.after(daemon.stop)
    const paths = Object.keys(FILES).map((file) => `${root}/${file}`)
    const assertAllArrived = async () => {
      assertFolder(folder, FILES)
      await until(() => daemon.sessions().length === 0)
    }
    return { daemon, download, paths, folder, assertAllArrived }
  }

  describe(name, () => {
    test('200 files arrive byte for byte, and no client is left', async (t) => {
      const { daemon, download, paths, folder, assertAllArrived } = await setUp(t)
      const done = download(paths, folder)
      await until(() => daemon.sessions().length >= connections)
      await done
      await assertAllArrived()
    })

    test('they do with a connection killed in mid-run, and retries on', async (t) => {
      const { daemon, download, paths, folder, assertAllArrived } = await setUp(t)
      let retried = 0
      const done = download(paths, folder, { retries: 2, shouldRetry: () => ++retried > 0 })
      await until(() => filesIn(folder).length >= 3)
      daemon.killSession()
      await done
      assert.equal(retried, 1)
      await assertAllArrived()
    })

    test('they do but for a missing one, with stopOnError: false', async (t) => {
      const { download, paths, folder, assertAllArrived } = await setUp(t)
      const { errors } = await rejectionOf(download(paths.toSpliced(50, 0, '/missing'), folder, { stopOnError: false }))
      assert.deepEqual(
        errors.map(({ item, cause }) => [item, cause.code]),
        [['/missing', missingCode]],
      )
      await assertAllArrived()
    })
  })
}
