'use strict'

// Bun for Linux x64 with musl. Neither Node's makers, Debian nor conda-forge put a Node for musl in a registry.

const fs = require('node:fs')
const path = require('node:path')
const { outputOf, run } = require('../tools.js')
const { RUST, installNpm, librariesOf, once } = require('./install.js')

const TARGET = 'x86_64-unknown-linux-musl'
const BUN_VERSION = '1.5.0'

const bun = () => path.join(installNpm('@oven/bun-linux-x64-musl', BUN_VERSION), 'bin', 'bun')

/**
 * conda-forge's libraries are made for an old glibc, and ask for little that musl lacks. Debian's ask for more.
 * @param {string} name
 */
const gccLibrary = (name) =>
  outputOf(path.join(RUST, 'bin', 'x86_64-conda-linux-gnu-gcc'), [`-print-file-name=${name}`]).trim()

/** Gives a folder with as much of libstdc++ as Bun uses. */
const cppLibrary = () =>
  once(`libstdc++-for-bun-${BUN_VERSION}`, (folder) => {
    const wanted = outputOf('nm', ['--dynamic', '--undefined-only', bun()]).match(/(?<= U )\w+/g) ?? []
    const inputs = [path.join(__dirname, 'strftime.c'), gccLibrary('libstdc++.a'), gccLibrary('libgcc_eh.a')]
    const output = path.join(folder, 'libstdc++.so.6')
    run('musl-gcc', ['-shared', '-fPIC', '-o', output, ...wanted.map((name) => `-u${name}`), ...inputs])
  })

function install() {
  // Rust links its unwinder by this name.
  once(librariesOf(TARGET), (folder) => fs.copyFileSync(gccLibrary('libgcc_eh.a'), path.join(folder, 'libgcc_s.a')))
  cppLibrary()
  return { AR_x86_64_unknown_linux_musl: 'ar' }
}

/** @type {import('../platforms.js').Platform} */
module.exports = {
  target: TARGET,
  compiler: 'musl-gcc',
  debianPackages: ['musl-tools'],
  buildsStd: true,
  install,
  moreTests: [],
  command: (addon, files) => [
    'env',
    `NAPI_RS_NATIVE_LIBRARY_PATH=${addon}`,
    `LD_LIBRARY_PATH=${cppLibrary()}`,
    bun(),
    'test',
    '--timeout=60000',
    ...files.map((file) => `./${file}`),
  ],
}
