/** The same API as `pooled-download`, except that the message `Connection Failed` is `connection failed`. */
import pooledDownload = require('./index.js')

export = pooledDownload
