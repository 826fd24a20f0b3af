'use strict'

// Every way that each of the four callbacks can end, in every combination.

const assert = require('node:assert/strict')
const { test } = require('node:test')
const pooledDownload = require('../..')
const { raise } = require('../support/pool.js')
const { range, sleep } = require('../support/util.js')

const BEHAVIOURS = {
  succeeds: (value) => value,
  throws: (_, error) => raise(error),
  rejects: (_, error) => Promise.reject(error),
  'is slow': (value) => sleep(2, value),
}
const STAGES = ['connect', 'download', 'save', 'close']
const names = Object.keys(BEHAVIOURS)

for (const combination of range(names.length ** STAGES.length)) {
  const chosen = Object.fromEntries(STAGES.map((stage, index) => [stage, names[(combination >> (2 * index)) & 3]]))

  test(STAGES.map((stage) => `${stage} ${chosen[stage]}`).join(', '), async () => {
    const calls = { connect: 0, download: 0, save: 0, close: 0 }
    const act = (stage, value) => ++calls[stage] && BEHAVIOURS[chosen[stage]](value, stage)
    const connection = { download: (item) => act('download', item), close: () => act('close') }

    const outcome = await pooledDownload(
      () => act('connect', connection),
      () => act('save'),
      range(5),
      2,
    ).catch((error) => error)

    const failing = STAGES.find((stage) => ['throws', 'rejects'].includes(chosen[stage]))
    if (failing === 'connect') {
      assert.deepEqual([outcome.message, outcome.cause], ['Connection Failed', 'connect'])
      assert.deepEqual(calls, { connect: 1, download: 0, save: 0, close: 0 })
    } else {
      assert.equal(outcome, failing)
      assert.equal(calls.close, calls.connect)
      assert.equal(calls.save, failing === 'download' ? 0 : calls.download)
      if (failing === undefined || failing === 'close') assert.equal(calls.save, 5)
    }
  })
}
