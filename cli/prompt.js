'use strict'

// Questions on the terminal, one at a time.

const { openSync } = require('fs')

/** @typedef {{ pause(): void, resume(): void }} Screen */

/**
 * Whatever else draws on the terminal.
 * @type {Screen | undefined}
 */
let screen
/** @type {Promise<unknown>} */
let latest = Promise.resolve()
/** @type {import('readline').Interface | undefined} */
let reader
let isOver = false

/** @param {Screen} other It is paused while a question is open. */
function shareTerminalWith(other) {
  screen = other
}

/**
 * Gives nothing if there is no terminal, or no answer.
 * @param {string} question Its last line is the prompt.
 * @param {{ isSecret?: boolean, until?: (answer: string) => boolean }} [options] It is asked again `until` that holds.
 * @returns {Promise<string | undefined>}
 */
function ask(question, { isSecret = false, until = () => true } = {}) {
  const answer = latest.then(async () => {
    const input = isOver || !process.stderr.isTTY ? undefined : openTerminal()
    if (input === undefined) return undefined
    const promptAt = question.lastIndexOf('\n') + 1
    screen?.pause()
    process.stderr.write(question.slice(0, promptAt))
    try {
      return await read(input, question.slice(promptAt), isSecret, until)
    } finally {
      input.destroy()
      screen?.resume()
    }
  })
  latest = answer.catch(() => {})
  return answer
}

/**
 * @param {import('tty').ReadStream} input
 * @param {string} prompt
 * @param {boolean} isSecret
 * @param {(answer: string) => boolean} until
 */
async function read(input, prompt, isSecret, until) {
  // With no output, readline echoes nothing. For other answers, the terminal's own echo and editing will do.
  const lines = require('readline').createInterface({ input, terminal: isSecret })
  reader = lines.on('SIGINT', () => {
    endQuestions()
    // A real signal could arrive after the login has failed for want of an answer.
    if (!process.emit('SIGINT', 'SIGINT')) process.kill(process.pid, 'SIGINT')
  })
  process.stderr.write(prompt)
  let answer
  for await (const line of lines) {
    if (until(line)) {
      answer = line
      break
    }
    process.stderr.write(prompt)
  }
  lines.close()
  if (isSecret || answer === undefined) process.stderr.write('\n')
  return answer
}

/** Withdraws those that are open or waiting, which would keep the process alive. */
function endQuestions() {
  isOver = true
  reader?.close()
  return latest
}

/** Standard input may be the list. */
function openTerminal() {
  try {
    return new (require('tty').ReadStream)(openSync(process.platform === 'win32' ? '\\\\.\\CONIN$' : '/dev/tty', 'r+'))
  } catch {
    return undefined
  }
}

module.exports = { ask, endQuestions, shareTerminalWith }
