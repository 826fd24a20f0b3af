'use strict'

// npm run soak -- [faults] [crashes] [leaks] [workers] [--short] [--seed N]

const { parseArgs } = require('node:util')

/** How often each part repeats: in full, and with --short. */
const PARTS = { faults: [10_000, 1_000], crashes: [100, 15], leaks: [100_000, 20_000], workers: [100, 20] }
const TIME_LIMIT = 20 * 60_000

async function main() {
  const { values, positionals } = parseArgs({
    options: { short: { type: 'boolean' }, seed: { type: 'string', default: '1' } },
    allowPositionals: true,
  })
  const unknown = positionals.find((part) => !Object.hasOwn(PARTS, part))
  if (unknown) throw new Error(`Unknown part ${unknown}; the parts are ${Object.keys(PARTS).join(', ')}`)
  // Referenced, so that a run which hangs cannot end the process in silence.
  const watchdog = setTimeout(() => {
    throw new Error('The soak did not end')
  }, TIME_LIMIT)
  for (const part of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
    const cleanUps = []
    const scope = { after: (cleanUp) => cleanUps.push(cleanUp) }
    try {
      console.log(`${part}: ${await require(`./${part}.js`)(scope, PARTS[part][values.short ? 1 : 0], values.seed)}`)
    } finally {
      for (const cleanUp of cleanUps) cleanUp()
    }
  }
  clearTimeout(watchdog)
}

main()
