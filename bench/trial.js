'use strict'

// One run of one contender, and the check of what it left.

const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { median } = require('./measure.js')
const { remove, run } = require('./rig/system.js')

/** @typedef {{ figures?: import('./types.js').Figures, cutOffMs?: number, failure?: string }} Trial */

/** @param {string} text */
const firstLine = (text) => text.trim().split('\n')[0].slice(0, 200)

/**
 * @param {import('./rig/index.js').Rig} rig
 * @param {import('./types.js').Workload} workload
 * @param {ReturnType<typeof import('./rig/files.js').publish>} published
 * @param {import('./types.js').Contender} contender
 */
function prepareTrials(rig, workload, { folder, names, urls, list, folderUrl }, contender) {
  const { distant, diskMs, isEmptied, rerun = false, disk = 'tmpfs' } = workload
  const original = isEmptied ? `${folder}-original` : folder
  if (!fs.existsSync(original)) run('cp', '-a', folder, original)
  const hasBroken = names.length < urls.length
  const out = fs.mkdtempSync(path.join(rig.disks[disk], 'out-'))
  const { home, ca, bareClient } = rig
  const command = () => contender.command({ urls, list, folderUrl, out, home, ca, bareClient, rerun, hasBroken })
  const changeTimes = () => names.map((name) => fs.statSync(path.join(out, name)).ctimeMs)
  // The last, so that a contender which stops early is found out.
  const outdated = names.length - 1

  /** @param {import('./types.js').Reading} reading */
  function faultOf({ status, output }) {
    // We have to own up to the broken files. curl's status does not always.
    const statusCounts = !hasBroken || contender.kind === 'ours'
    if (statusCounts && status !== (hasBroken ? 1 : 0)) return `exit status ${status}: ${firstLine(output)}`
    if (isEmptied && fs.readdirSync(folder).length > 0) return 'it left files on the server'
    const diff = spawnSync('diff', ['-rq', original, out], { encoding: 'utf8' })
    if (diff.status !== 0) return `wrong output: ${firstLine(diff.stdout || diff.stderr || String(diff.error))}`
  }

  /**
   * Leaves what an earlier download would have, with one file out of date, so that doing nothing is not right.
   * @param {number} limitMs
   */
  async function prepareRerun(limitMs) {
    if (fs.readdirSync(out).length === 0) {
      // We note each file's origin on it. The peers go by size and time alone.
      if (contender.kind === 'ours') {
        const fault = faultOf(await rig.time(command(), { limitMs }))
        if (fault) return `in the first download, ${fault}`
      } else run('cp', '-a', `${folder}/.`, out)
    }
    const file = path.join(out, names[outdated])
    fs.rmSync(file)
    fs.writeFileSync(file, 'an older version')
    fs.utimesSync(file, 1e9, 1e9)
  }

  /** @type {(limitMs: number) => Promise<Trial>} */
  async function timeAndCheck(limitMs) {
    const unprepared = rerun && (await prepareRerun(limitMs))
    if (unprepared) return { failure: unprepared }
    if (isEmptied) run('cp', '-a', `${original}/.`, folder)
    const before = rerun ? changeTimes() : []
    // So that no contender pays for the writing that another left to the kernel.
    if (disk === 'disk') run('sync')
    rig.takeRefusals()

    const reading = await rig.time(command(), { distant, diskMs, limitMs })
    if (reading.cutOff) return { cutOffMs: limitMs }
    const failure = faultOf(reading)
    if (failure) return { failure }
    const rewritten = rerun && changeTimes().some((time, index) => index !== outdated && time !== before[index])
    if (rewritten) return { failure: 'it wrote to files that had not changed' }

    const { ms, cpuMs, mib, sockets, date } = reading
    /** @type {import('./types.js').Figures} */
    const figures = { ms, cpuMs, mib, sockets }
    if (workload.location === '/paced' || workload.location === '/limited') figures.refused = rig.takeRefusals()
    if (hasBroken) figures.lastSavedMs = changeTimes().reduce((a, b) => Math.max(a, b)) - date
    if (workload.targets.some(({ figure }) => figure === 'halfMs')) figures.halfMs = median(changeTimes()) - date
    return { figures }
  }

  return {
    commandLine: command().join(' ').replaceAll(out, 'OUT').replaceAll(rig.disks.tmpfs, 'RIG'),
    /** @param {number} limitMs */
    async run(limitMs) {
      const trial = await timeAndCheck(limitMs)
      if (!rerun) {
        // ext4 without a journal passes over the inodes that were freed just before, which slows the next run.
        if (disk === 'disk' && names.length > 1) fs.renameSync(out, fs.mkdtempSync(path.join(rig.disks.disk, 'done-')))
        else remove(out)
        fs.mkdirSync(out)
      }
      return trial
    },
    end: () => remove(out),
  }
}

module.exports = { prepareTrials }
