import type * as ftpTypes from './types/ftp.js'
import type * as httpTypes from './types/http.js'
import type * as sftpTypes from './types/sftp.js'

/**
 * Downloads and saves every item of `list` over a pool of at most `max` connections, and closes them all.
 *
 * Rejects with an `Error` whose message is `Connection Failed` if no connection can be opened,
 * and otherwise with the first value that a callback throws.
 *
 * @param connect Opens one connection. The first refusal ends the opening.
 * @param save Stores what `download` gave for an item. It is awaited.
 * @param list Any iterable but a string, or an async iterable.
 * @param max A positive integer, or `Infinity`.
 *
 * @example
 * await pooledDownload(http(), toDirectory('out'), urls, 8)
 */
declare function pooledDownload<Item extends pooledDownload.FileItem>(
  connect: pooledDownload.Connect<Item, pooledDownload.FileContents>,
  save: pooledDownload.DirectorySave,
  list: pooledDownload.List<Item>,
  max: number,
  options?: pooledDownload.Options<
    pooledDownload.WithFound<Item>,
    pooledDownload.FileResult<pooledDownload.WithFound<Item>>
  >,
): Promise<void>
declare function pooledDownload<Item extends pooledDownload.FileItem, Contents>(
  connect: pooledDownload.BuiltInConnect<Contents>,
  save: pooledDownload.Save<pooledDownload.WithFound<Item>, Contents>,
  list: pooledDownload.List<Item>,
  max: number,
  options?: pooledDownload.Options<pooledDownload.WithFound<Item>>,
): Promise<void>
declare function pooledDownload<Item, Contents>(
  connect: pooledDownload.Connect<Item, Contents>,
  save: pooledDownload.Save<Item, Awaited<Contents>>,
  list: pooledDownload.List<Item>,
  max: number,
  options?: pooledDownload.Options<Item>,
): Promise<void>

/** Node's `Buffer` where its types are installed. */
type NodeBuffer = typeof globalThis extends { Buffer: { alloc(size: number): infer B } } ? B : Uint8Array

// @ts-ignore: it is an error only where the types of Node are not installed
type NodeReadable = import('stream').Readable

declare const directory: unique symbol

/** `await using`, where the compiler knows of it. */
type Disposal = typeof Symbol extends { asyncDispose: infer Key extends symbol }
  ? Record<Key, () => Promise<void>>
  : object

declare namespace pooledDownload {
  export { pooledDownload }

  export interface Connection<Item, Contents> {
    /** Fetches one item. It is not called again until it has settled, nor, after a stream, until that is saved. */
    download: (item: Item) => Contents | PromiseLike<Contents>
    /** Called exactly once, and awaited. */
    close: () => unknown
    /** Asked after a failed download, and before it is used again after being idle. Without it, a failure replaces it. */
    isUsable?: (() => boolean | PromiseLike<boolean>) | undefined
  }

  export type List<Item> = (Iterable<Item> | AsyncIterable<Item>) & object

  /** Connections that many calls share. Nothing opens before the first request. */
  export function createPool<Item, Contents>(
    connect: Connect<Item, Contents>,
    max: number,
    options?: PoolOptions<Item>,
  ): Pool<Item, Awaited<Contents>>

