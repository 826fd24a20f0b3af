import pooledDownload, {
  http,
  pooledDownload as named,
  type Options,
  type Progress,
  ServerBusyError,
  toDirectory,
} from 'pooled-download'
import exercise from 'pooled-download/exercise'
import { same } from './same.mjs'

const connect = async () => ({ download: async (id: number) => ({ id }), close() {} })

await pooledDownload(
  connect,
  (contents, item) => {
    same<typeof contents, { id: number }>(true)
    same<typeof item, number>(true)
  },
  new Set([1, 2]),
  Infinity,
  { shouldRetry: (_, item) => item > 1, onFailed: ({ item }) => item.toFixed(), onProgress: (p: Progress) => p.saved },
)

const options: Options = { signal: AbortSignal.timeout(1), distribution: 'fastest' }
await named(http(), toDirectory('out'), ['a', new URL('b'), { url: 'c', path: 'd' }], 8, options)
await exercise(http({ headers: { a: 'b' } }), (contents, item) => contents.readUInt8() + item.length, ['a'], 8)
await pooledDownload(
  () => ({ download: (url: string) => url, close() {} }),
  toDirectory('out'),
  (async function* () {
    yield 'a'
  })(),
  1,
)
new ServerBusyError('full', { retryAfter: 1 }) satisfies Error

// @ts-expect-error a string is no list
await pooledDownload(http(), toDirectory('out'), 'abc', 1)
// @ts-expect-error the items do not fit `download`
await pooledDownload(connect, () => {}, ['a'], 1)
// @ts-expect-error the contents do not fit `save`
await pooledDownload(connect, (contents: string) => contents, [1], 1)
const unclosable = () => ({ download() {} })
// @ts-expect-error a connection needs `close`
await pooledDownload(unclosable, () => {}, [1], 1)
// @ts-expect-error there is no such option
await pooledDownload(connect, () => {}, [1], 1, { retry: 1 })
