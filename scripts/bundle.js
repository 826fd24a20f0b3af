'use strict'

// Joins the JavaScript into one file for the library and one for the command line. Node spends more time on finding
// and opening a small module than on running it.

const { buildSync } = require('esbuild')
const { ROOT } = require('./tools.js')

buildSync({
  absWorkingDir: ROOT,
  entryPoints: { index: 'index.js', cli: 'cli/main.js' },
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  packages: 'external',
  external: ['./binding.js', './package.json'],
  // tsc checks the sources.
  banner: { js: '// @ts-nocheck' },
})
