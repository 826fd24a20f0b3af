import pooledDownload = require('pooled-download')
import exercise = require('pooled-download/exercise')

const connect: pooledDownload.Connect<string, number> = () => ({ download: (item) => item.length, close() {} })

pooledDownload(connect, (contents) => contents.toFixed(), ['a'], 1) satisfies Promise<void>
pooledDownload.pooledDownload(pooledDownload.http(), pooledDownload.toDirectory('out', { existing: 'skip' }), ['a'], 1)
exercise(connect, () => {}, ['a'], 1)

// @ts-expect-error `max` is required
pooledDownload(connect, () => {}, ['a'])
