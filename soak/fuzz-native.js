'use strict'

// The Rust tests of the parsers. Those that damage their input at random take their number of cases from FUZZ_CASES.

const { cargoTest } = require('./support/cargo.js')

const MODULES = {
  'FTP replies': 'source::ftp',
  'known_hosts and SFTP': 'source::sftp',
  'resume records': 'store::record',
}

/** @type {import('./support/runs.js').Part} */
module.exports = async (_, cases, seed) => {
  const reports = []
  for (const [what, module] of Object.entries(MODULES)) {
    const tests = await cargoTest([module], { FUZZ_CASES: String(cases), FUZZ_SEED: String(seed) })
    reports.push(`${tests.length} of ${what}`)
  }
  return `tests passed: ${reports.join(', ')}`
}
