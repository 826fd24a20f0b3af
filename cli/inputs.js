'use strict'

const { addChecksum, readUrl } = require('./lists/entry.js')

/** @typedef {import('./lists/entry.js').Entry} Entry */

/** Everything that was asked for: the URLs among the arguments, and then the lists. */
class Inputs {
  #flags
  #choice
  #arguments
  #isClosed = false
  hasFolders = false

  /**
   * Throws for wrong usage.
   * @param {import('./flags.js').Flags} flags
   * @param {{ paths: string[], choice: object }} options Those of -o, and the fields by which a folder's files are chosen.
   */
  constructor(flags, { paths, choice }) {
    this.#choice = choice
    this.#flags = flags
    this.#arguments = flags.urls.map((url, index) => ({ ...readUrl(url.trim()), path: paths[index] }))
    const problem = flags.checksum === undefined ? undefined : addChecksum(this.#arguments[0], flags.checksum)
    if (problem) throw new Error(`--checksum: ${problem}`)
    this.lists = (flags.input ?? []).map((path) => new (require('./lists/reader.js').ListReader)(path))
  }

  /** @returns {AsyncGenerator<Entry[]>} */
  async *batches(lists = this.lists) {
    yield this.#markFolders(this.#arguments)
    for (const list of lists) {
      for await (const batch of list.batches()) yield this.#markFolders(batch)
    }
  }

  /** What can be read without using it up: all but the pipes. */
  preview() {
    return this.batches(this.lists.filter((list) => list.canBeReadTwice))
  }

  /** The run reads only so far ahead, so the total takes a pass of its own. A pipe has none. */
  async count() {
    if (!this.lists.every((list) => list.canBeReadTwice)) return undefined
    let total = 0
    for await (const batch of this.batches()) {
      total += batch.filter((entry) => entry.problem === undefined).length
      await new Promise(setImmediate)
      if (this.#isClosed) return undefined
    }
    return total
  }

  close() {
    this.#isClosed = true
    for (const list of this.lists) list.close()
  }

  /** @param {Entry[]} batch */
  #markFolders(batch) {
    const { recursive, list } = this.#flags
    for (const entry of batch.filter((entry) => list || (entry.recursive ?? recursive))) {
      this.hasFolders = entry.recursive = true
      for (const [name, value] of Object.entries(this.#choice))
        Reflect.set(entry, name, Reflect.get(entry, name) ?? value)
    }
    return batch
  }
}

module.exports = { Inputs }
