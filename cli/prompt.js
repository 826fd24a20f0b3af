'use strict'

const { openSync } = require('fs')

/**
 * Asks without showing what is typed. Gives nothing if there is no terminal.
 * @param {string} question
 * @returns {Promise<string | undefined>}
 */
async function askSecret(question) {
  if (!process.stderr.isTTY) return undefined
  const input = openTerminal()
  if (input === undefined) return undefined
  // With no output, readline echoes nothing.
  const reader = require('readline').createInterface({ input, terminal: true })
  process.stderr.write(question)
  reader.on('SIGINT', () => {
    reader.close()
    process.kill(process.pid, 'SIGINT')
  })
  const answer = await new Promise((resolve) => reader.once('line', resolve).once('close', resolve))
  reader.close()
  input.destroy()
  process.stderr.write('\n')
  return answer
}

/** Standard input may be the list. */
function openTerminal() {
  try {
    return new (require('tty').ReadStream)(openSync(process.platform === 'win32' ? '\\\\.\\CONIN$' : '/dev/tty', 'r+'))
  } catch {
    return undefined
  }
}

module.exports = { askSecret }
