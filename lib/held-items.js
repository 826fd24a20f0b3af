'use strict'

/** Few, since one item that waits keeps its page. Each has a bit in a small integer. */
const PAGE = 30

/** The values of a streamed list, by their number. They come and go in stretches, so a page at a time costs least. */
class HeldItems {
  /** @type {Map<number, { values: unknown[], unreleased: number }>} */
  #pages = new Map()
  #count = 0

  /** @param {unknown[]} values The next ones. */
  add(values) {
    for (let at = 0; at < values.length; ) {
      const number = Math.floor((this.#count + at) / PAGE)
      const page = this.#pages.get(number) ?? { values: [], unreleased: (1 << PAGE) - 1 }
      const more = values.slice(at, at + PAGE - page.values.length)
      page.values.push(...more)
      this.#pages.set(number, page)
      at += more.length
    }
    this.#count += values.length
  }

  /** @param {number} item */
  get(item) {
    return this.#pages.get(Math.floor(item / PAGE))?.values[item % PAGE]
  }

  /**
   * @param {number} first
   * @param {number} end
   */
  release(first, end) {
    for (let number = Math.floor(first / PAGE); number * PAGE < end; number++) {
      const page = this.#pages.get(number)
      if (page === undefined) continue
      const from = Math.max(first - number * PAGE, 0)
      const to = Math.min(end - number * PAGE, PAGE)
      page.unreleased &= ~((1 << to) - (1 << from))
      if (page.unreleased === 0) this.#pages.delete(number)
      else for (let at = from; at < to; at++) page.values[at] = undefined
    }
  }
}

module.exports = { HeldItems }
