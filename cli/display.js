'use strict'

const { fstatSync } = require('fs')
const { urlOf } = require('../lib/item.js')
const { printable, showUrl } = require('../lib/text.js')
const { clock, plural, size } = require('./format.js')
const { printNews } = require('./output.js')
const { shareTerminalWith } = require('./prompt.js')

/** @typedef {import('../index.js').Progress} Progress */

const PLAIN_INTERVAL = 30
/** The rate is taken over this many seconds. */
const RATE_WINDOW = 5
/** Progress names no more files than this. */
const MOST_ACTIVE = 16
const WAITS = { busy: 'busy', down: 'not answering', 'retry-after': 'it asked for a pause' }
/** A line that wraps cannot be redrawn, and the width of a name is not known. */
const [WRAP_OFF, WRAP_ON] = ['\x1b[?7l', '\x1b[?7h']

/** What goes to standard error: a bar on a terminal, and plain lines elsewhere. */
class Display {
  #isTerminal
  #began = process.uptime()
  #lastLineAt = 0
  /**
   * The total, and the files under way.
   * @type {string[]}
   */
  #lines = []
  #samples = [{ at: 0, done: 0, bytes: 0 }]
  /**
   * While a question is open: what waits to be printed.
   * @type {string | undefined}
   */
  #heldBack

  constructor() {
    // The first test spares a quiet run the loading of Node's streams.
    this.#isTerminal = fstatSync(2).isCharacterDevice() && process.stderr.isTTY && process.env.TERM !== 'dumb'
    shareTerminalWith(this)
  }

  pause() {
    this.removeBar()
    this.#heldBack = ''
  }

  resume() {
    if (this.#heldBack) printNews(this.#heldBack)
    this.#heldBack = undefined
  }

  /** The time since the start. */
  get seconds() {
    return process.uptime() - this.#began
  }

  /**
   * Whether `update` is to show this. A run that is over in a blink needs no progress.
   * @param {Progress} progress
   */
  isDue({ waiting }) {
    if (this.#heldBack !== undefined) return false
    if (this.#isTerminal) return this.seconds >= 0.1
    // A log need not be silent for long about why nothing happens.
    const isFirstLongWait = this.#lastLineAt === 0 && waiting !== undefined && waiting.ms >= 5000
    return isFirstLongWait || this.seconds >= this.#lastLineAt + PLAIN_INTERVAL
  }

  /**
   * @param {Progress} progress
   * @param {number | undefined} total The length of the whole list, if that is known. Folders add to it as they are listed.
   * @param {boolean} hasFolders
   * @param {number} failures Bad lines too, which the run never sees.
   */
  update(progress, total, hasFolders, failures) {
    const { saved, failed, connections, bytes = 0, waiting } = progress
    const now = { at: this.seconds, done: saved + failed, bytes }
    this.#samples.push(now)
    while (this.#samples.length > 2 && now.at - this.#samples[1].at > RATE_WINDOW) this.#samples.shift()
    const [then] = this.#samples
    const rate = (bytes - then.bytes) / (now.at - then.at)
    const left =
      total === undefined ? NaN : secondsLeft(progress, total, rate, (now.done - then.done) / (now.at - then.at))
    const text = [
      `${saved}/${total === undefined || hasFolders ? `${progress.total}+` : total} files`,
      failures > 0 && `${failures} failed`,
      waiting &&
        `waiting ${clock(waiting.ms / 1000)} for ${printable(waiting.server ?? 'the server')} (${WAITS[waiting.reason]})`,
      size(bytes),
      `${size(rate)}/s`,
      !waiting && Number.isFinite(left) && `${clock(left)} left`,
      this.#isTerminal ? `${connections} conn` : plural(connections, 'connection'),
    ]
      .filter(Boolean)
      .join('  ')
    if (this.#isTerminal) {
      const bar = withBar(text, Number.isFinite(left) ? now.at / (now.at + left) : now.done / (total ?? Infinity))
      const erasure = this.#erasure
      this.#lines = [bar, ...progress.active.slice(0, Math.max((process.stderr.rows || 24) - 2, 0)).map(lineOf)]
      printNews(erasure + this.#drawing)
    } else {
      this.#lastLineAt = now.at
      this.print(`${new Date().toISOString().replace(/\.\d+/, '')}  ${text}`)
    }
  }

  get #erasure() {
    const { length } = this.#lines
    return length === 0 ? '' : `\r${'\x1b[K\x1b[A'.repeat(length - 1)}\x1b[K`
  }

  get #drawing() {
    const [bar = '', ...files] = this.#lines
    return files.length === 0 ? bar : `${bar}${WRAP_OFF}\n${files.join('\n')}${WRAP_ON}`
  }

  /** @param {string} line */
  print(line) {
    if (this.#heldBack !== undefined) this.#heldBack += `${line}\n`
    else printNews(`${this.#erasure}${line}\n${this.#drawing}`)
  }

  /** The next update draws it again. */
  removeBar() {
    if (this.#lines.length > 0) printNews(this.#erasure)
    this.#lines = []
  }
}

/** @param {import('../index.js').ActiveFile} file */
function lineOf({ item, path, bytes = 0, size: length }) {
  const share = length ? `${Math.floor((100 * bytes) / length)}%` : ''
  const amount = `  ${share.padStart(4)} ${size(bytes).padStart(10)} ${(length === undefined ? '' : `of ${size(length)}`).padEnd(13)} `
  const [name, room] = [
    [...printable(path ?? showUrl(urlOf(item)))],
    (process.stderr.columns || 80) - 1 - amount.length,
  ]
  return amount + (name.length > room ? `…${name.slice(name.length - room + 1).join('')}` : name.join(''))
}

/**
 * Files that have not started are taken to be as large as those that have.
 * @param {Progress} progress
 * @param {number} total
 * @param {number} bytesPerSecond
 * @param {number} filesPerSecond
 */
function secondsLeft(
  { saved, failed, connections, active, bytes = 0, bytesLeft = 0 },
  total,
  bytesPerSecond,
  filesPerSecond,
) {
  const unfinished = total - saved - failed
  if (bytesLeft === 0) return unfinished / filesPerSecond
  const underWay = Math.min(active.length < MOST_ACTIVE ? active.length : connections, unfinished)
  const averageSize = (bytes + bytesLeft) / (saved + underWay)
  return (bytesLeft + (unfinished - underWay) * averageSize) / bytesPerSecond
}

/**
 * The line never wraps, since a wrapped line cannot be redrawn.
 * @param {string} text
 * @param {number} fraction
 */
function withBar(text, fraction) {
  const columns = (process.stderr.columns || 80) - 1
  // Room is kept for the longest usual text, so that the bar does not change its width.
  const width = Math.min(30, columns - Math.max(text.length, 60) - 3)
  if (width < 3) return text.slice(0, columns)
  const filled = Math.round(width * Math.min(Math.max(fraction || 0, 0), 1))
  return `[${'#'.repeat(filled).padEnd(width, '-')}] ${text}`
}

module.exports = { Display }
