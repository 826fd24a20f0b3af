import type { CompressionOptions, NetworkOptions } from './network.js'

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
}
