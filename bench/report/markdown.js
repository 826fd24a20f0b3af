'use strict'

const { finished, medianOf, meets, peakSockets, ratioOf, refusedShare } = require('./ratios.js')

/**
 * @typedef {import('../types.js').Outcome} Outcome
 * @typedef {import('../types.js').Results} Results
 * @typedef {import('../types.js').Row} Row
 * @typedef {import('../types.js').Target} Target
 */

const GROUPS = { defaults: "the peers' defaults", best: "the peers' best settings", floor: 'the floor' }

/** @param {number} ms */
const seconds = (ms) => (ms / 1000).toFixed(2)

/** @param {import('./ratios.js').Ratio | undefined} ratio */
const times = (ratio) => (ratio ? `${ratio.atLeast ? 'over ' : ''}${ratio.times.toFixed(2)}×` : '')

/** @param {import('../types.js').Table} table */
function formatTable({ title, head, rows }) {
  const line = (/** @type {string[]} */ cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`
  return `### ${title}\n\n${[head, head.map(() => '---'), ...rows].map(line).join('\n')}\n`
}

/** @param {Row} row */
const workOf = ({ title, link: { megabits, loss } = {} }) =>
  [title, megabits && `${megabits} Mbit/s`, loss && `${100 * loss}% loss`].filter(Boolean).join(', ')

/** @type {(row: Row, results: Results) => string} */
const titleOf = (row, { options }) => `${workOf(row)}, ${row.distant ? `at ${options.rtt} ms` : 'on loopback'}`

/** @param {Results} results */
function formatSetting({ machine, versions, rig, options }) {
  const { rounds, scale, seed } = options
  const lines = [
    `${[machine, ...versions].join(', ')}.`,
    `Medians of ${rounds} ${rounds === 1 ? 'round' : 'rounds'}, at scale ${scale}${seed ? ` with seed ${seed}` : ''}.`,
  ]
  if (rig) {
    lines.push(
      `The link's round trip measured ${rig.measuredRtt.toFixed(1)} ms. TCP uses CUBIC where it has a rate, and otherwise BBR.`,
      `Files go to tmpfs, or where it says so to the disk, which is ${rig.disk}.`,
      'A peer that is over 3 times slower than our command line runs once or is cut off. A long run is not repeated.',
      "Memory is the peak of a contender's largest process. Sockets are the most that were seen open at once.",
    )
  }
  return `${lines.join('\n')}\n`
}

/** @type {(row: Row, results: Results) => string} */
function formatRow(row, results) {
  /** @type {(figure: keyof import('../types.js').Figures) => boolean} */
  const has = (figure) => row.outcomes.some(({ samples }) => samples[0]?.[figure] !== undefined)
  /** @type {(of: 'defaults' | 'best') => (outcome: Outcome) => string} */
  const against = (of) => (outcome) => (outcome.kind === 'ours' ? times(ratioOf(row, of, outcome)) : '')
  /** @type {(outcome: Outcome) => string} */
  const spread = ({ samples }) => {
    const all = samples.map(({ ms }) => ms)
    return all.length === 1 ? 'once' : `${all.length}: ${seconds(Math.min(...all))} to ${seconds(Math.max(...all))}`
  }
  /** @type {Record<string, (outcome: Outcome) => string>} */
  const columns = {
    seconds: (outcome) => seconds(medianOf(outcome, 'ms')),
    runs: spread,
    'CPU seconds': (outcome) => seconds(medianOf(outcome, 'cpuMs')),
    MiB: (outcome) => medianOf(outcome, 'mib').toFixed(0),
    sockets: (outcome) => String(peakSockets(outcome)),
    ...(has('refused') && { refused: (outcome) => `${(100 * refusedShare(row, outcome)).toFixed(1)}%` }),
    ...(has('lastSavedMs') && { 'last good file': (outcome) => seconds(medianOf(outcome, 'lastSavedMs')) }),
    ...(has('halfMs') && { 'half landed': (outcome) => seconds(medianOf(outcome, 'halfMs')) }),
    'against defaults': against('defaults'),
    'against best settings': against('best'),
  }
  const cells = Object.values(columns)
  /** @type {(name: string, text: string) => string[]} */
  const note = (name, text) => [name, text, ...cells.slice(1).map(() => '')]
  const rows = row.outcomes.map((outcome) => {
    const { name, failure, cutOffMs } = outcome
    if (finished(outcome)) return [name, ...cells.map((cell) => cell(outcome))]
    return note(name, failure ? `failed, ${failure}` : `cut off at ${seconds(Number(cutOffMs))}`)
  })
  if (row.floorMs) rows.push(note('the floor', seconds(row.floorMs)))
  return formatTable({ title: titleOf(row, results), head: ['', ...Object.keys(columns)], rows })
}

/** @type {(row: Row, target: Target, ours: Outcome | undefined) => string} */
function verdict(row, target, ours) {
  if (!ours) return ''
  if (!finished(ours)) return '**did not finish**'
  const ratio = ratioOf(row, target.of, ours, target.figure)
  if (!ratio) return ''
  const sockets = peakSockets(ours) > row.socketLimit ? ` with ${peakSockets(ours)} sockets` : ''
  const miss = ratio.atLeast ? ', unsettled' : ', **missed**'
  return `${times(ratio)}${sockets}${meets(row, target, ours, ratio) ? '' : miss}`
}

/** @param {Target} target */
function describeTarget({ times, of, figure, refused }) {
  const rivals = Array.isArray(of) ? of.join(' or ') : GROUPS[of]
  return `${times} × ${rivals}${figure ? ', until half have landed' : ''}${refused ? `, under ${100 * refused}% refused` : ''}`
}

/** @param {Results} results */
function formatTargets(results) {
  const ours = results.rows.flatMap(({ outcomes }) => outcomes.filter(({ kind }) => kind === 'ours'))
  const names = [...new Set(ours.map(({ name }) => name))]
  const rows = results.rows.flatMap((row) =>
    row.targets.map((target) => [
      titleOf(row, results),
      describeTarget(target),
      ...names.map((name) =>
        verdict(
          row,
          target,
          row.outcomes.find((outcome) => outcome.name === name),
        ),
      ),
    ]),
  )
  if (names.length === 0 || rows.length === 0) return ''
  return formatTable({ title: 'Targets: how many times as fast we are', head: ['work', 'target', ...names], rows })
}

module.exports = { formatRow, formatSetting, formatTable, formatTargets, seconds, workOf }
