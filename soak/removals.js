'use strict'

// The command line is killed at each step of taking files away: on an inbox that it empties, and on a mirror that it
// prunes. A step is a command that the server gets, or a change to the directory.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { ROOT, bytesOf, filesIn, seeded, serveFtp, serveSftp, start, tempDir } = require('./support/borrowed.js')
const { Counts, HANG, forEachSeed, scoped } = require('./support/runs.js')

/** @typedef {import('./support/borrowed.js').Scope} Scope */
/** @typedef {Record<string, string>} Files */

const MODES = {
  remove: ['--remove-source', '--keep-both'],
  move: ['--move-source-to', 'done', '--keep-both'],
  delete: ['--delete'],
}
const FTP_VERBS = ['MLSD', 'SIZE', 'MDTM', 'RETR', 'DELE', 'MKD', 'RNFR', 'RNTO']
const SFTP_REQUESTS = ['READDIR', 'STAT', 'OPEN', 'READ', 'CLOSE', 'REMOVE', 'MKDIR', 'RENAME']
const DISK_CALLS = ['linkat', 'renameat2', 'fsync', 'syncfs', 'fsetxattr', 'unlinkat']

/**
 * @param {Scope} scope
 * @param {string} protocol
 * @param {Files} files
 * @param {(usual: () => unknown) => Promise<unknown>} step
 */
async function serve(scope, protocol, files, step) {
  /** @type {(names: string[], usualAt: number) => object} */
  const hooks = (names, usualAt) =>
    Object.fromEntries(names.map((name) => [name, (/** @type {any[]} */ ...args) => step(args[usualAt])]))
  if (protocol === 'ftp') {
    const server = await serveFtp(scope, { ...files }, { on: hooks(FTP_VERBS, 2) })
    return { files: Object.assign(server, { folders: ['in'] }).files, args: [server.url('in/')] }
  }
  const { server, login } = await serveSftp(scope, files, { on: hooks(SFTP_REQUESTS, 1) })
  return { files: Object.assign(server, { folders: ['in'] }).files, args: [server.url('in/'), ...login] }
}

/**
 * Returns whether it was killed.
 * @param {Scope} scope
 * @param {{ protocol: string, mode: keyof typeof MODES, seed: number }} plan
 * @param {string} where 'server', or a system call.
 * @param {number} count How many of those pass before the kill.
 */
async function killOnce(scope, { protocol, mode, seed }, where, count) {
  const random = seeded(`removals ${seed}`)
  /** @type {Files} */
  const files = Object.fromEntries(
    ['in/a', 'in/b', 'in/sub/c'].map((name) => [
      name,
      bytesOf(`${seed} ${name}`, 1 + random.below(50_000)).toString('latin1'),
    ]),
  )
  const out = tempDir(scope)
  /** @type {import('./support/borrowed.js').Child | undefined} */
  let doomed
  let steps = 0
  const server = await serve(scope, protocol, files, async (usual) => {
    // The server carries the command out all the same, as it would have had it by then.
    if (where === 'server' && doomed && steps++ === count) doomed.kill('SIGKILL')
    return usual()
  })
  const command = [
    process.execPath,
    path.join(ROOT, 'bin', 'pooled-download.js'),
    '-r',
    ...server.args,
    '-d',
    out,
    '--still-for',
    '20ms',
  ]
  /** @param {string[]} prefix */
  const run = (prefix = []) => {
    const [program, ...args] = [...prefix, ...command, ...MODES[mode]]
    return start(program, args, { timeout: HANG })
  }
  const copies = () =>
    filesIn(out)
      .filter((name) => !path.basename(name).startsWith('.'))
      .map((name) => fs.readFileSync(path.join(out, name), 'latin1'))

  let expected = Object.values(files)
  if (mode === 'delete') {
    assert.equal((await run().done).code, 0)
    delete server.files['in/b']
    delete server.files['in/sub/c']
    expected = [files['in/a'], 'my own']
    fs.writeFileSync(path.join(out, 'own'), 'my own')
  } else {
    expected.push("yesterday's")
    fs.writeFileSync(path.join(out, 'a'), "yesterday's")
  }

  const inject = `inject=${where}:signal=KILL:when=${count + 1}`
  doomed = run(
    where === 'server' ? [] : ['strace', '-f', '-qq', '-o', '/dev/null', '-e', `trace=${where}`, '-e', inject],
  )
  const { code, stderr } = await doomed.done
  doomed = undefined
  assert.ok(code === 0 || code === null, stderr)
  const inInbox = () => Object.keys(server.files).filter((name) => !name.startsWith('in/done/'))
  const kept = [...copies(), ...(mode === 'delete' ? [] : inInbox().map((name) => server.files[name]))]
  assert.ok(
    expected.every((contents) => kept.includes(contents)),
    `A file is lost after ${count} of ${where}`,
  )

  const rerun = await run().done
  assert.equal(rerun.code, 0, rerun.stderr)
  assert.ok(String(copies().sort()) === String(expected.sort()), `${filesIn(out)} after ${count} of ${where}`)
  assert.equal(filesIn(out).length, expected.length, 'Something is left over')
  assert.deepEqual(inInbox(), mode === 'delete' ? ['in/a'] : [])
  assert.equal(Object.keys(server.files).length - inInbox().length, mode === 'move' ? 3 : 0)
  return code === null
}

/** @type {import('./support/runs.js').Part} */
module.exports = async (_, runs, first) => {
  const counts = new Counts()
  await forEachSeed({ first, runs, atOnce: 2 }, async (_, seed) => {
    const plan = {
      protocol: ['sftp', 'ftp'][seed % 2],
      mode: /** @type {const} */ (['remove', 'move', 'delete'])[seed % 3],
      seed,
    }
    for (const where of ['server', ...DISK_CALLS]) {
      for (let count = 0; await scoped((scope) => killOnce(scope, plan, where, count)); count++) {
        counts.add(`kills with ${MODES[plan.mode][0]}`, where === 'server' ? plan.protocol : where)
      }
    }
  })
  return `no file lost, and a rerun finishes each${counts}`
}
