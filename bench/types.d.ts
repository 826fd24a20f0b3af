/** `https` is HTTP/1.1 over TLS, from a server that has no HTTP/2. */
export type Protocol = 'http' | 'https' | 'h2' | 'h2Unlimited' | 'ftp' | 'sftp'

export type Command = (string | number)[]

/** With a rate it has a queue of 100 ms, and TCP uses CUBIC. Without one, TCP uses BBR. */
export interface Link {
  megabits?: number
  /** The share of packets that are lost, each way. */
  loss?: number
}

export interface Options {
  rounds: number
  /** Milliseconds. */
  rtt: number
  scale: number
  /** In place of each narrow link's own. */
  megabits?: number
  seed?: string
  only?: string
  tools?: string[]
  /** Another checkout, built. */
  against?: string
}

/** What a contender is asked to download. */
export interface Job {
  urls: string[]
  /** A file of the URLs. */
  list: string
  /** Given if the folder is to be listed and fetched, in place of the URLs. */
  folderUrl?: string
  out: string
  home: string
  ca: string
  /** The path of that program. */
  bareClient: string
  rerun: boolean
  /** Some URLs always fail. */
  hasBroken: boolean
}

export interface Entrant {
  name: string
  /** What --tools selects it by. */
  tool: string
  /** Our build, what is shown only for comparison, a peer as it comes, or a peer tuned within the socket limit. */
  kind: 'ours' | 'against' | 'default' | 'tuned'
}

export interface Contender extends Entrant {
  command(job: Job): Command
}

/** To be `times` as fast as the fastest of the peers, or as the floor. */
export interface Target {
  times: number
  of: 'defaults' | 'best' | 'floor' | string[]
  /** The time to compare, if not that of the whole process. */
  figure?: 'halfMs'
  /** The greatest share of requests that the server may refuse. */
  refused?: number
}

export interface Workload {
  id: string
  title: string
  protocol: Protocol
  sizes: number[]
  distant?: boolean
  link?: Link
  /** The most sockets to a server that a tuned peer may have, if not 8. */
  sockets?: number
  /** The least number of rounds, for results that vary much. */
  rounds?: number
  /** Files of `csv` are text, and the others do not shrink. */
  extension?: 'bin' | 'csv'
  /** How long each call to the disk takes. */
  diskMs?: number
  hosts?: number
  /** The files are fetched by listing this many folders. */
  folders?: number
  /** A path under which nginx applies a limit, compresses, or signs its answers as an object store does. */
  location?: '/capped' | '/paced' | '/limited' | '/gzip' | '/bucket'
  isBroken?(index: number): boolean
  /** The contender is to remove them from the server. */
  isEmptied?: boolean
  /** The files are already there. */
  rerun?: boolean
  disk?: 'tmpfs' | 'disk'
  floorMs?: number
  /** Peers go in the order in which they are likely to finish, so that the slow ones can be cut off early. */
  contenders: Contender[]
  targets: Target[]
}

/** From the stopwatch. */
export interface Reading {
  date: number
  ms: number
  cpuMs: number
  mib: number
  sockets: number
  status: number
  cutOff: boolean
  output: string
}

export type Figures = Pick<Reading, 'ms' | 'cpuMs' | 'mib' | 'sockets'> & {
  refused?: number
  /** When the last good file was saved. */
  lastSavedMs?: number
  /** When half of the files had landed. */
  halfMs?: number
}

export interface Outcome extends Entrant {
  command: string
  /** The runs that finished with the right files. */
  samples: Figures[]
  cutOffMs?: number
  failure?: string
}

export interface Row extends Pick<Workload, 'id' | 'title' | 'distant' | 'link' | 'floorMs' | 'targets'> {
  files: number
  /** 8 for each host, and twice that for FTP, where a session has a second socket for data. */
  socketLimit: number
  outcomes: Outcome[]
}

export interface Table {
  title: string
  head: string[]
  rows: string[][]
}

export interface Results {
  options: Options
  machine: string
  versions: string[]
  rig?: { measuredRtt: number; disk: string }
  rows: Row[]
  /** Of the parts that do not race whole processes. */
  tables: Table[]
}
