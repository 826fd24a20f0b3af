'use strict'

const fs = require('node:fs')
const path = require('node:path')
const { parseArgs } = require('node:util')
const { ROOT } = require('./support.js')

const USUAL_PARTS = ['links', 'distance', 'folders', 'service', 'loopback', 'refusals', 'callbacks']
const PARTS = [...USUAL_PARTS, 'extra', 'memory']
const TOOLS = [
  'cli',
  'library',
  'plain',
  'flags',
  'against',
  'bare',
  'curl',
  'wget2',
  'aria2',
  'undici',
  'rclone',
  'lftp',
  'sftp',
]

const HELP = `Usage: npm run bench -- [PART...] [options]

Parts (the first seven run by default; all but callbacks need Linux and root):
  links      narrow and lossy links, an object store and a slow disk
  distance   HTTP/2, HTTP/1.1, SFTP and FTP over a link with only a delay
  folders    trees of index pages, and an inbox
  service    many small requests to one shared pool
  loopback   small and medium files with no delay, and flushing to disk
  refusals   servers with limits, and files that always fail
  callbacks  the cost of the pool with your own callbacks
  extra      TLS, huge files and a list of 100,000, on loopback
  memory     peak memory for a file of 5 GiB

  --rounds N     runs of each contender (default: 3)
  --rtt MS       the link's round trip (default: 40)
  --rate MBITS   the rate of every link that has one
  --scale X      X times as many files, or a single file X times as large
  --seed TEXT    draw other counts and sizes
  --only TEXT    only workloads with this in their name or title
  --tools A,B    only these: ${TOOLS.join(', ')}
  --against DIR  add another checkout's build to links, loopback, extra and callbacks
  --json FILE    where the results go (default: target/bench.json)
  --from FILE    measure nothing, and report these results
  --chart FILE   where the chart goes (default, after a whole run as above: docs/benchmark.svg)`

/** @type {(name: string, text: string) => number} */
function positive(name, text) {
  const number = Number(text)
  if (!(number > 0 && Number.isFinite(number))) throw new Error(`--${name} takes a positive number, not ${text}`)
  return number
}

/** @type {(what: string, given: string[], known: string[]) => void} */
function checkKnown(what, given, known) {
  const unknown = given.find((name) => !known.includes(name))
  if (unknown !== undefined) throw new Error(`Unknown ${what} ${unknown}; the ${what}s are ${known.join(', ')}`)
}

function readArguments() {
  const text = /** @type {const} */ ({ type: 'string' })
  const { values, positionals } = parseArgs({
    options: {
      ...{ rounds: text, rtt: text, rate: text, scale: text, seed: text, only: text, tools: text, against: text },
      ...{ json: text, from: text, chart: text, help: { type: /** @type {const} */ ('boolean'), short: 'h' } },
    },
    allowPositionals: true,
  })
  const { rounds = '3', rtt, rate, scale, seed, only, from, help } = values
  const tools = values.tools?.split(',')
  const against = values.against && path.resolve(values.against)
  checkKnown('part', positionals, PARTS)
  checkKnown('tool', tools ?? [], TOOLS)
  if (against && !fs.existsSync(path.join(against, 'binding.js'))) throw new Error(`${against} is not a built checkout`)

  const isWhole = positionals.length === 0 && [rtt, rate, scale, seed, only, tools, from].every((value) => !value)
  return {
    help,
    from,
    parts: positionals.length > 0 ? positionals : USUAL_PARTS,
    json: values.json ?? path.join(ROOT, 'target', 'bench.json'),
    chart: values.chart ?? (isWhole ? path.join(ROOT, 'docs', 'benchmark.svg') : undefined),
    /** @type {import('./types.js').Options} */
    options: {
      rounds: Math.ceil(positive('rounds', rounds)),
      rtt: positive('rtt', rtt ?? '40'),
      megabits: rate === undefined ? undefined : positive('rate', rate),
      scale: positive('scale', scale ?? '1'),
      ...{ seed, only, tools, against },
    },
  }
}

module.exports = { HELP, readArguments }
