'use strict'

// Whether time and memory grow faster than the list.

const { printTable, takeTurns } = require('./measure.js')
const { OURS, TOOLS, withRig } = require('./rig.js')

module.exports = ({ rounds }) =>
  withRig(async (publish) => {
    const [few, many] = [10_000, 100_000].map((count) => publish({ sizes: Array(count).fill(4096) }))
    const results = await takeTurns(
      { '10,000': () => few(TOOLS[OURS], 'tmpfs'), '100,000': () => many(TOOLS[OURS], 'tmpfs') },
      rounds,
    )
    printTable(
      'Files of 4 KiB on tmpfs',
      ['files', 'wall seconds', 'ratio', 'peak memory'],
      Object.entries(results).map(([count, { ms, mib }]) => [
        count,
        (ms / 1000).toFixed(2),
        (ms / results['10,000'].ms).toFixed(1),
        `${mib.toFixed(0)} MiB`,
      ]),
    )
  })
