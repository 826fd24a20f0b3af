'use strict'

// node scripts/publish-release.js FOLDER
// Publishes those of the staged tarballs that the registry lacks, so a second run finishes what the first began.

const { spawnSync } = require('node:child_process')
const { readdirSync } = require('node:fs')
const path = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { name: MAIN } = require('../package.json')
const { fail, outputOf, run } = require('./tools.js')

const LONGEST_WAIT = 20 * 60_000

/** @typedef {{ name: string, version: string, gitHead?: string, optionalDependencies?: object, file: string }} Tarball */

/**
 * @param {string} file
 * @returns {Tarball}
 */
const readTarball = (file) => ({ ...JSON.parse(outputOf('tar', ['-xzOf', file, 'package/package.json'])), file })

/**
 * A rebuilt binary may differ in its bytes, so the commit decides whether a published package belongs to this release.
 * @param {Tarball} tarball
 */
function isPublished({ name, version, gitHead }) {
  const { status, stdout, stderr } = spawnSync('npm', ['view', '--json', `${name}@${version}`], { encoding: 'utf8' })
  const [answer] = [JSON.parse(stdout || '{}')].flat()
  if (answer.error?.code === 'E404') return false
  if (status !== 0) fail(`Cannot tell whether ${name}@${version} is published:\n${stderr}`)
  if (gitHead && answer.gitHead === gitHead) return true
  return fail(`${name}@${version} is already published from another commit, ${answer.gitHead}. Raise the version.`)
}

/** @param {Tarball} tarball */
function publish({ file, version }) {
  run('npm', ['publish', file, '--access=public', ...(version.includes('-') ? ['--tag=next'] : [])])
}

/** @param {Tarball[]} tarballs */
async function untilPublished(tarballs) {
  const deadline = Date.now() + LONGEST_WAIT
  for (const tarball of tarballs) {
    for (let delay = 500; !isPublished(tarball); delay = Math.min(2 * delay, 30_000)) {
      if (Date.now() > deadline) fail(`The registry does not show ${tarball.name} yet. Run this again later.`)
      await sleep(delay)
    }
  }
}

/** @param {string} folder */
async function publishRelease(folder) {
  const files = readdirSync(folder).filter((file) => file.endsWith('.tgz'))
  const tarballs = files.sort().map((file) => readTarball(path.resolve(folder, file)))
  /** @param {string} wanted */
  const find = (wanted) => tarballs.find(({ name }) => name === wanted) ?? fail(`${folder} lacks ${wanted}`)
  const main = find(MAIN)
  const platforms = Object.keys(main.optionalDependencies ?? {}).map(find)

  const missing = [...platforms, main].filter((tarball) => !isPublished(tarball))
  const missingPlatforms = missing.filter((tarball) => tarball !== main)
  for (const tarball of missingPlatforms) publish(tarball)
  // npm passes over an optional dependency that it cannot find, and would install the main package with no binary.
  await untilPublished(missingPlatforms)
  if (missing.includes(main)) publish(main)
  console.log(`${MAIN}@${main.version} is published, with ${platforms.length} platform packages.`)
}

publishRelease(process.argv[2] ?? fail('Usage: node scripts/publish-release.js FOLDER'))
