'use strict'

// The built-in `connect` functions.

const addon = require('../addon.js')
const { aBoolean, anObject, checkOptions, number } = require('../arguments.js')
const { messageOf } = require('../text.js')
const { Client } = require('./client.js')
const { NETWORK_OPTIONS, netrcReader, networkSettings } = require('./network.js')
const { askerOf } = require('./questions.js')

/** @typedef {'http' | 'ftp' | 'sftp'} Name */
/** @typedef {import('../../index.js').DeliveryOptions} DeliveryOptions */

/**
 * @typedef {object} Source
 * @property {import('../../binding.js').Sources} sources
 * @property {((url: URL) => unknown) | undefined} headers
 * @property {ReturnType<typeof askerOf>} ask
 * @property {boolean} hasSecrets Whether its options may hold any.
 * @property {number | undefined} bufferLimit None for streams.
 */

/** Each is loaded when it is first used. */
const PROTOCOLS = { http: () => require('./http.js'), ftp: () => require('./ftp.js'), sftp: () => require('./sftp.js') }
const NAMES = /** @type {Name[]} */ (Object.keys(PROTOCOLS))

const DEFAULT_BUFFER_SIZE = 2 ** 30
/** What every supported runtime can put in one `Buffer`. */
const LARGEST_BUFFER_SIZE = 2 ** 31 - 1

const DELIVERY_OPTIONS = {
  stream: aBoolean,
  maxBufferSize: number(
    `an integer from 0 to ${LARGEST_BUFFER_SIZE}`,
    (value) => Number.isInteger(value) && value >= 0 && value <= LARGEST_BUFFER_SIZE,
  ),
}

/** @type {WeakMap<Function, Source>} */
const builtIn = new WeakMap()

/**
 * @param {[Name, any][]} protocols With their checked options.
 * @param {DeliveryOptions} delivery
 */
function createConnect(protocols, { stream = false, maxBufferSize = DEFAULT_BUFFER_SIZE }) {
  const [sources, readNetrc] = [new addon.Sources(), netrcReader()]
  for (const [name, options] of protocols) {
    const settings = JSON.stringify({
      network: networkSettings(options, readNetrc),
      ...PROTOCOLS[name]().settingsOf(options),
    })
    try {
      sources.add(name, settings)
    } catch (error) {
      throw settingsError(messageOf(error))
    }
  }
  const headers = protocols.map(([, options]) => options.headers).find((given) => typeof given === 'function')
  const hasSecrets = protocols.some(
    ([, options]) => (options.user ?? options.password ?? options.urlPassword ?? options.headers) !== undefined,
  )
  const source = {
    sources,
    headers,
    ask: askerOf(Object.fromEntries(protocols)),
    hasSecrets,
    bufferLimit: stream ? undefined : maxBufferSize,
  }
  const connect = () => new Client(source).connect()
  builtIn.set(connect, source)
  return connect
}

/** @param {string} message It starts with the option's name, if it is about one. */
function settingsError(message) {
  const [, option, reason] = /^`(\w+)` (.*)/s.exec(message) ?? []
  return Object.assign(new TypeError(message), option && { option, reason })
}

/** @param {Name} name */
function forProtocol(name) {
  return (given = {}) => {
    const options = checkOptions(given, { ...PROTOCOLS[name]().OPTIONS, ...DELIVERY_OPTIONS })
    return createConnect([[name, options]], options)
  }
}

/** @param {import('../../index.js').FromUrlsOptions} [given] */
function fromUrls(given = {}) {
  const { secretsFor } = NETWORK_OPTIONS
  const options = checkOptions(given, {
    http: anObject,
    ftp: anObject,
    sftp: anObject,
    secretsFor,
    compress: aBoolean,
    ...DELIVERY_OPTIONS,
  })
  return createConnect(
    NAMES.map((name) => {
      /** @type {import('../../index.js').HttpOptions} */
      const own = checkOptions(options[name] ?? {}, PROTOCOLS[name]().OPTIONS)
      return [
        name,
        { ...own, secretsFor: own.secretsFor ?? options.secretsFor, compress: own.compress ?? options.compress },
      ]
    }),
    options,
  )
}

/**
 * If `connect` is built in: a client for one run alone.
 * @param {Function} connect
 */
function clientOf(connect) {
  const source = builtIn.get(connect)
  return source && new Client(source)
}

module.exports = { clientOf, fromUrls, ftp: forProtocol('ftp'), http: forProtocol('http'), sftp: forProtocol('sftp') }
