'use strict'

const { HELP, parseOptions } = require('./options.js')
const { printNews, printResult } = require('./output.js')
const { explain } = require('./report.js')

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
      await printResult(options.help ? HELP : `${require('../../package.json').version}\n`)
      return 0
    }
    const { Download } = require('./download.js')
    const download = new Download(options)
    hasStarted = true
    return await download.run()
  } catch (error) {
    printNews(`pooled-download: ${explain(error)}\n${hasStarted ? '' : 'See pooled-download --help.\n'}`)
    return hasStarted ? FAILED : WRONG_USAGE
  }
}

module.exports = { main }
