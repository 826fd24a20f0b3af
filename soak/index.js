'use strict'

// npm run soak -- [PART...] [--short] [--size N] [--seed N]. docs/endurance.md describes the parts.

const { spawnSync } = require('node:child_process')
const os = require('node:os')
const path = require('node:path')
const { parseArgs } = require('node:util')
const { tempDir } = require('./support/borrowed.js')
const { scoped } = require('./support/runs.js')

/**
 * The size of each part: in full, and with --short.
 * @type {Record<string, [number, number]>}
 */
const PARTS = {
  faults: [100_000, 2_000],
  callbacks: [10_000, 1_000],
  simulator: [1_000_000, 5_000],
  kills: [1_000, 20],
  removals: [30, 3],
  'power-cuts': [200, 5],
  'long-list': [10_000_000, 100_000],
  'fuzz-lists': [200_000, 5_000],
  'fuzz-native': [1_000_000, 10_000],
  leaks: [50_000, 3_000],
  'shared-pool': [1_000_000, 60_000],
  workers: [300, 30],
}

/**
 * @param {string} flag
 * @param {string} text
 */
function wholeNumber(flag, text) {
  if (!/^\d{1,15}$/.test(text)) throw new Error(`Expected ${flag} to be a whole number, got ${text}`)
  return Number(text)
}

/**
 * @param {string} part
 * @param {number} size
 * @param {number} seed
 */
function runPart(part, size, seed) {
  return scoped(async (scope) => {
    // The SFTP source must not see the user's own keys and settings. Cargo must still find its own.
    process.env.CARGO_HOME ??= path.join(os.homedir(), '.cargo')
    process.env.RUSTUP_HOME ??= path.join(os.homedir(), '.rustup')
    process.env.HOME = tempDir(scope)
    delete process.env.SSH_AUTH_SOCK

    const report = await require(`./${part}.js`)(scope, size, seed)
    console.log(`${part}, ${size.toLocaleString('en')} in ${Math.round(process.uptime())} s: ${report}`)
  })
}

async function main() {
  const { values, positionals } = parseArgs({
    options: { short: { type: 'boolean' }, size: { type: 'string' }, seed: { type: 'string', default: '1' } },
    allowPositionals: true,
  })
  const unknown = positionals.find((part) => !Object.hasOwn(PARTS, part))
  if (unknown) throw new Error(`Unknown part ${unknown}; the parts are ${Object.keys(PARTS).join(', ')}`)
  const parts = positionals.length > 0 ? positionals : Object.keys(PARTS)
  const seed = wholeNumber('--seed', values.seed)
  /** @param {string} part */
  const sizeOf = (part) => (values.size ? wholeNumber('--size', values.size) : PARTS[part][values.short ? 1 : 0])

  if (parts.length === 1) {
    // A part that waits for nothing would otherwise end the process as if it had passed.
    process.exitCode = 1
    await runPart(parts[0], sizeOf(parts[0]), seed)
    process.exitCode = 0
    return
  }
  // A process for each, since several measure theirs.
  const failed = parts.filter((part) => {
    const args = [__filename, part, `--size=${sizeOf(part)}`, `--seed=${seed}`]
    return spawnSync(process.execPath, args, { stdio: 'inherit' }).status !== 0
  })
  if (failed.length > 0) throw new Error(`Failed: ${failed.join(', ')}`)
}

main()
