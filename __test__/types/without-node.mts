import pooledDownload, { http } from 'pooled-download'
import { same } from './same.mjs'

// @ts-expect-error Node's types are not installed
Buffer.alloc(1)

await pooledDownload(http(), (contents) => same<typeof contents, Uint8Array>(true), ['a'], 1)
await pooledDownload(http({ stream: true }), (contents) => contents.pipe, ['a'], 1)
