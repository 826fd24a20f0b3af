'use strict'

// The cost of the pool itself, with the user's own callbacks.

const { execFileSync } = require('node:child_process')
const { range, sleep } = require('../__test__/support/util.js')
const { POOLS, runPool } = require('./callback-pools.js')
const { printTable, takeTurns } = require('./measure.js')

const NAMES = Object.keys(POOLS)
const contenders = (names, run) => Object.fromEntries(names.map((name) => [name, () => run(name)]))

module.exports = async ({ rounds }) => {
  const pools = Object.fromEntries(await Promise.all(NAMES.map(async (name) => [name, await POOLS[name]()])))

  const [list, maxes, columns] = [range(100_000), [1, 8, 64, 512], []]
  for (const max of maxes)
    columns.push(
      await takeTurns(
        contenders(NAMES, (name) => runPool(pools[name], list, max)),
        rounds,
      ),
    )
  printTable(
    'Microseconds per file, 100,000 files, callbacks that resolve at once',
    ['', ...maxes.map((max) => `max ${max}`)],
    NAMES.map((name) => [name, ...columns.map((column) => (column[name].ms / 100).toFixed(2))]),
  )

  // Through a shell, because a process inherits the peak memory of the one that it is forked from.
  const alone = (length) => (name) =>
    JSON.parse(
      execFileSync('sh', [
        '-c',
        '"$@"; exit',
        '-',
        process.execPath,
        require.resolve('./callback-pools.js'),
        name,
        length,
        64,
      ]),
    )
  const pair = NAMES.slice(0, 2)
  const small = await takeTurns(contenders(pair, alone(100_000)), rounds)
  const large = await takeTurns(contenders(pair, alone(1_000_000)), rounds)
  printTable(
    'One run in a new process, max 64',
    ['', '100,000 files', '1,000,000 files', 'ratio', 'peak memory', 'worst delay of a 1 ms timer'],
    pair.map((name) => [
      name,
      `${small[name].ms.toFixed(0)} ms`,
      `${large[name].ms.toFixed(0)} ms`,
      (large[name].ms / small[name].ms).toFixed(1),
      `${large[name].mib.toFixed(0)} MiB`,
      `${Math.max(...large[name].samples.map(({ late }) => late)).toFixed(0)} ms`,
    ]),
  )

  const slow = (name) => runPool(pools[name], range(100), 1, (value) => sleep(5, value))
  const { 'pooled-download': ours, 'a plain loop': loop } = await takeTurns(
    contenders([NAMES[0], NAMES[3]], slow),
    rounds,
  )
  console.log(
    `With 5 ms downloads and 5 ms saves on one connection: ${(loop.ms / ours.ms).toFixed(2)} times a plain loop\n`,
  )
}
