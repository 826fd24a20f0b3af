'use strict'

const { pooledDownload, fromUrls, toDirectory } = require('../index.js')
const { ORIGINS, gatherOrigins } = require('../lib/origins.js')
const { showUrl } = require('../lib/text.js')
const { flatten } = require('./flatten.js')
const { Inputs } = require('./inputs.js')
const { ListError } = require('./lists/entry.js')
const { endQuestions } = require('./prompt.js')
const { Reporter } = require('./reporter.js')

/** @typedef {import('./lists/entry.js').Entry} Entry */
/** @typedef {import('../index.js').Progress} Progress */

/** The shell's convention: 128 and the signal's number. */
const STATUS_AFTER = { SIGINT: 130, SIGTERM: 143 }
/** Each is kept until the end. */
const MOST_FAILURES = 1_000_000
const UNKNOWN_NAME =
  "Cannot use -J with --checksums: a file's checksum is looked up before the server names it. " +
  'Leave out -J, or give each URL a path'

/** One run of the command line. The constructor and `prepare` throw for wrong usage. */
class Download {
  #flags
  #options
  #connect
  #save
  #inputs
  #reporter
  /** @type {import('./failed-list.js').FailedList | undefined} */
  #failedList
  /** @type {import('./checksum-file.js').ChecksumFiles | undefined} */
  #checksums
  #controller = new AbortController()
  /** @type {Progress | undefined} */
  #progress
  /** @type {number | undefined} */
  #total
  #hasReadAll = false
  /** @type {Set<string>} */
  #origins = new Set()
  /** @type {Promise<unknown> | undefined} */
  #counting
  /** @type {number | undefined} */
  #signalStatus

  /**
   * @param {import('./flags.js').Flags} flags
   * @param {Awaited<ReturnType<typeof import('./options.js').optionsFrom>>} options
   */
  constructor(flags, options) {
    this.#flags = flags
    this.#options = options
    this.#connect = fromUrls(options.sources)
    this.#save = toDirectory(options.dir, options.directory)
    this.#inputs = new Inputs(flags, options)
    this.#reporter = new Reporter(flags)
  }

