'use strict'

// The options and the environment variables that every protocol shares.

const { aDuration, aFunction, expecting } = require('../arguments.js')
const { messageOf } = require('../text.js')

/** @typedef {import('../../types/network.js').NetworkOptions} NetworkOptions */
/** @typedef {import('../../types/network.js').TlsOptions} TlsOptions */

const DEFAULT_TIMEOUT = 30_000
/** Over a year. It stands for `Infinity`, which JSON lacks. */
const LONGEST_TIMEOUT = 2 ** 35

/**
 * Like `expecting`, for a value that no message may show.
 * @param {string} expected
 * @param {(value: any) => boolean} isValid
 * @returns {import('../arguments.js').Check}
 */
function expectingSecret(expected, isValid) {
  return (name, value) => {
    if (!isValid(value)) throw optionError(name, `must be ${expected}, got a value of type ${typeof value}`)
  }
}

/**
 * @param {string} option
 * @param {string} reason
 */
const optionError = (option, reason) => Object.assign(new TypeError(`\`${option}\` ${reason}`), { option, reason })

/** @param {unknown} value */
const isString = (value) => typeof value === 'string'
/** @param {unknown} value */
const isText = (value) => isString(value) || ArrayBuffer.isView(value)
const somePem = expecting('PEM text or bytes, or an array of those', (value) => [value].flat().every(isText))

const aHost = expecting(
  "a host such as 'example.com' or '*.example.com', or an array of those",
  (host) => isString(host) && /^[^\s/@,]+$/.test(host),
)
/** @type {import('../arguments.js').Check} */
function someHosts(name, value) {
  for (const host of [value].flat()) aHost(name, host)
}

const NETWORK_OPTIONS = {
  connectTimeout: aDuration,
  stallTimeout: aDuration,
  user: expecting('a string', isString),
  password: expectingSecret('a string', isString),
  urlPassword: expectingSecret('a string', isString),
  askPassword: aFunction,
  secretsFor: someHosts,
  netrc: expecting('a boolean or a path', (value) => typeof value === 'boolean' || (isString(value) && value !== '')),
}

/** @param {string} one */
const oneOrMore = (one) =>
  expecting(
    `${one}, or an array of at least one`,
    (value) => [value].flat().length > 0 && [value].flat().every(isString),
  )

const TLS_OPTIONS = {
  ca: somePem,
  cert: somePem,
  key: expectingSecret('PEM text or bytes', isText),
  pinnedCert: oneOrMore('a fingerprint'),
}

/**
 * Without a byte order mark or a lone surrogate.
 * @param {string | Uint8Array} value
 */
const textOf = (value) =>
  Buffer.from(value)
    .toString()
    .replace(/^\ufeff/, '')

/** @param {TlsOptions['ca']} pem */
const joinPem = (pem) =>
  pem === undefined
    ? undefined
    : [pem]
        .flat()
        .map((part) => textOf(part).trim())
        .join('\n')

/**
 * Reads each file once for all the protocols of a source, since it may be a pipe.
 * @returns {typeof readNetrc}
 */
function netrcReader() {
  const texts = new Map()
  return (netrc) => texts.get(netrc) ?? texts.set(netrc, readNetrc(netrc)).get(netrc)
}

/**
 * @param {boolean | string} netrc
 * @returns {string}
 */
function readNetrc(netrc) {
  if (netrc === false) return ''
  const fs = require('fs')
  const inHome = (/** @type {string} */ name) => require('path').join(require('os').homedir(), name)
  const named = netrc === true ? process.env.NETRC : netrc
  const path = named || ['.netrc', '_netrc'].map(inHome).find((usual) => fs.existsSync(usual))
  try {
    return path === undefined ? '' : fs.readFileSync(path, 'utf8')
  } catch (error) {
    throw optionError('netrc', `cannot be read: ${messageOf(error)}`)
  }
}

/**
 * What `net::Settings` parses.
 * @param {NetworkOptions & TlsOptions} options
 * @param {typeof readNetrc} readNetrc
 */
function networkSettings(options, readNetrc) {
  const { connectTimeout = DEFAULT_TIMEOUT, stallTimeout = DEFAULT_TIMEOUT, user, password, netrc = false } = options
  const { urlPassword, pinnedCert = [] } = options
  if (urlPassword !== undefined && (user ?? password) !== undefined) {
    throw optionError('urlPassword', 'cannot go with `user` or `password`')
  }
  const { env } = process
  return {
    connectTimeout: Math.min(connectTimeout, LONGEST_TIMEOUT),
    stallTimeout: Math.min(stallTimeout, LONGEST_TIMEOUT),
    user,
    password: password ?? urlPassword,
    passwordNeedsUser: urlPassword !== undefined,
    secretsFor: options.secretsFor === undefined ? undefined : [options.secretsFor].flat(),
    netrc: readNetrc(netrc),
    tls: {
      ca: joinPem(options.ca),
      cert: joinPem(options.cert),
      key: joinPem(options.key),
      pins: [pinnedCert].flat().map(textOf),
      extraCaFile: env.NODE_EXTRA_CA_CERTS,
      rootsFile: env.SSL_CERT_FILE || undefined,
      rootsFolders: env.SSL_CERT_DIR || undefined,
    },
    proxies: {
      // Under CGI, HTTP_PROXY is whatever the visitor sent as a Proxy header.
      http: env.http_proxy || (env.REQUEST_METHOD === undefined && env.HTTP_PROXY) || '',
      https: env.https_proxy || env.HTTPS_PROXY || '',
      all: env.all_proxy || env.ALL_PROXY || '',
      no: env.no_proxy || env.NO_PROXY || '',
    },
  }
}

module.exports = {
  NETWORK_OPTIONS,
  TLS_OPTIONS,
  expectingSecret,
  isText,
  netrcReader,
  networkSettings,
  oneOrMore,
  optionError,
  textOf,
}
