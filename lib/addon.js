'use strict'

/** @returns {typeof import('../binding.js')} */
function load() {
  try {
    return require('../binding.js')
  } catch (error) {
    throw new Error(
      `pooled-download cannot load its native addon for ${process.platform}-${process.arch}: ${realCause(error)}\n` +
        'To build it for this machine, install Rust, run "npm install" and "npm pack" in a clone of ' +
        'pooled-download, and install that tarball. Install scripts must be allowed to run.',
      { cause: error },
    )
  }
}

/**
 * The loader chains one error for each place where it looked. Most only say "not here".
 * @param {any} error
 */
function realCause(error) {
  for (let link = error.cause; link; link = link.cause) {
    if (!/^Cannot find (module|package)/.test(link.message)) return link.message
  }
  return 'there is no binary for this platform.'
}

const addon = load()
// Frozen, the codes are constants to the compiler.
for (const codes of ['CommandCode', 'EventCode', 'Flag']) Object.freeze(Reflect.get(addon, codes))

module.exports = addon
