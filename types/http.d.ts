import type { CompressionOptions, NetworkOptions, TlsOptions } from './network.js'

export type HttpHeaders = Record<string, string> | Iterable<readonly [string, string]>

export interface HttpOptions extends CompressionOptions, NetworkOptions, TlsOptions {
  /**
   * Sent to the listed URLs of one host, or of those in `secretsFor`. `User-Agent`, `Accept` and the like go to any.
   *
   * A function is asked once for each origin, and again after a 401. If it takes the URL, it also
   * decides what is sent to the origins that redirects lead to.
   */
  headers?: HttpHeaders | ((url: URL) => HttpHeaders | undefined | PromiseLike<HttpHeaders | undefined>) | undefined
  /** The contents of a cookies.txt. Each run starts with these cookies. */
  cookies?: string | Uint8Array | undefined
  /** Whether HTTP/2 is offered to https servers. Default: `true`. */
  http2?: boolean | undefined
}
