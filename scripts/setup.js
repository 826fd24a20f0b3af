'use strict'

// Installs the development packages, builds the addon and bundles the JavaScript, each only if it is out of date.

const { readdirSync, statSync } = require('node:fs')
const path = require('node:path')
const { ROOT, npm, run } = require('./tools.js')

/** @param {string} file */
const changedAt = (file) => statSync(path.join(ROOT, file), { throwIfNoEntry: false })?.mtimeMs ?? 0
/** @param {string} folder */
const filesIn = (folder) => readdirSync(path.join(ROOT, folder), { recursive: true }).map((file) => `${folder}/${file}`)

if (changedAt('node_modules/.package-lock.json') + 1000 < changedAt('package-lock.json')) {
  npm(['ci', '--ignore-scripts', '--include=dev'])
}

const sources = ['Cargo.toml', 'Cargo.lock', 'build.rs', '.cargo/config.toml', ...filesIn('src')]
const binaries = readdirSync(ROOT).filter((file) => file.endsWith('.node'))
if (!changedAt('binding.js') || Math.max(0, ...binaries.map(changedAt)) < Math.max(...sources.map(changedAt))) {
  run('cargo', ['--version'], { stdio: 'ignore' })
  npm(['run', 'build'])
}

const scripts = ['index.js', 'scripts/bundle.js', ...filesIn('lib'), ...filesIn('cli')]
if (changedAt('dist/cli.js') < Math.max(...scripts.map(changedAt))) npm(['run', 'bundle'])
