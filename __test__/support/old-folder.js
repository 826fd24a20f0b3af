'use strict'

// A folder that an earlier release left, as a fixture. A file's version is in its time or in its extended attribute,
// and Git keeps neither, so `times.json` and `attributes.json` do.

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { filesIn, fixture, tempDir } = require('./util.js')

// Node cannot reach extended attributes. Both scripts take paths from the working folder, and values in hexadecimal.
const GET_ATTRIBUTES = `import json, os, sys
print(json.dumps({name: {key: os.getxattr(name, key).hex() for key in os.listxattr(name) if key.startswith('user.')}
  for name in sys.argv[1:]}))`
const SET_ATTRIBUTES = `import json, os, sys
for name, attributes in json.load(sys.stdin).items():
  for key, value in attributes.items(): os.setxattr(name, key, bytes.fromhex(value))`

/** Makes the fixture `name` anew. `fill` downloads into the folder that it is given. */
async function makeOldFolder(name, fill, { hasAttributes = false } = {}) {
  const folder = fixture(`${name}/folder`)
  fs.rmSync(folder, { recursive: true, force: true })
  await fill(folder)

  const write = (file, value) => fs.writeFileSync(fixture(`${name}/${file}`), `${JSON.stringify(value, null, 2)}\n`)
  const nanoseconds = (file) => String(fs.statSync(path.join(folder, file), { bigint: true }).mtimeNs)
  const files = filesIn(folder)
  write('times.json', Object.fromEntries(files.map((file) => [file, nanoseconds(file)])))
  if (hasAttributes) {
    write('attributes.json', JSON.parse(execFileSync('python3', ['-c', GET_ATTRIBUTES, ...files], { cwd: folder })))
  }
}

/** A copy of the fixture `name`, as that release left it. */
function oldFolder(t, name) {
  const folder = tempDir(t)
  fs.cpSync(fixture(`${name}/folder`), folder, { recursive: true })
  // Node sets times to the microsecond, and a stamp needs a tenth of that.
  for (const [file, time] of Object.entries(require(fixture(`${name}/times.json`)))) {
    const date = new Date(time.slice(0, -9) * 1000).toISOString().replace('000Z', `${time.slice(-9)}Z`)
    execFileSync('touch', ['-d', date, path.join(folder, file)])
  }
  const attributes = fixture(`${name}/attributes.json`)
  if (fs.existsSync(attributes)) {
    execFileSync('python3', ['-c', SET_ATTRIBUTES], { cwd: folder, input: fs.readFileSync(attributes) })
  }
  return folder
}

module.exports = { makeOldFolder, oldFolder }
