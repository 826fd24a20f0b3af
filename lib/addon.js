'use strict'

const { closeSync, fstatSync, openSync, readSync } = require('fs')

const PUBLISHED_BINARY = /pooled-download-(linux-(x64|arm64)-(gnu|musl)|darwin-(x64|arm64)|win32-x64-msvc)\b/

const REINSTALL = 'Delete node_modules, and run "npm install --include=optional" on the system that runs the program.'
const UNBUNDLE = 'If the program is bundled, mark pooled-download as external: see docs/bundling.md in the package.'
const BUILD =
  'To build it for this machine, install Rust, run "npm install" and "npm pack" in a clone of pooled-download, and ' +
  'install that tarball.'

/** @returns {typeof import('../binding.js')} */
function load() {
  // Only the generated loader knows which file it will open, so the check steps in for as long as that runs.
  const { dlopen } = process
  process.dlopen = (...args) => {
    if (isCutShort(args[1])) throw new Error(`${args[1]}: file too short`)
    return Reflect.apply(dlopen, process, args)
  }
  try {
    const addon = require('../binding.js')
    // A bundler that takes the binary for an asset leaves its name, or nothing, in its place.
    if (!addon.Pool) throw new Error('something else has taken the place of the binary')
    return addon
  } catch (error) {
    const [reason, ...remedies] = diagnose(error)
    const platform = `${process.platform}-${process.arch}`
    const problem = `This copy of pooled-download cannot load its native addon for ${platform}: ${reason}.`
    throw new Error([problem, ...remedies].join(' '), { cause: error })
  } finally {
    process.dlopen = dlopen
  }
}

/**
 * Linux ends the process with SIGBUS if it loads half a library. A 64-bit ELF file ends with its table of sections.
 * @param {string} file
 */
function isCutShort(file) {
  const header = Buffer.alloc(64)
  const fd = openSync(file, 'r')
  try {
    readSync(fd, header)
    const end = Number(header.readBigUInt64LE(40)) + header.readUInt16LE(58) * header.readUInt16LE(60)
    return header.toString('latin1', 0, 6) === '\x7fELF\x02\x01' && fstatSync(fd).size < end
  } finally {
    closeSync(fd)
  }
}

/**
 * The reason, and then what to do.
 * @param {any} error
 * @returns {string[]}
 */
function diagnose(error) {
  // The loader chains one error for each place where it looked. Most only say "not here".
  const attempts = []
  for (let link = error.cause; link; link = link.cause) attempts.unshift(link.message.split('\n')[0].replace(/\.$/, ''))
  if (attempts.length === 0) return [error.message.split('\n')[0], UNBUNDLE, REINSTALL]

  const failure = attempts.find((text) => !/^Cannot find (module|package)|^Unsupported |wasm32-wasi/.test(text))
  if (failure === undefined) {
    const wanted = PUBLISHED_BINARY.exec(attempts.join())?.[0]
    if (!wanted) return ['no binary is published for this platform', BUILD]
    return [
      `there is no binary for this platform, since the optional dependency ${wanted} is missing`,
      `${REINSTALL} If that does not bring it, delete package-lock.json too.`,
      UNBUNDLE,
      BUILD,
    ]
  }
  if (/GLIBC_[\d.]+' not found/.test(failure)) {
    return [failure, "This system's glibc is too old for the binary. The published ones need 2.28 or later.", BUILD]
  }
  if (/addons is disabled/.test(failure)) {
    return [failure, 'Start Node without --no-addons, and with --allow-addons if it has --permission.']
  }
  return [failure, `The file may be damaged, or made for another platform. ${REINSTALL}`, BUILD]
}

const addon = load()
// Frozen, the codes are constants to the compiler.
for (const codes of ['CommandCode', 'EventCode', 'Flag']) Object.freeze(Reflect.get(addon, codes))

module.exports = addon
