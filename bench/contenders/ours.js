'use strict'

const path = require('node:path')
const { ROOT } = require('../support.js')

/** @typedef {import('../types.js').Contender} Contender */

/** The most sockets to one server: our command line's default, and the bound on every tuned peer. */
const SOCKETS = 8

/**
 * @param {string} root
 * @returns {Contender}
 */
const commandLine = (root) => ({
  name: 'command line',
  tool: 'cli',
  kind: 'ours',
  command: ({ list, folderUrl, out, ca, rerun }) => [
    ...[process.execPath, path.join(root, require(path.join(root, 'package.json')).bin['pooled-download'])],
    ...(folderUrl ? ['-r', folderUrl] : ['-i', list]),
    ...['-d', out, '--cacert', ca, '--quiet', ...(rerun ? ['--overwrite'] : [])],
  ],
})

/**
 * @param {string} root
 * @param {{ name: string, tool: string, max: number, options?: object }} call
 * @returns {Contender}
 */
const libraryCall = (root, { name, tool, max, options }) => ({
  name,
  tool,
  kind: 'ours',
  command: ({ urls, list, folderUrl, out, ca, rerun, hasBroken }) => [
    ...[process.execPath, require.resolve('../programs/library.js')],
    JSON.stringify({
      ...{ root, scheme: new URL(urls[0]).protocol, list, folderUrl, out, ca, rerun, max },
      options: hasBroken ? { ...options, stopOnError: false } : options,
    }),
  ],
})

/** @param {string} root */
const plainCall = (root) => libraryCall(root, { name: 'plain call', tool: 'plain', max: 64 })

const CLI = commandLine(ROOT)
const LIBRARY = libraryCall(ROOT, {
  name: 'library',
  tool: 'library',
  max: 1024,
  options: { maxSockets: 'auto', distribution: 'fastest' },
})
const PLAIN = plainCall(ROOT)
const OURS = [CLI, LIBRARY, PLAIN]

/**
 * The two ways of calling that every version has, from another checkout.
 * @param {string | undefined} root
 * @returns {Contender[]}
 */
const otherBuild = (root) =>
  (root ? [commandLine(root), plainCall(root)] : []).map(({ name, command }) => ({
    name: `${name}, other build`,
    tool: 'against',
    kind: 'against',
    command,
  }))

/**
 * Shown for comparison.
 * @type {(...flags: string[]) => Contender}
 */
const withFlags = (...flags) => ({
  name: flags.join(' '),
  tool: 'flags',
  kind: 'against',
  command: (job) => [...CLI.command(job), ...flags],
})

module.exports = { CLI, LIBRARY, OURS, PLAIN, SOCKETS, otherBuild, withFlags }
