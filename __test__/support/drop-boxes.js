'use strict'

// An FTP and an SFTP server behind one face, for what both have to do.

const { ftp, sftp } = require('../..')
const { serveFtp } = require('./ftp-server.js')
const { STATUS, answer } = require('./sftp-session.js')
const { TRUSTING, serveSftp } = require('./ssh-server.js')

/**
 * Each serves `files`, and gives its state with `connect` and `opens()`. In `script`:
 * - `isMailbox` removes a file as soon as it is opened.
 * - `onRead(name)` is called in the middle of a transfer.
 * - `admits` is how many files may be open at once, and `refusal` the protocol's answer to one more.
 */
const DROP_BOXES = {
  async FTP(t, files, { isMailbox, onRead, admits = Infinity, refusal, ...script } = {}) {
    let open = 0
    const RETR = (session, argument) =>
      session.withFile(argument, (first) => {
        if (open >= admits) return session.say(refusal)
        const [name, offset] = [session.pathOf(argument), session.takeOffset()]
        const half = Math.max(offset, first.length >> 1)
        open++
        if (isMailbox) delete server.files[name]
        session.send(async (socket) => {
          socket.write(first.subarray(offset, half))
          await onRead?.(name)
          open--
          socket.write(Buffer.from(server.files[name] ?? first, 'latin1').subarray(half))
        })
      })
    const server = await serveFtp(t, { ...files }, { ...script, on: { RETR, ...script.on } })
    return Object.assign(server, { connect: ftp, opens: () => server.sent('RETR').length })
  },

  async SFTP(t, files, { isMailbox, onRead, admits = Infinity, refusal } = {}) {
    const taken = {}
    const OPEN = ({ path }, usual) => {
      if ([...server.sessions].reduce((sum, { handles }) => sum + handles.size, 0) >= admits)
        return answer.status(refusal)
      const reply = usual()
      if (isMailbox && path in server.files) {
        taken[path] = server.files[path]
        delete server.files[path]
      }
      return reply
    }
    const READ = async ({ path, offset, length }) => {
      const bytes = (taken[path] ?? server.files[path]).slice(offset, offset + length)
      if (offset === 0) await onRead?.(path)
      return bytes.length > 0 ? answer.data(bytes) : answer.status(STATUS.END)
    }
    const server = await serveSftp(t, files, { on: { OPEN, READ } })
    const connect = (options) => sftp({ ...TRUSTING, ...options })
    return Object.assign(server, { connect, opens: () => server.sent('OPEN').length })
  },
}

module.exports = { DROP_BOXES }
