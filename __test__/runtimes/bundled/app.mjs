import { http, pooledDownload, toDirectory } from 'pooled-download'

const [url, folder] = process.argv.slice(2)
pooledDownload(http(), toDirectory(folder), [url], 1)
