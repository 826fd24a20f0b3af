'use strict'

const { createReadStream } = require('fs')
const { describe, messageOf, printable } = require('../lib/text.js')
const { ALGORITHMS, addChecksum } = require('./lists/entry.js')
const { LineDecoder } = require('./lists/lines.js')
const { segmentsOf } = require('./lists/url-path.js')

/** @typedef {import('./lists/entry.js').Entry} Entry */

const GNU_LINE = /^(?<isEscaped>\\?)(?<digits>[\da-f]{32,})(?: [ *]?|\t)(?<name>.+)$/is
const BSD_LINE = /^(?<isEscaped>\\?)(?<type>[\w-]+) ?\((?<name>.+)\) ?= (?<digits>[\da-f]+)\s*$/is
/** A comment, or the start of a file that is signed in the clear. */
const NO_CHECKSUM = /^(#|$|Hash: |-----BEGIN PGP SIGNED MESSAGE)/
/** @type {Record<string, string>} */
const ESCAPES = { n: '\n', r: '\r', '\\': '\\' }

/** @param {string} name */
const normalize = (name) => name.replace(/^(\.?\/)+/, '').normalize()

/** The files of `--checksums`: what md5sum, sha256sum and their like print. */
class ChecksumFiles {
  /** @type {Map<string, Entry>} */
  #byName = new Map()

  /**
   * Throws for wrong usage.
   * @param {string} path
   */
  async read(path) {
    let number = 0
    for await (const lines of linesOf(path)) {
      for (const line of lines) {
        number++
        if (line.startsWith('-----BEGIN PGP SIGNATURE')) return
        const problem = NO_CHECKSUM.test(line.trim()) ? undefined : this.#add(line.trimStart())
        if (problem) throw new Error(`${printable(path)}, line ${number}: ${problem}`)
      }
    }
  }

  /** @param {string} line */
  #add(line) {
    const { isEscaped, type, digits, name } = (GNU_LINE.exec(line) ?? BSD_LINE.exec(line))?.groups ?? {}
    if (name === undefined) return `Expected a checksum and a name, as sha256sum prints them, got ${describe(line)}`
    const key = normalize(isEscaped ? name.replace(/\\([nr\\])/g, (_, letter) => ESCAPES[letter]) : name.trimEnd())
    const checksums = this.#byName.get(key) ?? { url: '' }
    this.#byName.set(key, checksums)
    return addChecksum(checksums, type ? `${type.replace('SHA2-', 'SHA')}=${digits}` : digits)
  }

  /**
   * Gives the entry the checksums of its path, or else of the longest end of its URL. Returns whether there are any.
   * @param {Entry} entry
   */
  cover(entry) {
    let found = entry.path === undefined ? undefined : this.#byName.get(normalize(entry.path))
    for (const segments = found ? [] : segmentsOf(entry.url); !found && segments.length > 0; segments.shift()) {
      found = this.#byName.get(normalize(segments.join('/')))
    }
    for (const algorithm of ALGORITHMS) {
      const problem = found?.[algorithm] && addChecksum(entry, found[algorithm], algorithm)
      if (problem) entry.problem = problem
    }
    return found !== undefined
  }
}

/** @param {string} path */
async function* linesOf(path) {
  const decoder = new LineDecoder()
  try {
    for await (const chunk of createReadStream(path)) yield decoder.push(chunk)
  } catch (error) {
    throw new Error(`Cannot read the file of --checksums: ${messageOf(error)}`)
  }
  yield decoder.end()
}

module.exports = { ChecksumFiles }
