'use strict'

// A server with files on it, and a directory to download them to.

const fs = require('node:fs')
const path = require('node:path')
const pooledDownload = require('../../..')
const { startRelay } = require('../relay.js')
const { tempDir } = require('../util.js')

const LONG_AGO = new Date('2020-02-03T04:05:06Z')
const LATER = new Date('2021-03-04T05:06:07Z')

const encodePath = (name) => name.split('/').map(encodeURIComponent).join('/')

/** A folder of old files that any user can read. `put` writes another. */
function makeRoot(t, files) {
  const root = tempDir(t)
  fs.chmodSync(root, 0o755)
  const put = (name, bytes, time = LONG_AGO) => {
    const file = path.join(root, name)
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(file, bytes)
    fs.utimesSync(file, time, time)
  }
  for (const [name, bytes] of Object.entries(files)) put(name, bytes)
  return { root, put }
}

/** `network` puts a relay with those settings in between. */
const siteMaker = (t, server) => async (files, network) => {
  const [{ root, put }, out] = [makeRoot(t, files), tempDir(t)]
  const running = await server.start(root)
  t.after(running.stop)
  const relay = network && (await startRelay(t, Number(new URL(running.url).port), network))
  const connect = () => (relay ? relay.route(running.connect) : running.connect())
  const url = (name) => `${running.url}/${encodePath(name)}`

  /** Resolves with what `onSaved` got, by path. */
  async function download(list, { max = 4, existing, ...options } = {}) {
    const saved = {}
    const onSaved = (result) => {
      saved[result.path] = result
    }
    await pooledDownload(connect(), pooledDownload.toDirectory(out, { existing }), list, max, { onSaved, ...options })
    return saved
  }
  return { root, out, put, relay, connect, url, urls: Object.keys(files).map(url), download }
}

const statuses = (saved) => Object.fromEntries(Object.entries(saved).map(([name, { status }]) => [name, status]))

module.exports = { LATER, LONG_AGO, encodePath, makeRoot, siteMaker, statuses }
