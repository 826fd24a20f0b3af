'use strict'

// Downloads the batches that producer.js has queued, one at a time. Run it on any number of machines.
//
//   node worker.js DIRECTORY [--lock 30000]

const { parseArgs } = require('node:util')
const { Worker } = require('bullmq')
const { pooledDownload, fromUrls, toDirectory } = require('pooled-download')
const { QUEUE, connection } = require('./queue.js')

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { lock: { type: 'string', default: '30000' } },
})
// A worker that has not been heard from for this many milliseconds is taken to be dead.
const lockDuration = Number(values.lock)
if (positionals.length !== 1 || !(lockDuration > 0)) throw new Error('Usage: node worker.js DIRECTORY [--lock MS]')

/** @type {import('bullmq').Processor<import('./queue.js').Batch>} */
async function downloadBatch({ data: { files, connections } }, _token, signal) {
  // A batch may run twice. Files that are there already are not fetched again, and partial ones resume.
  await pooledDownload(fromUrls(), toDirectory(positionals[0]), files, connections, {
    signal,
    retries: 3,
    stopOnError: false,
    distribution: 'fastest',
    onFailed: ({ message }) => console.error(message),
  })
}

const worker = new Worker(QUEUE, downloadBatch, {
  connection,
  lockDuration,
  stalledInterval: lockDuration,
  maxStalledCount: 10,
})

worker.on('ready', () => console.log('Ready'))
worker.on('completed', (job) => console.log(`Batch ${job.id} is done`))
worker.on('failed', (job, error) => console.error(`Batch ${job?.id} failed: ${error.message}`))
worker.on('error', (error) => console.error(error.message))
// Another worker will get the batch, and its part of the server's limit with it.
worker.on('lockRenewalFailed', (ids) => {
  for (const id of ids) worker.cancelJob(id)
})
// The batch under way is finished first.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => worker.close())
