'use strict'

const { STOPPED_CODES, discardStream, isNodeStream, isResponse, openStream } = require('./streams.js')

/** A stream that a reader has, or is to get. Its connection is taken until the stream is done with. */
class Loan {
  /** What the reader gets. */
  contents
  /** The bytes that were read ahead of the reader. */
  spooled = 0
  isSpooledWhole = false
  #isTouched = false
  /**
   * Why a plain async iterable was taken from its reader, and what tells a `next` that is waiting.
   * @type {{ error: unknown } | undefined}
   */
  #withdrawal
  /** @type {Set<(error: unknown) => void>} */
  #waiting = new Set()
  /** @type {(() => Promise<void>) | undefined} */
  #readAhead
  /** @type {(isUnfinished: boolean) => void} */
  #end = () => {}
  /** @type {(error: unknown) => void} */
  #fail = () => {}

  /** @param {any} stream */
  constructor(stream) {
    /** Tells whether the stream was left unfinished, and rejects if it broke. @type {Promise<boolean>} */
    this.done = new Promise((resolve, reject) => {
      this.#end = resolve
      this.#fail = reject
    })
    const body = bodyOf(stream)
    this.contents = stream
    if (body === null) this.#end(false)
    else if (isNodeStream(body) || body.getReader) require('stream').finished(body, { writable: false }, this.#finished)
    else this.contents = this.#watch(openStream(stream))
  }

  /** @param {any} error */
  #finished = (error) => {
    if (error && !STOPPED_CODES.includes(error.code)) this.#fail(error)
    else this.#end(Boolean(error))
  }

  /**
   * Nothing else tells when a plain async iterable has ended.
   * @param {ReturnType<typeof openStream>} reader
   * @returns {AsyncIterableIterator<unknown>}
   */
  #watch(reader) {
    const iterator = {
      [Symbol.asyncIterator]: () => iterator,
      next: () => {
        this.#isTouched = true
        if (this.#withdrawal) return Promise.reject(this.#withdrawal.error)
        const step = reader.next()
        step.then(({ done }) => done && this.#end(false), this.#fail)
        return new Promise((resolve, reject) => {
          this.#waiting.add(reject)
          step.then(resolve, reject).then(() => this.#waiting.delete(reject))
        })
      },
      return: async () => {
        reader.cancel()
        this.#end(true)
        return /** @type {const} */ ({ done: true, value: undefined })
      },
    }
    return iterator
  }

  get isTouched() {
    const body = bodyOf(this.contents)
    if (isNodeStream(body)) return body.readableDidRead || body.readableFlowing !== null || body.destroyed
    return body?.locked ?? this.#isTouched
  }

  /** @param {unknown} [reason] What a reader that is at it is to get. */
  withdraw(reason) {
    this.#withdrawal ??= { error: reason ?? new Error('The stream was not read in time') }
    for (const reject of this.#waiting) reject(this.#withdrawal.error)
    if (reason !== undefined && isNodeStream(this.contents)) this.contents.destroy(reason)
    else discardStream(this.contents)
    this.#end(true)
  }

  /** Takes one more piece into memory, so that the connection gets free before the reader comes. */
  spool() {
    this.#readAhead ??= this.#beginSpooling()
    return this.#readAhead()
  }

  #beginSpooling() {
    const [original, reader] = [this.contents, openStream(this.contents)]
    /** @type {Promise<IteratorResult<any>>[]} */
    const steps = []
    const replay = {
      next: () => steps.shift() ?? reader.next(),
      return: async () => ({ done: true, value: reader.cancel() }),
    }
    const { Readable } = require('stream')
    const stream = Readable.from(/** @type {any} */ ({ [Symbol.asyncIterator]: () => replay }), {
      objectMode: original.readableObjectMode ?? false,
    })
    const web = () => /** @type {any} */ (Readable.toWeb(stream))
    if (isResponse(original)) this.contents = new Response(web(), original)
    else this.contents = original.getReader ? web() : Object.assign(stream, { length: original.length })
    return async () => {
      const step = reader.next()
      steps.push(step)
      const { done = false, value } = await step.catch(() => ({ done: true, value: undefined }))
      this.spooled += /** @type {any} */ (value)?.length ?? 0
      this.isSpooledWhole = done
    }
  }
}

/** @param {any} stream */
const bodyOf = (stream) => (isResponse(stream) ? stream.body : stream)

module.exports = { Loan }
