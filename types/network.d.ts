/** A user on a server. */
export interface Account {
  /** Such as `sftp` or `https`. */
  scheme: string
  host: string
  port: number
  user: string
  /** With SFTP, the `HostKeyAlias` in `~/.ssh/config`, if there is one. */
  hostKeyAlias?: string
  /** With SFTP, the jump hosts on the way, or `ProxyCommand` and a hash of the command. */
  via?: string
}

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
  /** In place of `user` and `password`: the password for listed URLs that name a user and have none. */
  urlPassword?: string | undefined
  /** Called when a server wants a password and there is none, once for each account. `undefined` gives none. */
  askPassword?: ((account: Account) => string | undefined | PromiseLike<string | undefined>) | undefined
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
  /**
   * The SHA-256 fingerprint of the certificate that servers must have, whatever its issuer, names and dates.
   * `HOST=SHA256:...` is for that host alone, and others are verified as usual.
   */
  pinnedCert?: string | ReadonlyArray<string> | undefined
}

export interface CompressionOptions {
  /** `true` always asks an HTTP or SFTP server for compression, and `false` never. Default: where it pays. */
  compress?: boolean | undefined
}
