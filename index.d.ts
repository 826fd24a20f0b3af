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
declare function pooledDownload<Item, Contents>(
  connect: pooledDownload.Connect<Item, Contents>,
  save: pooledDownload.Save<Item, Awaited<Contents>>,
  list: (Iterable<Item> | AsyncIterable<Item>) & object,
  max: number,
  options?: pooledDownload.Options<Item>,
): Promise<void>

/** Node's `Buffer` where its types are installed. */
type NodeBuffer = typeof globalThis extends { Buffer: { alloc(size: number): infer B } } ? B : Uint8Array

declare namespace pooledDownload {
  export { pooledDownload }

  export interface Connection<Item, Contents> {
    /** Fetches one item. It is not called again until it has settled. */
    download: (item: Item) => Contents | PromiseLike<Contents>
    /** Called exactly once, and awaited. */
    close: () => unknown
  }

  export type Connect<Item, Contents> = () => Connection<Item, Contents> | PromiseLike<Connection<Item, Contents>>

  export type Save<Item, Contents> = (contents: Contents, item: Item) => unknown

  export interface Options<Item = unknown> {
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
    /** Called at most ten times a second, and once more at the end. */
    onProgress?: ((progress: Progress) => unknown) | undefined
    /** Called as soon as a file has failed for good. */
    onFailed?: ((failure: ItemFailure<Item>) => unknown) | undefined
  }

  export interface Progress {
    /** The length of the list. For an async iterable, the items read so far. */
    total: number
    saved: number
    failed: number
    /** The connections in service. */
    connections: number
    /** The bytes received by `http()`, or else given to `toDirectory()`. Absent if neither is in use. */
    bytes?: number
    /** With `http()`: the bytes that the transfers under way have yet to receive, where the server said. */
    bytesLeft?: number
  }

  /** What `onFailed` gets, and each of an `AggregateError`'s `errors`. */
  export interface ItemFailure<Item = unknown> extends Error {
    item: Item
    /** The error of the last attempt. */
    cause: unknown
    /** With `toDirectory()`: the name that the file would have had. */
    path?: string
  }

  /** Throw it from `download` to say that the server is full. The file is tried again, and the pool shrinks. */
  export class ServerBusyError extends Error {
    constructor(message?: string, options?: { retryAfter?: number | undefined; cause?: unknown })
    readonly code: 'ERR_SERVER_BUSY'
    /** How long the server asked to be left alone, in milliseconds. Honoured up to a minute. */
    retryAfter: number | undefined
  }

  /** An item of `http()` and `toDirectory()`. */
  export type FileItem =
    | string
    | URL
    | {
        url: string | URL
        /** Where to save it, relative to the directory. Default: the URL's last segment. */
        path?: string | undefined
        /** 64 hexadecimal digits. A file that does not match is not saved. */
        sha256?: string | undefined
      }

  export interface HttpOptions {
    /** Sent to the listed URLs, and never along a redirect to another origin. */
    headers?: Record<string, string> | Iterable<readonly [string, string]> | undefined
    /** PEM certificates to trust in place of the system's. */
    ca?: string | Uint8Array | ReadonlyArray<string | Uint8Array> | undefined
    /** In milliseconds. Default: 30,000. */
    connectTimeout?: number | undefined
    /** How long the server may send nothing, in milliseconds. Default: 30,000. */
    stallTimeout?: number | undefined
    /** The largest file that is given to a JavaScript `save`, in bytes. Default: 1 GiB. */
    maxBufferSize?: number | undefined
  }

  /** A `connect` for http and https URLs. */
  export function http(options?: HttpOptions): () => {
    download: (item: FileItem) => Promise<NodeBuffer>
    close: () => Promise<void>
  }

  export interface DirectoryOptions {
    /** What to do about a file that is already there and differs. Default: `'fail'`. */
    existing?: 'fail' | 'overwrite' | 'skip' | undefined
  }

  /** Node's streams and web streams are async iterables. */
  export type FileContents = string | ArrayBuffer | ArrayBufferView | AsyncIterable<string | Uint8Array>

  /** A `save` that writes into a directory. A file gets its name only when it is whole. */
  export function toDirectory(
    path: string | URL,
    options?: DirectoryOptions,
  ): (contents: FileContents, item: FileItem) => Promise<void>

  /** An error of `http()` or `toDirectory()`. */
  export interface DownloadError extends Error {
    code:
      | 'ERR_BAD_RESPONSE'
      | 'ERR_CHECKSUM'
      | 'ERR_CONNECTION_FAILED'
      | 'ERR_CONNECTION_LOST'
      | 'ERR_FILE_EXISTS'
      | 'ERR_HTTP_STATUS'
      | 'ERR_INVALID_ITEM'
      | 'ERR_PATH_CONFLICT'
      | 'ERR_PROXY'
      | 'ERR_REDIRECT'
      | 'ERR_SERVER_BUSY'
      | 'ERR_TIMEOUT'
      | 'ERR_TLS'
      | 'ERR_TOO_LARGE'
      | 'ERR_WRITE'
    /** The listed URL without its user and password. Not enumerable, since its query may be a secret. */
    url: string
    /** The HTTP status, if there was an answer. */
    status: number | undefined
  }
}

export = pooledDownload
