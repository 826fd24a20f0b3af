'use strict'

// The values of flags. Each parser names the flag when it throws.

const { readFileSync } = require('fs')
const { describe, messageOf } = require('../lib/text.js')

/** @type {Record<string, number>} */
const MILLISECONDS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }
const A_TIME = 'a time such as 10, 10s, 500ms or 2m'

/**
 * @param {string} flag
 * @param {string} expected
 * @param {string} text
 */
const wrongValue = (flag, expected, text) => new Error(`Expected ${flag} to be ${expected}, got ${describe(text)}`)

/**
 * @param {string} flag
 * @param {string} text
 * @param {number} least
 */
function parseCount(flag, text, least) {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text)
  throw wrongValue(flag, `a whole number from ${least} up`, text)
}

/**
 * In milliseconds.
 * @param {string} flag
 * @param {string} text
 */
function parseTime(flag, text) {
  const time = parsePeriod(flag, text)
  if (time > 0) return time
  throw wrongValue(flag, A_TIME, text)
}

/**
 * Like `parseTime`, and it may be 0.
 * @param {string} flag
 * @param {string} text
 */
function parsePeriod(flag, text) {
  const [, amount, unit = 's'] = /^(\d*\.?\d+)(ms|s|m|h|d)?$/.exec(text) ?? []
  if (amount === undefined) throw wrongValue(flag, A_TIME, text)
  return Number(amount) * MILLISECONDS[unit]
}

/**
 * Requests a second. The unit is required, since curl takes a bare number as one for an hour.
 * @param {string} flag
 * @param {string} text
 */
function parseRate(flag, text) {
  const [, amount, periods, unit] = /^(\d*\.?\d+)\/([1-9]\d*)?([smhd])$/.exec(text) ?? []
  if (Number(amount) > 0) return (Number(amount) * 1000) / (Number(periods ?? 1) * MILLISECONDS[unit])
  throw wrongValue(flag, 'a rate such as 5/s, 100/m or 1000/h', text)
}

/**
 * Bytes a second. As in curl and aria2, 0 is no limit.
 * @param {string} flag
 * @param {string} text
 */
function parseSpeed(flag, text) {
  return parseSize(flag, text.replace(/\/s$/, ''), 'bytes a second')
}

/**
 * In bytes. As in curl, 0 is no limit.
 * @param {string} flag
 * @param {string} text
 */
function parseSize(flag, text, unit = 'bytes') {
  const [, amount, prefix] = /^(\d*\.?\d+)(?:([kKmMgGtT])i?)?B?$/.exec(text) ?? []
  if (amount === undefined) throw wrongValue(flag, `${unit}, such as 500K or 2M`, text)
  return Math.ceil(Number(amount) * 1024 ** ' kmgt'.indexOf(prefix?.toLowerCase() ?? ' ')) || undefined
}

/**
 * @param {string} flag
 * @param {string} path
 */
function readFile(flag, path) {
  try {
    return readFileSync(path)
  } catch (error) {
    throw new Error(`Cannot read the file of ${flag}: ${messageOf(error)}`)
  }
}

module.exports = { parseCount, parsePeriod, parseRate, parseSize, parseSpeed, parseTime, readFile, wrongValue }
