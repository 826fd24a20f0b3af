'use strict'

// A user that only one server knows, so that the system's accounts stay as they are.

const { execFileSync } = require('node:child_process')

const NOBODY = 65534

/** Whom a server reads files as, if it will not do so as root. What it serves must then be readable by all. */
const READER =
  process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : { uid: process.getuid?.(), gid: process.getgid?.() }

/** A line in the form of /etc/passwd. It has no shell, which Pure-FTPd would read as a rate limit of zero. */
function passwdLine(user, password, home) {
  const hash = execFileSync('openssl', ['passwd', '-6', '-stdin'], { input: password, encoding: 'utf8' }).trim()
  return `${user}:${hash}:${READER.uid}:${READER.gid}::${home}:\n`
}

module.exports = { READER, passwdLine }
