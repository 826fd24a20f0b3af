'use strict'

// What the user can do about a failed file.

const { clock } = require('./format.js')

/** @typedef {import('./flags.js').Flags} Flags */

/** The pool never waits out a longer Retry-After. In milliseconds. */
const LONGEST_PAUSE = 3_600_000

/**
 * By an error's remedy, or else by its code.
 * @type {Record<string, string>}
 */
const ADVICE = {
  ERR_FILE_EXISTS: 'Use --overwrite, --keep-both or --skip-existing',
  ERR_NO_INDEX: 'If it is a sign-in page, log in with --cookie, --netrc, -u or -H',
  recursive: 'To fetch its files, add -r',
  wildcard: "A * is not expanded. To choose among files, name their folder and add -r --include '*.csv' or the like",
  ERR_HOST_KEY: 'A confirmed fingerprint can also be passed to --host-key',
  ERR_HTML_PAGE:
    'If it is a sign-in page, log in with --cookie, --netrc, -u or -H. To save a page, name it .html with -o',
  ERR_LOGIN: 'Give a login with -u or --netrc, or an SSH key with --identity',
  ERR_SERVER_BUSY: 'Try again later, or wait longer with --give-up-after',
  ignoreSize: 'To accept what comes, use --ignore-size',
  maxFileSize: 'That is --max-filesize',
  ownPath: 'To keep both, give this URL a name of its own with -o or a path; --overwrite would replace the other',
  secretsFor: 'Name the hosts that get them with --secrets-for',
}

/**
 * The flags for a server are not for its jump hosts.
 * @type {Record<string, string>}
 */
const JUMP_HOST_ADVICE = {
  ERR_HOST_KEY: 'A confirmed fingerprint can also be passed to --jump-host-key',
  ERR_LOGIN: "A jump host's user and keys come from ~/.ssh/config, and its password from --netrc or a terminal",
}

/**
 * @param {any} error
 * @param {string} url As it was given.
 * @param {Flags} flags
 * @returns {string | undefined}
 */
function adviceFor({ code, status, reason, remedy, retryAfter }, url, flags) {
  if (/^At the jump host/.test(reason)) return JUMP_HOST_ADVICE[code]
  if (remedy === 'secretsFor' && process.env.POOLED_DOWNLOAD_PASSWORD)
    return `POOLED_DOWNLOAD_PASSWORD counts as one. ${ADVICE[remedy]}`
  if (remedy) return ADVICE[remedy]
  if (/not sent in the clear/.test(reason)) return 'List this URL with TLS too, or fetch it in a run of its own'
  if (code === 'ERR_LOGIN' && /none was given/.test(reason)) return 'Give it with --password-file or --netrc'
  // FTP refuses a folder as it does a missing file.
  if (code === 'ERR_FTP_STATUS' && !flags.recursive && /\/[^/.]+$/.test(url) && status >= 550)
    return 'If it is a folder, add -r'
  if (status === 401) return aboutGivenLogin(url, flags) ?? 'Give a login with -u, --netrc, --cookie or -H'
  if (/^ftp:/i.test(url) && /encryption|\b(TLS|SSL)\b/i.test(reason)) return 'For TLS, use ftpes:// or ftps://'
  if (code === 'ERR_LOGIN' && /no passphrase/.test(reason)) return 'Set POOLED_DOWNLOAD_PASSPHRASE, or use --identity'
  if (code === 'ERR_LOGIN') return aboutGivenLogin(url, flags) ?? ADVICE[code]
  if (code === 'ERR_SERVER_BUSY' && retryAfter > LONGEST_PAUSE) {
    return `Try again in ${clock(retryAfter / 1000)}, as the server asks; a run never waits more than an hour for that`
  }
  if (code === 'ERR_TLS' && /UnknownIssuer/.test(reason)) {
    return flags.cacert
      ? 'The file of --cacert lacks its issuer'
      : 'To trust its issuer, pass that certificate to --cacert; or pass a confirmed fingerprint to --pinned-cert'
  }
  if (code === 'ERR_TLS' && /was pinned/.test(reason)) return 'To pin one host only, use --pinned-cert HOST=SHA256:...'
  if (code === 'ERR_TLS' && /fingerprint is \S+$/.test(reason)) return 'A confirmed one can be passed to --pinned-cert'
  return ADVICE[code]
}

/**
 * @param {string} url
 * @param {Flags} flags
 */
function aboutGivenLogin(url, { user, netrc, 'netrc-file': netrcFile, identity, header = [], ...flags }) {
  if (/^sftp/i.test(url) && identity !== undefined) return 'Check the user, and the key of --identity'
  if (/^\w+:\/\/[^/?#:]*:[^/?#]*@/.test(url)) return 'Check the user and password in the URL'
  if (user !== undefined) return 'Check the user and password of -u'
  if (flags.password ?? flags['password-file'] ?? process.env.POOLED_DOWNLOAD_PASSWORD) {
    return 'Check the password, and name its user in the URL or with -u'
  }
  if (netrc || netrcFile !== undefined) return "Check this host's login in the netrc file"
  if (/^http/i.test(url) && header.some((line) => /^authorization:/i.test(line))) {
    return 'Check the Authorization header of -H'
  }
  return undefined
}

module.exports = { adviceFor }
