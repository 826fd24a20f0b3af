'use strict'

const { describe } = require('./text.js')

/** @typedef {(name: string, value: any) => void} Check */

/**
 * A wrong type is a `TypeError`, and a wrong number a `RangeError`.
 * @param {string} expected
 * @param {(value: any) => boolean} hasType
 * @param {(value: any) => boolean} [isInRange]
 * @returns {Check}
 */
function expecting(expected, hasType, isInRange = () => true) {
  return (name, value) => {
    const Type = !hasType(value) ? TypeError : !isInRange(value) ? RangeError : undefined
    if (Type === undefined) return
    const what = `be ${expected}, got ${describe(value)}`
    throw Object.assign(new Type(`Expected \`${name}\` to ${what}`), { option: name, reason: `must ${what}` })
  }
}

/**
 * @param {string} expected
 * @param {(value: number) => boolean} isInRange
 */
const number = (expected, isInRange) => expecting(expected, (value) => typeof value === 'number', isInRange)

/** @param {string[]} choices */
const oneOf = (...choices) =>
  expecting(choices.map((choice) => `'${choice}'`).join(' or '), (value) => choices.includes(value))

/** @param {number} least */
const countFrom = (least) =>
  number(
    `an integer from ${least} up, or Infinity`,
    (value) => value >= least && (Number.isInteger(value) || value === Infinity),
  )

const aFunction = expecting('a function', (value) => typeof value === 'function')
const aDuration = number('a positive number of milliseconds', (value) => value > 0)
const aPeriod = number('a number of milliseconds from 0 up', (value) => value >= 0)
const anObject = expecting('an object', (value) => typeof value === 'object' && value !== null && !Array.isArray(value))
const aBoolean = expecting('a boolean', (value) => typeof value === 'boolean')
const aRate = number('a positive number', (value) => value > 0)
const aMax = countFrom(1)

/**
 * Returns a copy, so that a later change to the user's object changes nothing.
 * @template {object} T
 * @param {T} options
 * @param {Record<string, Check>} checks
 * @returns {T}
 */
function checkOptions(options, checks) {
  anObject('options', options)
  for (const name of Object.keys(options)) {
    if (!Object.hasOwn(checks, name)) {
      throw new TypeError(`Unknown option ${describe(name)}; the options are ${Object.keys(checks).join(', ')}`)
    }
  }
  /** @type {any} */
  const checked = {}
  for (const name in checks) {
    checked[name] = Reflect.get(options, name)
    if (checked[name] !== undefined) checks[name](name, checked[name])
  }
  return checked
}

/** @type {Check} */
const aMaxOrAuto = (name, value) => void (value === 'auto' || aMax(name, value))

const SHARED_OPTIONS = { giveUpAfter: aPeriod, maxSockets: aMaxOrAuto, requestsPerSecond: aRate, bytesPerSecond: aRate }
const POOL_OPTIONS = { ...SHARED_OPTIONS, idleTimeout: aPeriod }

/** @type {Record<string, Check>} */
const CALL_OPTIONS = {
  signal: expecting(
    'an AbortSignal',
    (value) =>
      typeof value?.aborted === 'boolean' &&
      typeof value.addEventListener === 'function' &&
      typeof value.removeEventListener === 'function',
  ),
  timeout: aDuration,
  retries: countFrom(0),
  shouldRetry: aFunction,
  stopOnError: aBoolean,
  distribution: oneOf('even', 'fastest'),
  split: aBoolean,
  stillFor: aPeriod,
  ignoreSize: aBoolean,
  maxFileSize: countFrom(0),
  dryRun: aBoolean,
  removeSource: aBoolean,
  moveSourceTo: expecting(
    "a folder on the server, such as 'done' or '/archive'",
    (value) => typeof value === 'string' && !/^(\.?\/*$(?<!^\/+)|~|\w+:\/\/)|\p{Cc}/u.test(value),
  ),
  delete: aBoolean,
  onRemoved: aFunction,
  onNoMatch: aFunction,
  onProgress: aFunction,
  onFailed: aFunction,
  onSaved: aFunction,
  onTrace: aFunction,
}

const SINGLE_CALL_OPTIONS = { ...CALL_OPTIONS, ...SHARED_OPTIONS }
const ITERATE_OPTIONS = { ...CALL_OPTIONS, ordered: aBoolean, save: aFunction }

module.exports = {
  CALL_OPTIONS,
  ITERATE_OPTIONS,
  POOL_OPTIONS,
  SINGLE_CALL_OPTIONS,
  aBoolean,
  aDuration,
  aFunction,
  aMax,
  anObject,
  checkOptions,
  expecting,
  number,
  oneOf,
}
