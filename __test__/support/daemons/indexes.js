'use strict'

// Web servers that are here for their index pages. Each serves `root` over HTTP.

const { LOOPBACK, freePorts, startDaemon } = require('./daemon.js')
const { startUnpacked, unpacked } = require('./unpacked.js')

async function onFreePort(start) {
  const [port] = await freePorts(1)
  return { ...(await start(port)), http: `http://${LOOPBACK}:${port}` }
}

const startCaddy = (root) =>
  onFreePort((port) =>
    startUnpacked('../bin/caddy', { port, stopSignal: 'SIGKILL' }, (home, write) => {
      const settings = `{
        admin off
        
        storage file_system ${home}
        log {
          output discard
        }
      }
      http://:${port} {
        bind ${LOOPBACK}
        root * ${root}
        file_server browse
      }`
      const [config, paths] = [
        write('Caddyfile', settings),
        write('env', `XDG_CONFIG_HOME=${home}\nXDG_DATA_HOME=${home}\n`),
      ]
      return ['run', '--config', config, '--envfile', paths]
    }),
  )

const startLighttpd = (root) =>
  onFreePort((port) =>
    startUnpacked('lighttpd', { port }, (home, write) => {
      const settings = `server.document-root = "${root}"
        server.bind = "${LOOPBACK}"
        server.port = ${port}
        server.errorlog = "${home}/log"
        server.modules = ("mod_dirlisting")
        mimetype.assign = ("" => "text/plain")
        server.stat-cache-engine = "disable"
        dir-listing.activate = "enable"
        dir-listing.hide-dotfiles = "disable"\n`
      return ['-D', '-m', unpacked('usr/lib/lighttpd'), '-f', write('lighttpd.conf', settings)]
    }),
  )

const PYTHON = `import functools, http.server as web, sys
web.SimpleHTTPRequestHandler.log_message = lambda *_: None
web.ThreadingHTTPServer.request_queue_size = 64
handler = functools.partial(web.SimpleHTTPRequestHandler, directory=sys.argv[3])
web.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), handler).serve_forever()`

const startPython = (root) =>
  onFreePort((port) => startDaemon('python3', { port }, () => ['-c', PYTHON, LOOPBACK, String(port), root]))

module.exports = { startCaddy, startLighttpd, startPython }
