'use strict'

// Hands contents that JavaScript has to the directory.

const { isAnyArrayBuffer } = require('util').types
const { errorFrom, errorOfResponse } = require('./errors.js')
const { discardStream, isNodeStream, isResponse, isStream } = require('./streams.js')
const { describe } = require('./text.js')

/** @typedef {import('../binding.js').FileWriter} FileWriter */
/** @typedef {import('../binding.js').SavedFields} Saved */

/** Bytes are copied on their way to Rust, so a large file goes in pieces. */
const PIECE = 256 * 1024

/**
 * @param {FileWriter} writer
 * @param {unknown} contents
 * @param {unknown} item
 * @param {(error: unknown) => void} [onBroken] Hears of an error that is the stream's, and not the directory's.
 * @returns {Promise<Saved>}
 */
async function writeFile(writer, contents, item, onBroken) {
  /** @type {(isWhole: boolean) => Promise<Saved>} */
  const finish = (isWhole) =>
    new Promise((resolve, reject) =>
      writer.finish(isWhole, (failure, saved) => (failure ? reject(errorFrom(failure, item)) : resolve(saved))),
    )
  try {
    if (isStream(contents)) {
      for await (const chunk of chunksOf(contents, item, onBroken)) {
        if (!(await write(writer, toBytes(chunk)))) break
      }
    } else {
      await write(writer, toBytes(contents))
    }
  } catch (error) {
    await Promise.allSettled([finish(false), discardStream(contents)])
    throw error
  }
  return finish(true)
}

/**
 * @param {any} stream
 * @param {unknown} item
 * @param {((error: unknown) => void) | undefined} onBroken
 * @returns {AsyncGenerator<unknown>}
 */
async function* chunksOf(stream, item, onBroken) {
  try {
    if (!isResponse(stream)) {
      const isOldKind = isNodeStream(stream) && !stream[Symbol.asyncIterator]
      yield* isOldKind ? new (require('stream').Readable)().wrap(stream) : stream
    } else if (stream.ok && stream.status !== 206) {
      yield* stream.body ?? []
    } else {
      throw errorOfResponse(stream, item)
    }
  } catch (error) {
    onBroken?.(error)
    throw error
  }
}

/**
 * Returns whether more is wanted.
 * @param {FileWriter} writer
 * @param {Uint8Array} bytes
 */
async function write(writer, bytes) {
  for (let at = 0; at < bytes.length; ) {
    if (writer.write(bytes.subarray(at, at + PIECE))) at += PIECE
    else if (!(await new Promise((resolve) => writer.waitForRoom((_, wantsMore) => resolve(wantsMore))))) return false
  }
  return true
}

/** @param {unknown} chunk */
function toBytes(chunk) {
  if (typeof chunk === 'string') return Buffer.from(chunk)
  if (ArrayBuffer.isView(chunk)) return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength)
  if (isAnyArrayBuffer(chunk)) return new Uint8Array(chunk)
  throw new TypeError(
    `Expected \`contents\` to be a string, bytes, a stream of those or a Response, got ${describe(chunk)}`,
  )
}

module.exports = { writeFile }
