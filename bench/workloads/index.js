'use strict'

const { folderWorkloads } = require('./folders.js')
const { httpWorkloads } = require('./http.js')
const { linkWorkloads } = require('./links.js')
const { extraWorkloads, loopbackWorkloads, memoryWorkloads } = require('./loopback.js')
const { refusalWorkloads } = require('./refusals.js')
const { sftpAndFtpWorkloads } = require('./sftp-and-ftp.js')

/** @type {Record<string, (options: import('../types.js').Options) => import('../types.js').Workload[]>} */
const PARTS = {
  links: linkWorkloads,
  distance: (options) =>
    [...httpWorkloads(options), ...sftpAndFtpWorkloads(options)].map((workload) => ({ ...workload, distant: true })),
  folders: folderWorkloads,
  loopback: loopbackWorkloads,
  refusals: refusalWorkloads,
  extra: extraWorkloads,
  memory: memoryWorkloads,
}

/**
 * The workloads and contenders that the options leave.
 * @param {string[]} parts
 * @param {import('../types.js').Options} options
 */
function selectWorkloads(parts, options) {
  const { only = '', tools } = options
  return parts
    .flatMap((part) => PARTS[part]?.(options) ?? [])
    .filter(({ id, title }) => `${id} ${title}`.toLowerCase().includes(only.toLowerCase()))
    .map((workload) => ({
      ...workload,
      contenders: workload.contenders.filter(({ tool }) => tools?.includes(tool) ?? true),
    }))
    .filter(({ contenders }) => contenders.length > 0)
}

module.exports = { selectWorkloads }
