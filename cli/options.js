'use strict'

// Turns flags into the library's options. Everything here throws for wrong usage.

const { statSync } = require('fs')
const { basename, dirname, isAbsolute, parse, resolve } = require('path')
const { parseCount, parsePeriod, parseRate, parseSize, parseSpeed, parseTime, wrongValue } = require('./values.js')

/** @typedef {import('./flags.js').Flags} Flags */

/** Without -j, the pool opens as many connections as pay, up to this. */
const MOST_FILES = 1024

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
  })
  /** @type {import('../index.js').DirectoryOptions} */
  const directory = withoutUndefined({
    existing: flags.overwrite ? 'overwrite' : flags['skip-existing'] ? 'skip' : 'fail',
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
  return { ...target, max, run, directory, sources }
}

/** @param {Flags} flags */
function checkCombination(flags) {
  const { urls, input, output, checksum } = flags
  if (urls.length === 0 && !input) throw new Error('Nothing to download: give URLs, or a list with -i')
  if (flags.overwrite && flags['skip-existing']) throw new Error('Choose one of --overwrite and --skip-existing')
  if (flags.compressed && flags['no-compress']) throw new Error('Choose one of --compressed and --no-compress')
  if ((flags.include || flags.exclude) && !flags.recursive) throw new Error('--include and --exclude need -r')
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
