import type { NetworkOptions, TlsOptions } from './network.js'

/** For `ftp://`, `ftpes://` (explicit TLS) and `ftps://` (implicit TLS). Without a user, the login is anonymous. */
export interface FtpOptions extends NetworkOptions, TlsOptions {}
