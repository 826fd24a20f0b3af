'use strict'

// Turns a checkout, with each platform's build in artifacts/, into the tarballs to publish, in packages/:
// one for each platform, and the main one, which depends on those and holds no binary.
// Only here do they become dependencies, so that a tarball or a git URL installs without them.

const fs = require('node:fs')
const path = require('node:path')
const { ROOT, npm, outputOf } = require('./tools.js')

const LICENCES = ['LICENSE', 'THIRD-PARTY-NOTICES.txt']

/** @param {string[]} args */
const napi = (...args) => npm(['exec', '--no', '--', 'napi', ...args])

napi('create-npm-dirs')
napi('artifacts', '--output-dir', 'artifacts')
fs.copyFileSync(path.join(ROOT, 'artifacts', 'binding.js'), path.join(ROOT, 'binding.js'))
npm(['run', 'bundle'])
napi('pre-publish', '--tag-style', 'npm', '--skip-optional-publish', '--no-gh-release')
for (const file of fs.readdirSync(ROOT).filter((name) => name.endsWith('.node'))) fs.rmSync(path.join(ROOT, file))
npm(['pkg', 'delete', 'scripts.prepare'])

const commit = outputOf('git', ['rev-parse', 'HEAD']).trim()
const platforms = fs.readdirSync(path.join(ROOT, 'npm')).map((platform) => path.join(ROOT, 'npm', platform))
for (const folder of platforms) {
  for (const file of LICENCES) fs.copyFileSync(path.join(ROOT, file), path.join(folder, file))
  npm(['pkg', 'set', ...LICENCES.map((file) => `files[]=${file}`)], folder)
}

const destination = path.join(ROOT, 'packages')
fs.mkdirSync(destination)
for (const folder of [...platforms, ROOT]) {
  // By this, publish-release.js knows the packages that an earlier attempt published.
  npm(['pkg', 'set', `gitHead=${commit}`], folder)
  npm(['pack', '--loglevel=warn', '--pack-destination', destination], folder)
}
