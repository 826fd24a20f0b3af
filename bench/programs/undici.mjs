import { createWriteStream, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import pMap from 'p-map'
import { Agent } from 'undici'

const [list, folder, caFile, settings] = process.argv.slice(2)
const { concurrency, ...options } = JSON.parse(settings)
const agent = new Agent({ ...options, connect: { ca: readFileSync(caFile) } })

/** @param {string} url */
function download(url) {
  const { origin, pathname } = new URL(url)
  return agent.stream({ method: 'GET', origin, path: pathname, blocking: false }, ({ statusCode }) => {
    if (statusCode !== 200) throw new Error(`${statusCode} for ${url}`)
    return createWriteStream(join(folder, basename(pathname)), { highWaterMark: 2 ** 20 })
  })
}

await pMap(readFileSync(list, 'utf8').trim().split('\n'), download, { concurrency })
await agent.close()
