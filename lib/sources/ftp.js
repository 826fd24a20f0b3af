'use strict'

const { NETWORK_OPTIONS, TLS_OPTIONS, networkSettings } = require('./network.js')

const OPTIONS = { ...NETWORK_OPTIONS, ...TLS_OPTIONS }

/** @param {import('../../types/ftp.js').FtpOptions} options */
const settingsOf = (options) => ({ network: networkSettings(options) })

module.exports = { OPTIONS, settingsOf }
