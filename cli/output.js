'use strict'

// A reader that has gone, as after `| head`, is no reason to stop downloading or to crash.

/** @param {NodeJS.WriteStream} stream */
const withoutCrash = (stream) => (stream.listenerCount('error') > 0 ? stream : stream.on('error', () => {}))

/**
 * Rejects if a reader is there and the text is lost, as on a full disk.
 * @param {string} text
 * @returns {Promise<void>}
 */
function printResult(text) {
  return new Promise((resolve, reject) => {
    withoutCrash(process.stdout).write(text, (/** @type {NodeJS.ErrnoException | null | undefined} */ error) =>
      error && error.code !== 'EPIPE' ? reject(error) : resolve(),
    )
  })
}

/** @param {string} text */
function printNews(text) {
  withoutCrash(process.stderr).write(text)
}

module.exports = { printNews, printResult }