  async prepare() {
    const { checksums = [], failed, 'dry-run': isDryRun } = this.#flags
    for (const list of this.#inputs.lists) await list.check()
    for (const path of checksums) {
      this.#checksums ??= new (require('./checksum-file.js').ChecksumFiles)()
      await this.#checksums.read(path)
    }
    if (this.#checksums && this.#flags['server-names']) {
      for await (const batch of this.#inputs.preview()) {
        if (batch.some((entry) => this.#isNamedByServer(entry))) throw new Error(UNKNOWN_NAME)
      }
    }
    if (this.#flags.user ?? this.#options.sources.sftp.password ?? this.#flags.header ?? this.#flags.cookie) {
      for await (const batch of this.#inputs.preview())
        gatherOrigins(
          batch.filter((entry) => !entry.problem),
          this.#origins,
        )
    }
    if (failed !== undefined && !isDryRun) {
      this.#failedList = new (require('./failed-list.js').FailedList)(failed, this.#inputs.lists)
    }
  }

  /** Returns the exit status. */
  async run() {
    for (const [name, status] of Object.entries(STATUS_AFTER)) {
      // Once only, so that a second Ctrl-C ends the process at once.
      process.once(name, () => {
        this.#signalStatus = status
        this.#controller.abort(new Error('Interrupted'))
      })
    }
    const page = this.#flags.urls.find((url) => /^https?:\/\/[^?#]*\/$/i.test(url))
    if (page && !this.#flags.recursive && !this.#flags.output) {
      this.#reporter.hint(`${showUrl(page)} is saved as a page. To fetch the files that it lists, add -r`)
    }
    const error = await this.#call(Object.assign(flatten(this.#batches()), { [ORIGINS]: this.#origins }), {
      onProgress: (progress) => this.#show(progress),
      onFailed: (failure) => this.#fail(failure),
      onRemoved: (removal) => this.#reporter.removed(removal),
      ...((this.#flags.ndjson || this.#flags['dry-run']) && { onSaved: (saved) => this.#reporter.saved(saved) }),
    }).catch((/** @type {Error} */ error) => error)
    this.#inputs.close()
    await endQuestions()
    return this.#conclude(error ?? undefined)
  }

  /**
   * @param {Entry[] | AsyncIterable<Entry>} entries
   * @param {import('../index.js').Options<Entry>} options
   */
  #call(entries, options) {
    return pooledDownload(this.#connect, this.#save, entries, this.#options.max, {
      ...this.#options.run,
      signal: this.#controller.signal,
      onNoMatch: ({ item, filteredOut }) => this.#reporter.noMatch(item, filteredOut),
      ...(this.#flags.verbose && { onTrace: (line) => this.#reporter.display.print(`* ${line}`) }),
      ...options,
    })
  }

  /** @param {Error | undefined} error */
  async #conclude(error) {
    if (Reflect.get(error ?? {}, 'code') === 'ERR_SECOND_HOST' && this.#reporter.failures.length === 0)
      return this.#refuse(error)
    const {
      total = 0,
      saved = 0,
      failed = 0,
      downloaded = 0,
      unchanged = 0,
      skipped,
      leftOut,
      removed,
      deleted,
      bytes = 0,
    } = this.#progress ?? {}
    const { failures, planned, plannedBytes, unsized, uncovered, display } = this.#reporter
    const reason = error ? require('./report.js').explain(error) : ''
    const isFirstFailure = this.#flags['fail-fast'] && failures.some(({ message }) => message.startsWith(reason))
    const isComplete =
      error === undefined ||
      (this.#hasReadAll && saved + failed === total && (error instanceof AggregateError || !this.#inputs.hasFolders))
    const summary = {
      downloaded,
      unchanged,
      skipped,
      leftOut,
      ...(this.#flags['dry-run'] && { planned, plannedBytes, unsized }),
      [this.#flags['remove-source'] ? 'removed' : 'moved']: removed,
      deleted,
      uncovered: this.#checksums && uncovered,
      failures,
      bytes,
      seconds: display.seconds,
      stoppedBy: isComplete ? undefined : isFirstFailure ? 'Stopped at the first failure' : reason,
      canGoOn: this.#signalStatus !== undefined && !this.#flags['dry-run'],
    }
    try {
      await this.#reporter.conclude(summary)
    } finally {
      this.#failedList?.write(summary)
    }
    if (error instanceof ListError && total + failures.length === 0) return 2
    return this.#signalStatus ?? (isComplete && failures.length === 0 ? 0 : 1)
  }

  /**
   * For a list that is refused before its first request.
   * @param {any} error
   */
  #refuse(error) {
    const advice = require('./advice.js').adviceFor(error, '', this.#flags)
    this.#reporter.display.print(`pooled-download: ${error.reason}. ${advice}`)
    return 2
  }

  /** @returns {AsyncGenerator<Entry[]>} */
  async *#batches() {
    /** @type {Entry[]} */
    const folders = []
    for await (const batch of this.#inputs.batches()) {
      /** @param {Entry} entry */
      const isUsable = (entry) =>
        this.#checksums && entry.recursive && !entry.problem ? !folders.push(entry) : this.#admit(entry)
      const usable = this.#checksums || batch.some((entry) => entry.problem) ? batch.filter(isUsable) : batch
      yield usable
      // A long stretch of bad lines must not keep Ctrl-C waiting.
      if (usable.length < batch.length) await new Promise(setImmediate)
      if (this.#controller.signal.aborted) return
    }
    if (folders.length > 0) yield (await this.#filesIn(folders)).filter((entry) => this.#admit(entry))
    this.#hasReadAll = true
  }

  /**
   * A file needs its checksum before it is fetched, so with --checksums a dry run lists the folders first.
   * @param {Entry[]} folders
   */
  async #filesIn(folders) {
    /** @type {Entry[]} */
    const files = []
    /**
     * An item's size is checked, and a listed one may be that of an unfinished upload.
     * @param {{ item: Entry }} result
     */
    const keep = ({ item }) => files.push(Object.assign({ ...item }, { size: undefined }))
    await this.#call(folders, {
      dryRun: true,
      removeSource: false,
      moveSourceTo: undefined,
      stopOnError: false,
      onSaved: keep,
      onFailed: (failure) => (failure.item.recursive ? this.#fail(failure) : keep(failure)),
    }).catch((error) => {
      if (!(error instanceof AggregateError)) throw error
    })
    return files
  }

  /**
   * Whether the entry goes to the library.
   * @param {Entry} entry
   */
  #admit(entry) {
    // A pipe's entries cannot be seen before the run.
    if (this.#checksums && this.#isNamedByServer(entry)) entry.problem = UNKNOWN_NAME
    if (entry.problem === undefined && this.#checksums?.cover(entry) === false) this.#reporter.notCovered(entry)
    if (entry.problem === undefined) return true
    this.#reporter.failed(entry, { code: 'ERR_INVALID_ITEM', message: entry.problem })
    if (this.#flags['fail-fast']) throw new Error(entry.problem)
    if (this.#reporter.failures.length > MOST_FAILURES) throw new Error(`More than ${MOST_FAILURES} lines failed`)
    return false
  }

  /** @param {Entry} entry */
  #isNamedByServer({ url, path, problem }) {
    return this.#flags['server-names'] && path === undefined && problem === undefined && /^http/i.test(url)
  }

  /** @param {import('../index.js').ItemFailure<Entry>} failure */
  #fail({ item, path, cause }) {
    const entry = { ...item }
    // With -J, the name is the server's to give on the next try too.
    if (!this.#flags['server-names']) entry.path = path ?? item.path
    // A retry with the same flags must not take a file from a folder for a folder.
    if (this.#flags.recursive) entry.recursive ??= false
    this.#reporter.failed(entry, cause)
  }

  /** @param {Progress} progress */
  #show(progress) {
    this.#progress = progress
    const { display, failures } = this.#reporter
    if (this.#flags.quiet || this.#flags.json || !display.isDue(progress)) return
    if (this.#hasReadAll) this.#total = progress.total
    else this.#counting ??= this.#count().catch(() => {})
    const { hasFolders } = this.#inputs
    display.update(progress, hasFolders ? progress.total : this.#total, hasFolders, failures.length)
  }

  async #count() {
    this.#total = await this.#inputs.count()
  }
}

module.exports = { Download }
