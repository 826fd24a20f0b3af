// What holds with Node's types and without them.

import pooledDownload, {
  createPool,
  DownloadError,
  type FailedFiles,
  type FileDescription,
  type FileItem,
  type FoundFile,
  fromUrls,
  ftp,
  http,
  type ItemFailure,
  type ItemResult,
  type Options,
  ServerBusyError,
  sftp,
  toDirectory,
} from 'pooled-download'
import { same } from './same.mjs'

const save = toDirectory(new URL('file:///out'), { existing: 'overwrite', fsync: false, names: 'server' })
const pem = new Uint8Array()
const login = { user: 'me', password: 'secret', netrc: true, connectTimeout: 1, stallTimeout: 1 }
const file: FileDescription = {
  url: new URL('a'),
  path: 'a',
  md5: '',
  sha1: '',
  sha256: '',
  sha512: '',
  size: 1,
  modified: new Date(),
  mirrors: ['b', new URL('c')],
}
const list: FileItem[] = ['a', new URL('b'), file, { url: 'c', recursive: true, include: '*.csv', exclude: ['a', 'b'] }]

for (const connect of [
  http({ ...login, ca: [pem, ''], cert: pem, key: '', cookies: pem, http2: false, maxBufferSize: 1 }),
  http({ headers: new Map([['a', 'b']]) }),
  http({ headers: async (url) => (url.hostname === 'a' ? { a: 'b' } : undefined) }),
  ftp({ ...login, ca: pem }),
  sftp({ ...login, privateKey: pem, passphrase: '', hostKey: ['SHA256:a'] }),
  fromUrls({ http: { http2: false }, ftp: login, sftp: { hostKey: '' } }),
]) {
  await pooledDownload(connect, save, list, 1)
}
await pooledDownload(fromUrls({ stream: true }), save, list, 1)
await pooledDownload(() => ({ download: (url: string) => fetch(url), close() {} }), save, ['a'], 1)

const everyOption: Required<Options<FileItem>> = {
  signal: undefined,
  timeout: 1,
  retries: 1,
  shouldRetry: async (error) => error instanceof DownloadError && error.status !== 404,
  stopOnError: false,
  giveUpAfter: 1,
  distribution: 'even',
  maxSockets: 1,
  split: false,
  requestsPerSecond: 1,
  bytesPerSecond: 1,
  stillFor: 1,
  ignoreSize: true,
  maxFileSize: 1,
  removeSource: false,
  moveSourceTo: undefined,
  delete: false,
  onRemoved: ({ action, url }) => `${action} ${url}`,
  onNoMatch: ({ item, filteredOut }) => `${item.url} ${filteredOut}`,
  dryRun: true,
  onProgress({ waiting, downloaded, unchanged }) {
    same<typeof downloaded | typeof unchanged, number | undefined>(true)
    same<NonNullable<typeof waiting>['reason'], 'busy' | 'down' | 'retry-after'>(true)
  },
  onSaved: (result) => result satisfies ItemResult<FileItem>,
  onFailed: (failure) => failure satisfies ItemFailure<FileItem>,
  onTrace: (line) => line.trim(),
}
await pooledDownload(http(), save, list, 1, everyOption)

// Callbacks get the list's own type of item, with its own fields.
await pooledDownload(http(), save, [{ url: 'a', id: 1 }], 1, {
  onSaved(result) {
    same<typeof result.item, { url: string; id: number }>(true)
    same<typeof result.path, string>(true)
    same<typeof result.status, 'downloaded' | 'unchanged' | 'skipped' | 'planned'>(true)
    if (result.status !== 'planned') same<typeof result.bytes, number>(true)
  },
  onFailed: ({ item }) => item.id.toFixed(),
})

// A folder gives way to its files.
const folders = [{ url: 'a/', recursive: true, include: '*.csv' }] as const
await pooledDownload(
  sftp(),
  (_, item) => same<typeof item, FoundFile>(true),
  [{ url: 'a/', recursive: true, include: '*' }],
  1,
)
await pooledDownload(sftp(), save, folders, 1, { onSaved: ({ item }) => same<typeof item, FoundFile>(true) })

const pool = createPool(sftp(), 8, { idleTimeout: 1, maxSockets: 4, retries: 1 })
;(await pool.download('a', { timeout: 1 })) satisfies Uint8Array
;(await pool.run(save, list, { onSaved: ({ path }) => path.trim() })).active[0]?.size?.toFixed()
for await (const { item, contents } of pool.iterate(folders, { ordered: true }))
  console.log(item.path.trim(), contents.length)
for await (const { path } of pool.iterate(['a'], { save })) path.trim()
for await (const { status } of pool.iterate(['a'], { save: (contents) => contents.length })) status.trim()
// @ts-expect-error it belongs to the pool
await pool.download('a', { maxSockets: 1 })
await pool.close()

declare const failed: FailedFiles<string, DownloadError>
failed.errors.map(({ item, cause }) => item.trim() + cause.code)

declare const error: unknown
if (error instanceof ServerBusyError) {
  error satisfies DownloadError
  same<[typeof error.code, typeof error.retryAfter], ['ERR_SERVER_BUSY', number | undefined]>(true)
} else if (error instanceof DownloadError) {
  same<[typeof error.url, typeof error.reason, typeof error.status], [string, string, number | undefined]>(true)
  // @ts-expect-error there is no such code
  console.log(error.code === 'ERR_CHECKSUMS')
}

// @ts-expect-error a number is no item of a built-in source
await pooledDownload(http(), save, [1], 1)
// @ts-expect-error a directory cannot save a number
await pooledDownload(() => ({ download: (url: string) => url.length, close() {} }), save, ['a'], 1)
// @ts-expect-error it is an option of sftp()
http({ hostKey: '' })
// @ts-expect-error it is an option of http()
ftp({ headers: {} })
// @ts-expect-error it belongs under `http`
fromUrls({ headers: {} })
// @ts-expect-error it holds for all protocols, so it belongs at the top
fromUrls({ http: { stream: true } })
// @ts-expect-error there is no such way to name files
toDirectory('out', { names: 'header' })
