'use strict'

// The library with no options, where the command line would add its own.

const { readFileSync } = require('node:fs')
const { pooledDownload, http, toDirectory } = require('../..')

const [list, folder, max] = process.argv.slice(2)
pooledDownload(http(), toDirectory(folder), readFileSync(list, 'utf8').trim().split('\n'), Number(max))
