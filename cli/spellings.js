'use strict'

// The flags of curl, wget and aria2 that mean the same as one of ours, and what to say of any other.

const { printable } = require('../lib/text.js')
const { parseCount } = require('./values.js')

/** @typedef {import('./flags.js').Token} Token */
/** @typedef {import('./flags.js').FlagTable} FlagTable */

/** Our flag, and its other names. */
const SYNONYMS = {
  urls: ['url'],
  input: ['input-file'],
  dir: ['P', 'directory-prefix', 'output-dir'],
  output: ['out', 'output-document'],
  'server-names': ['remote-header-name', 'content-disposition'],
  overwrite: ['allow-overwrite', 'clobber'],
  'skip-existing': ['no-clobber'],
  'remove-source': ['remove-source-files'],
  jobs: ['parallel-max', 'max-concurrent-downloads'],
  'max-sockets': ['max-connection-per-server', 'parallel-max-host'],
  'limit-rate': ['max-overall-download-limit'],
  retries: ['retry'],
  'fail-fast': ['fail-early'],
  user: ['http-user', 'ftp-user'],
  password: ['http-password', 'http-passwd', 'ftp-password', 'ftp-passwd'],
  netrc: ['n', 'netrc-optional'],
  'netrc-file': ['netrc-path'],
  cookie: ['b', 'load-cookies'],
  cacert: ['ca-certificate'],
  cert: ['E', 'certificate'],
  key: ['private-key'],
  proxy: ['all-proxy'],
  quiet: ['s', 'silent', 'no-verbose', 'no-progress-meter'],
}

/** What happens anyway. */
const DEFAULTS = `L location O remote-name remote-name-all c continue f fail S show-error Z parallel g globoff
  create-dirs remote-time http2 no-parent progress-bar show-progress retry-connrefused`.split(/\s+/)

/**
 * Flags whose value has to be put another way.
 * @type {[string[], (value: string, flag: string) => [string, string] | undefined][]}
 */
const CONVERSIONS = [
  [['A', 'U', 'user-agent'], (value) => ['header', `User-Agent: ${value}`]],
  [['e', 'referer'], (value, flag) => (/^\w+\s*=/.test(value) ? refuse(flag) : ['header', `Referer: ${value}`])],
  [['t', 'tries', 'max-tries'], (value, flag) => ['retries', retriesOf(value, flag)]],
  // A number is aria2's -x, and anything else curl's.
  [['x'], (value) => [/^\d+$/.test(value) ? 'max-sockets' : 'proxy', value]],
  [['C', 'continue-at'], (value, flag) => (value === '-' ? undefined : refuse(flag))],
]

/** wget's short flags of two letters. */
const PAIRS = new Map(Object.entries({ '-nc': '--no-clobber', '-nv': '--no-verbose', '-np': '--no-parent' }))

/** @type {[string, string][]} */
const HINTS = [
  [
    '-k --insecure --no-check-certificate --check-certificate',
    'Certificates are always checked; trust one with --cacert',
  ],
  ['-N --timestamping', 'Unchanged files are never fetched again; --overwrite replaces those that differ'],
  ['--mirror', 'Use -r --overwrite, and --delete if you like'],
  ['-A --accept', 'Use --include GLOB, or --user-agent'],
  ['-R --reject', 'Use --exclude GLOB'],
  ['-m --max-time', '--timeout bounds a silence, and --give-up-after the wait for a server'],
  ['-w --wait', 'Use --rate, as in --rate 1/s'],
  ['--spider', 'Use --dry-run'],
  ['--split', 'Large files are split anyway, over at most --max-sockets'],
  ['-s', "It is curl's --silent here, and takes no number. Large files are split anyway, over at most -x sockets"],
  ['--passphrase --pass', 'The passphrase is asked for, or read from POOLED_DOWNLOAD_PASSPHRASE'],
  ['-C --continue-at', 'Files resume where they stopped; only -C - is accepted'],
  ['-e', "It is curl's --referer here, not wget's --execute"],
  ['-O', 'It takes no value, as in curl; name the file with -o. No file can go to standard output'],
  ['--no-proxy --noproxy', "Use --proxy '', or set NO_PROXY"],
]

