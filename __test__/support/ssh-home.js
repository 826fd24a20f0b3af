'use strict'

// Loading this hides the real ~/.ssh and the real agent from the process.

const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { tempDir } = require('./util.js')

const NOWHERE = path.join(os.tmpdir(), `pooled-download-no-home-${process.pid}`)
// Without the variable, Windows has an agent at a fixed place.
const environment = (home, agent = path.join(NOWHERE, 'agent')) => ({
  HOME: home,
  USERPROFILE: home,
  SSH_AUTH_SOCK: agent,
})
Object.assign(process.env, environment(NOWHERE))

/** Gives the test a home with these files in `.ssh`, and an agent if its socket is named. */
function useHome(t, files = {}, agent = undefined) {
  const home = tempDir(t)
  const write = (name, text) => {
    const file = path.join(home, '.ssh', name)
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(file, text, { mode: 0o600 })
    return file
  }
  for (const [name, text] of Object.entries(files)) write(name, text)
  Object.assign(process.env, environment(home, agent))
  t.after(() => Object.assign(process.env, environment(NOWHERE)))
  return { home, write }
}

module.exports = { useHome }
