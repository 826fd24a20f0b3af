'use strict'

const { CLI, start, until } = require('./util.js')

/** Starts the command line on a terminal. `shown()` is what is on it, and `answer` types once a text has appeared. */
function onTerminal(t, args, options) {
  const command = [process.execPath, CLI, ...args].map((arg) => `'${arg}'`).join(' ')
  const terminal = start('script', ['-qec', `stty cols 120 rows 30; exec ${command}`, '/dev/null'], {
    ...options,
    env: { TERM: 'xterm', ...options.env },
  })
  t.after(() => terminal.kill())
  let [shown, seen] = ['', 0]
  terminal.stdout.on('data', (text) => {
    shown += text
  })
  const waitFor = (question) => until(() => question.test(shown.slice(seen)))
  async function answer(question, keys) {
    await waitFor(question)
    seen = shown.length
    terminal.stdin.write(keys)
  }
  return { done: terminal.done, shown: () => shown, waitFor, answer }
}

module.exports = { onTerminal }
