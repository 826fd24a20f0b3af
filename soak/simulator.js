'use strict'

// The scheduler's seeded properties, with more runs than `cargo test` gives them.

const { cargoTest } = require('./support/cargo.js')

const PROPERTIES = 'pool::tests::properties'

/** @type {import('./support/runs.js').Part} */
module.exports = async (_, runs, seed) => {
  const { length } = await cargoTest([PROPERTIES, '--list'])
  const each = Math.ceil(runs / length)
  await cargoTest([PROPERTIES], { SIMULATED_RUNS: String(each), SIMULATED_SEED: String(seed) })
  return `${length} properties hold in ${each} runs each`
}
