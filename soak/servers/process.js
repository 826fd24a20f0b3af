'use strict'

// Serves a site for each source from another process, so that the servers' memory and sockets are not measured.

const { fork } = require('node:child_process')
const { once } = require('node:events')
const { serve } = require('./index.js')
const { Site } = require('./site.js')
const { seeded } = require('../support/borrowed.js')
const { scoped } = require('../support/runs.js')
const { SOURCES } = require('../support/sources.js')

/**
 * @typedef {{ sizes: number[], seed: string } & Partial<Pick<Site, 'pause' | 'faults' | 'faultRate' | 'budget'>>} Settings
 * @typedef {Omit<Awaited<ReturnType<typeof serve>>, 'url'>} Served
 */

/** @param {Settings} settings */
const siteOf = ({ sizes, seed, ...manner }) => Object.assign(new Site(seeded(seed), sizes), manner)

/**
 * @param {import('../support/borrowed.js').Scope} scope
 * @param {Settings} settings
 */
async function startServers(scope, settings) {
  const child = fork(__filename, [JSON.stringify(settings)])
  scope.after(() => child.kill())
  /** @type {Served[]} */
  const servers = (await once(child, 'message'))[0]
  return { servers, site: siteOf(settings) }
}

if (require.main === module) {
  scoped(async (scope) => {
    const settings = JSON.parse(process.argv[2])
    process.send?.(await Promise.all(SOURCES.map((source) => serve(scope, source, siteOf(settings)))))
    await once(process, 'disconnect')
  })
}

module.exports = { startServers }
