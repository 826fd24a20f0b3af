'use strict'

// What the producer and the workers agree on.

/** @typedef {{ url: string, path: string }} File It may also have checksums and mirrors. */
/** @typedef {{ files: File[], connections: number }} Batch */

const QUEUE = 'downloads'
const connection = { url: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' }

module.exports = { QUEUE, connection }
