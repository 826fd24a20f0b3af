'use strict'

const assert = require('node:assert/strict')
const { ROOT, start } = require('./borrowed.js')

const TIME_LIMIT = 2 * 60 * 60_000

/**
 * Gives the lines of output that name a test.
 * @param {string[]} args For the test harness.
 * @param {Record<string, string>} [env]
 */
async function cargoTest(args, env) {
  const child = start('cargo', ['test', '--locked', '--lib', '--', ...args], { cwd: ROOT, env, timeout: TIME_LIMIT })
  const { code, stdout, stderr } = await child.done
  assert.equal(code, 0, `${stdout.slice(-5000)}${stderr.slice(-5000)}`)
  const tests = stdout.split('\n').filter((line) => /(: test|\.\.\. ok)$/.test(line))
  assert.ok(tests.length > 0, `No Rust test matches ${args.join(' ')}`)
  return tests
}

module.exports = { cargoTest }
