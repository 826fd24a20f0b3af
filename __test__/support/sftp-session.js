'use strict'

// The server's side of SFTP version 3, whose every answer a test can replace. It is not ssh2's, which can only send
// what is valid. Text is Latin-1, so that one character is one byte.

const path = require('node:path').posix

const TYPES = { 1: 'INIT', 3: 'OPEN', 4: 'CLOSE', 5: 'READ', 8: 'FSTAT', 11: 'OPENDIR', 12: 'READDIR' }
Object.assign(TYPES, { 13: 'REMOVE', 14: 'MKDIR', 18: 'RENAME', 16: 'REALPATH', 17: 'STAT', 200: 'EXTENDED' })
const STATUS = { OK: 0, END: 1, MISSING: 2, DENIED: 3, FAILURE: 4, UNSUPPORTED: 8 }
const MODE = { FILE: 0o100644, FOLDER: 0o40755, LINK: 0o120777, PIPE: 0o10644 }
const LONG_AGO = 1_580_702_706
const NAMES_AT_ONCE = 100

/** A number takes four bytes and a BigInt eight. Text and bytes follow their length. */
function encode(field) {
  if (Array.isArray(field)) return Buffer.concat(field.map(encode))
  if (typeof field === 'number') return Buffer.from(field.toString(16).padStart(8, '0'), 'hex')
  if (typeof field === 'bigint') return Buffer.from(field.toString(16).padStart(16, '0'), 'hex')
  return Buffer.concat([encode(field.length), Buffer.from(field, 'latin1')])
}

const packet = (type, fields) => encode(Buffer.concat([Buffer.from([type]), encode(fields)]))

function attributes({ size, mode, time }) {
  const [hasSize, hasMode, hasTime] = [size, mode, time].map((field) => field !== undefined)
  const flags = hasSize * 1 + hasMode * 4 + hasTime * 8
  return [flags, hasSize ? BigInt(size) : [], hasMode ? mode : [], hasTime ? [time, time] : []]
}

/** Each gives an answer's type and the fields behind its id. */
const answer = {
  status: (code, text = '') => [101, code, text, ''],
  handle: (id) => [102, id],
  data: (bytes) => [103, bytes],
  names: (entries) => [104, entries.length, entries.map(([name, facts = {}]) => [name, '', attributes(facts)])],
  attributes: (facts) => [105, attributes(facts)],
}

const open = (request, session) => (session.stat(request.path) ? session.open(request) : answer.status(STATUS.MISSING))
const stat = (request, session) => {
  const facts = session.stat(request.path)
  return facts ? answer.attributes(facts) : answer.status(STATUS.MISSING)
}

const USUAL = {
  OPEN: open,
  OPENDIR: open,
  STAT: stat,
  FSTAT: stat,
  REMOVE: ({ path }, { state }) =>
    answer.status(path in state.files && delete state.files[path] ? STATUS.OK : STATUS.MISSING),
  MKDIR: () => answer.status(STATUS.OK),
  RENAME({ path, to }, { state: { files } }) {
    if (!(path in files) || to in files) return answer.status(STATUS.FAILURE)
    files[to] = files[path]
    delete files[path]
    return answer.status(STATUS.OK)
  },
  REALPATH: (request) => answer.names([[`/${request.path}`]]),
  EXTENDED: (_, { limits }) => [201, 0n, BigInt(limits.read ?? 0), 0n, BigInt(limits.handles ?? 0)],
  CLOSE: (request, session) => answer.status(session.handles.delete(request.subject) ? STATUS.OK : STATUS.FAILURE),
  READ({ path, offset, length }, session) {
    const bytes = session.state.files[path].slice(offset, offset + length)
    return bytes.length > 0 ? answer.data(bytes) : answer.status(STATUS.END)
  },
  READDIR({ path, subject }, session) {
    const handle = session.handles.get(subject)
    handle.left ??= session.namesIn(path)
    const names = handle.left.splice(0, NAMES_AT_ONCE)
    const entries = names.map((name) => [name, session.stat(path ? `${path}/${name}` : name)])
    return entries.length > 0 ? answer.names(entries) : answer.status(STATUS.END)
  },
}

/**
 * `script.on[type](request, usual, session)` gives an answer, a promise of one, or nothing for silence.
 * `script.limits` is the `{ read, handles }` that the server announces. `state.time` is every file's, in seconds,
 * unless `state.times` gives it one in milliseconds.
 */
class SftpSession {
  handles = new Map()
  opened = 0

  constructor(stream, state, { on = {}, limits }) {
    Object.assign(this, { stream, state, on, limits })
    let input = Buffer.alloc(0)
    stream.on('data', (chunk) => {
      input = Buffer.concat([input, chunk])
      while (input.length >= 4 && input.length >= 4 + input.readUInt32BE()) {
        const end = 4 + input.readUInt32BE()
        this.receive(input.subarray(4, end))
        input = input.subarray(end)
      }
    })
  }

  async receive(bytes) {
    const [type, id] = [TYPES[bytes[0]], bytes.readUInt32BE(1)]
    if (type === 'INIT') return this.stream.write(packet(2, [3, this.limits ? ['limits@openssh.com', '1'] : []]))
    const end = 9 + bytes.readUInt32BE(5)
    const subject = bytes.toString('latin1', 9, end)
    const request = {
      type,
      id,
      subject,
      path: (this.handles.get(subject)?.path ?? path.resolve('/home', subject)).slice(1),
    }
    if (type === 'RENAME') request.to = path.resolve('/home', bytes.toString('latin1', end + 4)).slice(1)
    if (type === 'READ') {
      Object.assign(request, { offset: Number(bytes.readBigUInt64BE(end)), length: bytes.readUInt32BE(end + 8) })
    }
    this.state.requests.push(request)
    const usual = (changes) => USUAL[type]({ ...request, ...changes }, this)
    const [kind, ...fields] = (await (this.on[type] ? this.on[type](request, usual, this) : usual())) ?? []
    if (kind && this.stream.writable) this.stream.write(packet(kind, [id, fields]))
  }

  open(request) {
    // A handle may hold any bytes.
    const id = `\xff\0${this.opened++}`
    this.handles.set(id, { path: `/${request.path}` })
    return answer.handle(id)
  }

  namesIn(folder) {
    const prefix = folder && `${folder}/`
    const beneath = Object.keys(this.state.files).filter((name) => name.startsWith(prefix))
    return [...new Set(beneath.map((name) => name.slice(prefix.length).split('/')[0]))]
  }

  stat(name) {
    const { files, times } = this.state
    const time = name in times ? Math.floor(times[name] / 1000) : (this.state.time ?? LONG_AGO)
    if (Object.hasOwn(files, name)) return { size: files[name].length, mode: MODE.FILE, time }
    return this.namesIn(name).length > 0 || this.state.folders?.includes(name)
      ? { size: 0, mode: MODE.FOLDER, time }
      : undefined
  }
}

module.exports = { LONG_AGO, MODE, STATUS, SftpSession, answer, packet }
