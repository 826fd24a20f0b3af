'use strict'

// The thread that workers.js terminates. It tells when the first file is saved, while large ones are under way.

const { parentPort, workerData } = require('node:worker_threads')
const { pooledDownload, toDirectory } = require('../..')
const { collect, connectWith } = require('./sources.js')

const { access, list, folder, target } = workerData
const directory = toDirectory(folder)
/** @type {Record<string, import('../..').Save<import('./sources.js').Item, import('./sources.js').Contents>>} */
const saves = { directory, wrapped: (contents, item) => directory(contents, item), memory: collect }

pooledDownload(connectWith(access), saves[target], list, 8, {
  distribution: 'fastest',
  onProgress() {},
  onSaved: () => parentPort?.postMessage('saved'),
})
