'use strict'

// node scripts/notices.js [--check]
// Writes the licence files of every crate that is linked on any platform into one file, or checks that it is current.
// They are copied whole, since a licence's standard text lacks the copyright lines that must be passed on.

const fs = require('node:fs')
const path = require('node:path')
const { name: OURS, napi } = require('../package.json')
const { ROOT, fail, outputOf } = require('./tools.js')

const NOTICES = 'THIRD-PARTY-NOTICES.txt'
// At any depth, which finds those of the C libraries.
const LICENCE_FILE = /(^|\/)(licen[cs]e|unlicense|copying|copyright|notice)[^/]*$/i
// Test data, source files with such a name, and the GPL that Zstandard offers beside its BSD licence.
const NOT_APPLICABLE = /^tests\/|\.rs$|^zstd\/COPYING$/

/**
 * The texts in licences/ for crates that are published without theirs. Apache-2.0 has no copyright line to fill in.
 * @type {Record<string, string | undefined>}
 */
const SUPPLIED = { 'alloc-stdlib': 'alloc-stdlib', napi: 'napi-rs', 'napi-sys': 'napi-rs' }

/** @typedef {{ name: string, version: string, license: string, manifest_path: string }} Crate */

/** @param {string[]} parts */
const read = (...parts) => fs.readFileSync(path.join(...parts), 'utf8').replace(/[ \t\r]+$/gm, '')
/** @param {string} name */
const supplied = (name) => read(__dirname, 'licences', `${name}.txt`)

/** @returns {Crate[]} */
function linkedCrates() {
  const targets = napi.targets.map((target) => `--target=${target}`)
  const flags = ['--locked', '--color=never', '--edges=normal,no-proc-macro', '--prefix=none']
  const linked = new Set(outputOf('cargo', ['tree', ...flags, ...targets]).match(/^\S+ v\S+/gm))
  /** @type {Crate[]} */
  const crates = JSON.parse(outputOf('cargo', ['metadata', '--locked', '--format-version=1'])).packages
  return crates.filter(({ name, version }) => name !== OURS && linked.has(`${name} v${version}`))
}

/**
 * @param {Crate} crate
 * @returns {[heading: string, text: string][]}
 */
function licencesOf({ name, version, license, manifest_path }) {
  const heading = `${name} ${version} (${license})`
  const folder = path.dirname(manifest_path)
  const files = fs
    .readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((file) => file.replaceAll(path.sep, '/'))
    .filter((file) => LICENCE_FILE.test(file) && !NOT_APPLICABLE.test(file))
    .filter((file) => fs.statSync(path.join(folder, file)).isFile())
  if (files.length > 0) return files.map((file) => [`${heading}: ${file}`, read(folder, file)])
  const text = license === 'Apache-2.0' ? license : SUPPLIED[name]
  if (!text)
    fail(`${heading} has no licence file. Put its text in scripts/licences, and name it in scripts/notices.js.`)
  return [[heading, supplied(text)]]
}

function notices() {
  /** @type {Map<string, { headings: string[], text: string }>} */
  const sections = new Map()
  const licences = linkedCrates().flatMap(licencesOf)
  for (const [heading, text] of licences.sort(([a], [b]) => (a < b ? -1 : 1))) {
    const words = text.replace(/\s+/g, ' ').trim()
    const section = sections.get(words) ?? { headings: [], text }
    section.headings.push(heading)
    sections.set(words, section)
  }
  const rule = '='.repeat(80)
  const parts = [...sections.values()].map(({ headings, text }) => [rule, ...headings, rule, '', text].join('\n'))
  return `${[supplied('preface'), ...parts].map((part) => part.trimEnd()).join('\n\n')}\n`
}

const file = path.join(ROOT, NOTICES)
if (!process.argv.includes('--check')) fs.writeFileSync(file, notices())
else if (fs.readFileSync(file, 'utf8') !== notices()) fail(`${NOTICES} is out of date. Run: npm run notices`)
