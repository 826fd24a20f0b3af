'use strict'

// Turns the arguments into the values of flags, as text.

const { parseArgs } = require('util')
const { SUPPORTED_URL, notAUrl } = require('./lists/entry.js')

const SWITCH = /** @type {const} */ ({ type: 'boolean' })
const VALUE = /** @type {const} */ ({ type: 'string' })
const VALUES = /** @type {const} */ ({ type: 'string', multiple: true })

const FLAGS = {
  input: { ...VALUES, short: 'i' },
  dir: { ...VALUE, short: 'd' },
  output: { ...VALUES, short: 'o' },
  'server-names': { ...SWITCH, short: 'J' },
  overwrite: SWITCH,
  'skip-existing': SWITCH,
  'keep-both': SWITCH,
  'no-fsync': SWITCH,
  checksum: VALUE,
  checksums: VALUES,
  recursive: { ...SWITCH, short: 'r' },
  include: VALUES,
  exclude: VALUES,
  'min-age': VALUE,
  'max-age': VALUE,
  'min-size': VALUE,
  'max-size': VALUE,
  list: SWITCH,
  'remove-source': SWITCH,
  'move-source-to': VALUE,
  delete: SWITCH,
  'still-for': VALUE,
  'ignore-size': SWITCH,
  'max-filesize': VALUE,
  'dry-run': SWITCH,
  jobs: { ...VALUE, short: 'j' },
  'max-sockets': VALUE,
  rate: VALUE,
  'limit-rate': VALUE,
  'no-split': SWITCH,
  compressed: SWITCH,
  'no-compress': SWITCH,
  'http1.1': SWITCH,
  even: SWITCH,
  retries: VALUE,
  timeout: VALUE,
  'connect-timeout': VALUE,
  'give-up-after': VALUE,
  'fail-fast': SWITCH,
  failed: VALUE,
  user: { ...VALUE, short: 'u' },
  password: VALUE,
  'password-file': VALUE,
  netrc: SWITCH,
  'netrc-file': VALUE,
  header: { ...VALUES, short: 'H' },
  cookie: VALUES,
  'secrets-for': VALUES,
  cacert: VALUE,
  'pinned-cert': VALUES,
  cert: VALUE,
  key: VALUE,
  identity: VALUE,
  'host-key': VALUES,
  jump: VALUE,
  'jump-host-key': VALUES,
  proxy: VALUE,
  quiet: { ...SWITCH, short: 'q' },
  verbose: { ...SWITCH, short: 'v' },
  json: SWITCH,
  ndjson: SWITCH,
  help: { ...SWITCH, short: 'h' },
  'help-all': SWITCH,
  version: { ...SWITCH, short: 'V' },
}

/** A stray argument may be the rest of one of these. */
const SECRET_FLAGS = ['user', 'password', 'header', 'cookie', 'proxy']

/**
 * @typedef {{ [Name in keyof typeof FLAGS]?: (typeof FLAGS)[Name] extends { multiple: true } ? string[]
 *   : (typeof FLAGS)[Name] extends { type: 'string' } ? string : boolean } & { urls: string[] }} Flags
 */

/** @typedef {Record<string, { type: 'string' | 'boolean', short?: string, multiple?: boolean }>} FlagTable */

/**
 * One flag as it was given. A URL has the name `urls`. The flags of a group such as `-qr` share an `index`.
 * @typedef {{ name: string, rawName: string, value: string | undefined, index: number }} Token
 */

/**
 * @param {string[]} args
 * @param {FlagTable} options
 * @returns {Token[]}
 */
function tokenize(args, options) {
  return parseArgs({ args, options, strict: false, tokens: true }).tokens.flatMap((token) => {
    const { index } = token
    if (token.kind === 'option-terminator') {
      // parseArgs takes the dash that ends `-qO-` for `--`.
      return args[index] === '--' ? [] : { name: '-', rawName: args[index], value: undefined, index }
    }
    if (token.kind === 'positional') return { name: 'urls', rawName: '', value: token.value, index }
    const { name, rawName, value, inlineValue } = token
    if (options[name]?.type === 'string' && (value === undefined || (!inlineValue && /^-./.test(value)))) {
      throw new Error(`${rawName} needs a value. If that starts with a dash, write --${name}=VALUE`)
    }
    return { name, rawName, value, index }
  })
}

/** @param {Token[]} tokens */
function refuseStrays(tokens) {
  const stray = tokens.find(({ name, value = '' }) => name === 'urls' && !SUPPORTED_URL.test(value.trim()))
  if (stray === undefined) return
  const secret = tokens.findLast(({ name, index }) => index < stray.index && SECRET_FLAGS.includes(name))
  const where = `Argument ${stray.index + 1}`
  if (secret === undefined) throw new Error(`${where}: ${notAUrl(stray.value ?? '')}`)
  const advice = secret.name === 'user' ? 'write USER:PASSWORD' : 'put the whole value in quotes'
  throw new Error(`${where} is not a URL. If it belongs to ${secret.rawName}, ${advice}`)
}

/**
 * Throws for wrong usage.
 * @param {string[]} args
 * @returns {Flags}
 */
function parseFlags(args) {
  /** @type {FlagTable} */
  const table = FLAGS
  let tokens = tokenize(args, table)
  if (tokens.some(({ name, rawName }) => rawName && !Object.hasOwn(table, name))) {
    tokens = require('./spellings.js').translate(args, table, tokenize)
  }
  /** @type {any} */
  const flags = { urls: [] }
  for (const { name, rawName, value } of tokens) {
    if (table[name]?.type === 'boolean') {
      // aria2 writes --quiet=true.
      if (![undefined, 'true', 'false'].includes(value)) throw new Error(`${rawName} takes no value`)
      flags[name] = value !== 'false'
    } else if (name === 'urls' || table[name].multiple) {
      flags[name] ??= []
      flags[name].push(value)
    } else {
      flags[name] = value
    }
  }
  if (!(flags.help || flags['help-all'] || flags.version)) refuseStrays(tokens)
  return flags
}

module.exports = { FLAGS, parseFlags }
