'use strict'

const { messageOf } = require('../text.js')
const { HELP, parseOptions } = require('./options.js')

const FAILED = 1
const WRONG_USAGE = 2

/**
 * Returns the exit status.
 * @param {string[]} args
 */
async function main(args) {
  let hasStarted = false
  try {
    const options = parseOptions(args)
    if (options.help || options.version) {
      process.stdout.write(options.help ? HELP : `${require('../../package.json').version}\n`)
      return 0
    }
    const { Download } = require('./download.js')
    const download = new Download(options)
    hasStarted = true
    return await download.run()
  } catch (error) {
    process.stderr.write(`pooled-download: ${messageOf(error)}\n${hasStarted ? '' : 'See pooled-download --help.\n'}`)
    return hasStarted ? FAILED : WRONG_USAGE
  }
}

module.exports = { main }
