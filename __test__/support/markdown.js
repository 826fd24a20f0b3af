'use strict'

// Runs the code of the documentation, as a reader would in a project that has installed the package.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { CLI, ROOT, start, tempDir } = require('./util.js')

/** The recipes that need sshd, vsftpd, rclone or Redis. */
const INTEROP_RECIPES = [
  'A nightly SFTP mirror',
  'An inbox',
  'Only new files, when the importer moves them away',
  'An S3 prefix',
  'FTP with md5 checksums',
  'Your own client',
  'Many machines',
]

const read = (page) => fs.readFileSync(path.join(ROOT, page), 'utf8')

const blocksOf = (text) =>
  [...text.matchAll(/^```(js|sh)\n(.*?)^```$/gms)].map(([, language, code]) => ({ language, code }))

/** Each line of a shell block, as the arguments of `node`. */
const commandsOf = (code) =>
  code
    .trim()
    .split('\n')
    .map((line) => {
      const [program, ...words] = line.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ''))
      if (program === 'node') return words
      assert.deepEqual([program, words[0]], ['npx', 'pooled-download'])
      return [CLI, ...words.slice(1)]
    })

/** `replacements` maps the hosts and paths in the text to those of the test. */
function localise(code, replacements) {
  const local = Object.entries(replacements).reduce((text, [from, to]) => text.replaceAll(from, to), code)
  assert.doesNotMatch(local, /:\/\/(?!([\w-]+@)?127\.0\.0\.1:)|host: '(?!127\.0\.0\.1')/, 'a host was not replaced')
  return local
}

function newProject(t, replacements, env) {
  const folder = tempDir(t)
  // A temporary home keeps the user's own netrc and SSH files out of it.
  const home = tempDir(t)
  const cwd = path.join(folder, 'work')
  fs.mkdirSync(cwd)
  for (const name of ['pooled-download', 'basic-ftp', '@aws-sdk/client-s3']) {
    const link = path.join(folder, 'node_modules', name)
    fs.mkdirSync(path.dirname(link), { recursive: true })
    fs.symlinkSync(name === 'pooled-download' ? ROOT : path.join(ROOT, 'node_modules', name), link, 'junction')
  }
  const options = { cwd, env: { HOME: home, USERPROFILE: home, NETRC: '', SSH_AUTH_SOCK: '', ...env } }
  /** Gives the arguments of `node` for each process of a block. */
  function prepare(block) {
    const code = localise(block.code, replacements)
    if (block.language === 'sh') return commandsOf(code)
    const program = path.join(folder, 'program.mjs')
    fs.writeFileSync(program, code)
    return [[program]]
  }
  return {
    cwd,
    home,
    write: (name, text) => fs.writeFileSync(path.join(cwd, name), text),
    /** Starts a program that runs until it is stopped. */
    start(block) {
      const child = start(process.execPath, prepare(block)[0], options)
      t.after(() => child.kill('SIGKILL'))
      return child
    },
    /** Stops at the first command that fails, and gives the output of the last that ran. */
    async run(block, exitCode = 0) {
      let outcome
      for (const args of prepare(block)) {
        outcome = await start(process.execPath, args, options).done
        if (outcome.code !== 0) break
      }
      assert.equal(outcome.code, exitCode, outcome.stderr)
      return outcome
    },
  }
}

/** Makes a test of each block of each recipe, so none can be added without one. `cases` is by title and language. */
function testRecipes({ interop }, cases) {
  for (const section of read('docs/recipes.md').split(/^## /m).slice(1)) {
    const [title] = section.split('\n')
    if (INTEROP_RECIPES.includes(title) !== interop) continue
    for (const block of blocksOf(section)) {
      test(`recipe: ${title}, ${block.language}`, (t) => {
        assert.ok(cases[title], 'this recipe has no test')
        return cases[title](t, block)
      })
    }
  }
}

module.exports = { blocksOf, commandsOf, localise, newProject, read, testRecipes }
