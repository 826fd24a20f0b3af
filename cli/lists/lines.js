'use strict'

/** In characters. */
const LONGEST_LINE = 65_536
const TOO_LONG = `The line is longer than ${LONGEST_LINE} characters`

/** Turns bytes, in pieces of any size, into lines. A line that is too long is given at once, without its end. */
class LineDecoder {
  /** @type {import('util').TextDecoder | undefined} */
  #decoder
  /** @type {Uint8Array} */
  #start = new Uint8Array()
  #unfinished = ''
  #endedInReturn = false
  #isSkipping = false

  get isBetweenLines() {
    return this.#unfinished === ''
  }

  /** @param {Uint8Array} bytes */
  push(bytes) {
    if (this.#decoder === undefined) {
      bytes = this.#start = Buffer.concat([this.#start, bytes])
      if (bytes.length < 2) return []
      const mark = (bytes[0] << 8) | bytes[1]
      this.#decoder = new TextDecoder(mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8')
    }
    return this.#split(this.#decoder.decode(bytes, { stream: true }))
  }

  end() {
    const lines = this.#split(this.#decoder?.decode() ?? new TextDecoder().decode(this.#start))
    return this.isBetweenLines ? lines : [...lines, this.#unfinished]
  }

  /** @param {string} text */
  #split(text) {
    if (text === '') return []
    const lines = (this.#endedInReturn && text[0] === '\n' ? text.slice(1) : text).split(/\r\n?|\n/)
    this.#endedInReturn = text.endsWith('\r')
    if (this.#isSkipping) lines.shift()
    else lines[0] = this.#unfinished + lines[0]
    this.#isSkipping = lines.length === 0 || lines[lines.length - 1].length > LONGEST_LINE
    this.#unfinished = this.#isSkipping ? '' : (lines.pop() ?? '')
    return lines
  }
}

module.exports = { LONGEST_LINE, LineDecoder, TOO_LONG }
