'use strict'

// Each takes `host`, the IPv4 address to listen on, and `prefix`, a command to run under. Apache, ProFTPD and
// Pure-FTPd also take `env`, further environment such as `{ TZ: 'Asia/Tokyo' }`.

module.exports = {
  ...require('./apache.js'),
  ...require('./daemon.js'),
  ...require('./indexes.js'),
  ...require('./nginx.js'),
  ...require('./proftpd.js'),
  ...require('./pure-ftpd.js'),
  ...require('./rclone.js'),
  ...require('./sshd.js'),
  ...require('./vsftpd.js'),
}
