'use strict'

// Events and commands cross to Rust as a code and two operands. src/node/wire.rs is the other half.

const Event = Object.freeze({
  downloaded: 0,
  saved: 1,
  connected: 2,
  closed: 3,
  listed: 4,
  listEnded: 5,
  listFailed: 6,
  connectFailed: 7,
  connectAbandoned: 8,
  saveFailed: 9,
  closeFailed: 10,
  skipped: 11,
  retryAnswered: 12,
  faulted: 13,
  aborted: 14,
  downloadFailed: 15,
  busy: 16,
})

const Command = Object.freeze({
  download: 0,
  connect: 1,
  close: 2,
  expire: 3,
  read: 4,
  askRetry: 5,
  giveUp: 6,
  progress: 7,
  settle: 8,
  nativeSaved: 9,
  nativeFailed: 10,
  /** The first half of `progress`, which has four operands. */
  totals: 11,
})

const Outcome = Object.freeze({
  done: 0,
  itemFailed: 1,
  someFailed: 2,
  connectionFailed: 3,
  closeFailed: 4,
  interrupted: 5,
})

const Flag = Object.freeze({ halted: 1, turnIsOver: 2 })

module.exports = { Command, Event, Flag, Outcome }
