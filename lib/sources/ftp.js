'use strict'

const { NETWORK_OPTIONS, TLS_OPTIONS } = require('./network.js')

const OPTIONS = { ...NETWORK_OPTIONS, ...TLS_OPTIONS }

const settingsOf = () => ({})

module.exports = { OPTIONS, settingsOf }
