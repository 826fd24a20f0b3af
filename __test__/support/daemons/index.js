'use strict'

// Each takes `host`, the IPv4 address to listen on, and `prefix`, a command to run under.

module.exports = {
  ...require('./daemon.js'),
  ...require('./nginx.js'),
  ...require('./rclone.js'),
  ...require('./sshd.js'),
  ...require('./vsftpd.js'),
}
