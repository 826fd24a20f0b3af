'use strict'

// The recipes that need OpenSSH, vsftpd, rclone or Redis, from docs/recipes.md itself.
// __test__/package/docs.test.js runs the others.

const assert = require('node:assert/strict')
const { createHash } = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const { LOOPBACK, freePorts, startDaemon, startSshd, startVsftpd } = require('../support/daemons/index.js')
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

/** A project whose user can log in to a server of `root`, which stands for the top of `sftp.example.com`. */
async function sftpProject(t, { replacements, settings } = {}) {
  const [root, sshd] = [tempDir(t), await startSshd({ settings })]
  t.after(sshd.stop)
  const project = newProject(t, { 'sftp://me@sftp.example.com/': `${sshd.url}${root}/`, ...replacements })
  const knownHosts = `[${LOOPBACK}]:${sshd.port} ${sshd.hostKey}\n`
  put(`${project.home}/.ssh`, { id_ed25519: sshd.login.privateKey, known_hosts: knownHosts })
  return { root, project }
}

/** Serves each folder of `root` as a bucket, and gives the environment that leads the AWS SDK there and nowhere else. */
async function serveS3(t, root) {
  const [port] = await freePorts(1)
  const { stop } = await startDaemon('rclone', { port }, (home, write) => [
    ...['serve', 's3', root, `--addr=${LOOPBACK}:${port}`, '--auth-key=tester,secret', '--dir-cache-time=0'],
    ...[`--config=${write('rclone.conf', '')}`, `--cache-dir=${home}`, '--log-level=EMERGENCY'],
  ])
  t.after(stop)
  return {
    ...Object.fromEntries(
      Object.keys(process.env).flatMap((name) => (name.startsWith('AWS_') ? [[name, undefined]] : [])),
    ),
    AWS_ENDPOINT_URL_S3: `http://${LOOPBACK}:${port}`,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'tester',
    AWS_SECRET_ACCESS_KEY: 'secret',
    AWS_EC2_METADATA_DISABLED: 'true',
  }
}

testRecipes(
  { interop: true },
  {
    async 'A nightly SFTP mirror'(t, block) {
      const { root, project } = await sftpProject(t)
      const reports = { 'a.csv': 'one', '2025/b.csv': bytesOf('b', 200_000) }
      put(`${root}/reports`, { ...reports, 'gone.csv': 'soon', 'notes.txt': 'left out' })
      await project.run(block)
      assertFolder(`${project.cwd}/reports`, { ...reports, 'gone.csv': 'soon' })

      const news = { 'a.csv': 'two', '2026/c.csv': 'new' }
      put(`${root}/reports`, news, new Date('2020-01-02'))
      fs.rmSync(`${root}/reports/gone.csv`)
      assert.match((await project.run(block)).stderr, /1 unchanged/)
      assertFolder(`${project.cwd}/reports`, { ...reports, ...news })
    },

    async 'An inbox'(t, block) {
      const { root, project } = await sftpProject(t, {
        replacements: { '--keep-both': '--keep-both --still-for 50ms' },
        // The tests' server is otherwise read-only.
        settings: 'ForceCommand internal-sftp',
      })
      put(`${root}/outbox`, { 'orders.csv': 'Wednesday' })
      put(`${root}/outbox`, { 'fresh.csv': 'half' }, new Date())
      await project.run(block)
      put(`${root}/outbox`, { 'orders.csv': 'Thursday' }, new Date('2020-01-02'))
      await project.run(block)
      const both = { 'orders.csv': 'Wednesday', 'orders.2020-01-02T000000Z.csv': 'Thursday' }
      assertFolder(`${project.cwd}/in`, both)
      assertFolder(`${root}/done`, both)
      assertFolder(`${root}/outbox`, { 'fresh.csv': 'half' })
    },

    async 'Only new files, when the importer moves them away'(t, block) {
      const { root, project } = await sftpProject(t)
      async function expectImport(files) {
        await project.run(block)
        assertFolder(`${project.cwd}/in`, files)
        fs.rmSync(`${project.cwd}/in`, { recursive: true, force: true })
      }
      const [first, news] = [
        { 'a.csv': 'one', 'sub/b.csv': 'b' },
        { 'a.csv': 'two', 'c.csv': 'new' },
      ]
      put(`${root}/outbox`, first)
      await expectImport(first)
      put(`${root}/outbox`, news, new Date('2020-01-02'))
      await expectImport(news)
      await expectImport({})
    },

    async 'An S3 prefix'(t, block) {
      const root = tempDir(t)
      const files = { 'a.csv': 'one', 'b.csv': 'same', '2025/c #1.bin': bytesOf('c', 2_000_000), empty: '' }
      put(`${root}/my-bucket/exports`, files)
      put(`${root}/my-bucket`, { 'other.csv': 'left out' })
      // Small pages, so that the listing has several.
      const project = newProject(t, { '({ client }': '({ client, pageSize: 2 }' }, await serveS3(t, root))
      await project.run(block)
      assertFolder(`${project.cwd}/exports`, files)

      put(`${root}/my-bucket/exports`, { 'a.csv': 'two' }, new Date('2020-01-02'))
      // With its size and time as before, these bytes would arrive only if the file were fetched again.
      put(`${root}/my-bucket/exports`, { 'b.csv': 'SAME' })
      await project.run(block)
      assertFolder(`${project.cwd}/exports`, { ...files, 'a.csv': 'two' })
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
