'use strict'

// What real FTP servers do under settings that their owners choose.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { workspace } = require('../support/cli.js')
const { makeRoot } = require('../support/conformance/site.js')
const { NO_PURE_FTPD, startProftpd, startPureFtpd, startVsftpd } = require('../support/daemons/index.js')
const { assertFolder, bytesOf, filesIn, range, sleep, until } = require('../support/util.js')

const LARGE = bytesOf('large', 6 * 2 ** 20)
const withLogin = ({ url, user, password }) => url.replace('//', `//${user}:${password}@`)
const filesOf = (count, size) => Object.fromEntries(range(count).map((index) => [`f${index}`, bytesOf(index, size)]))

/** Stops a run once part of its file has been recorded. */
async function interrupt({ begin, out }, url) {
  const child = begin([url, '--limit-rate', '4M', '--still-for', '300ms'])
  await until(() => filesIn(out).some((name) => name.endsWith('.resume')))
  child.kill('SIGINT')
  await child.done
}

test('Pure-FTPd: a listing that it cuts gives its files, and fails', { skip: NO_PURE_FTPD }, async (t) => {
  const server = await startPureFtpd('ftp', makeRoot(t, filesOf(30, 1)).root, { flags: ['--limitrecursion=20:5'] })
  t.after(server.stop)
  const { run, out } = workspace(t)
  const { code, stderr } = await run('-r', withLogin(server))
  assert.equal(code, 1)
  assert.match(stderr, /did not list all of the folder.*truncated to 20 matches/)
  assert.ok(filesIn(out).length >= 18, `${filesIn(out).length} files`)
})

test('ProFTPD: a limit on transfers is learnt', async (t) => {
  const files = filesOf(40, 300_000)
  const settings = 'MaxTransfersPerUser RETR 2\nTransferRate RETR 8000'
  const server = await startProftpd('ftp', makeRoot(t, files).root, { settings })
  t.after(server.stop)
  const { run, out } = workspace(t)
  const { code, stderr } = await run('-r', withLogin(server), '--retries', '0')
  assert.equal(code, 0, stderr)
  assertFolder(out, files)
})

test('ProFTPD: a file starts over where restarts are refused', async (t) => {
  const server = await startProftpd('ftp', makeRoot(t, { large: LARGE }).root, { settings: 'AllowRetrieveRestart off' })
  t.after(server.stop)
  const [space, url] = [workspace(t), `${withLogin(server)}/large`]
  await interrupt(space, url)
  const { code, stderr } = await space.run(url, '--retries', '0')
  assert.equal(code, 0, stderr)
  assertFolder(space.out, { large: LARGE })
})

async function vsftpdIn(t, zone, root) {
  const server = await startVsftpd(root, { prefix: ['env', `TZ=${zone}`], settings: { use_localtime: 'YES' } })
  t.after(server.stop)
  return server
}

test('vsftpd ahead of UTC: a recent file resumes, and is not fetched again', async (t) => {
  const { root, put } = makeRoot(t, {})
  put('large', LARGE, new Date(Date.now() - 100_000))
  const [space, url] = [workspace(t), `${(await vsftpdIn(t, 'JST-9', root)).url}/large`]
  const bytesOfRun = async () => JSON.parse((await space.run(url, '--json', '--still-for', '300ms')).stdout).bytes
  await interrupt(space, url)
  assert.ok((await bytesOfRun()) < LARGE.length)
  assert.equal(await bytesOfRun(), 0)
  assertFolder(space.out, { large: LARGE })
})

test('vsftpd behind UTC: an upload is waited for, and a rewrite within the minute is seen', async (t) => {
  const [{ root }, { run, out }] = [makeRoot(t, {}), workspace(t)]
  const { url } = await vsftpdIn(t, 'PST8', root)
  const [file, mirror] = [path.join(root, 'a'), () => run('-r', url, '--overwrite', '--still-for', '2s')]
  fs.writeFileSync(file, 'fir')
  await Promise.all([mirror(), sleep(1200).then(() => fs.appendFileSync(file, 'st'))])
  assertFolder(out, { a: 'first' })
  fs.writeFileSync(file, 'other')
  await mirror()
  assertFolder(out, { a: 'other' })
})