/**
 * @param {string} value
 * @param {string} flag
 */
function retriesOf(value, flag) {
  return value === '0' || value === 'inf' ? 'inf' : String(parseCount(flag, value, 1) - 1)
}

/** @param {string} flag */
const hintFor = (flag) => HINTS.find(([flags]) => flags.split(' ').includes(flag))?.[1]

/**
 * @param {string} flag
 * @param {string[]} [known]
 * @returns {never}
 */
function refuse(flag, known = []) {
  const hint = hintFor(flag)
  if (hint) throw new Error(`Cannot use ${flag}. ${hint}`)
  const nearest = flag.startsWith('--') && nearestTo(flag.slice(2), known)
  throw new Error(`Unknown flag ${printable(flag)}${nearest ? `. Did you mean --${nearest}?` : ''}`)
}

/**
 * @param {string} name
 * @param {string[]} known
 */
function nearestTo(name, known) {
  const { closest, distance } = require('fastest-levenshtein')
  const names = known.filter(({ length }) => length > 1)
  const nearest = closest(name, names)
  if (distance(name, nearest) <= 1) return nearest
  const longer = name.length > 2 ? names.find((other) => other.startsWith(name)) : undefined
  return longer ?? (distance(name, nearest) <= Math.max(2, name.length / 3) ? nearest : undefined)
}

/**
 * Whether an `-O` has a value, as wget's does: `-O FILE`, `-OFILE` or `-O-`. In curl's `-OJL`, switches follow it.
 * @param {Token[]} rest The tokens after it.
 * @param {number} index Its argument's.
 * @param {string[]} args
 * @param {FlagTable} table
 */
function namesOutput(rest, index, args, table) {
  const group = rest.filter((token) => token.index === index)
  const next = rest[group.length]
  return (
    group.some(({ name }) => !Object.hasOwn(table, name) && !hintFor(`-${name}`)) ||
    group.some(({ name, value }) => name !== 'C' && value !== undefined && value !== args[index + 1]) ||
    (group.length === 0 && next?.rawName === '' && !next.value?.includes('://'))
  )
}

/**
 * The arguments as tokens of our own flags. Throws for a flag that is nobody's.
 * @param {string[]} args
 * @param {FlagTable} ours
 * @param {(args: string[], table: FlagTable) => Token[]} tokenize
 * @returns {Token[]}
 */
function translate(args, ours, tokenize) {
  const table = { ...ours }
  const synonyms = new Map(Object.entries(SYNONYMS).flatMap(([our, names]) => names.map((name) => [name, our])))
  for (const [name, our] of synonyms) table[name] = { type: ours[our]?.type ?? 'string' }
  for (const name of DEFAULTS) table[name] = { type: 'boolean' }
  for (const name of CONVERSIONS.flatMap(([names]) => names)) table[name] = { type: 'string' }

  const tokens = tokenize(
    args.map((arg) => PAIRS.get(arg) ?? arg),
    table,
  )
  const isRecursive = tokens.some(({ name }) => name === 'recursive')
  return tokens.flatMap((token, at) => {
    const { name, rawName, value, index } = token
    if (rawName === '' || Object.hasOwn(ours, name)) return token
    if (!Object.hasOwn(table, name)) refuse(rawName, Object.keys(table))
    // wget and aria2 have other meanings for these.
    const next = tokens[at + 1]
    if (name === 'O' && namesOutput(tokens.slice(at + 1), index, args, table)) refuse('-O')
    if (name === 's' && next && /^\d+$/.test(next.rawName.slice(1) || (next.value ?? ''))) refuse('-s')
    if (name === 'A' && isRecursive) refuse('-A')

    if (DEFAULTS.includes(name)) {
      if (value === undefined || value === 'true') return []
      throw new Error(`${rawName} is always on, and takes no value`)
    }
    const convert = CONVERSIONS.find(([names]) => names.includes(name))?.[1]
    const converted = convert ? convert(value ?? '', rawName) : [synonyms.get(name), value]
    return converted?.[0] ? { name: converted[0], rawName, value: converted[1], index } : []
  })
}

module.exports = { translate }
