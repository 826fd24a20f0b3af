'use strict'

const assert = require('node:assert/strict')

/**
 * A `connect` and a `save` that record everything. `hooks` run inside the callbacks of the same
 * name, and may wait or throw. `slots` is how many connections the server admits.
 */
function recordingPool({ slots = Infinity, ...hooks } = {}) {
  const pool = { connects: 0, open: 0, mostOpen: 0, connections: [], started: [], saved: [], log: [] }

  pool.connect = async () => {
    pool.log.push('connect')
    const attempt = pool.connects++
    await hooks.connect?.(attempt)
    if (pool.open >= slots) throw new Error('no slot')
    pool.mostOpen = Math.max(pool.mostOpen, ++pool.open)
    const record = { id: pool.connections.length, items: [], closes: 0, active: 0, mostActive: 0 }
    pool.connections.push(record)
    return {
      async download(item) {
        pool.log.push(`download ${item}`)
        pool.started.push(item)
        record.items.push(item)
        record.mostActive = Math.max(record.mostActive, ++record.active)
        try {
          await hooks.download?.(item, record)
        } finally {
          record.active--
        }
        return `contents of ${item}`
      },
      async close() {
        pool.log.push('close')
        record.closes++
        try {
          await hooks.close?.(record)
        } finally {
          pool.open--
        }
      },
    }
  }

  pool.save = async (contents, item) => {
    pool.log.push(`save ${item}`)
    assert.equal(contents, `contents of ${item}`)
    await hooks.save?.(item)
    pool.saved.push(item)
    pool.log.push(`saved ${item}`)
  }

  pool.counts = () => pool.connections.map(({ items }) => items.length)
  pool.assertSaved = (items) => assert.deepEqual(pool.saved.toSorted(), items.toSorted())
  pool.assertClosed = () => {
    assert.deepEqual(
      pool.connections.map(({ closes }) => closes),
      pool.connections.map(() => 1),
    )
    assert.equal(pool.open, 0)
  }
  return pool
}

/** A promise with its own `open`, for tests that fix an order without timing. */
function gate() {
  let open
  const promise = new Promise((resolve) => {
    open = resolve
  })
  return Object.assign(promise, { open })
}

const raise = (error) => {
  throw error
}

module.exports = { gate, raise, recordingPool }
