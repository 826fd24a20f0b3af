'use strict'

// A service may give one signal to thousands of calls, and Node warns of more than ten listeners.

/** @type {WeakMap<AbortSignal, { listeners: Set<() => void>, relay: () => void }>} */
const watched = new WeakMap()

/**
 * Returns a function that stops listening.
 * @param {AbortSignal} signal
 * @param {() => void} listener
 */
function onAbort(signal, listener) {
  let entry = watched.get(signal)
  if (entry === undefined) {
    /** @type {Set<() => void>} */
    const listeners = new Set()
    const relay = () => {
      for (const each of listeners) each()
    }
    entry = { listeners, relay }
    watched.set(signal, entry)
    signal.addEventListener('abort', relay)
  }
  const { listeners, relay } = entry
  listeners.add(listener)
  return () => {
    if (!listeners.delete(listener) || listeners.size > 0) return
    watched.delete(signal)
    signal.removeEventListener('abort', relay)
  }
}

module.exports = { onAbort }
