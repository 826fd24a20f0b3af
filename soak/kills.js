'use strict'

// The command line against servers that misbehave, killed again and again, with its list in a new order each time.
// Every server has the same names, so which file gets which name has to last through the kills too.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { HOST_KEY, serve } = require('./servers/index.js')
const { FAULTS, MIB, Site } = require('./servers/site.js')
const { ROOT, range, seeded, startCli, tempDir } = require('./support/borrowed.js')
const { Counts, HANG, forEachSeed, until } = require('./support/runs.js')
const { LOGIN, SOURCES } = require('./support/sources.js')

/** After so many, a last run finishes the directory, and a new one is begun. */
const KILLS_IN_A_ROUND = 10
const SIZES = [100, 5000, 50_000, 900_000, 1.5 * MIB, 3 * MIB]

/**
 * Which stretch of a wrong file is of which version.
 * @param {Buffer} bytes
 * @param {Map<string, import('./servers/site.js').File>} files
 */
function explain(bytes, files) {
  const BLOCK = 4096
  const versions = [...files].flatMap(([url, file]) => file.versions.map((version) => ({ url, ...version })))
  const origins = range(Math.ceil(bytes.length / BLOCK)).map((block) => {
    const [from, to] = [block * BLOCK, (block + 1) * BLOCK]
    const index = versions.findIndex((version) => version.bytes.subarray(from, to).equals(bytes.subarray(from, to)))
    return index < 0 ? 'no version' : `${versions[index].url}, version ${index} of ${versions[index].time}`
  })
  return origins
    .flatMap((origin, block) => (origin === origins[block - 1] ? [] : `from ${block * BLOCK}: ${origin}`))
    .join('; ')
}

/**
 * @param {import('./support/borrowed.js').Scope} scope
 * @param {import('./support/borrowed.js').Random} random
 * @param {Counts} counts
 */
async function round(scope, random, counts) {
  /** @type {Map<string, import('./servers/site.js').File>} */
  const files = new Map()
  /** @type {Site[]} */
  const sites = []
  for (const source of SOURCES.filter((source) => source !== 'own')) {
    const sizes = range(5).map(() => random.pick(SIZES))
    const site = new Site(seeded(String(random())), sizes, (event) => counts.add(event, source))
    const { url } = await serve(scope, source, site)
    const login = source === 'sftp' ? `//${LOGIN.user}:${LOGIN.password}@` : '//'
    for (const [name, file] of site.files) files.set(url(name).replace('//', login), file)
    sites.push(Object.assign(site, { faults: FAULTS, faultRate: 0.25, pause: random.pick([2, 15]) }))
  }
  const requests = () => sites.reduce((sum, site) => sum + site.requests, 0)
  const folder = tempDir(scope)
  const ca = path.join(ROOT, '__test__', 'fixtures', 'ca.pem')

  function start() {
    const shuffled = [...files.keys()].map((url) => ({ url, rank: random() })).sort((a, b) => a.rank - b.rank)
    const flags = ['-d', folder, '--overwrite', '--quiet', '--cacert', ca, '--host-key', HOST_KEY]
    const child = startCli([...shuffled.map(({ url }) => url), ...flags], { timeout: HANG })
    scope.after(() => child.kill('SIGKILL'))
    return child
  }

  /** @type {Map<string, string>} */
  const names = new Map()
  function check() {
    const finished = fs.readdirSync(folder).filter((name) => !name.startsWith('.'))
    const found = finished.map((name) => {
      const bytes = fs.readFileSync(path.join(folder, name))
      // Two files may by chance have had the same bytes.
      const namesakes = [...files].filter(([url]) => url.endsWith(`/${name[0]}.bin`))
      const [url, file] =
        namesakes.find(([, file]) => file.hasBeen(bytes)) ??
        assert.fail(`${name} has wrong bytes: ${explain(bytes, files)}`)
      assert.equal(name, names.get(url) ?? name, `${url} was ${names.get(url)}, and is now ${name}`)
      names.set(url, name)
      return { name, file, bytes }
    })
    assert.equal(found.length, names.size, 'A file that was there is gone')
    counts.add('checked', 'files', found.length)
    return found
  }

  for (let kills = 0; kills < KILLS_IN_A_ROUND; ) {
    // There is always something to fetch, and to put in the place of a file.
    for (const _ of range(3)) random.pick([...files.values()]).change(false)
    for (const site of sites) site.budget = 3
    const [before, child] = [requests(), start()]
    await until(() => requests() > before || child.exitCode !== null, 'The command asked for nothing')
    await sleep(random.below(random.pick([20, 200, 1000])))
    child.kill('SIGKILL')
    const { code, stderr } = await child.done
    assert.ok([null, 0, 1].includes(code) && !stderr.includes('panicked'), stderr)
    if (code === null) kills++
    counts.add('runs', code === null ? 'killed' : 'over too soon')
    await until(() => sites.every(({ sockets }) => sockets.size === 0), 'A socket outlived its process')
    check()
  }

  for (const site of sites) site.calm()
  const { code, stderr } = await start().done
  assert.equal(code, 0, stderr)
  for (const { name, file, bytes } of check()) assert.ok(file.seemsToBe(bytes), `${name} is out of date`)
  assert.equal(names.size, files.size, 'A file is missing')
  const leftovers = fs.readdirSync(folder).filter((name) => name.startsWith('.'))
  assert.deepEqual(leftovers, [], `Left in the directory: ${leftovers}`)
}

/** @type {import('./support/runs.js').Part} */
module.exports = async (_, kills, first) => {
  const counts = new Counts()
  const runs = Math.ceil(kills / KILLS_IN_A_ROUND)
  await forEachSeed({ first, runs, atOnce: 2 }, (scope, seed) => round(scope, seeded(`kills ${seed}`), counts))
  return `no wrong byte, lost or renamed file, or leftover${counts}`
}