  export interface Pool<Item, Contents> extends Disposal {
    /** Gives one file. A stream keeps its connection until it has ended or been destroyed. */
    download: (item: Item, options?: CallOptions<Item>) => Promise<Contents>
    /** Downloads and saves a list, and resolves with its final counts. */
    run: {
      <Own extends Item>(
        save: DirectorySave,
        list: List<Own>,
        options?: CallOptions<WithFound<Own>, FileResult<WithFound<Own>>>,
      ): Promise<Progress<WithFound<Own>>>
      <Own extends Item>(
        save: Save<WithFound<Own>, Contents>,
        list: List<Own>,
        options?: CallOptions<WithFound<Own>>,
      ): Promise<Progress<WithFound<Own>>>
    }
    /** Gives the files of a list, or with `save` what `onSaved` gets. Leaving the loop ends the run. */
    iterate: {
      <Own extends Item>(
        list: List<Own>,
        options: IterateOptions<WithFound<Own>, Contents> & { save: DirectorySave },
      ): AsyncGenerator<FileResult<WithFound<Own>>, void, undefined>
      <Own extends Item>(
        list: List<Own>,
        options: IterateOptions<WithFound<Own>, Contents> & { save: Save<WithFound<Own>, Contents> },
      ): AsyncGenerator<ItemResult<WithFound<Own>>, void, undefined>
      <Own extends Item>(
        list: List<Own>,
        options?: IterateOptions<WithFound<Own>, Contents>,
      ): AsyncGenerator<{ item: WithFound<Own>; contents: Contents }, void, undefined>
    }
    /** Gives the files beneath a folder, with their sizes and times, and fetches none. It needs a built-in source. */
    list: (
      folder: string | URL | FileDescription,
      options?: CallOptions<FoundFile | FileDescription>,
    ) => AsyncGenerator<FoundFile, void, undefined>
    /** Refuses new requests, finishes those that it has, and closes every connection. */
    close: () => Promise<void>
  }

  export interface PoolOptions<Item = unknown> extends Options<Item> {
    /** How long a connection may be idle before it is closed, in milliseconds. Default: 30,000. */
    idleTimeout?: number | undefined
  }

  export interface IterateOptions<Item = unknown, Contents = unknown> extends CallOptions<Item> {
    /** Gives the files in list order. Default: `false`, as they arrive. */
    ordered?: boolean | undefined
    /** Saves each file first. */
    save?: Save<Item, Contents> | undefined
  }

  export type Connect<Item, Contents> = () => Connection<Item, Contents> | PromiseLike<Connection<Item, Contents>>

  export type Save<Item, Contents> = (contents: Contents, item: Item) => unknown

  export interface Options<Item = unknown, Result = ItemResult<Item>> extends CallOptions<Item, Result> {
    /** How long a server that is down or busy is waited for, in milliseconds. Default: 120,000. */
    giveUpAfter?: number | undefined
    /**
     * The most sockets to one server. On HTTP/2 and SFTP, many connections share each. `'auto'` is 8, or up to 256 for
     * an object store. Default: `max`.
     */
    maxSockets?: number | 'auto' | undefined
    /** The most requests to one server in a second. With your own `connect`, each download is one. */
    requestsPerSecond?: number | undefined
    /** The most bytes that a built-in source receives in a second, over all servers and calls. */
    bytesPerSecond?: number | undefined
  }

  /** Those options that each call on a pool may have of its own. */
  export interface CallOptions<Item = unknown, Result = ItemResult<Item>> {
    /** Stops the run and closes its connections at once. The call rejects with `signal.reason`. */
    signal?: AbortSignal | undefined
    /** Bounds each `connect`, `download` and `close`, in milliseconds. None by default. */
    timeout?: number | undefined
    /** How often a failed download, or the first `connect`, is tried again. Default: 0. */
    retries?: number | undefined
    /** Asked before each retry of a download. */
    shouldRetry?: ((error: unknown, item: Item) => boolean | PromiseLike<boolean>) | undefined
    /** With `false`, the other files are finished, and the rejection is an `AggregateError`. Default: `true`. */
    stopOnError?: boolean | undefined
    /** With `'fastest'`, any free connection takes the next file. Default: `'even'`. */
    distribution?: 'even' | 'fastest' | undefined
    /** Whether idle connections fetch parts of a large file on its way to `toDirectory()`. Default: `true`. */
    split?: boolean | undefined
    /** How long a fresh file on FTP or SFTP must keep its size and time before it is saved, in milliseconds. Default: 5,000. */
    stillFor?: number | undefined
    /** Reads each FTP or SFTP file to its end and accepts what came, whatever its size was. Default: `false`. */
    ignoreSize?: boolean | undefined
    /** A file of more bytes fails with `ERR_TOO_LARGE`. It needs a built-in source or `toDirectory()`. */
    maxFileSize?: number | undefined
    /** Fetches and writes nothing. `onSaved` tells what would be fetched, as `'planned'`. It needs a built-in source or `toDirectory()`. */
    dryRun?: boolean | undefined
    /** Removes each FTP or SFTP file from its server once it is safely saved. Default: `false`. */
    removeSource?: boolean | undefined
    /** The same, but moves it to this folder on the server. A relative path starts from the listed folder. */
    moveSourceTo?: string | undefined
    /** Deletes the unedited files in the directory that came from a listed folder and are no longer in it. Default: `false`. */
    delete?: boolean | undefined
    /** Called for each file that one of those three has taken away, or in a dry run would. */
    onRemoved?: ((removal: Removal) => unknown) | undefined
    /** Called for a folder of the list in which no file was chosen, with how many entries its filters left out. */
    onNoMatch?: ((news: { item: FileDescription; filteredOut: number }) => unknown) | undefined
    /** Called at most ten times a second, and once more at the end. */
    onProgress?: ((progress: Progress<Item>) => unknown) | undefined
    /** Called as soon as a file is saved, or found to be there already. */
    onSaved?: ((result: Result) => unknown) | undefined
    /** Called as soon as a file has failed for good. */
    onFailed?: ((failure: ItemFailure<Item>) => unknown) | undefined
    /** Gets a line for each request, limit learnt and wait. The wording may change, and has no secrets. */
    onTrace?: ((line: string) => unknown) | undefined
  }

