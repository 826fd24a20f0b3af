'use strict'

// `npm start` is the demonstration, and `npm start -- ARGS` the command line.

// npm runs scripts in the package's folder, but paths are meant from where the user is.
process.chdir(process.env.INIT_CWD ?? '.')
require(process.argv.length > 2 ? '../bin/pooled-download.js' : /** @type {string} */ ('../examples/demo.js'))
