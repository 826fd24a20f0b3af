'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const pooledDownload = require('../../..')
const { assertFolder, filesIn, range, rejectionOf, sleep } = require('../util.js')
const { AWKWARD } = require('./files.js')
const { LATER, statuses } = require('./site.js')

const TREE = {
  'a.csv': 'a',
  'b.txt': 'b',
  '.hidden': 'h',
  'sub/c.csv': 'c',
  'sub/-x [y] z/d.csv': 'd',
  'old/e.csv': 'e',
}

const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, bytes]) => [`${folder}/${name}`, bytes]))
const all = (files, status) => Object.fromEntries(Object.keys(files).map((name) => [name, status]))

const folderTests = {
  async 'a folder stands for the files beneath it'(makeSite) {
    const files = { ...TREE, ...under('awkward', AWKWARD) }
    const { download, url, root, out } = await makeSite({ ...under('top', files), outside: 'no' })
    fs.mkdirSync(path.join(root, 'top', 'empty'))
    await download([{ url: url('top/'), recursive: true }])
    assertFolder(out, files)
  },

  async "the user's own save gets each file's path and size"(makeSite) {
    const { connect, url } = await makeSite(TREE)
    const saved = {}
    const save = (contents, item) => {
      saved[item.path] = [String(contents), item.size]
    }
    await pooledDownload(connect(), save, [{ url: url(''), recursive: true }], 4)
    assert.deepEqual(saved, Object.fromEntries(Object.entries(TREE).map(([name, text]) => [name, [text, 1]])))
  },

  async 'a name with byte 255 arrives'(makeSite) {
    const { connect, url, root } = await makeSite({})
    const file = Buffer.concat([Buffer.from(`${root}/a`), Buffer.from([255, 251, 120, 255])])
    fs.writeFileSync(file, 'found')
    const saved = []
    await pooledDownload(connect(), (contents) => saved.push(`${contents}`), [{ url: url(''), recursive: true }], 1, {
      stillFor: 0,
    })
    assert.deepEqual(saved, ['found'])
  },

  async 'a file that is being uploaded is saved whole'(makeSite) {
    const { download, url, root, out } = await makeSite({ old: 'old' })
    const append = () => fs.appendFileSync(path.join(root, 'new'), '.')
    append()
    const uploaded = (async () => {
      for (const _ of range(5)) await sleep(100).then(append)
    })()
    await Promise.all([uploaded, download([{ url: url(''), recursive: true }], { stillFor: 700 })])
    assertFolder(out, { old: 'old', new: '......' })
  },

  async 'include and exclude choose among them'(makeSite) {
    const { download, url, out } = await makeSite(TREE)
    await download([{ url: url(''), recursive: true, include: ['*.csv'], exclude: ['old/**'] }])
    assert.deepEqual(filesIn(out), ['a.csv', 'sub/-x [y] z/d.csv', 'sub/c.csv'])
  },

  async 'links to files and folders are followed'(makeSite) {
    const { download, url, root, out } = await makeSite({ 'top/a': 'a', 'elsewhere/b': 'longer than its link' })
    fs.symlinkSync('../elsewhere/b', path.join(root, 'top', 'file'))
    fs.symlinkSync('../elsewhere', path.join(root, 'top', 'folder'))
    await download([{ url: url('top/'), recursive: true }])
    assertFolder(out, { a: 'a', file: 'longer than its link', 'folder/b': 'longer than its link' })
  },

  async 'link loops end'(makeSite) {
    const { download, url, root, out } = await makeSite({ 'top/a': 'a', 'top/sub/b': 'b' })
    fs.symlinkSync('.', path.join(root, 'top', 'self'))
    fs.symlinkSync('..', path.join(root, 'top', 'sub', 'up'))
    await download([{ url: url('top/'), recursive: true }])
    assertFolder(out, { a: 'a', 'sub/b': 'b' })
  },

  async 'an unreadable folder is a failure, and the rest arrives'(makeSite) {
    const { download, url, root, out } = await makeSite({ a: 'a', 'shut/b': 'b', 'blind/c': 'c', 'glass/d': 'd' })
    const modes = { blind: 0o111, glass: 0o444, shut: 0 }
    for (const [name, mode] of Object.entries(modes)) fs.chmodSync(path.join(root, name), mode)
    const { errors } = await rejectionOf(download([{ url: url(''), recursive: true }], { stopOnError: false })).finally(
      () => {
        for (const name of Object.keys(modes)) fs.chmodSync(path.join(root, name), 0o755)
      },
    )
    assert.deepEqual(errors.map(({ cause }) => path.basename(cause.url)).sort(), ['blind', 'glass', 'shut'])
    assertFolder(out, { a: 'a' })
  },

  async 'a tree that repeats its names is no loop'(makeSite) {
    const files = { '00/00/00/00/00/00/a': 'a' }
    const { download, url, out } = await makeSite(files)
    await download([{ url: url(''), recursive: true }])
    assertFolder(out, files)
  },

  async 'a URL with a fragment or a query is refused, and not taken for another file'(makeSite) {
    const { download, url, out } = await makeSite({ a: 'a' })
    for (const rest of ['#b', '?b']) await assert.rejects(download([url('a') + rest]), { code: 'ERR_INVALID_ITEM' })
    assertFolder(out, {})
  },

  async 'a missing folder is a failure'(makeSite, { missing }) {
    const { download, url, out } = await makeSite({ a: 'a' })
    await assert.rejects(download([{ url: url('gone/'), recursive: true }]), { code: missing.code })
    assertFolder(out, {})
  },

  async 'a rerun of a folder fetches what is new or changed, and deletes nothing'(makeSite) {
    const { download, url, root, out, put } = await makeSite(TREE)
    const mirror = async () => statuses(await download([{ url: url(''), recursive: true }], { existing: 'overwrite' }))
    assert.deepEqual(await mirror(), all(TREE, 'downloaded'))
    assert.deepEqual(await mirror(), all(TREE, 'unchanged'))
    const news = { 'sub/c.csv': 'C', 'new/f': 'f' }
    for (const [name, text] of Object.entries(news)) put(name, text, LATER)
    fs.rmSync(path.join(root, 'b.txt'))
    const { 'b.txt': _, ...kept } = TREE
    assert.deepEqual(await mirror(), { ...all(kept, 'unchanged'), ...all(news, 'downloaded') })
    assertFolder(out, { ...TREE, ...news })
  },
}

module.exports = { folderTests }
