import assert from 'node:assert/strict'
import { AsyncLocalStorage } from 'node:async_hooks'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import pooledDownload, { DownloadError, http, toDirectory } from 'pooled-download'

const storage = new AsyncLocalStorage()
const contexts = new Set()
const note = (value) => contexts.add(storage.getStore()) && value
const connect = () => note({ download: note, close: note })
let sum = 0
const save = (number) => {
  sum += note(number)
}
await storage.run('context', () => pooledDownload(connect, save, Array(50_000).keys(), 8))
assert.deepEqual([sum, [...contexts]], [1_249_975_000, ['context']])
const hanging = () => new Promise(() => {})
await assert.rejects(pooledDownload(hanging, save, [1], 1, { timeout: 10 }), { message: 'Connection Failed' })

const server = createServer(({ url }, response) => response.writeHead(url === '/missing' ? 404 : 200).end(url))
await once(server.listen(0, '127.0.0.1'), 'listening')
const url = (name) => `http://127.0.0.1:${server.address().port}/${name}`
const direct = toDirectory('out')
await pooledDownload(http(), direct, [url('native')], 2)
await pooledDownload(http(), (contents, item) => direct(contents, item), [url('wrapped')], 2)
await pooledDownload(http({ stream: true }), (stream, item) => direct(stream, item), [url('streamed')], 2)
await pooledDownload(() => ({ download: (item) => fetch(item), close() {} }), direct, [url('fetched')], 2)
const missing = await pooledDownload(http(), direct, [url('missing')], 2).catch((error) => error)
assert.deepEqual([missing instanceof DownloadError, missing.status], [true, 404])
for (const name of ['native', 'wrapped', 'streamed', 'fetched'])
  assert.equal(readFileSync(`out/${name}`, 'utf8'), `/${name}`)
server.close()
console.log('ok')
