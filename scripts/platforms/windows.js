'use strict'

// Node for Windows x64, under Wine.

const path = require('node:path')
const { run } = require('../tools.js')
const { HOME, RUST, installConda, librariesOf, once } = require('./install.js')

const TARGET = 'x86_64-pc-windows-gnu'
const COMPILER = 'x86_64-w64-mingw32-gcc'
const NODE_VERSION = '22.22.2'
const NODE = path.join(HOME, `node-windows-${NODE_VERSION}`)

/** @param {string} file */
const inWine = (file) => `Z:${file.replaceAll('/', '\\')}`

/**
 * -Zbuild-std leaves these out.
 * @param {string} folder
 */
function compileStartupObjects(folder) {
  for (const name of ['rsbegin', 'rsend']) {
    const source = path.join(RUST, 'lib/rustlib/src/rust/library/rtstartup', `${name}.rs`)
    const args = ['--target', TARGET, '--emit=obj', '-o', path.join(folder, `${name}.o`), source]
    run(path.join(RUST, 'bin', 'rustc'), args, { env: { ...process.env, RUSTC_BOOTSTRAP: '1' } })
  }
}

function install() {
  installConda(NODE, ['--platform', 'win-64', `nodejs=${NODE_VERSION}`])
  once(librariesOf(TARGET), compileStartupObjects)
  // napi-rs insists on this library for MinGW, though it finds Node's functions when the addon is loaded.
  const emptyLibnode = once('libnode', (folder) => {
    run(COMPILER, ['-shared', '-o', path.join(folder, 'libnode.dll'), '-x', 'c', '/dev/null'])
  })
  const wine = {
    WINEPREFIX: path.join(HOME, 'wine'),
    WINEDEBUG: '-all',
    // No offer to download Mono and Gecko, and no entries in the desktop's menu.
    WINEDLLOVERRIDES: 'mscoree,mshtml,winemenubuilder.exe=',
    LC_ALL: 'C.UTF-8',
  }
  once(wine.WINEPREFIX, (folder) => {
    run('wine', ['winecfg', '-v', 'win10'], { env: { ...process.env, ...wine } })
    const library = path.join(folder, 'drive_c/windows/system32/bcryptprimitives.dll')
    run(COMPILER, ['-shared', '-o', library, path.join(__dirname, 'bcryptprimitives.c'), '-ladvapi32'])
  })
  return { ...wine, LIBNODE_PATH: emptyLibnode }
}

/** @type {import('../platforms.js').Platform} */
module.exports = {
  target: TARGET,
  compiler: COMPILER,
  debianPackages: ['gcc-mingw-w64-x86-64-win32', 'wine', 'wine64'],
  buildsStd: true,
  install,
  moreTests: [
    ...['stable-names', 'two-runs'].map((name) => `store/${name}.test.js`),
    ...['compression', 'http2'].map((name) => `http/${name}.test.js`),
    ...['ftp-login', 'ftp-transfer', 'removal', 'sftp-hosts', 'sftp-login', 'sftp-transfer'].map(
      (name) => `ftp-and-sftp/${name}.test.js`,
    ),
  ],
  command: (addon, files) => [
    'env',
    `NAPI_RS_NATIVE_LIBRARY_PATH=${inWine(addon)}`,
    'wine',
    path.join(NODE, 'node.exe'),
    '--test',
    '--test-reporter=spec',
    '--test-concurrency=2',
    '--test-timeout=180000',
    ...files,
  ],
}
