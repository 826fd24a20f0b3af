'use strict'

// Turns flags into the library's options. Everything here throws for wrong usage.

const { statSync } = require('fs')
const { basename, dirname, isAbsolute, parse, resolve } = require('path')
const { SINGLE_CALL_OPTIONS, checkOptions } = require('../lib/arguments.js')
const { parseCount, parsePeriod, parseRate, parseSize, parseSpeed, parseTime, wrongValue } = require('./values.js')

/** @typedef {import('./flags.js').Flags} Flags */

/** Without -j, the pool opens as many connections as pay, up to this. */
const MOST_FILES = 1024

const UNSAFE = ': together they could lose the only whole copy of a file'
/**
 * Flags of which only one may be given, and why.
 * @type {[(keyof Flags)[], string?][]}
 */
const EXCLUSIVE = [
  [['overwrite', 'skip-existing', 'keep-both']],
  [['compressed', 'no-compress']],
  [['remove-source', 'move-source-to']],
  [['remove-source', 'move-source-to', 'no-fsync'], UNSAFE],
  [['remove-source', 'move-source-to', 'ignore-size'], UNSAFE],
  [['remove-source', 'move-source-to', 'delete'], UNSAFE],
  [['remove-source', 'move-source-to', 'delete', 'checksums']],
]
/** @type {(keyof Flags)[]} */
const FOR_FOLDERS = ['include', 'exclude', 'min-age', 'max-age', 'min-size', 'max-size', 'delete']

/**
 * @template {object} T
 * @param {T} object
 */
function withoutUndefined(object) {
  return /** @type {T} */ (Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)))
}

/** @param {Flags} flags */
async function optionsFrom(flags) {
  checkCombination(flags)
  /**
   * @template T
   * @param {{ [Name in keyof Flags]-?: Flags[Name] extends string | undefined ? Name : never }[keyof Flags]} name
   * @param {(flag: string, text: string) => T} parse
   */
  const read = (name, parse) => (flags[name] === undefined ? undefined : parse(`--${name}`, flags[name]))

  const jobs = read('jobs', (flag, text) => parseCount(flag, text, 1))
  const sockets = read('max-sockets', (flag, text) => parseCount(flag, text, 1)) ?? jobs
  const max = jobs ?? Math.max(MOST_FILES, sockets ?? 0)
  const run = withoutUndefined({
    retries: read('retries', (flag, text) => (text === 'inf' ? Infinity : parseCount(flag, text, 0))) ?? 3,
    stopOnError: flags['fail-fast'] === true,
    distribution: /** @type {'even' | 'fastest'} */ (flags.even ? 'even' : 'fastest'),
    maxSockets: sockets === undefined ? /** @type {const} */ ('auto') : Math.min(sockets, max),
    giveUpAfter: read('give-up-after', parseTime),
    split: flags['no-split'] ? false : undefined,
    requestsPerSecond: read('rate', parseRate),
    bytesPerSecond: read('limit-rate', parseSpeed),
    stillFor: read('still-for', parsePeriod),
    ignoreSize: flags['ignore-size'],
    maxFileSize: read('max-filesize', parseSize),
    dryRun: flags['dry-run'],
    removeSource: flags['remove-source'],
    moveSourceTo: flags['move-source-to'],
    delete: flags.delete,
  })
  checkOptions(run, SINGLE_CALL_OPTIONS)
  const choice = withoutUndefined({
    include: flags.include,
    exclude: flags.exclude,
    minAge: read('min-age', parsePeriod),
    maxAge: read('max-age', parsePeriod),
    minSize: read('min-size', parseSize),
    maxSize: read('max-size', (flag, text) => parseSize(flag, text) ?? 0),
  })
  if ((choice.minAge ?? 0) > (choice.maxAge ?? Infinity)) throw new Error('--min-age is above --max-age')
  if ((choice.minSize ?? 0) > (choice.maxSize ?? Infinity)) throw new Error('--min-size is above --max-size')
  /** @type {import('../index.js').DirectoryOptions} */
  const directory = withoutUndefined({
    existing: flags.overwrite
      ? 'overwrite'
      : flags['skip-existing']
        ? 'skip'
        : flags['keep-both']
          ? 'keep-both'
          : 'fail',
    fsync: flags['no-fsync'] ? false : undefined,
    names: flags['server-names'] ? 'server' : undefined,
  })
  const target = targetOf(flags)
  const stallTimeout = read('timeout', parseTime)
  const timeouts = { stallTimeout, connectTimeout: read('connect-timeout', parseTime) ?? stallTimeout }
  const compress = flags.compressed || (flags['no-compress'] ? false : undefined)
  const access = await require('./access.js').accessFrom(flags)
  const sources = {
    ...(flags['secrets-for'] && { secretsFor: flags['secrets-for'].flatMap((hosts) => hosts.trim().split(/\s*,\s*/)) }),
    http: withoutUndefined({ ...timeouts, ...access.http, compress, http2: flags['http1.1'] ? false : undefined }),
    ftp: withoutUndefined({ ...timeouts, ...access.ftp }),
    sftp: withoutUndefined({ ...timeouts, ...access.sftp, compress }),
  }
  return { ...target, max, run, choice, directory, sources }
}

/** @param {Flags} flags */
function checkCombination(flags) {
  const { urls, input, output, checksum } = flags
  if (urls.length === 0 && !input) throw new Error('Nothing to download: give URLs, or a list with -i')
  for (const [names, reason = ''] of EXCLUSIVE) {
    const [one, other] = names.filter((name) => flags[name] !== undefined && flags[name] !== false)
    if (other) throw new Error(`Choose one of --${one} and --${other}${reason}`)
  }
  const forFolders = FOR_FOLDERS.find((name) => flags[name] !== undefined && flags[name] !== false)
  if (forFolders && !flags.recursive && !flags.list) throw new Error(`--${forFolders} needs -r`)
  if (output && output.length !== urls.length) {
    throw new Error('Give one -o for each URL among the arguments. To name a directory, use -d')
  }
  if (output?.some((path) => /^(-|\/dev\/(stdout|stderr|null|fd\/\d+))$/.test(path))) {
    throw new Error('Cannot write a file to standard output or a device; give -o a name')
  }
  if (checksum !== undefined && (urls.length !== 1 || input || flags.recursive)) {
    throw new Error('--checksum is for a single URL; for more, use --checksums FILE')
  }
}

/** @param {string} path */
const withoutRoot = (path) => path.slice(parse(path).root.length).replace(/^\/+/, '')

/**
 * The directory, and the paths of -o inside it.
 * @param {Flags} flags
 */
function targetOf({ dir: given, output = [] }) {
  const dir = given ?? '.'
  // As in curl, with -d an absolute path starts from that directory.
  const paths = given === undefined ? output : output.map(withoutRoot)
  if (dir === '' || statSync(dir, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw wrongValue('--dir', 'a directory', dir)
  }
  if (!paths.some((path) => isAbsolute(path) || path.split(/[/\\]/).includes('..'))) return { dir, paths }
  if (paths.length > 1) throw new Error('With several URLs, each -o must be inside the directory of -d')
  const path = resolve(dir, paths[0])
  return { dir: dirname(path), paths: [basename(path)] }
}

module.exports = { optionsFrom }
