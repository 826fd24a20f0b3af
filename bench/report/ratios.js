'use strict'

// How we compare, and whether that meets a target.

const { median } = require('../measure.js')

/**
 * @typedef {import('../types.js').Outcome} Outcome
 * @typedef {import('../types.js').Row} Row
 * @typedef {import('../types.js').Target} Target
 * @typedef {{ times: number, rival: string, atLeast: boolean }} Ratio `atLeast` if the rival was cut off
 */

/** The ratio that counts as "level with" and "no slower": runs of one program differ by about this much. */
const LEVEL = 0.95

/** @type {(outcome: Outcome, figure: keyof import('../types.js').Figures) => number} */
const medianOf = ({ samples }, figure) => median(samples.map((figures) => figures[figure] ?? Number.NaN))

/** @param {Outcome} outcome */
const peakSockets = ({ samples }) => Math.max(0, ...samples.map(({ sockets }) => sockets))

/** @param {Outcome} outcome */
const finished = ({ samples, failure, cutOffMs }) => samples.length > 0 && !failure && !cutOffMs

/** @param {Outcome[]} outcomes */
const fastestMs = (outcomes) => Math.min(...outcomes.filter(finished).map((outcome) => medianOf(outcome, 'ms')))

/**
 * A peer's defaults are among its best settings if they kept within the socket limit.
 * @type {(row: Row, of: Target['of'], outcome: Outcome) => boolean}
 */
function isRival(row, of, outcome) {
  const { kind, name } = outcome
  if (Array.isArray(of)) return of.includes(name)
  if (of === 'defaults') return kind === 'default'
  const withinLimit = finished(outcome) && peakSockets(outcome) <= row.socketLimit
  return of === 'best' && (kind === 'tuned' || (kind === 'default' && withinLimit))
}

/**
 * How many times as fast `ours` is as the fastest rival. A peer that ever failed is no rival.
 * @type {(row: Row, of: Target['of'], ours: Outcome, figure?: Target['figure'] | 'ms') => Ratio | undefined}
 */
function ratioOf(row, of, ours, figure = 'ms') {
  if (!finished(ours)) return
  const ms = medianOf(ours, figure)
  if (of === 'floor') return { times: Number(row.floorMs) / ms, rival: 'the floor', atLeast: false }
  const rivals = row.outcomes.filter((other) => isRival(row, of, other) && !other.failure)
  // The other build is compared call for call.
  const alike = rivals.filter(({ kind, name }) => kind !== 'against' || name.startsWith(ours.name))
  const ratios = alike.map((rival) => ({
    times: (rival.samples.length > 0 ? medianOf(rival, figure) : Number(rival.cutOffMs)) / ms,
    rival: rival.name,
    atLeast: rival.samples.length === 0,
  }))
  return ratios.sort((a, b) => a.times - b.times)[0]
}

/**
 * The share of all requests that the server refused.
 * @type {(row: Row, outcome: Outcome) => number}
 */
function refusedShare({ files }, outcome) {
  const refused = medianOf(outcome, 'refused')
  return refused / (refused + files)
}

/** @type {(row: Row, target: Target, ours: Outcome, ratio: Ratio) => boolean} */
const meets = (row, { times, refused }, ours, ratio) =>
  ratio.times >= times && (refused === undefined || refusedShare(row, ours) < refused)

module.exports = { LEVEL, fastestMs, finished, isRival, medianOf, meets, peakSockets, ratioOf, refusedShare }
