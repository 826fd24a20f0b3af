'use strict'

// Records the system calls of runs from every source, and replays them on a disk that keeps only what was flushed.
// The replay judges the state before and after each call, so one run stands for a power cut at each of its steps.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { serve } = require('./servers/index.js')
const { MIB, Site } = require('./servers/site.js')
const { STRACE_ARGUMENTS, range, replay, seeded, start, tempDir } = require('./support/borrowed.js')
const { Counts, HANG, forEachSeed, scoped } = require('./support/runs.js')
const { SOURCES } = require('./support/sources.js')

/**
 * @param {import('./support/borrowed.js').Scope} scope
 * @param {number} seed
 * @param {boolean} fsync
 * @param {Counts} counts
 */
async function traceRun(scope, seed, fsync, counts) {
  const [random, source] = [seeded(`power cuts ${seed}`), SOURCES[seed % SOURCES.length]]
  const sizes = [3 * MIB, ...range(random.pick([1, 5, 40])).map(() => random.pick([0, 1000, 1000, 200_000]))]
  const site = new Site(seeded(String(random())), sizes, (event) => counts.add(event, source))
  Object.assign(site, { faults: ['cut', 'change', 'outage'], budget: random.below(4), pause: 15 })
  const server = await serve(scope, source, site)

  // The usual temporary folder may be in memory, where nothing is flushed.
  const folder = fs.realpathSync(fs.mkdtempSync('/var/tmp/pooled-download-'))
  scope.after(() => fs.rmSync(folder, { recursive: true }))
  const files = [...site.files].map(([name, file]) => {
    const item = { url: server.url(name), path: random.pick(['', '', 'new/', 'new/deeper/']) + name }
    if (item.path === name && random() < 0.5) fs.writeFileSync(path.join(folder, name), 'to be replaced')
    return { item, file, target: path.join(folder, item.path) }
  })
  const access = { ...server.access, stream: source === 'own' && random() < 0.5 }
  const input = { access, folder, fsync, list: files.map(({ item }) => item), max: random.pick([1, 4, 16]) }
  const log = path.join(tempDir(scope), 'trace')
  const node = [process.execPath, require.resolve('./support/traced-run.js'), JSON.stringify(input)]
  const child = start('strace', ['-f', '-qq', '-o', log, ...STRACE_ARGUMENTS, ...node], { timeout: HANG })
  const { code, stderr } = await child.done
  assert.equal(code, 0, stderr)
  for (const { file, target } of files) assert.ok(file.hasBeen(fs.readFileSync(target)), `${target} has wrong bytes`)

  const trace = fs.readFileSync(log, 'utf8')
  const verdict = replay(trace, Object.fromEntries(files.map(({ file, target }) => [target, file.size])))
  assert.ok(verdict.counts.names >= files.length && verdict.counts.reports === files.length, 'The replay missed files')
  for (const [what, count] of Object.entries(verdict.counts)) counts.add('judged', what, count)
  counts.add('steps', source, trace.split('\n').filter((line) => line.includes(folder)).length)
  return verdict.faults
}

/** @type {import('./support/runs.js').Part} */
module.exports = async (_, runs, first) => {
  const unflushed = await scoped((scope) => traceRun(scope, first, false, new Counts()))
  assert.ok(unflushed.length > 0, 'The replay finds nothing wrong with a run that flushes nothing')

  const counts = new Counts()
  await forEachSeed({ first, runs, atOnce: 2 }, async (scope, seed) => {
    const faults = await traceRun(scope, seed, true, counts)
    assert.deepEqual(faults, [], faults.join('; '))
  })
  return `no unfinished file under its name, no reported file lost, no false resume record${counts}`
}
