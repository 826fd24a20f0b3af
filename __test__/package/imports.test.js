'use strict'

// No source file needs itself, by way of others.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')

const ROOT = path.join(__dirname, '..', '..')

const filesIn = (folder, extension) =>
  fs
    .readdirSync(path.join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith(extension) && !/tests/.test(name))
    .map((name) => path.join(ROOT, folder, name))

const requiredBy = (file) =>
  [...fs.readFileSync(file, 'utf8').matchAll(/require\('(\.[^']+)'\)/g)].map(([, name]) =>
    path.resolve(file, '..', name),
  )

/** A folder's `mod.rs` and the files in it belong together, so those uses are left out. */
function usedBy(file) {
  const uses = [...fs.readFileSync(file, 'utf8').matchAll(/^use (crate|super)((?:::[a-z_\d]+)+)/gm)]
  return uses.flatMap(([, start, rest]) => {
    const base =
      start === 'crate' ? path.join(ROOT, 'src') : path.resolve(file, file.endsWith('mod.rs') ? '../..' : '..')
    const parts = rest.split('::')
    return parts.map((_, last) => `${path.join(base, ...parts.slice(0, last + 1))}.rs`).filter(fs.existsSync)
  })
}

function circleIn(files, importsOf) {
  const done = new Set()
  function visit(file, trail) {
    if (trail.includes(file)) return [...trail.slice(trail.indexOf(file)), file]
    if (done.has(file) || !files.includes(file)) return undefined
    done.add(file)
    return importsOf(file)
      .map((next) => visit(next, [...trail, file]))
      .find(Boolean)
  }
  return files.map((file) => visit(file, [])).find(Boolean)
}

test('there is no circle of imports', () => {
  assert.deepEqual(
    circleIn(['a', 'b'], (file) => [file === 'a' ? 'b' : 'a']),
    ['a', 'b', 'a'],
  )
  assert.equal(circleIn(filesIn('src', '.rs'), usedBy), undefined)
  assert.equal(circleIn([...filesIn('lib', '.js'), ...filesIn('cli', '.js')], requiredBy), undefined)
})
