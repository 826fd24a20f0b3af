'use strict'

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]

/**
 * Runs the contenders in turns, after one round to warm up, starting each round with another.
 * Each returns an object of figures. Gives each contender's medians, and its `samples`.
 */
async function takeTurns(contenders, rounds) {
  const names = Object.keys(contenders)
  const samples = Object.fromEntries(names.map((name) => [name, []]))
  for (let round = 0; round <= rounds; round++) {
    for (const index of names.keys()) {
      const name = names[(index + round) % names.length]
      const figures = await contenders[name]()
      if (round > 0) samples[name].push(figures)
    }
  }
  const medians = (list) =>
    Object.fromEntries(Object.keys(list[0]).map((key) => [key, median(list.map((figures) => figures[key]))]))
  return Object.fromEntries(names.map((name) => [name, { ...medians(samples[name]), samples: samples[name] }]))
}

async function timed(work) {
  const began = performance.now()
  await work()
  return { ms: performance.now() - began }
}

function printTable(title, head, rows) {
  const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`)
  console.log(`${title}\n\n${lines.join('\n')}\n`)
}

module.exports = { printTable, takeTurns, timed }