  export interface Removal {
    /** `'removed'` and `'moved'` are on the server, and `'deleted'` is in the directory. */
    action: 'removed' | 'moved' | 'deleted'
    url: string
    /** That of the copy. */
    path: string | undefined
    /** Its new path on the server, unless this is a dry run. */
    movedTo: string | undefined
  }

  export interface Progress<Item = unknown> {
    /** The length of the list. For an async iterable or a folder, the items known so far. */
    total: number
    saved: number
    failed: number
    /** The connections in service. */
    connections: number
    /** Up to 16 files that are under way, the oldest first. */
    active: ActiveFile<Item>[]
    /** With `toDirectory()`: those of `saved` that were written, and those that were there already. */
    downloaded?: number
    unchanged?: number
    /** With `existing: 'skip'`: those of `saved` whose name was taken, and that were not compared. */
    skipped?: number
    /** With `removeSource` or `moveSourceTo`: the sources that have gone. With `delete`: the files that have. */
    removed?: number
    deleted?: number
    /** Present if folders had entries that are no files: dead links, loops, pipes. `onTrace` names each. */
    leftOut?: number
    /** The bytes received by a built-in source, or else given to `toDirectory()`. Absent if neither is in use. */
    bytes?: number
    /** With a built-in source: the bytes that the transfers under way have yet to receive, where the server said. */
    bytesLeft?: number
    /** Present while a server is being waited for. `server` is absent with your own `connect`. */
    waiting?: { server?: string; reason: 'busy' | 'down' | 'retry-after'; ms: number }
  }

  export interface ActiveFile<Item = unknown> {
    item: Item
    /** With `toDirectory()`: the file's path in the directory. */
    path: string | undefined
    /** How much of it there is, unless both `connect` and `save` are your own. */
    bytes: number | undefined
    /** Its length, once that is known. */
    size: number | undefined
  }

  /** What `onSaved` gets with `toDirectory()`. */
  export type FileResult<Item = unknown> = ItemResult<Item> & { path: string } & (
      | { status: 'downloaded' | 'unchanged' | 'skipped'; bytes: number }
      | { status: 'planned' }
    )

  /** What a run with `stopOnError: false` rejects with. With built-in ends, each `cause` is a `DownloadError`. */
  export interface FailedFiles<Item = unknown, Cause = unknown> extends Error {
    errors: ItemFailure<Item, Cause>[]
  }

