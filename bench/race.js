'use strict'

// The contenders take turns at a workload. Time is not spent on those that are far behind.

const { SOCKETS } = require('./contenders/ours.js')
const { rotated } = require('./measure.js')
const { fastestMs, isRival } = require('./report/ratios.js')
const { publish } = require('./rig/files.js')
const { remove } = require('./rig/system.js')
const { prepareTrials } = require('./trial.js')
const { GIB, sum } = require('./workloads/sizes.js')

/**
 * @typedef {import('./types.js').Outcome} Outcome
 * @typedef {import('./types.js').Row} Row
 */

/** For a peer, at the usual size and distance. */
const PATIENCE_MS = 20_000
const FAR_BEHIND = 3

/** @param {Outcome} outcome */
const isPeer = ({ kind }) => kind === 'default' || kind === 'tuned'

/**
 * Our command line's time. When that is not in the race, the best time of all.
 * @param {Row} row
 */
const paceOf = ({ outcomes }) => fastestMs(outcomes[0].kind === 'ours' ? outcomes.slice(0, 1) : outcomes)

/**
 * A peer is cut off once it is far behind us, and can no longer be the one that a target is measured against.
 * @type {(row: Row, outcome: Outcome, patienceMs: number) => number}
 */
function limitFor(row, outcome, patienceMs) {
  if (!isPeer(outcome) || outcome.samples.length > 0) return FAR_BEHIND * patienceMs
  const fields = row.targets
    .filter(({ of }) => isRival(row, of, outcome))
    .map(({ of }) => row.outcomes.filter((other) => isRival(row, of, other)))
  const leaderMs = Math.max(...[row.outcomes.filter(isPeer), ...fields].map(fastestMs))
  return Math.min(patienceMs, Math.max(FAR_BEHIND * paceOf(row), 1.5 * leaderMs))
}

/** @type {(row: Row, outcome: Outcome, patienceMs: number) => boolean} */
function runsAgain(row, outcome, patienceMs) {
  if (outcome.failure || outcome.cutOffMs) return false
  if (outcome.samples.length > 1) return true
  const { ms } = outcome.samples[0]
  return ms < patienceMs / FAR_BEHIND && !(isPeer(outcome) && ms > FAR_BEHIND * paceOf(row))
}

/**
 * @param {import('./rig/index.js').Rig} rig
 * @param {import('./types.js').Workload} workload
 * @param {import('./types.js').Options} options
 */
async function race(rig, workload, { rounds, rtt, scale }) {
  const { id, title, distant, link, floorMs, targets, sizes, contenders, protocol, hosts = 1 } = workload
  const onLinkMs = link?.megabits ? sum(sizes) / link.megabits / 125 : 0
  const usualMs = PATIENCE_MS * Math.max(1, scale, sum(sizes) / GIB) * Math.max(1, distant ? rtt / 40 : 1)
  const patienceMs = Math.max(usualMs * (link?.loss || workload.isEmptied ? FAR_BEHIND : 1), 2 * onLinkMs)
  if (distant) await rig.layLink(link ?? {})
  const published = publish(rig, workload)
  const lanes = contenders.map((contender) => {
    const { name, tool, kind } = contender
    const trials = prepareTrials(rig, workload, published, contender)
    return { trials, outcome: /** @type {Outcome} */ ({ name, tool, kind, command: trials.commandLine, samples: [] }) }
  })
  const socketLimit = (workload.sockets ?? SOCKETS) * hosts * (protocol === 'ftp' ? 2 : 1)
  const outcomes = lanes.map(({ outcome }) => outcome)
  /** @type {Row} */
  const row = { id, title, distant, link, floorMs, targets, files: sizes.length, socketLimit, outcomes }

  for (let round = 0; round < (rounds > 1 ? Math.max(rounds, workload.rounds ?? 0) : 1); round++) {
    for (const { trials, outcome } of rotated(lanes, round)) {
      if (round > 0 && !runsAgain(row, outcome, patienceMs)) continue
      const { figures, ...trouble } = await trials.run(limitFor(row, outcome, patienceMs))
      if (figures) outcome.samples.push(figures)
      Object.assign(outcome, trouble)
    }
  }
  for (const { trials } of lanes) trials.end()
  remove(published.folder)
  return row
}

module.exports = { race }
