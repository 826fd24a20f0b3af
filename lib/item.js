'use strict'

// Items as they cross between JavaScript and Rust.

const { fieldNear, nearMissProblem } = require('./near-miss.js')
const { describe, messageOf } = require('./text.js')

/** @typedef {import('../binding.js').ItemFields} ItemFields */

const ALGORITHMS = ['md5', 'sha1', 'sha256', 'sha512']
const PLAIN_FIELDS = new Set(['url', 'path', ...ALGORITHMS])
/** However it is spelt: `SHA256`, `sha-256`, `md5sum`. */
const KNOWN_CHECKSUM = /^(md5|sha[-_ ]?(?:1|256|512))(?:[-_ ]?(?:sum|hash|checksum))?$/i
const OTHER_CHECKSUM = /md5|sha[-_ ]?(\d|sum)|checksum|^(md\d|crc|blake|xxh|adler)|^(hash|digest|integrity)$/i
const OTHER_KEY = new RegExp(`^(path|size|modified|mirrors|recursive|withoutSecrets)$|${OTHER_CHECKSUM.source}`, 'i')

/**
 * A `URL` is known by its `href`, since a test runner may bring a `URL` class of its own.
 * @param {any} value
 */
const textOf = (value) => (typeof value === 'string' ? value : value?.href)

class ItemProblem extends Error {}

/**
 * @template T
 * @param {string} name
 * @param {unknown} given
 * @param {string} expected
 * @param {(given: any) => T | undefined} convert
 */
function field(name, given, expected, convert) {
  if (given === undefined || given === null) return undefined
  const converted = convert(given)
  if (converted === undefined) throw new ItemProblem(`Expected \`${name}\` to be ${expected}, got ${describe(given)}`)
  return converted
}

/** @param {unknown} given */
const toText = (given) => (typeof given === 'string' ? given : undefined)
/** @param {unknown} given */
const toFlag = (given) => (typeof given === 'boolean' ? given : undefined)

/** @param {any} given */
function toSize(given) {
  const size = typeof given === 'object' || given === '' ? NaN : Number(given)
  return Number.isSafeInteger(size) && size >= 0 ? size : undefined
}

/** @param {any} given */
function toTime(given) {
  const time = new Date(given).getTime()
  return Number.isNaN(time) ? undefined : time
}

/**
 * @param {(given: any) => unknown} convert
 * @returns {(given: unknown) => string[] | undefined}
 */
const toTexts = (convert) => (given) => {
  const texts = [given].flat().map(convert)
  return texts.every((text) => typeof text === 'string') ? texts : undefined
}

/**
 * A checksum is verified or refused, and never ignored.
 * @param {any} value
 */
function checksumsOf(value) {
  /** @type {[string, string][] | undefined} */
  let checksums
  // The usual names are read even if they are getters of a class.
  for (const name of [...ALGORITHMS, ...Object.keys(value).filter((key) => !PLAIN_FIELDS.has(key))]) {
    if (value[name] === undefined || value[name] === null) continue
    const algorithm = KNOWN_CHECKSUM.exec(name)?.[1].toLowerCase().replace(/[-_ ]/, '')
    if (algorithm) {
      checksums ??= []
      checksums.push([algorithm, field(name, value[name], 'a string', toText) ?? ''])
    } else if (OTHER_CHECKSUM.test(name)) {
      throw new ItemProblem(`The checksum ${describe(name)} cannot be verified: give md5, sha1, sha256 or sha512`)
    }
  }
  return checksums
}

/**
 * The least and the most, if either is given.
 * @param {any} value
 * @param {'Age' | 'Size'} measure
 * @param {string} unit
 * @returns {[number, number] | undefined}
 */
function boundsOf(value, measure, unit) {
  const [least, most] = [`min${measure}`, `max${measure}`].map((name) =>
    field(name, value[name], `a number of ${unit}`, (given) =>
      typeof given === 'number' && given >= 0 ? given : undefined,
    ),
  )
  if ((least ?? 0) > (most ?? Infinity))
    throw new ItemProblem(`\`min${measure}\` is above \`max${measure}\`, so no file can match`)
  return (least ?? most) === undefined ? undefined : [least ?? 0, most ?? Infinity]
}

/**
 * @param {any} value
 * @returns {import('../binding.js').FolderFields}
 */
