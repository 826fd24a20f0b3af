'use strict'

// Replays the system calls of a run, as `strace -f -y` shows them, on a disk that keeps only what has been flushed.
// A call counts for us once it has returned, and against us as soon as it begins.

const path = require('node:path')

const CALLS =
  'openat,?openat2,?mkdir,mkdirat,write,pwrite64,fsync,syncfs,linkat,?renameat,renameat2,?epoll_wait,epoll_pwait'
const STRACE_ARGUMENTS = ['-y', '-s', '400', '-e', `trace=${CALLS}`]

/** Each call twice, as it begins and as it returns. */
function* stepsOf(trace) {
  const unfinished = new Map()
  for (const line of trace.split('\n')) {
    const [, thread, name, rest] = /^(\d+) +(?:(\w+)\(|<\.\.\. \w+ resumed>)(.*)/.exec(line) ?? []
    if (name) {
      const descriptors = [...rest.matchAll(/(\w+)<([^>]*)>/g)].map(([, number, path]) => ({ number, path }))
      const texts = [...rest.matchAll(/"((?:[^"\\]|\\.)*)"/g)].map(([, text]) => text)
      unfinished.set(thread, { thread, name, rest, descriptors, texts })
      yield { call: unfinished.get(thread) }
    }
    const result = / = (\d+)(?:<([^>]*)>.*)?$/.exec(rest ?? '')
    if (result) yield { call: unfinished.get(thread), result: Number(result[1]), opened: result[2] }
  }
}

function covers(pieces, start, end) {
  const sorted = pieces.toSorted((a, b) => a.start - b.start)
  return sorted.reduce((reach, piece) => (piece.start <= reach ? Math.max(reach, piece.end) : reach), start) >= end
}

/**
 * What a power cut could have broken at any moment. `sizes` gives each file's length by its whole path, and the
 * run writes `saved PATH` when it reports one. `counts` tells how many claims were checked.
 */
function replay(trace, sizes) {
  const [faults, counts] = [new Set(), { names: 0, reports: 0, records: 0, flushes: 0 }]
  const [byDescriptor, byPath, pollers, flushers] = [new Map(), new Map(), new Set(), new Set()]
  // Each change lists the files and folders whose flushes it still needs.
  const changes = []
  const change = (facts, ...needs) => changes.push({ ...facts, needs: new Set(needs) })
  const flushed = (file) => changes.filter((each) => each.file === file && each.needs.size === 0)
  const isDurable = (name) =>
    name === '/' ||
    (changes.every((each) => each.name !== name || each.needs.size === 0) && isDurable(path.dirname(name)))

  for (const { call, result, opened } of stepsOf(trace)) {
    const { name, descriptors, texts } = call
    const [first] = descriptors
    const hasReturned = result !== undefined
    if (name.startsWith('openat') && hasReturned) {
      if (!byPath.has(opened) || /O_TMPFILE|O_EXCL/.test(call.rest)) byPath.set(opened, {})
      byDescriptor.set(String(result), byPath.get(opened))
    } else if (name.startsWith('mkdir') && hasReturned) {
      const made = path.resolve(first?.path ?? '/', texts[0])
      change({ name: made }, path.dirname(made))
    } else if (name === 'pwrite64' && hasReturned) {
      const [file, start] = [
        byDescriptor.get(first.number),
        Number(/, (\d+)(\) += \d+| <unfinished \.\.\.>)$/.exec(call.rest)[1]),
      ]
      change({ file, start, end: start + result }, file)
    } else if (name.startsWith('epoll')) {
      pollers.add(call.thread)
    } else if (name === 'fsync' || name === 'syncfs') {
      call.changes ??= [...changes]
      if (!hasReturned) continue
      counts.flushes++
      flushers.add(call.thread)
      for (const { needs } of call.changes) {
        if (name === 'syncfs') needs.clear()
        needs.delete(first.path)
        needs.delete(byDescriptor.get(first.number))
      }
    } else if (name === 'linkat' || name.startsWith('renameat')) {
      const linked = name === 'linkat' && (/^\/proc\/self\/fd\/(\d+)/.exec(texts[0])?.[1] ?? first.number)
      const file = linked ? byDescriptor.get(linked) : byPath.get(path.join(first.path, texts[0]))
      const to = path.join(descriptors[1].path, texts[1])
      if (hasReturned) {
        byPath.set(to, file)
        change({ name: to }, descriptors[1].path, file)
      } else if (to in sizes) {
        counts.names++
        if (!covers(flushed(file), 0, sizes[to])) faults.add('a file had its name before its bytes were flushed')
      }
    } else if (name === 'write' && !hasReturned && texts[0]?.startsWith('saved ')) {
      counts.reports++
      if (!isDurable(texts[0].slice('saved '.length))) faults.add('a file was reported before its name was flushed')
    } else if (name === 'write' && !hasReturned && first.path.endsWith('.resume')) {
      counts.records++
      const pieces = flushed(byPath.get(first.path.replace(/resume$/, 'part')))
      const ranges = texts[0].split('\\n')[6].split(' ')
      if (!ranges.every((range) => covers(pieces, ...range.split('-').map(Number))))
        faults.add('a record claimed bytes that were not flushed')
    }
  }
  if ([...flushers].some((thread) => pollers.has(thread))) faults.add('a thread that serves sockets waited for a flush')
  return { faults: [...faults].sort(), counts }
}

module.exports = { STRACE_ARGUMENTS, replay }
