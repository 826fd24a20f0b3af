'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { startSshd, startVsftpd } = require('../support/daemons/index.js')
const { serve } = require('../support/server.js')
const { ROOT, assertFolder, bytesOf, folderWith, start } = require('../support/util.js')

const FILES = Object.fromEntries(['http', 'ftp', 'sftp'].map((name) => [name, bytesOf(name, 300_000)]))

/** Serves each of FILES over the protocol that it is named for. */
async function startServers(t) {
  const root = folderWith(t, FILES)
  const web = await serve(t, (_, response) => response.end(FILES.http))
  const vsftpd = await startVsftpd(root)
  t.after(vsftpd.stop)
  const sshd = await startSshd()
  t.after(sshd.stop)
  const { host, port, username, privateKey } = sshd.login
  const scanned = await start('ssh-keyscan', ['-t', 'ed25519', '-p', port, host]).done
  return {
    urls: [web.url('http'), `${vsftpd.url}/ftp`, `sftp://${username}@${host}:${port}${root}/sftp`],
    login: { privateKey: String(privateKey), hostKey: /ssh-ed25519 \S+/.exec(scanned.stdout)[0] },
  }
}

/** The package installed in `project` works from CommonJS, from a module and as a command, and its types resolve. */
async function assertDownloads(t, { run }, project) {
  const { urls, login } = await startServers(t)
  const [list, sftpOptions] = [JSON.stringify(urls), JSON.stringify(login)]
  const programs = {
    'own.cjs': `const connect = () => ({ download: async (url) => (await fetch(url)).arrayBuffer(), close() {} })
      const save = (contents) => require('fs').writeFileSync('own', Buffer.from(contents))
      require('pooled-download')(connect, save, ['${urls[0]}'], 2)`,
    'built-in.mjs': `import { pooledDownload, fromUrls, toDirectory } from 'pooled-download'
      await pooledDownload(fromUrls({ sftp: ${sftpOptions} }), toDirectory('built-in'), ${list}, 3)`,
    'exercise.mjs': `import { sftp, toDirectory } from 'pooled-download'
      import exercise from 'pooled-download/exercise'
      await exercise(sftp(${sftpOptions}), toDirectory('exercise'), ['${urls[2]}'], 2)`,
  }
  for (const [name, source] of Object.entries(programs)) {
    fs.writeFileSync(path.join(project, name), source)
    await run(project, 'node', name)
  }
  assert.ok(fs.readFileSync(path.join(project, 'own')).equals(FILES.http))
  assertFolder(path.join(project, 'built-in'), FILES)
  assertFolder(path.join(project, 'exercise'), { sftp: FILES.sftp })

  fs.writeFileSync(path.join(project, 'key'), login.privateKey, { mode: 0o600 })
  const flags = ['-d', 'command', '--identity', 'key', '--host-key', login.hostKey]
  await run(project, 'node_modules/.bin/pooled-download', ...urls, ...flags)
  assertFolder(path.join(project, 'command'), FILES)

  fs.writeFileSync(path.join(project, 'types.mts'), "export { pooledDownload } from 'pooled-download'")
  const types = ['--typeRoots', path.join(ROOT, 'node_modules/@types'), '--types', 'node']
  await run(project, path.join(ROOT, 'node_modules/.bin/tsc'), '--noEmit', '--module', 'node16', ...types, 'types.mts')
}

module.exports = { assertDownloads }
