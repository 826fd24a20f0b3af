'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { ROOT, start, tempDir } = require('../support/util.js')

// Each clone compiles the crate again, which takes minutes if it is optimised. The dependencies are compiled once.
const QUICK_BUILD = {
  CARGO_TARGET_DIR: path.join(ROOT, 'target', 'install'),
  CARGO_PROFILE_RELEASE_OPT_LEVEL: '0',
  CARGO_PROFILE_RELEASE_LTO: 'off',
  CARGO_PROFILE_RELEASE_CODEGEN_UNITS: '16',
}

// A user's shell has neither the programs nor the settings, but for the registry, that `npm run` hands to its script.
const USERS_PATH = process.env.PATH.split(path.delimiter).filter((folder) => !/node_modules.\.bin$/.test(folder))
const OUTSIDE_NPM = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_/.test(name) && name !== 'npm_config_registry')
    .map((name) => [name, undefined]),
)

/** Runs commands with these folders first on PATH. `attempt` gives the outcome, and `run` asserts success. */
function shellWith(...folders) {
  const PATH = [...folders, ...USERS_PATH].join(path.delimiter)
  const attempt = (cwd, [command, ...args], env) =>
    start(command, args, { cwd, env: { ...OUTSIDE_NPM, ...QUICK_BUILD, PATH, ...env }, timeout: 1_200_000 }).done
  async function run(cwd, ...command) {
    const { code, stdout, stderr } = await attempt(cwd, command)
    assert.equal(code, 0, stdout + stderr)
    return stdout
  }
  return { attempt, run }
}

const SHELLS = {
  "the machine's npm": shellWith(),
  'npm 12': shellWith(path.join(__dirname, 'tools', 'node_modules', '.bin')),
}

/** An empty project, outside the checkout. */
function newProject(t) {
  const folder = tempDir(t)
  fs.writeFileSync(path.join(folder, 'package.json'), '{}')
  return folder
}

module.exports = { SHELLS, newProject }
