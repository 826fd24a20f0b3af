'use strict'

const PANEL = { width: 420, left: 120, bars: 230 }
const ROW = 17

/** A panel of bars for each workload, tmpfs on the left and disk on the right. */
function drawChart(results, ours) {
  const panelHeight = (Object.keys(results[0].figures).length + 2) * ROW
  const panels = results.map(({ name, disk, figures }, index) => {
    const slowest = Math.max(...Object.values(figures).map(({ ms }) => ms))
    const bars = Object.entries(figures).map(([tool, { ms }], row) => {
      const [y, width] = [(row + 1) * ROW, Math.round((ms / slowest) * PANEL.bars)]
      return [
        `<text x="${PANEL.left - 6}" y="${y}" text-anchor="end">${tool}</text>`,
        `<rect x="${PANEL.left}" y="${y - 11}" width="${width}" height="13" fill="${tool === ours ? '#0969da' : '#afb8c1'}"/>`,
        `<text x="${PANEL.left + width + 5}" y="${y}">${(ms / 1000).toFixed(2)} s</text>`,
      ].join('')
    })
    const position = `${(index % 2) * PANEL.width} ${50 + (index >> 1) * panelHeight}`
    return `<g transform="translate(${position})"><text x="10" font-weight="bold">${name}, to ${disk}</text>\n${bars.join('\n')}</g>`
  })
  const size = `width="${2 * PANEL.width}" height="${35 + Math.ceil(results.length / 2) * panelHeight}"`
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="#1f2328">
<rect ${size} fill="#fff"/>
<text x="10" y="22" font-size="14">Wall time of the whole process, 8 connections to nginx on loopback. Shorter is better.</text>
${panels.join('\n')}
</svg>
`
}

module.exports = { drawChart }
