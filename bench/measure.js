'use strict'

/** @param {number[]} numbers */
function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

/**
 * The order of a round's turns, so that each round starts with another contender.
 * @type {<T>(contenders: T[], round: number) => T[]}
 */
const rotated = (contenders, round) => contenders.map((_, index) => contenders[(index + round) % contenders.length])

module.exports = { median, rotated }
