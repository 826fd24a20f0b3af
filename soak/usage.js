'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { setTimeout: sleep } = require('node:timers/promises')
const v8 = require('node:v8')
const vm = require('node:vm')

v8.setFlagsFromString('--expose-gc')
const collectGarbage = vm.runInNewContext('gc')

/** What this process holds, once finalizers have run and sockets have closed. Linux only. */
async function usage() {
  for (let pass = 0; pass < 3; pass++) {
    collectGarbage()
    await sleep(100)
  }
  const count = (name) => fs.readdirSync(`/proc/self/${name}`).length
  return { mib: Math.round(process.memoryUsage.rss() / 2 ** 20), descriptors: count('fd'), threads: count('task') }
}

/** Repeats `step`, and asserts that nothing grows after the first fifth, which warms up. */
async function assertFlat(repeats, step, slackMib) {
  let before
  for (let index = 0; index < repeats; index++) {
    if (index === repeats / 5) before = await usage()
    await step(index)
  }
  const after = await usage()
  const report = Object.keys(after)
    .map((name) => `${name} ${before[name]} → ${after[name]}`)
    .join(', ')
  assert.ok(
    after.mib <= before.mib + slackMib && after.descriptors <= before.descriptors && after.threads <= before.threads,
    report,
  )
  return report
}

module.exports = { assertFlat }
