'use strict'

// Runs examples/many-machines against a Redis of its own.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { Queue } = require('bullmq')
const { LOOPBACK, freePorts, startDaemon } = require('./daemons/index.js')
const { ROOT, start, tempDir, until } = require('./util.js')

const EXAMPLE = path.join(ROOT, 'examples', 'many-machines')

async function startFleet(t) {
  const [port] = await freePorts(1)
  const redis = await startDaemon('redis-server', { port }, (home) => [
    ...['--bind', LOOPBACK, '--port', String(port)],
    ...['--dir', home, '--logfile', 'log', '--save', ''],
  ])
  const env = { REDIS_URL: `redis://${LOOPBACK}:${port}` }
  const queue = new Queue(require(`${EXAMPLE}/queue.js`).QUEUE, { connection: { url: env.REDIS_URL } })
  const children = []
  const run = (args, cwd) => children[children.push(start(process.execPath, args, { env, cwd })) - 1]
  t.after(async () => {
    for (const child of children) child.kill('SIGKILL')
    await Promise.all([queue.close(), ...children.map((child) => child.done)])
    await redis.stop()
  })
  const folder = tempDir(t)
  return {
    queue,
    folder,
    run,
    async startWorker(...flags) {
      const worker = run([`${EXAMPLE}/worker.js`, folder, ...flags])
      await new Promise((resolve, reject) => {
        worker.stdout.once('data', resolve)
        worker.done.then(({ stderr }) => reject(new Error(stderr)))
      })
      return worker
    },
    async produce(urls, ...flags) {
      const list = path.join(tempDir(t), 'urls.txt')
      fs.writeFileSync(list, urls.join('\n'))
      const { stdout, stderr } = await run([`${EXAMPLE}/producer.js`, list, ...flags]).done
      assert.equal(stdout, `Queued ${urls.length} files\n`, stderr)
    },
    async drained() {
      await until(async () => (await queue.getJobCountByTypes('waiting', 'active', 'delayed')) === 0)
      assert.equal(await queue.getFailedCount(), 0)
    },
  }
}

module.exports = { startFleet }
