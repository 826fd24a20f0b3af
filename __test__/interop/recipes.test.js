'use strict'

// The recipes that need OpenSSH, vsftpd or Redis, from docs/recipes.md itself. __test__/docs.test.js runs the others.

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const { LOOPBACK, startSshd, startVsftpd } = require('../support/daemons/index.js')
const { startFleet } = require('../support/many-machines.js')
const { commandsOf, localise, newProject, testRecipes } = require('../support/markdown.js')
const { sendFile, serve } = require('../support/server.js')
const { ROOT, assertFolder, bytesOf, range, tempDir, until } = require('../support/util.js')

const LONG_AGO = new Date('2020-01-01')

function put(root, files, time = LONG_AGO) {
  for (const [name, contents] of Object.entries(files)) {
    const file = path.join(root, name)
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(file, contents)
    fs.utimesSync(file, time, time)
  }
}

async function serveRelease(t, files) {
  const root = tempDir(t)
  put(`${root}/release`, files)
  const server = await startVsftpd(root, { settings: { max_clients: 3 } })
  t.after(server.stop)
  return { ...server, release: `${root}/release` }
}

testRecipes(
  { interop: true },
  {
    async 'A nightly SFTP mirror'(t, block) {
      const [root, sshd] = [tempDir(t), await startSshd()]
      t.after(sshd.stop)
      const reports = { 'a.csv': 'one', '2025/b.csv': bytesOf('b', 200_000) }
      put(root, { ...reports, 'notes.txt': 'left out' })
      const project = newProject(t, { 'sftp://me@sftp.example.com/reports/': `${sshd.url}${root}/` })
      const knownHosts = `[${LOOPBACK}]:${sshd.port} ${sshd.hostKey}\n`
      put(`${project.home}/.ssh`, { id_ed25519: sshd.login.privateKey, known_hosts: knownHosts })
      await project.run(block)
      assertFolder(`${project.cwd}/reports`, reports)

      const news = { 'a.csv': 'two', '2026/c.csv': 'new' }
      put(root, news, new Date('2020-01-02'))
      const { stdout, stderr } = await project.run(block)
      assertFolder(`${project.cwd}/reports`, { ...reports, ...news })
      if (block.language === 'js') assert.deepEqual(stdout.trim().split('\n').sort(), ['2026/c.csv', 'a.csv'])
      else assert.match(stderr, /1 unchanged/)
    },

    async 'FTP with md5 checksums'(t, block) {
      const files = Object.fromEntries(range(12).map((index) => [`${index % 2}/#${index}.bin`, bytesOf(index, 9999)]))
      const md5 = (bytes) => createHash('md5').update(bytes).digest('hex')
      const MD5SUMS = Object.entries(files).map(([name, bytes]) => `${md5(bytes)}  ./${name}\n`)
      const { url, release } = await serveRelease(t, { ...files, MD5SUMS: MD5SUMS.join('') })
      const hosts = { 'ftp://ftp.example.org/release/': `${url}/${release}/` }
      const project = newProject(t, hosts)
      await project.run(block)
      assertFolder(`${project.cwd}/release`, files)

      put(release, { '0/#0.bin': bytesOf('damaged', 9999) })
      delete files['0/#0.bin']
      const second = newProject(t, hosts)
      assert.match((await second.run(block, 1)).stderr, /Expected md5/)
      assertFolder(`${second.cwd}/release`, files)
    },

    async 'Your own client'(t, block) {
      const files = { 'a.csv': bytesOf('a', 2_000_000), 'b.csv': bytesOf('b', 100) }
      const { port, release } = await serveRelease(t, files)
      const hosts = { "'ftp.example.org', port: 21": `'${LOOPBACK}', port: ${port}`, "'release/": `'${release}/` }
      const project = newProject(t, hosts)
      await project.run(block)
      assertFolder(`${project.cwd}/out`, files)

      fs.rmSync(`${release}/b.csv`)
      const second = newProject(t, hosts)
      assert.match((await second.run(block, 1)).stderr, /550/)
      assert.ok(!fs.existsSync(`${second.cwd}/out/b.csv`))
    },

    async 'Many machines'(t, { code }) {
      const files = Object.fromEntries(range(150).map((index) => [`${index}.bin`, bytesOf(index, 999)]))
      const server = await serve(t, (request, response) => sendFile(request, response, files[request.url.slice(1)]))
      const [fleet, cwd] = [await startFleet(t), tempDir(t)]
      fs.symlinkSync(`${ROOT}/examples/many-machines`, `${cwd}/many-machines`)
      fs.writeFileSync(`${cwd}/urls.txt`, Object.keys(files).map(server.url).join('\n'))
      const [producer, worker] = commandsOf(localise(code, { '/mnt/shared/out': fleet.folder }))
      assert.equal((await fleet.run(producer, cwd).done).code, 0)
      for (const _ of range(2)) fleet.run(worker, cwd)
      await until(() => server.requests.length > 0)
      await fleet.drained()
      assertFolder(fleet.folder, files)
    },
  },
)
