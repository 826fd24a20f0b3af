'use strict'

const fs = require('node:fs')
const path = require('node:path')
const { dependencies, version } = require('../../package.json')
const { ROOT } = require('./util.js')

const BINARY = fs.readdirSync(ROOT).find((name) => name.endsWith('.node'))
const PLATFORM_PACKAGE = `pooled-download-${BINARY.split('.')[1]}`

/**
 * Lays the package out in a project as an install from the registry does, with the binary in its platform's package.
 * `contents` stands in for the binary. Returns the binary's path.
 */
function installInto(project, contents) {
  const installed = (...names) => path.join(project, 'node_modules', ...names)
  const copy = (from, to) => fs.cpSync(path.join(ROOT, from), to, { recursive: true })
  for (const name of ['package.json', 'binding.js', 'bin', 'dist']) copy(name, installed('pooled-download', name))
  for (const name of Object.keys(dependencies)) copy(`node_modules/${name}`, installed(name))

  fs.mkdirSync(installed(PLATFORM_PACKAGE))
  const manifest = { name: PLATFORM_PACKAGE, version, main: BINARY }
  fs.writeFileSync(installed(PLATFORM_PACKAGE, 'package.json'), JSON.stringify(manifest))
  const binary = installed(PLATFORM_PACKAGE, BINARY)
  if (contents === undefined) copy(BINARY, binary)
  else fs.writeFileSync(binary, contents)
  return binary
}

module.exports = { PLATFORM_PACKAGE, installInto }
