'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { pooledDownload, http, toDirectory } = require('../..')
const { LABELS, sha256 } = require('./util.js')

/** A resumed transfer asks again for up to this much, and compares it. */
const OVERLAP = 64 * 1024

const suffixed = (name, url) => name.replace(/(\.[^.]*)?$/, `-${sha256(`${url}\n0\n`).slice(8, 16)}$1`)
const hiddenName = (name, extension) => `.pooled-download-${sha256(`${name}\n`).slice(0, 16)}.${extension}`

/** Downloads a list, and gives `status path` for each item, in the list's order. */
async function saveAll(folder, list, { existing, names, fsync, ...options } = {}) {
  const results = []
  const onSaved = ({ item, path, status }) => {
    results[list.indexOf(item)] = `${status} ${path}`
  }
  await pooledDownload(http(), toDirectory(folder, { existing, names, fsync }), list, 4, { ...options, onSaved })
  return results
}

/** The methods of the requests since the last call. */
const methodsOf = (server) => server.requests.splice(0).map(({ method }) => method)

function forgetLabel(folder, name) {
  const book = path.join(folder, LABELS)
  if (!fs.existsSync(book)) return
  const isOfOther = (line) => !line.includes(sha256(`${name}\n`).slice(0, 16))
  // Anew, as a run knows a book by its file.
  fs.writeFileSync(`${book}.copy`, fs.readFileSync(book, 'utf8').split('\n').filter(isOfOther).join('\n'))
  fs.renameSync(`${book}.copy`, book)
}

/** Replaces a file by a copy with no label and a whole-second time, as `tar` would. */
function copyInPlace(folder, name) {
  const file = path.join(folder, name)
  const [bytes, seconds] = [fs.readFileSync(file), Math.floor(fs.statSync(file).mtimeMs / 1000)]
  fs.rmSync(file)
  forgetLabel(folder, name)
  fs.writeFileSync(file, bytes)
  fs.utimesSync(file, seconds, seconds)
}

/** The ranges that a file's resume record claims, as text. */
function recordedRanges(folder, name) {
  const record = path.join(folder, hiddenName(name, 'resume'))
  return fs.existsSync(record) ? fs.readFileSync(record, 'utf8').split('\n')[6] : undefined
}

const startOf = ({ headers }) => Number(/\d+/.exec(headers.range ?? '0'))

/** Asserts at which byte each transfer went on: 0 for the whole file. */
function assertStartedAt(starts, expected) {
  const isNear = (start, gap) => start > 0 && start <= gap && start >= gap - OVERLAP
  assert.deepEqual(
    starts.map((start, index) => (isNear(start, expected[index]) ? expected[index] : start)),
    expected,
  )
}

/** The same for HTTP requests. */
const assertResumedAt = (requests, expected) => assertStartedAt(requests.map(startOf), expected)

module.exports = {
  assertResumedAt,
  assertStartedAt,
  copyInPlace,
  hiddenName,
  methodsOf,
  recordedRanges,
  saveAll,
  startOf,
  suffixed,
}
