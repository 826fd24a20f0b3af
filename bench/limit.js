'use strict'

// What it costs not to know the server's limit.

const { printTable, takeTurns } = require('./measure.js')
const { withRig } = require('./rig.js')

const library = ({ list, out, max }) => [process.execPath, require.resolve('./programs/library.js'), list, out, max]

module.exports = ({ rounds }) =>
  withRig(async (publish) => {
    const fetchWith = publish({ sizes: Array(20).fill(2 ** 20), prefix: '/limited' })
    const results = await takeTurns(
      { 3: () => fetchWith(library, 'tmpfs', 3), 16: () => fetchWith(library, 'tmpfs', 16) },
      rounds,
    )
    printTable(
      '20 × 1 MiB from nginx with limit_conn 3 and limit_rate 4m, default options',
      ['max', 'wall seconds', 'ratio'],
      Object.entries(results).map(([max, { ms }]) => [max, (ms / 1000).toFixed(2), (ms / results[3].ms).toFixed(2)]),
    )
  })
