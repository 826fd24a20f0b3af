'use strict'

const { detect, isBinary, notAList } = require('./detect.js')
const { LineDecoder } = require('./lines.js')

/** The format must show within this many bytes. */
const LONGEST_HEAD = 256 * 1024
const MOST_BINARY_LINES = 20

/**
 * The entries of a list in any format, in batches. Throws a `ListError` if it is no list.
 * @param {string} list Its name.
 * @param {Iterable<Uint8Array> | AsyncIterable<Uint8Array | undefined>} chunks `undefined` is a pause in a pipe.
 * @returns {AsyncGenerator<import('./entry.js').Entry[]>}
 */
async function* parseList(list, chunks) {
  const decoder = new LineDecoder()
  /** @type {import('./entry.js').Parser | undefined} */
  let parser
  /** @type {string[]} */
  let head = []
  let bytes = 0
  let binaryLines = 0

  /**
   * @param {string[]} lines
   * @param {boolean} isLastChance
   */
  async function take(lines, isLastChance) {
    if (parser === undefined) {
      head = head.concat(lines)
      const format = detect(list, head, isLastChance)
      if (format === undefined) return []
      parser = format.parser
      lines = head.splice(0).slice(format.skip)
    }
    const entries = await parser.push(lines)
    if (entries.some(({ problem }) => problem)) binaryLines += lines.filter(isBinary).length
    if (binaryLines > MOST_BINARY_LINES) throw notAList(list, 'it holds binary data')
    return entries
  }

  for await (const chunk of chunks) {
    bytes += chunk?.length ?? 0
    if (chunk) {
      const entries = await take(decoder.push(chunk), bytes > LONGEST_HEAD)
      if (parser) yield entries
    } else if (parser && decoder.isBetweenLines) {
      yield await parser.flush(false)
    }
  }
  yield [...(await take(decoder.end(), true)), ...((await parser?.flush(true)) ?? [])]
}

module.exports = { parseList }
