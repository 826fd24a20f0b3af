'use strict'

// As much of npm's registry, and of GitHub's token service, as trusted publishing uses.

const { json } = require('node:stream/consumers')
const { serve } = require('../support/server.js')

const JOB_TOKEN = 'token-of-the-job'
const ID_TOKEN = `e30.${Buffer.from('{"repository_visibility":"private"}').toString('base64url')}.signature`
const EXCHANGE = '/-/npm/v1/oidc/token/exchange/package/'

/**
 * `uploads` lists the names that were accepted. `statusOf(method, name)` may be replaced, to answer with that status
 * and do nothing else. `env` makes npm believe that it runs in a workflow, and keeps it on this server.
 */
async function startRegistry(t, home) {
  const registry = { packages: new Map(), uploads: [], statusOf: () => undefined }

  async function answer(request) {
    const { pathname } = new URL(request.url, server.url())
    const bears = (token) => request.headers.authorization === `Bearer ${token}`
    if (pathname === '/id-token') return bears(JOB_TOKEN) ? [200, { value: ID_TOKEN }] : [401]
    if (pathname.startsWith(EXCHANGE)) {
      return bears(ID_TOKEN) ? [201, { token: `may-publish-${pathname.slice(EXCHANGE.length)}` }] : [401]
    }
    const name = pathname.slice(1)
    const upload = request.method === 'PUT' && (await json(request))
    const forced = registry.statusOf(request.method, name)
    if (forced) return [forced]
    const stored = registry.packages.get(name)
    if (!upload) return stored ? [200, stored] : [404]
    if (!bears(`may-publish-${name}`)) return [401]
    if (Object.keys(upload.versions).some((version) => stored?.versions[version])) return [403]
    const merged = (key) => ({ ...stored?.[key], ...upload[key] })
    registry.packages.set(name, { name, versions: merged('versions'), 'dist-tags': merged('dist-tags') })
    registry.uploads.push(name)
    return [200]
  }

  const server = await serve(t, async (request, response) => {
    const [status, body = {}] = await answer(request)
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
  })
  registry.env = {
    GITHUB_ACTIONS: 'true',
    ACTIONS_ID_TOKEN_REQUEST_URL: server.url('id-token'),
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: JOB_TOKEN,
    NPM_CONFIG_REGISTRY: undefined,
    npm_config_registry: server.url(),
    npm_config_userconfig: `${home}/npmrc`,
    npm_config_cache: `${home}/cache`,
    npm_config_fetch_retries: '0',
    npm_config_update_notifier: 'false',
  }
  return registry
}

module.exports = { startRegistry }
