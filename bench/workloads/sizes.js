'use strict'

// The sizes of a workload's files, as --scale and --seed change them.

const { range, seeded } = require('../support.js')

const [KIB, MIB, GIB] = [2 ** 10, 2 ** 20, 2 ** 30]

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0)

/** @param {number} bytes */
function formatSize(bytes) {
  const [unit, name] = bytes >= GIB ? [GIB, 'GiB'] : bytes >= MIB ? [MIB, 'MiB'] : [KIB, 'KiB']
  return `${Number((bytes / unit).toPrecision(3))} ${name}`
}

/** @param {number[]} sizes */
function describe(sizes) {
  const sorted = sizes.toSorted((a, b) => a - b)
  const span = [...new Set([sorted[0], sorted[sorted.length - 1]].map(formatSize))].join(' to ')
  return sizes.length === 1 ? span : `${sizes.length.toLocaleString('en')} × ${span}`
}

/**
 * `scale` multiplies the number of files, or the size of a single one. With a seed, every count and every size is
 * drawn from between two thirds of its usual value and one and a half times it.
 * @param {import('../types.js').Options} options
 */
function sizer({ scale, seed }) {
  const random = seeded(seed ?? '')
  /** @param {number} usual */
  const vary = (usual) => Math.max(1, Math.round(seed === undefined ? usual : usual * 1.5 ** (2 * random() - 1)))
  return {
    /** @type {(count: number, size: number) => number[]} */
    many: (count, size) => range(vary(count * scale)).map(() => vary(size)),
    /** @param {number} size */
    one: (size) => [vary(size * scale)],
    /**
     * In random order, and by a power law as on most servers: the second largest is about a third of the largest.
     * @type {(count: number, smallest: number, largest: number) => number[]}
     */
    mixed(usualCount, smallest, largest) {
      const count = Math.max(2, vary(usualCount * scale))
      const exponent = Math.log(largest / smallest) / Math.log(count)
      return range(count)
        .map((rank) => ({ size: vary(largest / (rank + 1) ** exponent), place: random() }))
        .sort((a, b) => a.place - b.place)
        .map(({ size }) => size)
    },
  }
}

module.exports = { GIB, KIB, MIB, describe, sizer, sum }