  /** What `onSaved` gets. */
  export interface ItemResult<Item = unknown> {
    item: Item
    /** With `toDirectory()`: the file's path in the directory, with `/` between its parts. */
    path: string | undefined
    /** `'skipped'` comes only from `existing: 'skip'`, and `'planned'` from a dry run. */
    status: 'downloaded' | 'unchanged' | 'skipped' | 'planned'
    /** The file's length, unless both `connect` and `save` are your own, or it is only planned and nothing has told. */
    bytes: number | undefined
  }

  /** What `onFailed` gets, and each of an `AggregateError`'s `errors`. */
  export interface ItemFailure<Item = unknown, Cause = unknown> extends Error {
    item: Item
    /** The error of the last attempt. */
    cause: Cause
    /** With `toDirectory()`: the name that the file would have had. */
    path?: string
  }

  /** An item of the built-in sources and of `toDirectory()`. */
  export type FileItem = string | URL | FileDescription

  /** A file in a listed folder. */
  export interface FoundFile {
    url: string
    path: string
    size: number | undefined
    modified: Date | undefined
    /** Set if the login and headers are not for its server, as when its folder redirected there. */
    withoutSecrets?: true
  }

  /** The items of a list as callbacks get them: a folder gives way to its files. */
  export type WithFound<Item> = Item extends { recursive: true }
    ? FoundFile
    : Item extends { url: unknown; recursive?: infer Flag }
      ? 'recursive' extends keyof Item
        ? true extends Flag
          ? Item | FoundFile
          : Item
        : Item
      : Item
  export interface FileDescription {
    url: string | URL
    /** Where to save it, relative to the directory. Default: the URL's last segment. */
    path?: string | undefined
    /** Checksums in hexadecimal. A file that does not match is not saved. */
    md5?: string | undefined
    sha1?: string | undefined
    sha256?: string | undefined
    sha512?: string | undefined
    /** In bytes, and checked. A file on disk that has both `size` and `modified` is not downloaded again. */
    size?: number | undefined
    /** Becomes the saved file's time. */
    modified?: Date | number | string | undefined
    /** Other URLs of the same file, tried in turn if `url` fails. */
    mirrors?: ReadonlyArray<string | URL> | undefined
    /** Keeps the source's login and headers from this URL. */
    withoutSecrets?: boolean | undefined
    /** Makes the URL of a folder or an index page stand for the files beneath it. */
    recursive?: boolean | undefined
    /** With `recursive`: globs that a file must match one of, and globs that it must match none of. */
    include?: string | ReadonlyArray<string> | undefined
    exclude?: string | ReadonlyArray<string> | undefined
    /** With `recursive`: bounds on a file's age in milliseconds, and on its size in bytes. */
    minAge?: number | undefined
    maxAge?: number | undefined
    minSize?: number | undefined
    maxSize?: number | undefined
    /** With `recursive`: has the last word on each file that the other filters let through. */
    filter?: ((file: FoundFile) => unknown) | undefined
  }

  /** How a built-in source gives a file to your own `save`. */
  export interface DeliveryOptions {
    /** Gives a Node `Readable` in place of a `Buffer`. Default: `false`. */
    stream?: boolean | undefined
    /** The largest file that is given as a `Buffer`, in bytes. Default: 1 GiB. */
    maxBufferSize?: number | undefined
  }

  export interface HttpOptions extends httpTypes.HttpOptions, DeliveryOptions {}
  export interface FtpOptions extends ftpTypes.FtpOptions, DeliveryOptions {}
  export interface SftpOptions extends sftpTypes.SftpOptions, DeliveryOptions {}

  export interface FromUrlsOptions extends DeliveryOptions {
    http?: httpTypes.HttpOptions | undefined
    ftp?: ftpTypes.FtpOptions | undefined
    sftp?: sftpTypes.SftpOptions | undefined
    /** For each of the three that has none of its own. */
    secretsFor?: httpTypes.HttpOptions['secretsFor']
    /** For `http` and `sftp`, unless they have their own. */
    compress?: boolean | undefined
  }

  /** With the file's length in bytes, where the server has told it. */
  export type FileStream = NodeReadable & { length: number | undefined }

  export type BuiltInConnect<Contents> = () => {
    download: (item: FileItem) => Promise<Contents>
    close: () => Promise<void>
  }

