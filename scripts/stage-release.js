'use strict'

// Turns a checkout, with each platform's build in artifacts/, into the packages to publish:
// one for each platform in npm/, and the main one, which depends on those and holds no binary.
// Only here do they become dependencies, so that a tarball or a git URL installs without them.

const fs = require('node:fs')
const path = require('node:path')
const { ROOT, npm } = require('./tools.js')

/** @param {string[]} args */
const napi = (...args) => npm(['exec', '--no', '--', 'napi', ...args])

napi('create-npm-dirs')
napi('artifacts', '--output-dir', 'artifacts')
fs.copyFileSync(path.join(ROOT, 'artifacts', 'binding.js'), path.join(ROOT, 'binding.js'))
napi('pre-publish', '--tag-style', 'npm', '--skip-optional-publish', '--no-gh-release')
for (const file of fs.readdirSync(ROOT).filter((name) => name.endsWith('.node'))) fs.rmSync(path.join(ROOT, file))
npm(['pkg', 'delete', 'scripts.prepare'])
