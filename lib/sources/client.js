'use strict'

const { AsyncResource } = require('async_hooks')
const addon = require('../addon.js')
const { errorFrom } = require('../errors.js')
const { toAddonItem } = require('../item.js')
const { messageOf } = require('../text.js')

/** @typedef {import('../../binding.js').FailureFields} FailureFields */

/** A built-in source in use: by one run, or as one connection. */
class Client {
  /**
   * What the function for headers last threw.
   * @type {{ cause: unknown, message: string } | undefined}
   */
  #thrown

  /** @param {import('./index.js').Source} source */
  constructor({ sources, headers, hasSecrets, bufferLimit }) {
    this.hasSecrets = hasSecrets
    this.sources = sources
    this.bufferLimit = bufferLimit
    this.hook = headers && AsyncResource.bind(this.#askForHeaders.bind(this, headers))
  }

  /**
   * @param {(url: URL) => unknown} headers
   * @param {string} url
   * @param {import('../../binding.js').HeadersAnswer} answer
   */
  async #askForHeaders(headers, url, answer) {
    try {
      answer.give(require('./http.js').headerPairs((await headers(new URL(url))) ?? {}))
    } catch (cause) {
      this.#thrown = { cause, message: messageOf(cause) }
      answer.refuse(this.#thrown.message)
    }
  }

  /**
   * @param {FailureFields} failure
   * @param {unknown} item
   */
  errorFrom(failure, item) {
    const thrown = this.#thrown
    const isThrown = failure.code === 'ERR_HEADERS' && thrown && failure.message.endsWith(thrown.message)
    return errorFrom(failure, item, isThrown ? { cause: thrown.cause } : undefined)
  }

  /** For a `connect` that is called by hand, or from a function of the user's. */
  connect() {
    const { bufferLimit } = this
    const connection = new addon.ManualConnection(this.sources, this.hook)
    /** @type {import('stream').Readable | undefined} */
    let lastStream
    return {
      /**
       * @param {unknown} item
       * @returns {Promise<Buffer | import('stream').Readable>}
       */
      download: (item) =>
        new Promise((resolve, reject) => {
          /** @param {FailureFields} failure */
          const errorOf = (failure) => this.errorFrom(failure, item)
          if (bufferLimit === undefined) {
            // One that nobody has finished would keep the connection for ever.
            lastStream?.destroy()
            connection.stream(toAddonItem(item), (failure, reader) => {
              if (failure) return reject(errorOf(failure))
              lastStream = new (require('../native-stream.js').NativeStream)(reader, errorOf).readable
              resolve(lastStream)
            })
          } else {
            connection.download(toAddonItem(item), bufferLimit, (failure, bytes) =>
              failure ? reject(errorOf(failure)) : resolve(bytes),
            )
          }
        }),
      /** @returns {Promise<void>} */
      close: () => new Promise((resolve) => connection.close(() => resolve())),
    }
  }
}

module.exports = { Client }
