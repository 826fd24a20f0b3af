'use strict'

// The files of one server and what goes wrong there, whatever the protocol.

const { setTimeout: sleep } = require('node:timers/promises')
const { bytesOf } = require('../support/borrowed.js')

/**
 * @typedef {import('node:net').Socket} Socket
 * @typedef {(typeof FAULTS)[number]} Fault
 */

const FAULTS = /** @type {const} */ (['cut', 'stall', 'refusal', 'outage', 'change', 'hidden change', 'lying range'])
const MIB = 2 ** 20
const PIECE = 64 * 1024
/** Every version of every file is a window on these bytes, so it costs nothing to make. */
const NOISE = bytesOf('noise', 16 * MIB)
/** In seconds since 1970. Long ago, since a recent time is no proof of a version. */
const FIRST_TIME = 1_600_000_000

/** @typedef {{ bytes: Buffer, time: number }} Version */

class File {
  /** @type {Version[]} */
  versions = []
  /** How many transfers of it are under way. */
  readers = 0

  /**
   * @param {number} size
   * @param {import('../support/borrowed.js').Random} random
   */
  constructor(size, random) {
    this.size = size
    this.random = random
    this.versions.push({ bytes: this.otherBytes(), time: FIRST_TIME })
  }

  get current() {
    return this.versions[this.versions.length - 1]
  }

  otherBytes() {
    const start = this.random.below(NOISE.length - this.size)
    return NOISE.subarray(start, start + this.size)
  }

  /**
   * The size stays, so that a mix of two versions would pass any check of length.
   * @param {boolean} isHidden Whether its time and ETag stay too.
   */
  change(isHidden) {
    this.versions.push({ bytes: this.otherBytes(), time: this.current.time + (isHidden ? 0 : 10) })
  }

  /** @param {Buffer} bytes */
  hasBeen(bytes) {
    return this.versions.some((version) => version.bytes.equals(bytes))
  }

  /**
   * Whether they are of a version that no client can tell from the current one.
   * @param {Buffer} bytes
   */
  seemsToBe(bytes) {
    return this.versions.some((version) => version.time === this.current.time && version.bytes.equals(bytes))
  }
}

class Site {
  /** @type {Map<string, File>} */
  files = new Map()
  /** @type {Set<Socket>} */
  sockets = new Set()
  /** @type {readonly Fault[]} */
  faults = []
  /** How many more of them may happen. */
  budget = 0
  /** The share of transfers that get one. */
  faultRate = 0.6
  mostSockets = Infinity
  mostTransfers = Infinity
  /** The pause after each 64 KiB, in milliseconds. */
  pause = 0
  transfers = 0
  requests = 0
  #downUntil = 0

  /**
   * @param {import('../support/borrowed.js').Random} random
   * @param {number[]} sizes
   * @param {(event: string) => void} note
   */
  constructor(random, sizes, note = () => {}) {
    this.random = random
    this.note = note
    for (const [index, size] of sizes.entries()) this.files.set(`${index}.bin`, new File(size, random))
  }

  /** @param {string} path */
  find(path) {
    return this.files.get(path.slice(path.lastIndexOf('/') + 1))
  }

  calm() {
    this.budget = this.pause = this.#downUntil = 0
    this.mostSockets = this.mostTransfers = Infinity
  }

  /** @param {Socket} socket */
  track(socket) {
    this.sockets.add(socket.on('error', () => {}).on('close', () => this.sockets.delete(socket)))
  }

  /**
   * @param {Socket} socket
   * @param {number} others How many sessions are open beside it.
   */
  admits(socket, others) {
    this.track(socket)
    if (others >= this.mostSockets) this.note('socket limit')
    return others < this.mostSockets && Date.now() >= this.#downUntil
  }

  isFull() {
    if (this.transfers >= this.mostTransfers) this.note('transfer limit')
    return this.transfers >= this.mostTransfers
  }

  /** The port stays bound, or another server might get it. */
  goDown() {
    this.#downUntil = Date.now() + this.random.below(300)
    for (const socket of this.sockets) socket.destroy()
  }

  /** @param {boolean} isRange */
  drawFault(isRange) {
    const lies = isRange && this.faults.includes('lying range') && this.random() < 0.5
    if (this.budget === 0 || (!lies && this.random() >= this.faultRate)) return undefined
    this.budget--
    const fault = lies ? 'lying range' : this.random.pick(this.faults)
    // A cut leads to a range that can be lied about.
    return fault === 'lying range' && !isRange ? 'cut' : fault
  }
}

/** One answer with bytes of a file. Like an open descriptor, it keeps its version when the file is replaced. */
class Transfer {
  #isOver = false

  /**
   * @param {Site} site
   * @param {File} file
   */
  constructor(site, file, start = 0, end = file.size, version = file.current) {
    this.site = site
    this.file = file
    this.start = start
    this.end = end
    this.version = version
    this.fault = site.drawFault(start > 0)
    this.faultAt = start + site.random.below(end - start)
    this.bytes = this.fault === 'lying range' ? file.otherBytes() : version.bytes
    if (start > 0) site.note(file.readers > 0 ? 'split' : 'resumed')
    if (this.fault === 'lying range' || this.fault === 'refusal') site.note(this.fault)
    site.requests++
    site.transfers++
    file.readers++
  }

  finish() {
    if (this.#isOver) return
    this.#isOver = true
    this.site.transfers--
    this.file.readers--
  }

  /**
   * Lets the fault happen if the transfer has come as far as `position`.
   * @param {number} position
   * @returns {'cut' | 'stall' | undefined} What the server is to do in place of going on.
   */
  reach(position) {
    const { fault, site } = this
    if (position < this.faultAt || fault === undefined || fault === 'lying range') return undefined
    this.fault = undefined
    site.note(fault)
    if (fault === 'outage') site.goDown()
    if (fault.endsWith('change')) this.file.change(fault === 'hidden change')
    if (fault === 'change' && site.random() < 0.5) return undefined
    this.finish()
    return fault === 'stall' ? 'stall' : 'cut'
  }

  /**
   * Writes the bytes, up to the fault if that stops it.
   * @param {{ write(bytes: Buffer, done: (error?: Error | null) => void): unknown }} output
   * @returns {Promise<'cut' | 'stall' | 'end' | 'dropped'>} The last if the client has let go of it.
   */
  async pour(output) {
    for (let position = this.start; !this.#isOver; ) {
      const stop = this.reach(position)
      if (stop) return stop
      if (position >= this.end) {
        this.finish()
        return 'end'
      }
      const next = Math.min(position + PIECE, this.fault && position < this.faultAt ? this.faultAt : this.end)
      if (await new Promise((resolve) => output.write(this.bytes.subarray(position, next), resolve))) break
      if (this.site.pause > 0 && next - position === PIECE) await sleep(this.site.pause)
      position = next
    }
    this.finish()
    return 'dropped'
  }
}

module.exports = { FAULTS, File, MIB, PIECE, Site, Transfer }
