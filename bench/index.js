'use strict'

// npm run bench -- [callbacks] [downloads] [scale] [limit] [--rounds N] [--only TEXT]

const os = require('node:os')
const { parseArgs } = require('node:util')

const PARTS = ['callbacks', 'downloads', 'scale', 'limit']

async function main() {
  const { values, positionals } = parseArgs({
    options: { rounds: { type: 'string', default: '7' }, only: { type: 'string', default: '' } },
    allowPositionals: true,
  })
  const unknown = positionals.find((part) => !PARTS.includes(part))
  if (unknown) throw new Error(`Unknown part ${unknown}; the parts are ${PARTS.join(', ')}`)
  console.log(
    `${os.availableParallelism()} × ${os.cpus()[0].model}, ${os.type()} ${os.release()}, Node ${process.version}\n`,
  )
  for (const part of positionals.length > 0 ? positionals : PARTS) {
    await require(`./${part}.js`)({ rounds: Number(values.rounds), only: values.only })
  }
}

main()
