'use strict'

// The process that power-cuts.js watches. It writes `saved PATH` as each file is reported.

const fs = require('node:fs')
const path = require('node:path')
const { pooledDownload, toDirectory } = require('../..')
const { connectWith } = require('./sources.js')

const { access, folder, list, max, fsync } = JSON.parse(process.argv[2])

pooledDownload(connectWith(access), toDirectory(folder, { existing: 'overwrite', fsync }), list, max, {
  retries: 100,
  onSaved: (saved) => fs.writeSync(1, `saved ${path.join(folder, saved.path ?? '')}`),
})