function folderOf(value) {
  const misplaced = ['removeSource', 'moveSourceTo', 'delete'].find((name) => value[name] !== undefined)
  if (misplaced) throw new ItemProblem(`\`${misplaced}\` is an option of the call, not a field of a folder`)
  const [include, exclude] = ['include', 'exclude'].map(
    (name) => field(name, value[name], 'a glob or an array of globs', toTexts(toText)) ?? [],
  )
  const hasFilter =
    field('filter', value.filter, 'a function', (given) => typeof given === 'function' || undefined) ?? false
  return {
    include,
    exclude,
    sizes: boundsOf(value, 'Size', 'bytes'),
    ages: boundsOf(value, 'Age', 'milliseconds'),
    hasFilter,
  }
}

/**
 * @param {any} value
 * @param {string} url
 * @returns {string | ItemFields}
 */
function fieldsOf(value, url) {
  for (const key of Object.keys(value)) {
    const problem = key === 'url' || OTHER_CHECKSUM.test(key) ? undefined : nearMissProblem(key, fieldNear(key), value)
    if (problem) throw new ItemProblem(problem)
  }
  const path = field('path', value.path, 'a string', toText)
  const checksums = checksumsOf(value)
  const size = field('size', value.size, 'a number of bytes', toSize)
  const modified = field('modified', value.modified, 'a date', toTime)
  const mirrors = field('mirrors', value.mirrors, 'an array of URLs', toTexts(textOf))
  const withoutSecrets = field('withoutSecrets', value.withoutSecrets, 'a boolean', toFlag)
  if (field('recursive', value.recursive, 'a boolean', toFlag)) {
    if (checksums || mirrors?.length) throw new ItemProblem('A folder can have no checksum and no mirrors')
    return { url, path, withoutSecrets, folder: folderOf(value) }
  }
  return (path ?? checksums ?? size ?? modified ?? mirrors ?? withoutSecrets) === undefined
    ? url
    : { url, path, checksums, size, modified, mirrors, withoutSecrets }
}

/**
 * The items of a list tend to have the same keys in the same order, which are then judged only once.
 * @type {string[]}
 */
const harmlessKeys = []

/**
 * Whether a plain object says nothing but its URL, as most do. That is far quicker to tell than its fields.
 * @param {any} value
 */
function isBare(value) {
  let place = 0
  for (const key in value) {
    if (key !== harmlessKeys[place] && (OTHER_KEY.test(key) || fieldNear(key))) return false
    harmlessKeys[place++] = key
  }
  return Object.getPrototypeOf(value) === Object.prototype
}

/**
 * A wrong item is no exception: it fails in its turn, like any other file.
 * @param {any} value
 * @returns {string | ItemFields}
 */
function toAddonItem(value) {
  if (typeof value === 'string') return value
  try {
    const url = textOf(value?.url ?? value)
    if (typeof url !== 'string') throw new ItemProblem(`Expected a string, a URL or { url }, got ${describe(value)}`)
    return value.url === undefined || isBare(value) ? url : fieldsOf(value, url)
  } catch (error) {
    const problem = error instanceof ItemProblem ? error.message : `The item cannot be read: ${messageOf(error)}`
    return { url: '', problem }
  }
}

/**
 * Empty for an item that has none.
 * @param {any} value
 */
function urlOf(value) {
  try {
    return toText(textOf(value?.url ?? value)) ?? ''
  } catch {
    return ''
  }
}

/**
 * What the user's callbacks get for an item that was found in a folder.
 * @param {import('../binding.js').FoundFields} found
 * @param {any} [top] The folder of the list that it is in.
 */
function itemFrom({ url, path, size, modified, withoutSecrets, include, exclude }, top) {
  const place = withoutSecrets ? { url, path, withoutSecrets } : { url, path }
  if (include) {
    const inherited = ['minAge', 'maxAge', 'minSize', 'maxSize', 'filter'].filter((name) => top?.[name] !== undefined)
    return {
      ...place,
      recursive: true,
      include,
      exclude,
      ...Object.fromEntries(inherited.map((name) => [name, top[name]])),
    }
  }
  return { ...place, size, modified: modified === undefined ? undefined : new Date(modified) }
}

module.exports = { itemFrom, toAddonItem, urlOf }
