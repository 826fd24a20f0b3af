'use strict'

/** It fits a terminal of 80 by 24. */
const HELP = `Usage: pooled-download [URL...] [-i LIST] [-d DIR] [flags]
Downloads HTTP, FTP and SFTP URLs into a directory. Run it again to resume.

  pooled-download -i urls.txt -d out
  pooled-download -i manifest.csv -d out --netrc --rate 5/s
  pooled-download -r sftp://me@host/reports/ -d out --overwrite

  -i, --input FILE      URLs one a line, CSV, TSV or JSON Lines; - is stdin
  -d, --dir DIR         where to save (default: the current directory)
  -o, --output PATH     the name to save a URL under
  -r, --recursive       take URLs as folders or index pages; fetch their files
  -j, --jobs N          at most N files and N sockets at once
  -u, --user USER:PASS  the login; --netrc reads each host's from ~/.netrc
  -H, --header LINE     a header to send, as "Name: value" or @FILE
      --overwrite       replace a file that is already there and differs
      --checksums FILE  check files against the output of sha256sum or md5sum
      --rate N/s        the most requests to each server
      --limit-rate 2M   the most bytes a second in all
      --failed FILE     write the failed files as a list that -i reads
      --dry-run         print what would be fetched
  -q, -v                print failures only, or every request too
      --help-all        print every flag
`

const LONG_HELP = `Usage: pooled-download [URL...] [-i LIST] [-d DIR] [flags]

What to download
  -i, --input FILE        URLs one a line, CSV, TSV or JSON Lines; - is stdin
  -r, --recursive         take URLs as folders, or as index pages
      --include GLOB      with -r, fetch only the files that match
      --exclude GLOB      with -r, leave out what matches
      --min-age TIME      with -r, only files that are at least this old
      --max-age TIME      with -r, only files that are at most this old
      --min-size SIZE     with -r, only files of at least this size
      --max-size SIZE     with -r, only files of at most this size
      --list              print a folder's paths, sizes and times, and stop
      --still-for TIME    how long a fresh FTP or SFTP file must stay the same
                          before it is saved (default: 5s)
      --ignore-size       accept an FTP or SFTP file that is growing
      --max-filesize SIZE fail a larger file, as in 500K or 2G
      --dry-run           print what would be fetched, and write nothing

Saving
  -d, --dir DIR           where to save (default: the current directory)
  -o, --output PATH       the name to save a URL under; one for each URL
  -J, --server-names      use the names that HTTP servers give
      --overwrite         replace a file that is already there and differs
      --keep-both         save it beside that one, with its time in the name
      --skip-existing     leave any file that is already there
      --checksums FILE    check files against the output of sha256sum or md5sum
      --checksum SUM      check a single URL, as in sha-256=HEX
      --no-fsync          do not wait for files to reach the disk

Once a file is safe (--dry-run shows these too)
      --remove-source     remove it from its FTP or SFTP server
      --move-source-to DIR  move it there, from the listed folder or from /
      --delete            delete our unedited copies of what a folder has lost

Speed
  -j, --jobs N            at most N files and N sockets at once
      --max-sockets N     the most sockets to one server (default: -j, or 8,
                          or 256 for an object store)
      --rate N/s          the most requests to each server; also N/m and N/h
      --limit-rate SIZE   the most bytes a second in all, as in 500K or 2M
      --no-split          never fetch a large file in parts
      --compressed        always ask for compression, not only where it pays
      --no-compress       never ask for it
      --http1.1           do not use HTTP/2
      --even              give each connection the same number of files

Failures (a TIME is 10, 10s, 500ms, 2m, 1h or 2d)
      --retries N         further attempts at a failed file (default: 3)
      --timeout TIME      how long a server may stay silent (default: 30s)
      --connect-timeout TIME  the same, for connecting alone
      --give-up-after TIME    the wait for a busy or down server (default: 2m)
      --fail-fast         stop at the first failed file
      --failed FILE       write the failed files as a list that -i reads

Logging in
  -u, --user USER[:PASS]  the login, for one host
      --password PASS     the password, if it is not in -u or typed in
      --password-file FILE  read it from a file, or set POOLED_DOWNLOAD_PASSWORD
      --netrc             take each host's login from ~/.netrc
      --netrc-file FILE   take it from another file
  -H, --header LINE       a header to send, as "Name: value" or @FILE
      --cookie FILE       send the cookies of a cookies.txt
      --secrets-for HOST  a host or glob that gets -u, -H and --cookie, where
                          several hosts are listed
      --cacert FILE       trust these PEM certificates in place of the system's
      --pinned-cert HASH  trust only this certificate, as in SHA256:...
      --cert FILE         a client certificate, in PEM
      --key FILE          its key, if that is in another file
      --identity FILE     an SSH key; its passphrase is asked for, or read from
                          POOLED_DOWNLOAD_PASSPHRASE
      --host-key KEY      trust this SSH host key, as in SHA256:...
      --jump HOSTS        reach SFTP servers through these, as ssh -J does
      --jump-host-key KEY  trust this key for a jump host
      --proxy URL         use this proxy in place of the environment's

Output
  -q, --quiet             print failures only
  -v, --verbose           print requests, limits learnt and waits
      --json              print the summary as JSON on standard output
      --ndjson            print a line of JSON as each file lands or fails
  -h, --help              print the common flags
      --help-all          print this
  -V, --version           print the version

Common flags of curl, wget and aria2 work too, such as -L, -s and --user-agent.

In a plain list, # starts a comment, and a URL may be followed by lines such as
  out=PATH
  checksum=sha-256=HEX
A table needs a header that names the url column, and may name path and sha256.

Exit status: 0 if every file is there, 1 if not, 2 for wrong usage, 130 after
Ctrl-C.
`

module.exports = { HELP, LONG_HELP }
