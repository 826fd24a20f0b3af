'use strict'

// The fewest round trips in which a client with 8 sockets to a server could do the work, given endless CPU and buffers.

const { SOCKETS } = require('../contenders/ours.js')
const { LIMITS } = require('../rig/nginx.js')
const { sum } = require('./sizes.js')

/** Ten segments. A sender doubles it with each round trip. */
const INITIAL_WINDOW = 10 * 1448

/** TCP, and TLS 1.3. */
const TLS_START = 2
/** TCP, greetings, key exchange, login, channel, and the subsystem with its version. */
const SFTP_START = 6
/** TCP, greeting, and login. */
const FTP_START = 3

/** @param {number} bytes over one new socket */
const slowStart = (bytes) => Math.ceil(Math.log2(bytes / INITIAL_WINDOW + 1))

/** @type {(requests: number, bytes: number, hosts?: number) => number} */
function http2(requests, bytes, hosts = 1) {
  const sockets = hosts * SOCKETS
  return TLS_START + Math.max(Math.ceil(requests / sockets / LIMITS.streamsPerSocket), slowStart(bytes / sockets))
}

/** @param {number} requests one at a time on each socket */
const http1 = (requests) => TLS_START + Math.ceil(requests / SOCKETS)

/**
 * A folder is opened and then read, one level after another. A file is opened before it is read.
 * @type {(levels: number, bytes: number) => number}
 */
const sftp = (levels, bytes) => SFTP_START + 2 * levels + (bytes > 0 ? 1 + slowStart(bytes / SOCKETS) : 0)

/**
 * The listing and each file have a new socket, which starts slowly. Only the first waits to be told its port.
 * @param {number[]} sizes
 */
const ftp = (sizes) => FTP_START + 3 + Math.ceil(sum(sizes.map((size) => 1 + slowStart(size))) / SOCKETS)

module.exports = { ftp, http1, http2, sftp }
