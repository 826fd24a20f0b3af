'use strict'

// What the user is asked when a server needs it.

const { printable } = require('../lib/text.js')
const { ask } = require('./prompt.js')

/**
 * With --checksums there are two runs, and the second would ask the same again.
 * @type {Map<string, Promise<string | undefined>>}
 */
const answers = new Map()

/**
 * @param {object} subject What is asked about.
 * @param {Parameters<typeof ask>} question
 */
function askOnce(subject, ...question) {
  const key = JSON.stringify(subject)
  if (!answers.has(key)) answers.set(key, ask(...question))
  return answers.get(key)
}

/** @param {{ host: string, port: number, hostKeyAlias?: string, via?: string }} server */
function addressOf({ host, port, hostKeyAlias, via }) {
  const address = `${/^[^[].*:|^:/.test(host) ? `[${host}]` : host}:${port}`
  return printable([address, hostKeyAlias && `(${hostKeyAlias})`, via && `via ${via}`].filter(Boolean).join(' '))
}

/** @param {import('../types/network.js').Account} account */
function askPassword(account) {
  // Escaped, so that a user's name cannot pass for a host's.
  const user = encodeURIComponent(account.user)
  return askOnce(account, `Password for ${account.scheme}://${user}@${addressOf(account)}: `, { isSecret: true })
}

/**
 * As with ssh, a fingerprint may be pasted in place of a yes.
 * @param {import('../types/sftp.js').UnknownHostKey} key
 */
async function confirmHostKey(key) {
  const lines = [
    `The host ${addressOf(key)} is not known. The fingerprint of its ${printable(key.type)} key is`,
    key.fingerprint,
    'Trust it, and add it to known_hosts (yes/no/fingerprint)? ',
  ]
  const until = (/** @type {string} */ answer) => /^(yes|no?|SHA256:.*|)$/i.test(answer.trim())
  const answer = (await askOnce(key, lines.join('\n'), { until }))?.trim()
  return answer?.toLowerCase() === 'yes' || answer === key.fingerprint
}

module.exports = { askPassword, confirmHostKey }
