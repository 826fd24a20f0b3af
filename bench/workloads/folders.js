'use strict'

// Trees of index pages, and an inbox, at a distance.

const { CLI, LIBRARY } = require('../contenders/ours.js')
const { lftp, rclone, rcloneMove } = require('../contenders/peers.js')
const { KIB, describe, sizer } = require('./sizes.js')

/** @typedef {import('../types.js').Workload} Workload */

const RCLONE_64 = rclone('rclone, 64 transfers', '--transfers=64 --checkers=64 --http-no-head')

/** @type {(options: import('../types.js').Options) => Workload[]} */
function folderWorkloads(options) {
  const { many } = sizer(options)
  const [tree, inbox] = [many(1500, 4 * KIB), many(400, 16 * KIB)]
  const folders = Math.max(2, Math.round(tree.length / 50))
  const pages = /** @type {const} */ ({ distant: true, protocol: 'h2', sockets: 64, sizes: tree, folders })
  return [
    {
      id: 'index',
      title: `Index pages on HTTP/2, ${describe(tree)} in ${folders} folders`,
      ...pages,
      contenders: [CLI, LIBRARY, RCLONE_64, rclone(), lftp()],
      targets: [
        { times: 8, of: 'defaults' },
        { times: 1.5, of: [RCLONE_64.name] },
      ],
    },
    {
      id: 'index-rerun',
      title: `Index pages on HTTP/2, a rerun of ${describe(tree)} in ${folders} folders`,
      ...pages,
      rerun: true,
      contenders: [CLI, LIBRARY, lftp(), rclone()],
      targets: [{ times: 2, of: 'defaults' }],
    },
    {
      id: 'inbox',
      title: `SFTP, emptying an inbox of ${describe(inbox)}`,
      distant: true,
      protocol: 'sftp',
      sizes: inbox,
      folders: 1,
      isEmptied: true,
      contenders: [{ ...CLI, command: (job) => [...CLI.command(job), '--remove-source'] }, rcloneMove()],
      targets: [{ times: 1, of: 'defaults' }],
    },
  ]
}

module.exports = { folderWorkloads }
