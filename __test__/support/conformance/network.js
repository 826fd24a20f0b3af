'use strict'

const assert = require('node:assert/strict')
const { assertFolder, bytesOf, range, sha256, until } = require('../util.js')
const { LATER } = require('./site.js')

const MIB = 2 ** 20
const MANY = Object.fromEntries(range(40).map((index) => [`${index}.bin`, bytesOf(index, 100_000 + index)]))
const LARGE = bytesOf('large', 32 * MIB)
const SLOW = { bytesPerMs: 16_000 }

/** Stops a download of the large file once the relay has carried half of it. */
async function interrupt({ download, urls, relay }) {
  const stop = new AbortController()
  const stopped = assert.rejects(download(urls, { split: false, signal: stop.signal }), { name: 'AbortError' })
  await until(() => relay.bytes() > LARGE.length / 2)
  stop.abort()
  await stopped
  await until(() => relay.open.size === 0)
}

const networkTests = {
  async 'a file that is cut is resumed'(makeSite) {
    const { download, url, out, relay } = await makeSite({ large: LARGE }, { cutAfter: 20 * MIB })
    await download([{ url: url('large'), sha256: sha256(LARGE) }], { retries: 1, split: false })
    assertFolder(out, { large: LARGE })
    assert.equal(relay.cuts, 1)
    assert.ok(relay.bytes() < 1.4 * LARGE.length, `${relay.bytes()} bytes were sent`)
  },

  async 'the next run resumes a run that was stopped'(makeSite) {
    const site = await makeSite({ large: LARGE }, SLOW)
    await interrupt(site)
    const before = site.relay.bytes()
    await site.download(site.urls, { split: false })
    assertFolder(site.out, { large: LARGE })
    assert.ok(site.relay.bytes() - before < 0.9 * LARGE.length, `${site.relay.bytes() - before} bytes were sent`)
  },

  async 'a file that has changed since is not resumed'(makeSite) {
    const site = await makeSite({ large: LARGE }, SLOW)
    await interrupt(site)
    // Only its start differs, which no comparison at the gap can show.
    const changed = Buffer.concat([Buffer.from('changed'), LARGE.subarray(7)])
    site.put('large', changed, LATER)
    await site.download(site.urls, { split: false })
    assertFolder(site.out, { large: changed })
  },

  async 'a large file is split over several sockets'(makeSite) {
    const { download, url, out, relay } = await makeSite({ large: LARGE }, { bytesPerMs: 4000 })
    await download([{ url: url('large'), sha256: sha256(LARGE) }])
    assertFolder(out, { large: LARGE })
    assert.ok(relay.links.filter(({ bytes }) => bytes > MIB).length > 1)
    assert.ok(relay.mostSessions <= 4, `${relay.mostSessions} sockets were open`)
  },

  async 'maxSockets is kept to, and every socket is closed'(makeSite) {
    const { download, urls, out, relay } = await makeSite(MANY, SLOW)
    await download(urls, { max: 16, maxSockets: 2 })
    assertFolder(out, MANY)
    assert.ok([1, 2].includes(relay.mostSessions), `${relay.mostSessions} sockets were open`)
    await until(() => relay.open.size === 0)
  },

  async 'a server that hangs up on a second socket gives every file'(makeSite) {
    const { download, urls, out, relay } = await makeSite(MANY, { ...SLOW, admits: 1 })
    await download(urls, { max: 8 })
    assertFolder(out, MANY)
    assert.ok(relay.refused < urls.length / 2, `${relay.refused} sockets were refused`)
  },
}

module.exports = { networkTests }
