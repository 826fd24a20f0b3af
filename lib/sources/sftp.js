'use strict'

const { aBoolean, aFunction, anObject, checkOptions, expecting } = require('../arguments.js')
const { NETWORK_OPTIONS, expectingSecret, isText, oneOrMore, textOf } = require('./network.js')

/** Where the agent that comes with Windows listens. */
const WINDOWS_AGENT = '\\\\.\\pipe\\openssh-ssh-agent'

const someKeys = oneOrMore('a fingerprint or a public key')
const aList = expecting("a list as in ~/.ssh/config, such as '+ssh-rsa'", (value) => typeof value === 'string')
const ALGORITHMS = { kex: aList, hostKey: aList, userKey: aList, cipher: aList, mac: aList }

const OPTIONS = {
  ...NETWORK_OPTIONS,
  compress: aBoolean,
  privateKey: expectingSecret('the text or the bytes of a key file', isText),
  passphrase: expectingSecret('a string', (value) => typeof value === 'string'),
  hostKey: someKeys,
  confirmHostKey: aFunction,
  jump: expecting('hosts as `ssh -J` takes them', (value) => typeof value === 'string'),
  jumpHostKey: someKeys,
  algorithms: anObject,
}

/** In a container, the process may run under an id that has no account, and so no name and no home. */
function localAccount() {
  const os = require('os')
  const { env } = process
  try {
    return { home: os.homedir(), localUser: os.userInfo().username }
  } catch {
    return { home: env.HOME ?? '/', localUser: env.USER ?? '' }
  }
}

/** @param {import('../../types/sftp.js').SftpOptions} options */
function settingsOf(options) {
  const { user, privateKey, passphrase, hostKey = [], jump, jumpHostKey = [], algorithms = {} } = options
  return {
    user,
    privateKey: privateKey === undefined ? undefined : textOf(privateKey),
    passphrase,
    compress: options.compress,
    hostKeys: [hostKey].flat(),
    jump,
    jumpHostKeys: [jumpHostKey].flat(),
    algorithms: Object.entries(checkOptions(algorithms, ALGORITHMS)).filter(([, list]) => list !== undefined),
    shell: process.platform === 'win32' ? process.env.ComSpec || 'cmd.exe' : process.env.SHELL || '/bin/sh',
    ...localAccount(),
    agentSocket: process.env.SSH_AUTH_SOCK || (process.platform === 'win32' ? WINDOWS_AGENT : undefined),
  }
}

module.exports = { OPTIONS, settingsOf }
