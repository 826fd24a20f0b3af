import { createReadStream } from 'node:fs'
import pooledDownload, { type FileStream, fromUrls, ftp, http, sftp, toDirectory } from 'pooled-download'
import { same } from './same.mjs'

for (const connect of [http(), ftp({}), sftp({ stream: false }), fromUrls({ maxBufferSize: 1 })]) {
  await pooledDownload(connect, (contents) => same<typeof contents, Buffer<ArrayBuffer>>(true), ['a'], 1)
}
const stream = true
for (const connect of [http({ stream }), ftp({ stream }), sftp({ stream }), fromUrls({ stream })]) {
  await pooledDownload(connect, (contents) => same<typeof contents, FileStream>(true), ['a'], 1)
}
declare const maybe: boolean
const either = await http({ stream: maybe })().download('a')
same<typeof either, Buffer<ArrayBuffer> | FileStream>(true)

await pooledDownload(
  () => ({ download: (name: string) => createReadStream(name), close() {} }),
  toDirectory('out'),
  ['a'],
  1,
)
await pooledDownload(
  () => ({ download: (_: string) => new Blob([]).stream(), close() {} }),
  toDirectory('out'),
  ['a'],
  1,
)
