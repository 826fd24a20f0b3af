'use strict'

// What the benchmarks borrow from the tests, which have no types of their own.

/** @param {string} file */
const borrow = (file) => require(`../__test__/support/${file}`)

/**
 * @typedef {{ host?: string, prefix: string[] }} Place
 * @typedef {{ port: number, stop(): Promise<void> }} Daemon
 * @typedef {(name: string, text: string) => string} Write
 */

/**
 * @type {{
 *   startDaemon(command: string, options: Place & { port: number }, configure: (home: string, write: Write) => string[]): Promise<Daemon>,
 *   startVsftpd(root: string, options: Place): Promise<Daemon & { url: string }>,
 *   startSshd(options: Place & { settings: string }): Promise<Daemon & { login: { username: string, privateKey: Buffer } }>,
 * }}
 */
const { startDaemon, startSshd, startVsftpd } = borrow('daemons/index.js')

/**
 * @type {{
 *   ROOT: string,
 *   bytesOf(name: string, length: number): Buffer,
 *   range(length: number): number[],
 *   seeded(seed: string): { (): number, below(limit: number): number, pick<T>(choices: readonly T[]): T },
 * }}
 */
const { ROOT, bytesOf, range, seeded } = borrow('util.js')

module.exports = { ROOT, bytesOf, range, seeded, startDaemon, startSshd, startVsftpd }
