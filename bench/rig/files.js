'use strict'

// Putting a workload's files on the servers.

const fs = require('node:fs')
const path = require('node:path')
const { bytesOf } = require('../support.js')

const CHUNK = 2 ** 26
/** Long enough ago that no tool doubts the time, and in whole seconds, which every protocol can tell. */
const MODIFIED = new Date('2024-01-01T00:00:00Z')

/**
 * @param {string} file
 * @param {number} size
 */
function writeFile(file, size) {
  fs.mkdirSync(path.dirname(file), { recursive: true })
  for (let at = 0; at < size; at += CHUNK) fs.appendFileSync(file, bytesOf(`${file} ${at}`, Math.min(CHUNK, size - at)))
  fs.utimesSync(file, MODIFIED, MODIFIED)
}

/**
 * Gives the folder that a download has to equal, its files' names, and what to ask the servers for.
 * @param {import('./index.js').Rig} rig
 * @param {import('../types.js').Workload} workload
 */
function publish(rig, { id, sizes, protocol, hosts = 1, folders, location, isBroken }) {
  const folder = path.join(rig.served, id)
  /** @type {string[]} */
  const names = []
  const urls = sizes.map((size, index) => {
    const base = `${rig.rootUrl(protocol, index % hosts)}${location ?? ''}/${id}`
    if (isBroken?.(index)) return `${base}/broken-${index}.bin`
    const name = folders && folders > 1 ? `${index % folders}/${index}.bin` : `${index}.bin`
    writeFile(path.join(folder, name), size)
    names.push(name)
    return `${base}/${name}`
  })
  const list = path.join(rig.home, `${id}.list`)
  fs.writeFileSync(list, urls.map((url) => `${url}\n`).join(''))
  return { folder, names, urls, list, folderUrl: folders ? `${rig.rootUrl(protocol, 0)}/${id}/` : undefined }
}

module.exports = { publish }
