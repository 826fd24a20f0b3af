'use strict'

// Damages lists of every format at random. The parser must refuse the list or give entries, and throw nothing else.
// How the bytes are cut into chunks must not matter, and what --failed would write must read back the same.

const assert = require('node:assert/strict')
const { isDeepStrictEqual } = require('node:util')
const { ALGORITHMS, ListError, readUrl } = require('../cli/lists/entry.js')
const { LONGEST_LINE } = require('../cli/lists/lines.js')
const { formatEntry } = require('../cli/lists/write.js')
const { parse, range, seeded } = require('./support/borrowed.js')
const { Counts, forEachSeed } = require('./support/runs.js')

/** @typedef {import('./support/borrowed.js').Random} Random */

const [MD5, SHA256] = ['0a'.repeat(16), 'b1'.repeat(32)]
const SAMPLES = Object.entries({
  plain: '# notes\nhttp://h/a.txt\r\n\nftp://u:p@h/b%20c\n"https://h/d?e=1,2#f"\nsftp://h/é/\n',
  aria2: `http://h/a\thttp://m/a\n  out=x/a\n  dir=d\n  checksum=sha-256=${SHA256}\nftp://h/d/\n recursive=true\n include=*.csv\n`,
  csv: `url,path,md5\nhttp://h/a,"a, ""b""\nc.txt",${MD5}\r\nftp://h/b,,\n"http://h/c",c,\n`,
  semicolons: `sep=;\nName;Link;checksum\na.txt;http://h/a;sha256:${SHA256}\nb.txt;http://h/b;\n`,
  tsv: `id\turl\tfilename\tsha256\n1\thttp://h/a\ta\t${SHA256}\n2\thttp://h/b\tb\t\n`,
  jsonl: `{"url":"http://h/a","path":"a\\u00e9","md5":"${MD5}","mirrors":["ftp://m/a"]}\n"http://h/b"\n{"url":"ftp://h/d/","recursive":true,"exclude":["*.tmp"]}\n`,
})
const TOKENS = [
  ...'\n\r\t ,;"\'#=\\/{}[]:%\0\ufeff\u2028\u00a0😀',
  '\r\n',
  '\n  out=',
  'url',
  'http://',
  'null',
  '1e999',
  '\\ud800',
]
const NAMES = ['list', 'list', 'list.csv', 'list.tsv', 'list.jsonl']

/**
 * @param {Buffer} bytes
 * @param {Random} random
 */
function damage(bytes, random) {
  const at = random.below(bytes.length + 1)
  const other = Buffer.from(random.pick(SAMPLES)[1])
  const from = random.below(other.length)
  const inserted = random.pick([
    () => Buffer.alloc(0),
    () => Buffer.from([random.below(256)]),
    () => Buffer.from(random.pick(TOKENS)),
    () => Buffer.from(random.pick(TOKENS).repeat(2)),
    () => Buffer.alloc(random() < 0.005 ? LONGEST_LINE - random.below(50) : 8, random.pick([...' ,"#/a'])),
    () => other.subarray(from, from + random.below(60)),
  ])()
  return Buffer.concat([bytes.subarray(0, at), inserted, bytes.subarray(at + random.pick([0, 0, 0, 1, 5, 40]))])
}

/**
 * `undefined` if it is no list.
 * @type {(...args: Parameters<typeof parse>) => Promise<Awaited<ReturnType<typeof parse>> | undefined>}
 */
const parseOrRefuse = (bytes, options) =>
  parse(bytes, options).catch((error) => (error instanceof ListError ? undefined : Promise.reject(error)))

/**
 * What an entry asks for.
 * @param {import('../cli/lists/entry.js').Entry} entry
 */
function meaningOf(entry) {
  const { url, mirrors = [], path, recursive, include = [], exclude = [], problem } = entry
  const urls = [url, ...mirrors].map((text) => text.replace(/[\s"\p{Cc}\ufffd]/gu, encodeURIComponent))
  return { urls, path, recursive, include, exclude, problem, checksums: ALGORITHMS.map((name) => entry[name]) }
}

/**
 * JSON can say what a plain list cannot: half a character, or a mirror that is no URL. And quoting makes lines longer.
 * @param {import('../cli/lists/entry.js').Entry} entry
 */
function fitsPlainList(entry) {
  const text = formatEntry(entry)
  const isUrl = (/** @type {string} */ url) => isDeepStrictEqual(readUrl(url), { url })
  return text.length <= LONGEST_LINE && !/\p{Surrogate}/u.test(text) && (entry.mirrors ?? []).every(isUrl)
}

/**
 * @param {Buffer} bytes
 * @param {number} headLength How many of them are undamaged.
 * @param {Random} random
 */
async function check(bytes, headLength, random) {
  const name = random.pick(NAMES)
  /** @param {() => number} size */
  const inChunks = (size, sizes = [headLength]) => parseOrRefuse(bytes, { name, nextSize: () => sizes.pop() || size() })
  const longest = Math.max(random.pick([8, 100]), bytes.length / 20)
  const [entries, again] = [await inChunks(() => Infinity), await inChunks(() => 1 + random.below(longest))]
  // The format is guessed from the first chunks, so with a damaged head the guess may depend on them.
  if (headLength > 0) assert.deepEqual(again, entries)
  if (!entries) return 'refused'

  const good = entries.filter(({ problem }) => !problem)
  for (const { url } of good) assert.match(url, /^(https?|ftps?|ftpes|sftp):\/\/[^\n\r\0]+$/i)
  const written = entries.filter(fitsPlainList)
  const reread = await parse(Buffer.from(written.map(formatEntry).join('')), { name: 'list' })
  assert.deepEqual(reread.map(meaningOf), written.filter(({ problem }) => !problem).map(meaningOf))
  return good.length < entries.length ? 'read with bad lines' : 'read'
}

/** @type {import('./support/runs.js').Part} */
module.exports = async (_, runs, first) => {
  const counts = new Counts()
  await forEachSeed({ first, runs, atOnce: 1 }, async (_, seed) => {
    const random = seeded(`lists ${seed}`)
    const [format, text] = random.pick(SAMPLES)
    const isUtf16 = random() < 0.05
    const sample = isUtf16 ? Buffer.from(`\ufeff${text}`, 'utf16le') : Buffer.from(text)
    const head = random() < 0.5 ? sample : Buffer.alloc(0)
    /** @type {Buffer} */
    let rest = sample
    for (const _ of range(1 + random.below(5))) rest = damage(rest, random)
    const bytes = Buffer.concat([head, rest])
    const outcome = await check(bytes, head.length, random).catch((cause) => {
      throw new Error(JSON.stringify(rest.toString('latin1', 0, 500)), { cause })
    })
    counts.add(outcome, format)
  })
  return `no crash, and the same entries in any chunks and when written back${counts}`
}
