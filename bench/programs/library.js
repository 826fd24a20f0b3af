'use strict'

// One call of the library, as described by the JSON in the first argument.

const { readFileSync } = require('node:fs')

const { root, scheme, list, folderUrl, out, ca, rerun, max, options } = JSON.parse(process.argv[2])
const { pooledDownload, ftp, http, sftp, toDirectory } = require(root)

/** @type {Record<string, () => unknown>} */
const SOURCES = { 'http:': http, 'https:': () => http({ ca: readFileSync(ca, 'utf8') }), 'ftp:': ftp, 'sftp:': sftp }

const items = folderUrl ? [{ url: folderUrl, recursive: true }] : readFileSync(list, 'utf8').trim().split('\n')
const save = toDirectory(out, rerun ? { existing: 'overwrite' } : undefined)
pooledDownload(SOURCES[scheme](), save, items, max, options).catch((/** @type {Error} */ error) => {
  console.error(error.message)
  process.exitCode = 1
})
