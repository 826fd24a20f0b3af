'use strict'

const { AsyncResource } = require('async_hooks')
const addon = require('../addon.js')
const { errorFrom } = require('../errors.js')
const { toAddonItem } = require('../item.js')
const { messageOf } = require('../text.js')

/** @typedef {import('../../binding.js').FailureFields} FailureFields */

/** What a function of the user's fails with. */
const HOOK_CODES = ['ERR_HEADERS', 'ERR_HOST_KEY', 'ERR_LOGIN']

/** A built-in source in use: by one run, or as one connection. */
class Client {
  /**
   * What a function of the user's last threw.
   * @type {{ cause: unknown, message: string } | undefined}
   */
  #thrown

  /** @param {import('./index.js').Source} source */
  constructor({ sources, headers, ask, hasSecrets, bufferLimit }) {
    this.hasSecrets = hasSecrets
    this.sources = sources
    this.bufferLimit = bufferLimit
    this.hooks = {
      headers:
        headers && this.#hook(async (url) => require('./http.js').headerPairs((await headers(new URL(url))) ?? {})),
      ask: ask && this.#hook((question) => ask(JSON.parse(question))),
    }
  }

  /** @param {(argument: string) => Promise<unknown>} call */
  #hook(call) {
    /** @type {(argument: string, answer: import('../../binding.js').HookAnswer) => Promise<void>} */
    const hook = async (argument, answer) => {
      try {
        answer.give(JSON.stringify(await call(argument)))
      } catch (cause) {
        this.#thrown = { cause, message: messageOf(cause) }
        answer.refuse(this.#thrown.message)
      }
    }
    return AsyncResource.bind(hook)
  }

  /**
   * @param {FailureFields} failure
   * @param {unknown} item
   */
  errorFrom(failure, item) {
    const thrown = this.#thrown
    const isThrown = HOOK_CODES.includes(failure.code) && thrown && failure.message.endsWith(thrown.message)
    return errorFrom(failure, item, isThrown ? { cause: thrown.cause } : undefined)
  }

  /** For a `connect` that is called by hand, or from a function of the user's. */
  connect() {
    const { bufferLimit } = this
    const connection = new addon.ManualConnection(this.sources, this.hooks)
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
