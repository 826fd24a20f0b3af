'use strict'

const { closeSync, fstatSync, openSync, readSync, createReadStream } = require('fs')
const { printable } = require('../../lib/text.js')
const { parseList } = require('./parse.js')

const CHUNK = 16 * 1024
/** When a pipe has been silent this many milliseconds, its last URL has no more options. */
const PIPE_PAUSE = 250

/** One `-i` argument. It is opened at once, so that a wrong name is wrong usage. */
class ListReader {
  #name
  #descriptor
  /** @type {import('stream').Readable | undefined} */
  #pipe

  /** @param {string} path */
  constructor(path) {
    this.#name = path === '-' ? 'standard input' : printable(path)
    this.#descriptor = path === '-' ? 0 : openSync(path, 'r')
    this.stats = fstatSync(this.#descriptor)
    if (this.stats.isDirectory()) throw new Error(`Expected a list, but ${path} is a directory`)
    this.canBeReadTwice = this.stats.isFile() && path !== '-'
  }

  batches() {
    return parseList(this.#name, this.canBeReadTwice ? this.#fileChunks() : this.#pipeChunks())
  }

  /** Throws if the start of a file shows that it is no list. */
  async check() {
    if (this.canBeReadTwice) await this.batches().next()
  }

  /** A pending read would keep the process alive, and Windows cannot replace a file that is open. */
  close() {
    if (this.#pipe) this.#pipe.destroy()
    else if (this.#descriptor !== 0) closeSync(this.#descriptor)
  }

  *#fileChunks() {
    const buffer = Buffer.allocUnsafe(CHUNK)
    for (let position = 0, length = 1; length > 0; position += length) {
      length = readSync(this.#descriptor, buffer, 0, CHUNK, position)
      yield buffer.subarray(0, length)
    }
  }

  /**
   * Gives `undefined` for each pause.
   * @returns {AsyncGenerator<Buffer | undefined>}
   */
  async *#pipeChunks() {
    const fd = this.#descriptor
    // A blocking read of a named pipe could not be interrupted, and a socket's can.
    this.#pipe =
      fd === 0
        ? process.stdin
        : this.stats.isFIFO()
          ? new (require('net').Socket)({ fd, writable: false })
          : createReadStream('', { fd })
    const chunks = this.#pipe[Symbol.asyncIterator]()
    for (;;) {
      const next = chunks.next()
      let timer
      const pause = new Promise((resolve) => {
        // The immediate lets data that is already waiting win.
        timer = setTimeout(setImmediate, PIPE_PAUSE, resolve).unref()
      })
      if (!(await Promise.race([next, pause])) && !this.stats.isFile()) yield undefined
      const { done, value } = await next
      clearTimeout(timer)
      if (done) return
      yield value
    }
  }
}

module.exports = { ListReader }
