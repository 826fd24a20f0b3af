'use strict'

const { aBoolean, expecting } = require('../arguments.js')
const { NETWORK_OPTIONS, expectingSecret, isText, textOf } = require('./network.js')

/** Where the agent that comes with Windows listens. */
const WINDOWS_AGENT = '\\\\.\\pipe\\openssh-ssh-agent'

const OPTIONS = {
  ...NETWORK_OPTIONS,
  compress: aBoolean,
  privateKey: expectingSecret('the text or the bytes of a key file', isText),
  passphrase: expectingSecret('a string', (value) => typeof value === 'string'),
  hostKey: expecting('a fingerprint or a public key, or an array of at least one', (value) => {
    const keys = [value].flat()
    return keys.length > 0 && keys.every((key) => typeof key === 'string')
  }),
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
  const { user, password, privateKey, passphrase, hostKey = [] } = options
  return {
    user,
    hasPassword: password !== undefined,
    privateKey: privateKey === undefined ? undefined : textOf(privateKey),
    passphrase,
    compress: options.compress,
    hostKeys: [hostKey].flat(),
    ...localAccount(),
    agentSocket: process.env.SSH_AUTH_SOCK || (process.platform === 'win32' ? WINDOWS_AGENT : undefined),
  }
}

module.exports = { OPTIONS, settingsOf }
