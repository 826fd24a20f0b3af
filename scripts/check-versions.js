'use strict'

// Cargo.toml must state the package's version, and a Rust version that every locked dependency accepts.
// Cargo itself compares the dependencies only with the compiler at hand.

const { name, version } = require('../package.json')
const { fail, outputOf } = require('./tools.js')

/** @type {{ name: string, version: string, rust_version: string | null }[]} */
const crates = JSON.parse(outputOf('cargo', ['metadata', '--locked', '--format-version=1'])).packages
const ours = crates.find((crate) => crate.name === name) ?? fail(`Cargo.toml does not describe ${name}`)

/** @param {string | null} rustVersion */
const minorOf = (rustVersion) => Number(rustVersion?.split('.')[1] ?? 0)

const problems = crates
  .filter((crate) => minorOf(crate.rust_version) > minorOf(ours.rust_version))
  .map((crate) => `${crate.name} needs Rust ${crate.rust_version}, but Cargo.toml says ${ours.rust_version}`)
if (ours.version !== version) problems.push(`package.json is at ${version}, but Cargo.toml is at ${ours.version}`)
if (problems.length > 0) fail(problems.join('\n'))
