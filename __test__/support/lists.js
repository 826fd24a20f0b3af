'use strict'

const { parseList } = require('../../cli/lists/parse.js')

function* cut(bytes, nextSize) {
  for (let at = 0, size = nextSize(); at < bytes.length; at += size, size = nextSize()) {
    yield bytes.subarray(at, at + size)
  }
}

/** The entries of a list, which is text, bytes or an iterator of chunks. */
async function parse(contents, { name = 'list', nextSize = () => Infinity } = {}) {
  const entries = []
  for await (const batch of parseList(name, contents.next ? contents : cut(Buffer.from(contents), nextSize))) {
    entries.push(...batch)
  }
  return entries
}

/** Entries without where they came from. */
const summarize = (entries) => entries.map(({ list: _list, line: _line, ...entry }) => entry)

module.exports = { parse, summarize }
