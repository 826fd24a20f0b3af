'use strict'

const { readFileSync, statSync } = require('fs')
const { parseArgs } = require('util')
const { describe } = require('../text.js')

const HELP = `Usage: pooled-download [URL...] [-i FILE|-] [-d DIR] [-j N] [options]

Downloads http and https URLs into a directory. Run it again to resume.

  -i, --input FILE    a list of URLs, one a line; - is standard input
  -d, --dir DIR       where to save (default: the current directory)
  -j, --jobs N        the most connections to open (default: 8)
      --retries N     further attempts at a failed file (default: 3)
      --timeout TIME  how long a server may stay silent: 10, 10s or 500ms (default: 30s)
  -H, --header LINE   a header to send, as "Name: value"; may be repeated
      --cacert FILE   trust these PEM certificates in place of the system's
      --overwrite     replace a file that is already there and differs
      --skip-existing leave any file that is already there, and count it as done
      --even          give each connection the same number of files
      --fail-fast     stop at the first failed file
      --failed FILE   write the failed files as a list that -i reads
  -q, --quiet         print failures only
      --json          print the summary as JSON on standard output
  -h, --help          print this help
  -V, --version       print the version

In a list, # starts a comment, and a URL may be followed by indented lines
  out=PATH
  checksum=sha-256=HEX

Exit status: 0 if every file is there, 1 if not, 2 for wrong usage, 130 after Ctrl-C.
`

const FLAGS = /** @type {const} */ ({
  input: { type: 'string', short: 'i', multiple: true },
  dir: { type: 'string', short: 'd', default: '.' },
  jobs: { type: 'string', short: 'j', default: '8' },
  retries: { type: 'string', default: '3' },
  timeout: { type: 'string' },
  header: { type: 'string', short: 'H', multiple: true },
  cacert: { type: 'string' },
  overwrite: { type: 'boolean' },
  'skip-existing': { type: 'boolean' },
  even: { type: 'boolean' },
  'fail-fast': { type: 'boolean' },
  failed: { type: 'string' },
  quiet: { type: 'boolean', short: 'q' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean', short: 'V' },
})

/**
 * Throws for wrong usage.
 * @param {string[]} args
 */
function parseOptions(args) {
  const { values, positionals: urls } = parseArgs({ args, options: FLAGS, allowPositionals: true })
  const inputs = values.input ?? []
  if (urls.length + inputs.length === 0 && !values.help && !values.version) {
    throw new Error('Nothing to download: give URLs, or a list with -i')
  }
  if (values.overwrite && values['skip-existing']) throw new Error('Choose one of --overwrite and --skip-existing')
  if (values.dir === '' || statSync(values.dir, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new Error(`Expected --dir to name a directory, got ${describe(values.dir)}`)
  }
  const timeout = values.timeout === undefined ? undefined : parseTime(values.timeout)
  return {
    ...values,
    urls,
    inputs,
    jobs: parseCount('--jobs', values.jobs, 1),
    retries: parseCount('--retries', values.retries, 0),
    /** @type {import('../../index.js').HttpOptions} */
    http: {
      headers: values.header?.map(parseHeader),
      ca: values.cacert === undefined ? undefined : readFileSync(values.cacert),
      connectTimeout: timeout,
      stallTimeout: timeout,
    },
    /** @type {import('../../index.js').DirectoryOptions} */
    directory: { existing: values.overwrite ? 'overwrite' : values['skip-existing'] ? 'skip' : 'fail' },
  }
}

/**
 * @param {string} flag
 * @param {string} text
 * @param {number} least
 */
function parseCount(flag, text, least) {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text)
  throw new Error(`Expected ${flag} to be a whole number from ${least} up, got ${describe(text)}`)
}

/** @param {string} text */
function parseTime(text) {
  const [, amount, unit] = /^(\d*\.?\d+)(s|ms)?$/.exec(text) ?? []
  if (Number(amount) > 0) return Number(amount) * (unit === 'ms' ? 1 : 1000)
  throw new Error(`Expected --timeout to be a time such as 10, 10s or 500ms, got ${describe(text)}`)
}

/**
 * @param {string} line
 * @returns {[string, string]}
 */
function parseHeader(line) {
  const colon = line.indexOf(':')
  // The line is not shown, since it may be a token.
  if (colon < 1) throw new Error('Expected --header to be of the form "Name: value"')
  return [line.slice(0, colon).trim(), line.slice(colon + 1)]
}

module.exports = { HELP, parseOptions }
