import type { CompressionOptions, NetworkOptions } from './network.js'

export interface UnknownHostKey {
  host: string
  port: number
  /** The `HostKeyAlias` in `~/.ssh/config`, if there is one. The key is recorded under it. */
  hostKeyAlias?: string
  /** Such as `ssh-ed25519`. */
  type: string
  /** `SHA256:...`, as `ssh-keygen -l` shows it. */
  fingerprint: string
}

/** Each is a list as in `~/.ssh/config`: `+` adds to the defaults, `-` removes, and `^` puts first. */
export interface SshAlgorithms {
  /** As `KexAlgorithms`. */
  kex?: string | undefined
  /** As `HostKeyAlgorithms`. */
  hostKey?: string | undefined
  /** As `PubkeyAcceptedAlgorithms`. */
  userKey?: string | undefined
  /** As `Ciphers`. */
  cipher?: string | undefined
  /** As `MACs`. */
  mac?: string | undefined
}

export interface SftpOptions extends CompressionOptions, NetworkOptions {
  /** The contents of a key file, in OpenSSH, PEM or PuTTY format. Default: the keys in `~/.ssh` and in the agent. */
  privateKey?: string | Uint8Array | undefined
  /** Decrypts `privateKey`, or the key files in `~/.ssh`. */
  passphrase?: string | undefined
  /**
   * The keys that a server may have, each a fingerprint (`SHA256:...`) or a public key (`ssh-ed25519 AAAA...`).
   * Default: those in `~/.ssh/known_hosts`.
   */
  hostKey?: string | ReadonlyArray<string> | undefined
  /** Called for a host that has no key in `known_hosts`. `true` trusts the key, and adds it there. */
  confirmHostKey?: ((key: UnknownHostKey) => boolean | PromiseLike<boolean>) | undefined
  /** Jump hosts, as `ssh -J` takes them: `[user@]host[:port]` with commas between, or `none`. Default: `ProxyJump`. */
  jump?: string | undefined
  /** As `hostKey`, for jump hosts. */
  jumpHostKey?: string | ReadonlyArray<string> | undefined
  /** The algorithms for the listed servers, in place of those in `~/.ssh/config`. */
  algorithms?: SshAlgorithms | undefined
}
