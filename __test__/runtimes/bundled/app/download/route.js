import { http, pooledDownload, toDirectory } from 'pooled-download'

export async function POST(request) {
  const { url, folder } = await request.json()
  await pooledDownload(http(), toDirectory(folder), [url], 1)
  return new Response('saved')
}
