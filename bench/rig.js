'use strict'

// nginx with files to serve, and whole processes that download them.

const { execFileSync, spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { startNginx } = require('../__test__/support/daemons/index.js')
const { CLI, ROOT, bytesOf, fixture } = require('../__test__/support/util.js')

const CA = fixture('ca.pem')
const OURS = 'pooled-download'

/** Each is quiet, checks certificates, fails on an error status and does no needless work. */
const TOOLS = {
  [OURS]: ({ list, out, max }) => [process.execPath, CLI, '-i', list, '-d', out, '-j', max, '--cacert', CA, '--quiet'],
  curl: ({ list, out, max }) =>
    `curl -q --no-progress-meter --fail --parallel --parallel-immediate --parallel-max ${max} --remote-name-all`
      .split(' ')
      .concat('--cacert', CA, '--output-dir', out, '--config', `${list}.curl`),
  wget2: ({ list, out, max }) =>
    `wget2 --no-config -q --max-threads=${max} --no-robots --no-hsts --no-hpkp --no-ocsp --no-tcp-fastopen`
      .split(' ')
      .concat(`--ca-certificate=${CA}`, '-P', out, '-i', list),
  aria2c: ({ list, out, max }) =>
    `aria2c --no-conf -q -j ${max} --file-allocation=none --auto-save-interval=0 --async-dns=false`
      .split(' ')
      .concat(`--ca-certificate=${CA}`, '-d', out, '-i', list),
  undici: ({ list, out, max }) => [
    process.execPath,
    path.join(__dirname, 'programs', 'undici.mjs'),
    list,
    out,
    max,
    CA,
  ],
}

const locationsFor = (root) => `
  location /delayed/ { rewrite ^/delayed(.*) $1 break; echo_sleep 0.02; echo_exec $uri; }
  location /limited/ { alias ${root}/; limit_conn all 3; limit_rate 4m; sendfile_max_chunk 64k; }`

/** Wall and CPU milliseconds and peak MiB of one process. */
function measureProcess(command, cwd) {
  const began = performance.now()
  const { status, stderr, error } = spawnSync('/usr/bin/time', ['-f', '%U %S %M', ...command.map(String)], {
    cwd,
    encoding: 'utf8',
    // No proxies, and no certificate bundles to read at start-up, for any of the tools.
    env: { PATH: process.env.PATH },
    timeout: 300_000,
  })
  const ms = performance.now() - began
  if (status !== 0) throw error ?? new Error(`${command.join(' ')} failed: ${stderr}`)
  const [user, system, kib] = stderr.trim().split(/\s/).slice(-3).map(Number)
  return { ms, cpu: (user + system) * 1000, mib: kib / 1024 }
}

async function withRig(work) {
  const home = fs.mkdtempSync('/dev/shm/pooled-download-bench-')
  fs.mkdirSync(path.join(ROOT, 'target'), { recursive: true })
  const disks = { tmpfs: home, disk: fs.mkdtempSync(path.join(ROOT, 'target', 'bench-')) }
  const nginx = await startNginx(home, {
    locations: locationsFor(home),
    modules: ['ngx_http_echo_module'],
  })

  /** Puts files of these sizes on the server. Returns a function that times one tool fetching them. */
  function publish({ sizes, scheme = 'http', prefix = '' }) {
    const served = fs.mkdtempSync(path.join(home, 'f'))
    for (const [index, size] of sizes.entries()) fs.writeFileSync(`${served}/${index}.bin`, bytesOf(index, size))
    const urls = sizes.map((_, index) => `${nginx[scheme]}${prefix}/${path.basename(served)}/${index}.bin`)
    const list = `${served}.list`
    fs.writeFileSync(list, urls.map((url) => `${url}\n`).join(''))
    fs.writeFileSync(`${list}.curl`, urls.map((url) => `url = "${url}"\n`).join(''))

    return (tool, disk, max = 8) => {
      const out = fs.mkdtempSync(path.join(disks[disk], 'out'))
      // wget2 leaves files of its own in the working directory.
      const figures = measureProcess(tool({ list, out, max }), home)
      execFileSync('diff', ['-rq', served, out], { stdio: 'inherit' })
      fs.rmSync(out, { recursive: true })
      // So that no tool pays for the writing that the one before it left to the kernel.
      execFileSync('sync', ['-f', disks[disk]])
      return figures
    }
  }

  try {
    await work(publish)
  } finally {
    await nginx.stop()
    for (const folder of Object.values(disks)) fs.rmSync(folder, { recursive: true })
  }
}

module.exports = { OURS, TOOLS, measureProcess, withRig }
