'use strict'

// SFTP and FTP at a distance.

const { OURS, SOCKETS } = require('../contenders/ours.js')
const { curl, lftp, openssh, rclone } = require('../contenders/peers.js')
const floors = require('./floors.js')
const { KIB, MIB, describe, sizer, sum } = require('./sizes.js')

const RCLONE_SFTP = '--inplace --sftp-disable-hashcheck --sftp-ciphers=aes128-gcm@openssh.com'
const LFTP_SFTP = 'set sftp:max-packets-in-flight 64; set sftp:size-read 64k'
const LFTP_MIRROR = 'mirror --parallel=8 --no-perms'

/** @type {(options: import('../types.js').Options) => import('../types.js').Workload[]} */
function sftpAndFtpWorkloads(options) {
  const { rtt } = options
  const { many, one } = sizer(options)
  const [small, large, tree, few] = [many(400, 16 * KIB), one(64 * MIB), many(10_000, 4 * KIB), many(128, 16 * KIB)]
  const folders = Math.max(2, Math.round(tree.length / 50))
  const partMib = Math.ceil(large[0] / SOCKETS / MIB)
  return [
    {
      id: 'sftp-small',
      title: `SFTP, ${describe(small)}`,
      protocol: 'sftp',
      folders: 1,
      sizes: small,
      floorMs: rtt * floors.sftp(1, sum(small)),
      contenders: [
        ...OURS,
        rclone('rclone, 8 sockets', `${RCLONE_SFTP} --sftp-connections=8 --transfers=64 --no-check-dest`),
        lftp('lftp, 8 sockets', `${LFTP_SFTP}; ${LFTP_MIRROR}`),
        rclone(),
      ],
      targets: [{ times: 4, of: 'best' }],
    },
    {
      id: 'sftp-large',
      title: `SFTP, ${describe(large)}`,
      protocol: 'sftp',
      sizes: large,
      floorMs: rtt * floors.sftp(0, large[0]),
      contenders: [
        ...OURS,
        rclone(
          'rclone, 8 parts',
          `${RCLONE_SFTP} --multi-thread-streams=8 --multi-thread-cutoff=1M --multi-thread-chunk-size=${partMib}M`,
        ),
        lftp('lftp, 8 parts', `${LFTP_SFTP}; pget -n 8`),
        // Larger or more reads help neither rclone nor OpenSSH on one socket, where SSH's window of 2 MiB is the limit.
        ...[rclone(), openssh(), lftp()],
      ],
      targets: [
        { times: 1.5, of: 'defaults' },
        { times: 1.5, of: 'best' },
      ],
    },
    {
      id: 'sftp-rerun',
      title: `SFTP, a rerun of ${describe(tree)} in ${folders} folders`,
      protocol: 'sftp',
      folders,
      rerun: true,
      sizes: tree,
      floorMs: rtt * floors.sftp(2, 0),
      contenders: [...OURS, rclone('rclone, 8 sockets', `${RCLONE_SFTP} --sftp-connections=8 --checkers=64`), rclone()],
      targets: [{ times: 2, of: 'best' }],
    },
    {
      id: 'ftp-small',
      title: `FTP, ${describe(few)}`,
      protocol: 'ftp',
      folders: 1,
      sizes: few,
      floorMs: rtt * floors.ftp(few),
      contenders: [
        ...OURS,
        lftp('lftp, 8 sessions', `set ftp:sync-mode off; set ftp:use-mdtm no; set ftp:use-size no; ${LFTP_MIRROR}`),
        // It opens a few more sessions than that, and hangs if it is held to 8.
        rclone('rclone, 8 transfers', '--inplace --transfers=8 --no-check-dest'),
        // It cannot fetch a folder, so it is given the list.
        curl('curl, 8 sessions', '--parallel-max 8 --parallel-immediate --ftp-method nocwd'),
        rclone(),
      ],
      targets: [{ times: 1.25, of: ['lftp, 8 sessions'] }],
    },
  ]
}

module.exports = { LFTP_MIRROR, LFTP_SFTP, RCLONE_SFTP, sftpAndFtpWorkloads }
