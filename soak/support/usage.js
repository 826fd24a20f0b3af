'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const os = require('node:os')
const { setTimeout: sleep } = require('node:timers/promises')
const v8 = require('node:v8')
const vm = require('node:vm')
const { until } = require('./runs.js')

v8.setFlagsFromString('--expose-gc')
const collectGarbage = vm.runInNewContext('gc')

/** What each descriptor is open on. */
function descriptors() {
  return fs.readdirSync('/proc/self/fd').flatMap((number) => {
    try {
      return fs.readlinkSync(`/proc/self/fd/${number}`)
    } catch {
      return []
    }
  })
}

const INHERITED = new Set(descriptors())

/** The TCP sockets that this process has open, and the files in the soak's folders. */
function openThings() {
  const open = descriptors()
  // Pipes to other processes are sockets too, of the Unix kind.
  const rows = fs.readFileSync('/proc/self/net/unix', 'utf8').trim().split('\n')
  const pipes = new Set(rows.map((row) => `socket:[${row.split(/ +/)[6]}]`))
  const ours = `${fs.realpathSync(os.tmpdir())}/pooled-download-`
  return {
    sockets: open.filter((target) => target.startsWith('socket:') && !pipes.has(target) && !INHERITED.has(target))
      .length,
    files: open.filter((target) => target.startsWith(ours)).length,
  }
}

/** @param {string} after What has just ended. */
const allClosed = (after) =>
  until(() => Object.values(openThings()).every((count) => count === 0), `${after} left a socket or a file open`)

/** What this process holds, once finalizers have run. Linux only. */
async function usage() {
  for (let pass = 0; pass < 3; pass++) {
    collectGarbage()
    await sleep(100)
  }
  const threads = fs.readdirSync('/proc/self/task').length
  return { bytes: process.memoryUsage.rss(), descriptors: descriptors().length, threads }
}

/**
 * Repeats `step`, and asserts that nothing grows after the first third, which warms up.
 * @param {number} repeats
 * @param {(index: number) => Promise<unknown>} step
 * @param {number} slackMib
 * @param {() => unknown} end Called before descriptors and threads are counted, but after memory is.
 */
async function assertFlat(repeats, step, slackMib, end = () => {}) {
  let index = 0
  while (index < repeats / 3) await step(index++)
  const before = await usage()
  while (index < repeats) await step(index++)

  const { bytes } = await usage()
  await end()
  let after = await usage()
  const isFlat = () =>
    bytes <= before.bytes + slackMib * 2 ** 20 &&
    after.descriptors <= before.descriptors &&
    after.threads <= before.threads
  // Threads for the disk come and go: an idle one ends after ten seconds.
  for (const deadline = Date.now() + 30_000; !isFlat() && Date.now() < deadline; ) after = await usage()
  const mib = [before.bytes, bytes].map((held) => Math.round(held / 2 ** 20)).join(' → ')
  const report = `MiB ${mib}, descriptors ${before.descriptors} → ${after.descriptors}, threads ${before.threads} → ${after.threads}`
  assert.ok(isFlat(), report)
  return report
}

module.exports = { allClosed, assertFlat, usage }
