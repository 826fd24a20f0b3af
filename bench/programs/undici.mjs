import { createWriteStream, mkdirSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import pMap from 'p-map'
import { Pool } from 'undici'

const [list, folder, connections, caFile] = process.argv.slice(2)
const urls = readFileSync(list, 'utf8').trim().split('\n')
const { origin } = new URL(urls[0])
const pool = new Pool(origin, { connections: Number(connections), connect: { ca: readFileSync(caFile) } })
mkdirSync(folder, { recursive: true })

async function download(url) {
  const { statusCode, body } = await pool.request({ method: 'GET', path: url.slice(origin.length) })
  if (statusCode !== 200) throw new Error(`${statusCode} for ${url}`)
  await pipeline(body, createWriteStream(join(folder, basename(url)), { highWaterMark: 2 ** 20 }))
}

await pMap(urls, download, { concurrency: Number(connections) })
await pool.close()
