'use strict'

// The command line against its peers. A full run also draws docs/benchmark.svg.

const fs = require('node:fs')
const path = require('node:path')
const { ROOT, range, seeded } = require('../__test__/support/util.js')
const { drawChart } = require('./chart.js')
const { printTable, takeTurns } = require('./measure.js')
const { OURS, TOOLS, measureProcess, withRig } = require('./rig.js')

const [KIB, MIB] = [2 ** 10, 2 ** 20]
const random = seeded('sizes')

const WORKLOADS = {
  '10,000 × 4 KiB': { sizes: Array(10_000).fill(4 * KIB) },
  '10,000 × 4 KiB, TLS': { sizes: Array(10_000).fill(4 * KIB), scheme: 'https' },
  '500 × 1 MiB': { sizes: Array(500).fill(MIB) },
  '4 × 256 MiB': { sizes: Array(4).fill(256 * MIB) },
  // A Pareto law: half of the files are under 64 KiB, and a few are 64 MiB.
  '400 skewed, 20 ms delay': {
    sizes: range(400).map(() => Math.min(64 * MIB, Math.round((16 * KIB) / random() ** 2))),
    prefix: '/delayed',
  },
}

module.exports = async ({ rounds, only }) => {
  const tools = Object.keys(TOOLS)
  const results = []
  for (const [name, workload] of Object.entries(WORKLOADS)) {
    const disks = ['tmpfs', 'disk'].filter((disk) => `${name} on ${disk}`.includes(only))
    if (disks.length === 0) continue
    await withRig(async (publish) => {
      const fetchWith = publish(workload)
      for (const disk of disks) {
        console.error(`${name} on ${disk}`)
        const figures = await takeTurns(
          Object.fromEntries(tools.map((tool) => [tool, () => fetchWith(TOOLS[tool], disk)])),
          rounds,
        )
        results.push({ name, disk, figures })
      }
    })
  }

  const table = (title, cell, extraHead = [], extraCells = () => []) =>
    printTable(
      title,
      ['workload', 'target', ...tools, ...extraHead],
      results.map(({ name, disk, figures }) => [
        name,
        disk,
        ...tools.map((tool) => cell(figures[tool])),
        ...extraCells(figures),
      ]),
    )
  const lead = (figures, peers) =>
    `${(Math.min(...peers.map((peer) => figures[peer].ms)) / figures[OURS].ms).toFixed(2)}×`
  table(
    'Wall seconds',
    ({ ms }) => (ms / 1000).toFixed(3),
    ['against the fastest peer', 'against undici'],
    (figures) => [lead(figures, tools.slice(1)), lead(figures, ['undici'])],
  )
  table('CPU seconds', ({ cpu }) => (cpu / 1000).toFixed(2))
  table('Peak memory in MiB', ({ mib }) => mib.toFixed(0))
  const { bare } = await takeTurns({ bare: () => measureProcess([process.execPath, '-e', '']) }, rounds)
  console.log(`A bare Node process: ${(bare.ms / 1000).toFixed(3)} s, ${bare.mib.toFixed(0)} MiB\n`)
  if (only === '') fs.writeFileSync(path.join(ROOT, 'docs', 'benchmark.svg'), drawChart(results, OURS))
}