  export interface BuiltInSource<SourceOptions> {
    (options: SourceOptions & { stream: true }): BuiltInConnect<FileStream>
    (options?: SourceOptions & { stream?: false | undefined }): BuiltInConnect<NodeBuffer>
    (options?: SourceOptions): BuiltInConnect<NodeBuffer | FileStream>
  }

  /** A `connect` for http and https URLs. */
  export const http: BuiltInSource<HttpOptions>
  /** A `connect` for ftp, ftpes and ftps URLs. */
  export const ftp: BuiltInSource<FtpOptions>
  /** A `connect` for sftp URLs. */
  export const sftp: BuiltInSource<SftpOptions>
  /** A `connect` for a list that mixes all of these. */
  export const fromUrls: BuiltInSource<FromUrlsOptions>

  export interface DirectoryOptions {
    /** What to do about a file that is already there and differs. Default: `'fail'`. */
    existing?: 'fail' | 'overwrite' | 'keep-both' | 'skip' | undefined
    /** Whether a file is flushed to the disk before it counts as saved. Default: `true`. */
    fsync?: boolean | undefined
    /** With `'server'`, an item without a `path` gets the name that its server suggests. Default: `'url'`. */
    names?: 'url' | 'server' | undefined
  }

  /** Node's streams and web streams are async iterables. The last is a `fetch` `Response`. */
  export type FileContents =
    | string
    | ArrayBuffer
    | ArrayBufferView
    | AsyncIterable<string | Uint8Array>
    | { ok: boolean; status: number; arrayBuffer(): Promise<unknown> }

  /** A `save` that writes into a directory. A file gets its name only when it is whole. */
  export function toDirectory(path: string | URL, options?: DirectoryOptions): DirectorySave

  export interface DirectorySave {
    (contents: FileContents, item: FileItem): Promise<void>
    /** For the types alone. */
    readonly [directory]: true
  }

  /** An error of a built-in source or of `toDirectory()`. */
  export class DownloadError extends Error {
    code:
      | 'ERR_BAD_RESPONSE'
      | 'ERR_CHECKSUM'
      | 'ERR_CONNECTION_FAILED'
      | 'ERR_CONNECTION_LOST'
      | 'ERR_FILE_EXISTS'
      | 'ERR_FTP_STATUS'
      | 'ERR_HEADERS'
      | 'ERR_HOST_KEY'
      | 'ERR_HTML_PAGE'
      | 'ERR_HTTP_STATUS'
      | 'ERR_INTERNAL'
      | 'ERR_INVALID_ITEM'
      | 'ERR_LOGIN'
      | 'ERR_NO_INDEX'
      | 'ERR_NOT_REMOVED'
      | 'ERR_PATH_CONFLICT'
      | 'ERR_POOL_CLOSED'
      | 'ERR_PROXY'
      | 'ERR_REDIRECT'
      | 'ERR_SECOND_HOST'
      | 'ERR_SERVER_BUSY'
      | 'ERR_SFTP_STATUS'
      | 'ERR_SSH_CONFIG'
      | 'ERR_STILL_CHANGING'
      | 'ERR_TIMEOUT'
      | 'ERR_TLS'
      | 'ERR_TOO_LARGE'
      | 'ERR_WRITE'
    /** The listed URL without its user and password. Not enumerable, since its query may be a secret. */
    url: string
    /** What went wrong, without the URL and without advice. */
    reason: string
    /** The HTTP status, FTP reply code or SFTP status, if there was one. */
    status: number | undefined
    /** The path in the directory of an FTP or SFTP file that arrived whole and could not get its own name. */
    keptAs?: string
  }

  /** Throw it from `download` to say that the server is full. The file is tried again, and the pool shrinks. */
  export class ServerBusyError extends DownloadError {
    constructor(message?: string, options?: { retryAfter?: number | undefined; cause?: unknown })
    code: 'ERR_SERVER_BUSY'
    /** How long the server asked to be left alone, in milliseconds. Honoured up to an hour. */
    retryAfter: number | undefined
  }
}

export = pooledDownload
