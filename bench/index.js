'use strict'

// Prints the results as Markdown, and its progress on standard error. See `npm run bench -- --help`.

const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { measureCallbacks } = require('./callbacks.js')
const { versionsOf } = require('./contenders/peers.js')
const { HELP, readArguments } = require('./options.js')
const { race } = require('./race.js')
const { drawChart } = require('./report/chart.js')
const { formatRow, formatSetting, formatTable, formatTargets } = require('./report/markdown.js')
const { finished } = require('./report/ratios.js')
const { measureService } = require('./service.js')
const { startRig } = require('./rig/index.js')
const { selectWorkloads } = require('./workloads/index.js')

/** @typedef {import('./types.js').Results} Results */

/** @param {string} name */
const announce = (name) => console.error(`[${process.uptime().toFixed(0)} s] ${name}`)

/**
 * Prints and saves each result as it comes, so that an interrupted run is not lost.
 * @type {(parts: string[], options: import('./types.js').Options, file: string) => Promise<Results>}
 */
async function measure(parts, options, file) {
  const workloads = selectWorkloads(parts, options)
  const isWanted = (/** @type {string} */ part) =>
    parts.includes(part) && !options.tools && part.includes(options.only ?? '')
  const needsRig = workloads.length > 0 || isWanted('service')
  if (!needsRig && !isWanted('callbacks')) throw new Error('No workload matches')
  const tools = new Set(workloads.flatMap(({ contenders }) => contenders.map(({ tool }) => tool)))
  const rig = needsRig ? await startRig(options.rtt) : undefined
  /** @type {Results} */
  const results = {
    options,
    machine: `${os.availableParallelism()} × ${os.cpus()[0].model}, ${os.type()} ${os.release()}`,
    versions: [`Node ${process.versions.node}`, ...versionsOf(rig ? [...tools, 'nginx', 'vsftpd'] : [])],
    rig: rig?.facts,
    rows: [],
    tables: [],
  }
  fs.mkdirSync(path.dirname(file), { recursive: true })
  const save = () => fs.writeFileSync(file, `${JSON.stringify(results, null, 2)}\n`)
  console.log(formatSetting(results))

  /** @type {(part: string, measurePart: () => Promise<import('./types.js').Table[]>) => Promise<void>} */
  async function addTables(part, measurePart) {
    if (!isWanted(part)) return
    announce(part)
    const tables = await measurePart()
    console.log(tables.map(formatTable).join('\n'))
    results.tables.push(...tables)
    save()
  }

  if (rig) {
    for (const workload of workloads) {
      announce(workload.id)
      const row = await race(rig, workload, options)
      console.log(formatRow(row, results))
      results.rows.push(row)
      save()
    }
    await addTables('service', () => measureService(rig, options))
    await rig.stop()
  }
  await addTables('callbacks', () => measureCallbacks(options))
  announce(`saved in ${file}`)
  return results
}

/** @param {string} file */
function replay(file) {
  /** @type {Results} */
  const results = JSON.parse(fs.readFileSync(file, 'utf8'))
  const rows = results.rows.map((row) => formatRow(row, results))
  console.log([formatSetting(results), ...rows, ...results.tables.map(formatTable)].join('\n'))
  return results
}

async function main() {
  const { help, from, parts, options, json, chart } = readArguments()
  if (help) return console.log(HELP)
  const results = from ? replay(from) : await measure(parts, options, json)
  console.log(formatTargets(results))
  const ours = results.rows.flatMap(({ outcomes }) => outcomes.filter(({ kind }) => kind === 'ours'))
  if (!ours.every(finished)) throw new Error('pooled-download did not finish every workload, so no chart is drawn')
  if (chart) fs.writeFileSync(chart, drawChart(results))
}

main().catch((error) => {
  console.error(error.message)
  // Exiting stops the servers and removes the namespaces.
  process.exit(1)
})
