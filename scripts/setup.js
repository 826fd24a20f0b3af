'use strict'

// Installs the development packages and builds the addon, each only if it is missing or out of date.

const { readdirSync, statSync } = require('node:fs')
const path = require('node:path')
const { ROOT, npm, run } = require('./tools.js')

/** @param {string} file */
const changedAt = (file) => statSync(path.join(ROOT, file), { throwIfNoEntry: false })?.mtimeMs ?? 0

if (changedAt('node_modules/.package-lock.json') + 1000 < changedAt('package-lock.json')) {
  npm(['ci', '--ignore-scripts', '--include=dev'])
}

const rust = readdirSync(path.join(ROOT, 'src'), { recursive: true }).map((file) => `src/${file}`)
const sources = ['Cargo.toml', 'Cargo.lock', 'build.rs', '.cargo/config.toml', ...rust]
const binaries = readdirSync(ROOT).filter((file) => file.endsWith('.node'))
if (!changedAt('binding.js') || Math.max(0, ...binaries.map(changedAt)) < Math.max(...sources.map(changedAt))) {
  run('cargo', ['--version'], { stdio: 'ignore' })
  npm(['run', 'build'])
}
