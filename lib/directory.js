'use strict'

const { resolve: resolvePath } = require('path')
const { fileURLToPath } = require('url')
const { isAnyArrayBuffer } = require('util').types
const addon = require('./addon.js')
const { checkOptions, expecting, oneOf } = require('./arguments.js')
const { errorFrom } = require('./errors.js')
const { toAddonItem } = require('./item.js')
const { describe } = require('./text.js')

/** @typedef {import('../binding.js').Directory} Directory */

/** Bytes are copied on their way to Rust, so a large file goes in pieces. */
const PIECE = 2 ** 20

const OPTIONS = { existing: oneOf('fail', 'overwrite', 'skip') }
const aPath = expecting('a path or a file: URL', (value) =>
  typeof value === 'string' ? value !== '' && !value.includes('\0') : value?.protocol === 'file:',
)

/** @type {WeakMap<Function, { path: string, existing: string }>} */
const builtIn = new WeakMap()

/**
 * @param {string | URL} location
 * @param {import('../index.js').DirectoryOptions} [options]
 */
function toDirectory(location, options = {}) {
  aPath('path', location)
  const { existing = 'fail' } = checkOptions(options, OPTIONS)
  const path = resolvePath(typeof location === 'string' ? location : fileURLToPath(location.href))
  const directory = new addon.Directory(path, existing, false)
  /** @type {(contents: unknown, item: unknown) => Promise<void>} */
  const save = (contents, item) => writeFile(directory, contents, item, { bytes: 0 })
  builtIn.set(save, { path, existing })
  return save
}

/**
 * @param {Directory} directory
 * @param {any} contents
 * @param {unknown} item
 * @param {{ bytes: number }} counter
 */
async function writeFile(directory, contents, item, counter) {
  const writer = new addon.FileWriter(directory, toAddonItem(item))

  /** @type {(piece: Uint8Array, isLast: boolean) => Promise<boolean>} */
  const writePiece = (piece, isLast) =>
    new Promise((resolve, reject) =>
      writer.write(piece, isLast, (failure, wantsMore) =>
        failure ? reject(errorFrom(failure, item)) : resolve(wantsMore),
      ),
    )

  /** @type {(chunk: unknown, isLast: boolean) => Promise<boolean>} */
  const write = async (chunk, isLast) => {
    let bytes = toBytes(chunk)
    counter.bytes += bytes.length
    for (; bytes.length > PIECE; bytes = bytes.subarray(PIECE)) {
      if (!(await writePiece(bytes.subarray(0, PIECE), false))) return false
    }
    return writePiece(bytes, isLast)
  }

  try {
    const isStream = typeof contents?.[Symbol.asyncIterator] === 'function'
    if (isStream) {
      for await (const chunk of contents) {
        if (!(await write(chunk, false))) return
      }
    }
    await write(isStream ? '' : contents, true)
  } finally {
    writer.discard()
  }
}

/** @param {unknown} chunk */
function toBytes(chunk) {
  if (typeof chunk === 'string') return Buffer.from(chunk)
  if (ArrayBuffer.isView(chunk)) return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength)
  if (isAnyArrayBuffer(chunk)) return new Uint8Array(chunk)
  throw new TypeError(
    `Expected \`contents\` to be a string, bytes or a readable stream of those, got ${describe(chunk)}`,
  )
}

/**
 * If `save` came from `toDirectory()`: the same, with names for one run alone.
 * @param {Function} save
 */
function directorySessionOf(save) {
  const settings = builtIn.get(save)
  if (settings === undefined) return undefined
  const directory = new addon.Directory(settings.path, settings.existing, true)
  const counter = { bytes: 0 }
  return {
    directory,
    /** @type {(contents: unknown, item: unknown) => Promise<void>} */
    save: (contents, item) => writeFile(directory, contents, item, counter),
    /** @param {unknown} item */
    claim: (item) => directory.claim(toAddonItem(item)),
    byteCounts: () => counter,
  }
}

module.exports = { directorySessionOf, toDirectory }
