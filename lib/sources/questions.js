'use strict'

// Puts the addon's questions to the user's `askPassword` and `confirmHostKey`.

const { optionError, textOf } = require('./network.js')

/** @typedef {import('../../types/sftp.js').SftpOptions} Options */

/**
 * @typedef {{ askPassword: import('../../types/network.js').Account }
 *   | { confirmHostKey: import('../../types/sftp.js').UnknownHostKey }} Question
 */

/**
 * None if there is no function to ask. Its answer is `null` for a no.
 * @param {Record<string, Options>} protocols Each one's options, by its name.
 * @returns {((question: Question) => Promise<string | null>) | undefined}
 */
function askerOf(protocols) {
  if (!Object.values(protocols).some((options) => options.askPassword ?? options.confirmHostKey)) return undefined
  return async (question) => {
    if ('confirmHostKey' in question) {
      return (await protocols.sftp.confirmHostKey?.(question.confirmHostKey)) === true ? 'yes' : null
    }
    const [, options] = Object.entries(protocols).find(([name]) => question.askPassword.scheme.startsWith(name)) ?? []
    const password = (await options?.askPassword?.(question.askPassword)) ?? ''
    if (typeof password === 'string') return textOf(password) || null
    throw optionError('askPassword', `must give a string, got a value of type ${typeof password}`)
  }
}

module.exports = { askerOf }
