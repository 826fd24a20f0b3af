'use strict'

// What the soak borrows from the tests, which have no types of their own.

/** @param {string} file */
const borrow = (file) => require(`../../__test__/support/${file}`)

/**
 * @typedef {import('node:net').Socket} Socket
 * @typedef {{ after(cleanUp: () => unknown): unknown }} Scope
 * @typedef {{ (): number, below(limit: number): number, pick<T>(choices: readonly T[]): T }} Random
 * @typedef {{ server: import('node:net').Server, open: Set<Socket>, port: number, url(name?: string): string }} Listener
 * @typedef {Listener & { files: Record<string, string> }} FileServer
 * @typedef {import('node:child_process').ChildProcess & {
 *   done: Promise<{ code: number | null, stdout: string, stderr: string }>
 * }} Child
 * @typedef {{ timeout?: number, cwd?: string, env?: Record<string, string> }} ChildOptions
 */

/**
 * @type {{
 *   ROOT: string,
 *   bytesOf(name: string, length: number): Buffer,
 *   filesIn(folder: string): string[],
 *   never(): Promise<never>,
 *   range(length: number): number[],
 *   seeded(seed: string): Random,
 *   sha256(bytes: Buffer): string,
 *   start(command: string, args: string[], options?: ChildOptions): Child,
 *   startCli(args: string[], options?: ChildOptions): Child,
 *   tempDir(scope: Scope): string,
 * }}
 */
const { ROOT, bytesOf, filesIn, never, range, seeded, sha256, start, startCli, tempDir } = borrow('util.js')

/**
 * @type {{
 *   listen(scope: Scope, server: import('node:net').Server, scheme?: string): Promise<Listener>,
 *   pem(name: string): string,
 * }}
 */
const { listen, pem } = borrow('server.js')

/** @type {{ serveFtp(scope: Scope, files: object, script: object): Promise<FileServer & { packets: unknown[] }> }} */
const { serveFtp } = borrow('ftp-server.js')

/**
 * With the flags that log in to it.
 * @type {(scope: Scope, files: object, script: object) => Promise<{ server: FileServer, login: string[] }>}
 */
async function serveSftp(scope, files, script) {
  const { TRUSTING, serveSftp } = borrow('ssh-server.js')
  const login = ['-u', `${TRUSTING.user}:${TRUSTING.password}`, '--host-key', TRUSTING.hostKey]
  return { server: await serveSftp(scope, files, script), login }
}

/**
 * @type {{
 *   STRACE_ARGUMENTS: string[],
 *   replay(trace: string, sizes: Record<string, number>): { faults: string[], counts: Record<string, number> },
 * }}
 */
const { STRACE_ARGUMENTS, replay } = borrow('power-cut.js')

/**
 * @type {{
 *   parse(bytes: Buffer, options: { name: string, nextSize?: () => number }): Promise<import('../../cli/lists/entry.js').Entry[]>,
 * }}
 */
const { parse } = borrow('lists.js')

module.exports = {
  ROOT,
  STRACE_ARGUMENTS,
  bytesOf,
  filesIn,
  listen,
  never,
  parse,
  pem,
  range,
  replay,
  seeded,
  serveFtp,
  serveSftp,
  sha256,
  start,
  startCli,
  tempDir,
}
