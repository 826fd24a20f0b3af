'use strict'

// Hands contents that JavaScript has to the directory.

const { isAnyArrayBuffer } = require('util').types
const { errorFrom, errorOfAnswer } = require('./errors.js')
const { urlOf } = require('./item.js')
const { answerOf, discardStream, hasLostBytes, isStream, openStream } = require('./streams.js')
const { describe } = require('./text.js')

/** @typedef {import('../binding.js').FileWriter} FileWriter */
/** @typedef {import('../binding.js').SavedFields} Saved */
/** @typedef {(answer?: import('../binding.js').AnswerFields) => FileWriter} OpenWriter */

/**
 * @typedef {object} StreamWatch
 * @property {(error: unknown) => void} onBroken Hears of an error that is the stream's, and not the directory's.
 * @property {Promise<never>} stopped Rejects if the stream is no longer to be waited for.
 */

/** Bytes are copied on their way to Rust, so a large file goes in pieces. */
const PIECE = 256 * 1024

/**
 * @param {OpenWriter} openWriter
 * @param {unknown} contents
 * @param {unknown} item
 * @param {StreamWatch} [watch]
 * @returns {Promise<Saved>}
 */
async function writeFile(openWriter, contents, item, watch) {
  const answer = answerOf(contents)
  const writer = openWriter(answer && { url: answer.url || urlOf(item), headers: answer.headers })
  /** @type {(isWhole: boolean) => Promise<Saved>} */
  const finish = (isWhole) =>
    new Promise((resolve, reject) =>
      writer.finish(isWhole, (failure, saved) => (failure ? reject(errorFrom(failure, item)) : resolve(saved))),
    )
  try {
    await (isStream(contents) ? writeStream(writer, contents, item, watch) : write(writer, toBytes(contents)))
  } catch (error) {
    await finish(false).catch(() => {})
    throw error
  }
  return finish(true)
}

/**
 * @param {FileWriter} writer
 * @param {unknown} stream
 * @param {unknown} item
 * @param {StreamWatch | undefined} watch
 */
async function writeStream(writer, stream, item, watch) {
  /** @param {unknown} error */
  const broken = (error) => {
    watch?.onBroken(error)
    throw error
  }
  const answer = answerOf(stream)
  if (answer && answer.status !== 200 && answer.status !== 203) {
    discardStream(stream)
    broken(errorOfAnswer(answer, item))
  }
  if (hasLostBytes(stream)) {
    discardStream(stream)
    throw new TypeError("Expected a stream that nothing has read from, but a 'data' listener or a pipe has")
  }
  const reader = openStream(stream)
  const pump = async () => {
    for (let isWanted = true; isWanted; ) {
      const { done, value } = await reader.next().catch(broken)
      if (done) return true
      isWanted = await write(writer, toBytes(value))
    }
    return false
  }
  let hasEnded = false
  try {
    hasEnded = await (watch ? Promise.race([pump(), watch.stopped.catch(broken)]) : pump())
  } finally {
    if (!hasEnded) reader.cancel()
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
