'use strict'

/**
 * @param {Map<number, unknown>} map
 * @param {number} first
 * @param {number} end
 */
function deleteRange(map, first, end) {
  if (map.size > 0) for (let key = first; key < end; key++) map.delete(key)
}

module.exports = { deleteRange }
