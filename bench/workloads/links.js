'use strict'

// Links and disks as users have them: narrow, lossy or slow.

const { CLI, LIBRARY, otherBuild, withFlags } = require('../contenders/ours.js')
const { aria2, curl, lftp, lftpCompressed, rclone, wget2 } = require('../contenders/peers.js')
const { LEVEL } = require('../report/ratios.js')
const { ARIA2_SPLIT, CURL_8, CURL_300, CURL_1024 } = require('./http.js')
const { LFTP_MIRROR, LFTP_SFTP, RCLONE_SFTP } = require('./sftp-and-ftp.js')
const { KIB, MIB, describe, sizer } = require('./sizes.js')

/** @typedef {import('../types.js').Workload} Workload */

const UNCOMPRESSED = withFlags('--no-compress')
const CURL_COMPRESSED = curl('curl --compressed', '--compressed')
const LFTP_COMPRESSED = lftpCompressed('lftp, ssh -C', `${LFTP_SFTP}; ${LFTP_MIRROR}`)

/** @type {(options: import('../types.js').Options) => Workload[]} */
function linkWorkloads(options) {
  const { many, one } = sizer(options)
  const [tables, photos, large] = [many(120, 500 * KIB), many(150, 300 * KIB), one(24 * MIB)]
  const [small, objects] = [many(1000, 16 * KIB), many(3000, 16 * KIB)]
  const other = otherBuild(options.against).slice(0, 1)
  const ours = [CLI, LIBRARY, ...other]
  /** @type {(megabits: number, loss?: number) => Pick<Workload, 'distant' | 'link' | 'rounds'>} */
  const over = (megabits, loss) => ({
    distant: true,
    link: { megabits: options.megabits ?? megabits, loss },
    rounds: loss && 5,
  })
  return [
    {
      id: 'csv-http',
      title: `HTTP/2, ${describe(tables)} of CSV`,
      ...over(50),
      protocol: 'h2',
      location: '/gzip',
      extension: 'csv',
      sizes: tables,
      contenders: [...ours, CURL_COMPRESSED, wget2(), UNCOMPRESSED, curl(), aria2()],
      targets: [
        { times: 1, of: [CURL_COMPRESSED.name, 'wget2'] },
        { times: 4, of: ['curl -Z', 'aria2'] },
      ],
    },
    {
      id: 'csv-sftp',
      title: `SFTP, ${describe(tables)} of CSV`,
      ...over(50),
      protocol: 'sftp',
      folders: 1,
      extension: 'csv',
      sizes: tables,
      contenders: [
        ...[...ours, LFTP_COMPRESSED, UNCOMPRESSED],
        lftp('lftp, 8 sockets', `${LFTP_SFTP}; ${LFTP_MIRROR}`),
        rclone('rclone, 8 sockets', `${RCLONE_SFTP} --sftp-connections=8 --transfers=8 --no-check-dest`),
      ],
      targets: [
        { times: 2.5, of: ['lftp, 8 sockets', 'rclone, 8 sockets'] },
        { times: 1.1, of: [LFTP_COMPRESSED.name] },
      ],
    },
    {
      id: 'photos',
      title: `HTTP/2, ${describe(photos)} of photos`,
      ...over(20),
      protocol: 'h2',
      sizes: photos,
      contenders: [...ours, aria2(), curl()],
      targets: [
        { times: LEVEL, of: ['aria2'], figure: 'halfMs' },
        { times: LEVEL, of: 'defaults' },
      ],
    },
    {
      id: 'lossy-large',
      title: `HTTP/2, ${describe(large)}`,
      ...over(100, 0.005),
      protocol: 'h2',
      sizes: large,
      contenders: [...ours, ARIA2_SPLIT, curl('curl')],
      targets: [{ times: LEVEL, of: [ARIA2_SPLIT.name] }],
    },
    {
      id: 'lossy-small',
      title: `HTTP/2, ${describe(small)}`,
      ...over(100, 0.005),
      protocol: 'h2',
      sizes: small,
      contenders: [...ours, CURL_1024, CURL_300, curl()],
      targets: [{ times: 2, of: 'best' }],
    },
    {
      id: 'objects',
      title: `An object store on HTTP/1.1, ${describe(objects)}`,
      distant: true,
      protocol: 'https',
      location: '/bucket',
      sockets: 256,
      sizes: objects,
      contenders: [...ours, ...[curl('curl, 256 sockets', '--parallel-max 256 --parallel-immediate'), curl()]],
      targets: [{ times: 2, of: ['curl -Z'] }],
    },
    {
      id: 'slow-disk',
      title: `HTTP, ${describe(small)} to a disk that takes 2 ms for each call`,
      protocol: 'http',
      diskMs: 2,
      sizes: small,
      contenders: [...ours, CURL_8, rclone(), rclone('rclone, 8 transfers', '--inplace --transfers=8 --http-no-head')],
      targets: [{ times: 2, of: [CURL_8.name, 'rclone'] }],
    },
  ]
}

module.exports = { linkWorkloads }
