'use strict'

const addon = require('./addon.js')
const { aDuration, checkOptions, expecting, number } = require('./arguments.js')
const { errorFrom } = require('./errors.js')
const { toAddonItem } = require('./item.js')
const { describe, messageOf } = require('./text.js')

/** @typedef {import('../binding.js').HttpClient} HttpClient */

const DEFAULT_TIMEOUT = 30_000
const DEFAULT_BUFFER_SIZE = 2 ** 30
/** What every supported runtime can put in one `Buffer`. */
const LARGEST_BUFFER_SIZE = 2 ** 31 - 1

/** @param {unknown} value */
const isPem = (value) => typeof value === 'string' || ArrayBuffer.isView(value)

const OPTIONS = {
  headers: expecting('an object or an iterable of pairs', (value) => typeof value === 'object' && value !== null),
  ca: expecting('PEM text or bytes, or an array of those', (value) => [value].flat().every(isPem)),
  connectTimeout: aDuration,
  stallTimeout: aDuration,
  maxBufferSize: number(
    `an integer from 0 to ${LARGEST_BUFFER_SIZE}`,
    (value) => Number.isInteger(value) && value >= 0 && value <= LARGEST_BUFFER_SIZE,
  ),
}

/** @type {WeakMap<Function, { client: HttpClient, maxBufferSize: number }>} */
const builtIn = new WeakMap()

/** @param {import('../index.js').HttpOptions} [given] */
function http(given = {}) {
  const options = checkOptions(given, OPTIONS)
  const client = createClient(options)
  const { maxBufferSize = DEFAULT_BUFFER_SIZE } = options
  const connect = () => openConnection(client, maxBufferSize)
  builtIn.set(connect, { client, maxBufferSize })
  return connect
}

/** @param {import('../index.js').HttpOptions} options */
function createClient({ headers = {}, ca, connectTimeout = DEFAULT_TIMEOUT, stallTimeout = DEFAULT_TIMEOUT }) {
  const { env } = process
  const settings = {
    headers: headerPairs(headers),
    ca:
      ca === undefined
        ? undefined
        : [ca]
            .flat()
            .map((pem) => Buffer.from(pem).toString().trim())
            .join('\n'),
    extraCaFile: env.NODE_EXTRA_CA_CERTS,
    connectTimeout,
    stallTimeout,
    // Under CGI, HTTP_PROXY is whatever the visitor sent as a Proxy header.
    httpProxy: env.http_proxy || (env.REQUEST_METHOD === undefined && env.HTTP_PROXY) || '',
    httpsProxy: env.https_proxy || env.HTTPS_PROXY || '',
    noProxy: env.no_proxy || env.NO_PROXY || '',
  }
  try {
    return new addon.HttpClient(settings)
  } catch (error) {
    throw new TypeError(messageOf(error))
  }
}

/**
 * @param {any} headers
 * @returns {[string, string][]}
 */
function headerPairs(headers) {
  return Array.from(Symbol.iterator in headers ? headers : Object.entries(headers), (pair) => {
    const [name, value] = Array.isArray(pair) ? pair : []
    if (typeof name === 'string' && typeof value === 'string') return [name, value]
    throw new TypeError(`Expected \`headers\` to pair names with strings, got ${describe(value)} for ${describe(name)}`)
  })
}

/**
 * @param {HttpClient} client
 * @param {number} maxBufferSize
 * @param {string} [connectionFailedMessage]
 */
function openConnection(client, maxBufferSize, connectionFailedMessage) {
  const connection = new addon.HttpConnection(client)
  return {
    /**
     * @param {unknown} item
     * @returns {Promise<Buffer>}
     */
    download: (item) =>
      new Promise((resolve, reject) => {
        const contents = connection.download(toAddonItem(item), maxBufferSize, (failure) =>
          failure ? reject(errorFrom(failure, item, connectionFailedMessage)) : resolve(contents.take()),
        )
      }),
    /** @returns {Promise<void>} */
    close: () => new Promise((resolve) => connection.close(() => resolve())),
  }
}

/**
 * If `connect` came from `http()`: the same, with sockets and byte counts for one run alone.
 * @param {Function} connect
 * @param {string} connectionFailedMessage
 */
function httpSessionOf(connect, connectionFailedMessage) {
  const settings = builtIn.get(connect)
  if (settings === undefined) return undefined
  const client = settings.client.fork()
  return {
    client,
    connect: () => openConnection(client, settings.maxBufferSize, connectionFailedMessage),
    byteCounts: () => ({ bytes: client.bytes, bytesLeft: client.bytesLeft }),
  }
}

module.exports = { http, httpSessionOf }
