'use strict'

// Cuts a list of one server's URLs into batches, and queues them for worker.js.
//
//   node producer.js urls.txt [--limit 16] [--connections 4] [--batch 100]

const { open } = require('node:fs/promises')
const querystring = require('node:querystring')
const { parseArgs } = require('node:util')
const { Queue } = require('bullmq')
const { QUEUE, connection } = require('./queue.js')

/** @typedef {import('./queue.js').File} File */

const USAGE = 'Usage: node producer.js LIST [--limit N] [--connections N] [--batch N], with connections <= limit'
const ATTEMPTS = { attempts: 5, backoff: { type: 'exponential', delay: 1000 }, removeOnComplete: true }

/**
 * No worker sees the whole list, so none can tell that two URLs end in the same name. Each file gets its path here.
 * @param {string} url
 * @returns {File}
 */
function fileOf(url) {
  const { pathname, search } = new URL(url)
  const name = pathname.endsWith('/') ? 'index.html' : ''
  return { url, path: querystring.unescape(pathname.replace(/^\/+/, '')) + name + encodeURIComponent(search) }
}

/**
 * @param {string} list
 * @param {number} size
 */
async function* batchesOf(list, size) {
  /** @type {File[]} */
  const files = []
  for await (const line of (await open(list)).readLines()) {
    if (line.trim() !== '' && files.push(fileOf(line.trim())) === size) yield files.splice(0)
  }
  if (files.length > 0) yield files
}

async function main() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      limit: { type: 'string', default: '16' },
      connections: { type: 'string', default: '4' },
      batch: { type: 'string', default: '100' },
    },
  })
  const [limit, connections, size] = [values.limit, values.connections, values.batch].map(Number)
  const areCounts = [limit, connections, size].every((count) => Number.isInteger(count) && count > 0)
  if (positionals.length !== 1 || !areCounts || connections > limit) throw new Error(USAGE)

  /** @type {Queue<import('./queue.js').Batch>} */
  const queue = new Queue(QUEUE, { connection, defaultJobOptions: ATTEMPTS })
  try {
    // Redis lets only this many batches run at once, however many workers there are.
    await queue.setGlobalConcurrency(Math.floor(limit / connections))
    let count = 0
    for await (const files of batchesOf(positionals[0], size)) {
      await queue.add('batch', { files, connections })
      count += files.length
    }
    console.log(`Queued ${count} files`)
  } finally {
    await queue.close()
  }
}

main().catch((error) => {
  console.error(error.message)
  process.exitCode = 1
})
