'use strict'

// Putting a workload's files on the servers.

const fs = require('node:fs')
const path = require('node:path')
const { bytesOf, seeded } = require('../support.js')

const CHUNK = 2 ** 26
/** Long enough ago that no tool doubts the time, and in whole seconds, which every protocol can tell. */
const MODIFIED = new Date('2024-01-01T00:00:00Z')

const TOWNS = ['Aarhus', 'Bologna', 'Coimbra', 'Debrecen', 'Eindhoven', 'Freiburg', 'Gdansk', 'Helsinki']
const STATES = ['delivered', 'shipped', 'returned', 'awaiting payment']

/**
 * An export of orders, which gzip shrinks to about a quarter.
 * @type {typeof bytesOf}
 */
function rowsOf(name, length) {
  const { below, pick } = seeded(name)
  let text = 'order,placed,customer,town,state,items,total,currency\n'
  for (let order = below(1e6), time = 1.7e12; text.length < length; order++, time += 1000 * below(60)) {
    const fields = [order, new Date(time).toISOString(), `customer-${below(5000)}`, pick(TOWNS), pick(STATES)]
    text += `${[...fields, 1 + below(9), below(50_000) / 100, 'EUR'].join()}\n`
  }
  return Buffer.from(text.slice(0, length))
}

/**
 * @param {string} file
 * @param {number} size
 */
function writeFile(file, size) {
  const contentsOf = file.endsWith('.csv') ? rowsOf : bytesOf
  fs.mkdirSync(path.dirname(file), { recursive: true })
  for (let at = 0; at < size; at += CHUNK)
    fs.appendFileSync(file, contentsOf(`${file} ${at}`, Math.min(CHUNK, size - at)))
  fs.utimesSync(file, MODIFIED, MODIFIED)
}

/**
 * Gives the folder that a download has to equal, its files' names, and what to ask the servers for.
 * @param {import('./index.js').Rig} rig
 * @param {import('../types.js').Workload} workload
 */
function publish(rig, { id, sizes, protocol, hosts = 1, folders, location, isBroken, extension = 'bin' }) {
  const folder = path.join(rig.served, id)
  /** @type {string[]} */
  const names = []
  const urls = sizes.map((size, index) => {
    const base = `${rig.rootUrl(protocol, index % hosts)}${location ?? ''}/${id}`
    if (isBroken?.(index)) return `${base}/broken-${index}.bin`
    const name = folders && folders > 1 ? `${index % folders}/${index}.${extension}` : `${index}.${extension}`
    writeFile(path.join(folder, name), size)
    names.push(name)
    return `${base}/${name}`
  })
  const list = path.join(rig.home, `${id}.list`)
  fs.writeFileSync(list, urls.map((url) => `${url}\n`).join(''))
  return { folder, names, urls, list, folderUrl: folders ? `${rig.rootUrl(protocol, 0)}/${id}/` : undefined }
}

module.exports = { publish }
