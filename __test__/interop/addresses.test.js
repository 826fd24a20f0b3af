'use strict'

const assert = require('node:assert/strict')
const path = require('node:path')
const { test } = require('node:test')
const { ROOT, folderWith, start } = require('../support/util.js')

/** Runs in a process whose hosts file gives `twice.test` two loopback addresses. */
async function downloadPastSilentAddress(root) {
  const { once } = require('node:events')
  const { Worker } = require('node:worker_threads')
  const { pooledDownload, http } = require(root)
  const [silent, working] = await require('node:dns/promises').lookup('twice.test', { all: true, verbatim: true })
  const server = require('node:http').createServer((_, response) => response.end('file'))
  await once(server.listen(0, working.address), 'listening')
  const { port } = server.address()
  // A listener that never accepts answers nothing once its queue is full.
  const neverAccept = `require('node:net').createServer().listen(${port}, '${silent.address}', 1, () => {
    require('node:worker_threads').parentPort.postMessage(0)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)
  })`
  await once(new Worker(neverAccept, { eval: true }), 'message')
  const dial = () => once(require('node:net').connect(port, silent.address), 'connect')
  await dial().then(dial)
  dial().then(() => console.log('it is not silent'))
  const save = (contents) => console.log(String(contents))
  await pooledDownload(http({ connectTimeout: 600_000 }), save, [`http://twice.test:${port}/a`], 1)
  process.exit()
}

test("a host's other address is tried when the first is silent", async (t) => {
  const folder = folderWith(t, { hosts: '127.0.0.2 twice.test\n127.0.0.3 twice.test\n' })
  const withHosts = ['-rm', 'sh', '-c', 'mount --bind "$0" /etc/hosts && exec "$@"', path.join(folder, 'hosts')]
  const script = `(${downloadPastSilentAddress})(${JSON.stringify(ROOT)})`
  const result = await start('unshare', [...withHosts, process.execPath, '-e', script], { env: { RESOLV_MULTI: 'on' } })
    .done
  assert.deepEqual(result, { code: 0, signal: null, stdout: 'file\n', stderr: '' })
})
