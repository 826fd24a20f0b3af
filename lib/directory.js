'use strict'

const { resolve: resolvePath } = require('path')
const addon = require('./addon.js')
const { aBoolean, checkOptions, expecting, oneOf } = require('./arguments.js')
const { toAddonItem } = require('./item.js')
const { guardStream } = require('./streams.js')

/** @typedef {import('../binding.js').DirectorySettings} Settings */

const OPTIONS = {
  existing: oneOf('fail', 'overwrite', 'skip', 'keep-both'),
  fsync: aBoolean,
  names: oneOf('url', 'server'),
}
const aPath = expecting('a path or a file: URL', (value) =>
  typeof value === 'string' ? value !== '' && !value.includes('\0') : value?.protocol === 'file:',
)

/** @type {WeakMap<Function, Settings>} */
const builtIn = new WeakMap()

/**
 * Only a built-in source tells what name a server suggests.
 * @param {Settings} settings
 */
const namedByUrl = (settings) => ({ ...settings, names: 'url' })

/**
 * @param {string | URL} location
 * @param {import('../index.js').DirectoryOptions} [options]
 */
function toDirectory(location, options = {}) {
  aPath('path', location)
  const { existing = 'fail', fsync = true, names = 'url' } = checkOptions(options, OPTIONS)
  const path = resolvePath(typeof location === 'string' ? location : require('url').fileURLToPath(location.href))
  const settings = { path, existing, fsync, names }
  /** @type {import('../binding.js').Directory | undefined} */
  let directory
  /** @type {(contents: unknown, item: unknown) => Promise<void>} */
  const save = async (contents, item) => {
    const opened = directory ?? new addon.Directory(namedByUrl(settings))
    directory = opened
    guardStream(contents)
    await require('./write-file.js').writeFile((answer) => opened.writer(toAddonItem(item), answer), contents, item)
  }
  builtIn.set(save, settings)
  return save
}

/**
 * If `save` came from `toDirectory()`: its settings for a run.
 * @param {Function} save
 * @param {boolean} hasBuiltInSource
 */
function directoryOf(save, hasBuiltInSource) {
  const settings = builtIn.get(save)
  return settings && (hasBuiltInSource ? settings : namedByUrl(settings))
}

module.exports = { directoryOf, toDirectory }
