'use strict'

const { guardStream } = require('./streams.js')

/** @typedef {import('../binding.js').FailureFields} FailureFields */

/** A file from a built-in source, as a Node `Readable`. */
class NativeStream {
  bytes = 0
  /** @type {{ error: unknown } | undefined} */
  breakage

  /**
   * @param {import('../binding.js').StreamReader} reader
   * @param {(failure: FailureFields) => Error} errorFrom
   */
  constructor(reader, errorFrom) {
    /** @type {Parameters<typeof reader.read>[0]} */
    const receive = (failure, chunk) => {
      if (this.readable.destroyed) return
      if (failure) {
        const error = errorFrom(failure)
        this.breakage = { error }
        this.readable.destroy(error)
      } else {
        this.bytes += chunk?.length ?? 0
        this.readable.push(chunk ?? null)
      }
    }
    this.readable = new (require('stream').Readable)({
      read: () => reader.read(receive),
      destroy: (error, done) => {
        reader.close()
        done(error)
      },
    })
    guardStream(Object.assign(this.readable, { length: reader.length ?? undefined }))
  }

  get isUntouched() {
    return !(this.readable.readableDidRead || this.readable.readableEnded || this.readable.destroyed)
  }
}

module.exports = { NativeStream }
