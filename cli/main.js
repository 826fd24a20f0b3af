'use strict'

const { parseFlags } = require('./flags.js')
const { printNews, printResult } = require('./output.js')

const FAILED = 1
const WRONG_USAGE = 2

/**
 * Returns the exit status.
 * @param {string[]} args
 */
async function main(args) {
  let hasStarted = false
  try {
    const flags = parseFlags(args)
    if (flags.help || flags['help-all']) {
      await printResult(require('./help.js')[flags['help-all'] ? 'LONG_HELP' : 'HELP'])
      return 0
    }
    if (flags.version) {
      await printResult(`${require('../package.json').version}\n`)
      return 0
    }
    const options = await require('./options.js').optionsFrom(flags)
    const download = new (flags.list ? require('./listing.js').Listing : require('./download.js').Download)(
      flags,
      options,
    )
    await download.prepare()
    hasStarted = true
    return await download.run()
  } catch (error) {
    const { explain } = require('./report.js')
    printNews(`pooled-download: ${explain(error)}\n${hasStarted ? '' : 'See pooled-download --help.\n'}`)
    return hasStarted ? FAILED : WRONG_USAGE
  }
}

module.exports = { main }
