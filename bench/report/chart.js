'use strict'

const { seconds, workOf } = require('./markdown.js')
const { finished, medianOf } = require('./ratios.js')

/** @typedef {import('../types.js').Row} Row */

const PANEL = { width: 460, left: 185, bars: 195 }
const LINE = 17
const KINDS = {
  ours: { colour: '#0969da', label: 'pooled-download' },
  tuned: { colour: '#6e7781', label: 'a peer, tuned within 8 sockets' },
  default: { colour: '#c4ccd4', label: 'a peer as it comes' },
}
const FLOOR_STYLE = 'stroke="#cf222e" stroke-dasharray="3 2"'

/** @type {(x: number, y: number, words: string, style?: string) => string} */
const text = (x, y, words, style = '') =>
  `<text x="${x}" y="${y}"${style && ` ${style}`}>${words.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`

/** @type {(x: number, y: number, width: number, colour: string) => string} */
const bar = (x, y, width, colour) => `<rect x="${x}" y="${y - 11}" width="${width}" height="13" fill="${colour}"/>`

/**
 * Ours, then the peers from the fastest.
 * @param {Row} row
 */
function barsOf({ outcomes, socketLimit }) {
  const bars = outcomes.flatMap((outcome) => {
    const { name, kind, failure, cutOffMs } = outcome
    if (kind === 'against' || failure) return []
    const sockets = finished(outcome) ? Math.round(medianOf(outcome, 'sockets')) : 0
    const ms = cutOffMs ?? medianOf(outcome, 'ms')
    const note = sockets > socketLimit ? ` (${sockets} sockets)` : ''
    return { name: name + note, kind, ms, label: `${cutOffMs ? 'over ' : ''}${seconds(ms)} s` }
  })
  const peers = bars.filter(({ kind }) => kind !== 'ours').sort((a, b) => a.ms - b.ms)
  return [...bars.filter(({ kind }) => kind === 'ours'), ...peers]
}

/** @type {(row: Row, x: number, y: number) => string} */
function drawPanel(row, x, y) {
  const bars = barsOf(row)
  const slowest = Math.max(...bars.map(({ ms }) => ms))
  /** @param {number} ms */
  const widthOf = (ms) => Math.round((ms / slowest) * PANEL.bars)
  const lines = bars.map(({ name, kind, ms, label }, index) => {
    const line = (index + 1) * LINE
    return [
      text(PANEL.left - 6, line, name, 'text-anchor="end"'),
      bar(PANEL.left, line, widthOf(ms), KINDS[kind].colour),
      text(PANEL.left + widthOf(ms) + 5, line, label),
    ].join('')
  })
  if (row.floorMs)
    lines.push(`<path d="M${PANEL.left + widthOf(row.floorMs)} 4v${bars.length * LINE}" ${FLOOR_STYLE}/>`)
  return `<g transform="translate(${x} ${y})">${text(10, 0, workOf(row), 'font-weight="bold"')}\n${lines.join('\n')}</g>`
}

/** @param {number} y */
function drawLegend(y) {
  const keys = Object.values(KINDS).map(
    ({ colour, label }, index) => bar(10 + 220 * index, y, 13, colour) + text(28 + 220 * index, y, label),
  )
  return `${keys.join('')}<path d="M676 ${y - 11}v13" ${FLOOR_STYLE}/>${text(684, y, 'the floor that round trips set')}`
}

/**
 * A panel of bars for each workload that has a peer and a target: first those at a distance, then those on loopback.
 * @param {import('../types.js').Results} results
 */
function drawChart({ rows, options, machine }) {
  const charted = rows.filter((row) => row.targets.length > 0 && barsOf(row).some(({ kind }) => kind !== 'ours'))
  const sections = {
    [`At a round trip of ${options.rtt} ms`]: charted.filter(({ distant }) => distant),
    'On loopback': charted.filter(({ distant }) => !distant),
  }
  const parts = [text(10, 20, `Wall time of the whole process; shorter is better. ${machine}.`), drawLegend(42)]
  let y = 78
  for (const [heading, panels] of Object.entries(sections)) {
    if (panels.length === 0) continue
    parts.push(text(10, y, heading, 'font-size="16" font-weight="bold"'))
    y += 26
    for (let index = 0; index < panels.length; index += 2) {
      const pair = panels.slice(index, index + 2)
      parts.push(...pair.map((row, column) => drawPanel(row, column * PANEL.width, y)))
      y += (Math.max(...pair.map((row) => barsOf(row).length)) + 2) * LINE
    }
  }
  const size = `width="${2 * PANEL.width}" height="${y - LINE}"`
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="#1f2328">
<rect ${size} fill="#fff"/>
${parts.join('\n')}
</svg>
`
}

module.exports = { drawChart }
