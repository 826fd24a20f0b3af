'use strict'

const { unescape: decode } = require('querystring')

/**
 * The decoded parts of a URL's path.
 * @param {string} url
 */
function segmentsOf(url) {
  return URL.canParse(url) ? new URL(url).pathname.split('/').slice(1).map(decode) : []
}

/** @param {string} url */
function fileNameOf(url) {
  return (
    segmentsOf(url)
      .at(-1)
      ?.replace(/[/\\\p{Cc}]/gu, '_') || 'index.html'
  )
}

module.exports = { fileNameOf, segmentsOf }
