'use strict'

// Numbers as people read them. Intl is avoided because loading it takes tens of milliseconds.

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB']

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length - 1)
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`
}

/** @param {number} seconds */
function clock(seconds) {
  const whole = Math.ceil(seconds)
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60]
  const pad = (/** @type {number} */ part) => String(part).padStart(2, '0')
  return `${hours > 0 ? `${hours}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`
}

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}

module.exports = { clock, plural, size }
