'use strict'

// The flags that get a run into a server: logins, headers, keys, certificates and the proxy.

const { LineDecoder } = require('./lists/lines.js')
const { ask } = require('./prompt.js')
const { askPassword, confirmHostKey } = require('./questions.js')
const { readFile } = require('./values.js')

/** @typedef {import('./flags.js').Flags} Flags */

/**
 * Each source's options. Throws for wrong usage.
 * @param {Flags} flags
 */
async function accessFrom(flags) {
  /** @param {'cacert' | 'cert' | 'key' | 'identity'} name */
  const file = (name) => (flags[name] === undefined ? undefined : readFile(`--${name}`, flags[name]))
  if (flags.key !== undefined && flags.cert === undefined) {
    throw new Error('--key goes with --cert. For an SSH key, use --identity')
  }
  if (flags.proxy !== undefined) {
    for (const name of ['http_proxy', 'https_proxy', 'all_proxy']) {
      process.env[name] = process.env[name.toUpperCase()] = flags.proxy
    }
  }
  const tls = { ca: file('cacert'), cert: file('cert'), key: file('key'), pinnedCert: flags['pinned-cert'] }
  const privateKey = file('identity')
  const web = headersAndCookies(flags)
  const { user, password } = await loginFrom(flags)
  const common = { user, askPassword, netrc: flags['netrc-file'] ?? (flags.netrc || undefined) }
  // A password alone must not go to an anonymous login. SSH has none, and finds its user in ~/.ssh/config.
  const login = { ...common, ...(user === undefined ? { urlPassword: password } : { password }) }
  const hosts = { hostKey: flags['host-key'], confirmHostKey, jump: flags.jump, jumpHostKey: flags['jump-host-key'] }
  return {
    http: { ...login, ...tls, ...web },
    ftp: { ...login, ...tls },
    sftp: { ...common, password, ...hosts, privateKey, passphrase: await passphraseFor(privateKey) },
  }
}

/** @param {Flags} flags */
async function loginFrom({ user, password, 'password-file': passwordFile, identity, urls, input }) {
  if (passwordFile !== undefined) {
    if (password !== undefined) throw new Error('Choose one of --password and --password-file')
    password = readPassword(passwordFile)
  }
  const colon = user?.indexOf(':') ?? -1
  if (colon >= 0 && password === undefined) return { user: user?.slice(0, colon), password: user?.slice(colon + 1) }
  password ??= process.env.POOLED_DOWNLOAD_PASSWORD || undefined
  // An SSH server says when it needs one, but a web server may just hide its files.
  const mayHaveKey = identity !== undefined || (!input && urls.every((url) => /^sftp:/i.test(url)))
  if (user !== undefined && !mayHaveKey) password ??= (await ask('Password: ', { isSecret: true })) || undefined
  return { user, password }
}

/**
 * Spaces are kept, since a password may have them.
 * @param {string} path
 */
function readPassword(path) {
  const lines = readLines('--password-file', path).filter((line) => line.trim() !== '')
  if (lines.length !== 1) throw new Error(`Expected the file of --password-file to have one line, got ${lines.length}`)
  if (/[\0\ufffd]/.test(lines[0])) throw new Error('Expected the file of --password-file to be text in UTF-8')
  return lines[0]
}

/** @param {Buffer | undefined} key */
async function passphraseFor(key) {
  const given = process.env.POOLED_DOWNLOAD_PASSPHRASE || undefined
  if (given !== undefined || key === undefined || !isEncrypted(key.toString())) return given
  const typed = await ask('Passphrase for the key of --identity: ', { isSecret: true })
  if (typed) return typed
  throw new Error('The key of --identity needs a passphrase. Set POOLED_DOWNLOAD_PASSPHRASE, or run on a terminal')
}

/** @param {string} key */
function isEncrypted(key) {
  const body = /BEGIN OPENSSH PRIVATE KEY-----([^-]*)/.exec(key)?.[1]
  if (body === undefined) return /ENCRYPTED|^Encryption: (?!none)/m.test(key)
  // The name of the cipher comes right after the format's own.
  return !Buffer.from(body, 'base64').includes('openssh-key-v1\0\0\0\0\x04none')
}

/**
 * @param {string} flag
 * @param {string} path
 */
function readLines(flag, path) {
  const decoder = new LineDecoder()
  return [...decoder.push(readFile(flag, path)), ...decoder.end()]
}

/** @param {Flags} flags */
function headersAndCookies({ header = [], cookie = [] }) {
  const lines = header.flatMap((text) =>
    text[0] === '@' ? readLines('--header', text.slice(1)).filter((line) => !/^\s*(#|$)/.test(line)) : text,
  )
  // As with curl, a value with = is cookies, and any other a file.
  const pairs = cookie.filter((text) => text.includes('='))
  const files = cookie.filter((text) => !text.includes('='))
  if (pairs.length > 0) lines.push(`Cookie: ${pairs.join('; ')}`)
  return {
    headers: lines.length > 0 ? lines.map(parseHeader) : undefined,
    cookies: files.length > 0 ? files.flatMap((path) => readLines('--cookie', path)).join('\n') : undefined,
  }
}

/**
 * @param {string} line
 * @returns {[string, string]}
 */
function parseHeader(line) {
  const colon = line.indexOf(':')
  // The line is not shown, since it may be a token.
  if (colon < 1) throw new Error('Expected --header to be of the form "Name: value", or @FILE with such lines')
  return [line.slice(0, colon).trim(), line.slice(colon + 1).trim()]
}

module.exports = { accessFrom }
