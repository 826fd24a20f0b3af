/** The options of every built-in source. */
export interface NetworkOptions {
  /** How long connecting may take, in milliseconds. Default: 30,000. */
  connectTimeout?: number | undefined
  /** How long the server may send nothing, in milliseconds. Default: 30,000. */
  stallTimeout?: number | undefined
  /** The user for listed URLs that name none. */
  user?: string | undefined
  /** The password for listed URLs that have none and name no other user. */
  password?: string | undefined
  /**
   * The hosts that get `user`, `password` and secret `headers`: names, or globs such as `*.example.com`.
   * Without it they are for one host, and a list that names a second is refused.
   */
  secretsFor?: string | ReadonlyArray<string> | undefined
  /** Takes each host's login from `~/.netrc`, or from the file at this path. Default: `false`. */
  netrc?: boolean | string | undefined
}

/** PEM, as text or bytes. */
export type Pem = string | Uint8Array

export interface TlsOptions {
  /** Certificates to trust in place of the system's. */
  ca?: Pem | ReadonlyArray<Pem> | undefined
  /** A client certificate, followed by any intermediate ones, for servers that ask for it. */
  cert?: Pem | ReadonlyArray<Pem> | undefined
  /** The private key of `cert`, unencrypted. Default: the one in the text of `cert`. */
  key?: Pem | undefined
}

export interface CompressionOptions {
  /** `true` always asks an HTTP or SFTP server for compression, and `false` never. Default: where it pays. */
  compress?: boolean | undefined
}
