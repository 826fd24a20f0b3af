//! The parsers, on what servers send and on what they should not.

use std::time::SystemTime;

use chrono::NaiveDateTime;
use url::Url;

use super::command::{Command, path_of};
use super::listing::{self, Format, Kind, Line};
use super::reply::{LONGEST_REPLY, Parser, Reply};
use super::time::{self, Listed, Present};
use crate::model::Zone;
use crate::source::fuzz::{cases, mangle, seeded};

fn at(text: &str) -> NaiveDateTime {
    NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S").unwrap()
}

fn now() -> SystemTime {
    at("2025-01-10 12:00:00").and_utc().into()
}

fn replies(text: &[u8]) -> Vec<Reply> {
    let mut parser = Parser::default();
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.map_while(|line| parser.push(line).ok()).flatten().collect()
}

fn reply(text: &str) -> Reply {
    replies(text.as_bytes()).remove(0)
}

fn file(name: &[u8], length: u64, time: Listed) -> Line {
    Line { name: name.into(), kind: Kind::File { length: Some(length) }, time: Some(time) }
}

fn other(name: &str, kind: Kind) -> Line {
    Line { name: name.into(), kind, time: None }
}

/// What is in the folder, with the times of its files.
fn entries(text: &[u8], format: Format) -> Vec<Line> {
    let mut lines = listing::parse(text, format, now()).unwrap();
    lines.retain(|line| line.kind != Kind::Here);
    lines.iter_mut().filter(|line| !matches!(line.kind, Kind::File { .. })).for_each(|line| line.time = None);
    lines
}

const UNIX: &[u8] = b"total 12\r
drwxr-xr-x    2 0        0            4096 Feb 03  2020 .\r
drwxr-xr-x    2 0        0            4096 Feb 03  2020 ..\r
-rw-r--r--    1 0        0               3 Feb 03  2020  two  spaces \r
-rw-r--r--+   1 me       Domain Users 5000000000 Dec 31 23:59 caf\xe9\r
-rw-r--r--    1 owner 7 Jan 10 20:00 1 Jan 2 2020 x\r
-rw-r--r--    1 a b 8 29 Feb 04:05 line\nfeed\r
-rw-r--r--    1 a b 9 2020-02-03 04:05 a -> b\r
drwxr-sr-x    2 a b 4096 Feb  3  2020 folder\r
lrwxrwxrwx    1 a b 4 Feb  3  2020 link -> ../x\r
crw-rw-rw-    1 a b 1,   3 Feb  3  2020 null\r
";

const DOS: &[u8] = b"02-03-20  04:05PM       <DIR>          a folder
02-03-2020  12:05AM            1,234 a file
02-03-99  16:05                    0  spaced
";

const FACTS: &[u8] = b"type=cdir;modify=20200203040506; /pub\r
type=pdir; ..\r
Type=File;Size=3;Modify=20200203040506;  a; b=c\r
type=dir;sizd=4096; folder\r
type=OS.unix=slink:/a b;size=4; link\r
type=OS.unix=chr-1/3; null\r
type=file;modify=00010101000000; bare\r
";

#[test]
fn a_reply_ends_only_at_its_own_code_and_a_space() {
    let all = replies(b"220-Hello\r\n 220 not yet\r\n230 nor now\r\n\r\n220-more\n220 Ready\r\n\r\n200\r\n");
    assert_eq!(all.iter().map(|reply| (reply.code, reply.lines.len())).collect::<Vec<_>>(), [(220, 6), (200, 1)]);
    assert!(Parser::default().push(b"SSH-2.0-OpenSSH\r\n").is_err());
}

#[test]
fn an_endless_reply_is_refused() {
    let mut parser = Parser::default();
    assert!((0..LONGEST_REPLY).any(|_| parser.push(b"220-\r\n").is_err()));
}

#[test]
fn ports_and_paths_are_found_in_any_wording() {
    for (text, port) in [
        ("229 Entering (passive) mode (|||6446|)", Some(6446)),
        ("229 (!!!6446!).", Some(6446)),
        ("227 Entering Passive Mode (10,0,0,1,25,46).", Some(6446)),
        ("227 =10,0,0,1, 25, 46", Some(6446)),
        ("229 (|||65536|)", None),
        ("229 (|||0|)", None),
        ("227 (10,0,0,1,25,256)", None),
        ("500 (|||6446|)", None),
    ] {
        assert_eq!(reply(text).port(), port, "{text}");
    }
    assert_eq!(reply(r#"257 "/a ""b""" is "it""#).path().unwrap(), br#"/a "b""#);
    assert_eq!(reply(r#"550 "/a" is gone"#).path(), None);
}

#[test]
fn a_full_server_is_told_from_a_refused_login() {
    for (text, is_full) in [
        ("421 There are too many connections from your internet address.", true),
        ("421 50 users (the maximum) are already logged in, sorry", true),
        ("530 Sorry, the maximum number of clients (2) for this user are already connected.", true),
        ("530 Sorry, the maximum number of allowed clients (5) are already connected.", true),
        ("530 Too many users", true),
        ("530 Login incorrect.", false),
        ("530 User maximum cannot log in.", false),
        ("530 Too many consecutive failed logins", false),
        ("421 Temporarily banned for too many failed login attempts", false),
    ] {
        assert_eq!(reply(text).says_full(), is_full, "{text}");
    }
}

#[test]
fn paths_are_read_as_curl_reads_them() {
    let path = |url| path_of(&Url::parse(url).unwrap()).ok();
    assert_eq!(path("ftp://h/a/b%20c%E9").unwrap(), b"a/b c\xe9");
    assert_eq!(path("ftpes://h//a").unwrap(), b"/a");
    assert_eq!(path("ftp://h/%2Fa;type=i").unwrap(), b"/a");
    assert_eq!(path("ftp://h/a%3Btype=a").unwrap(), b"a;type=a");
    for url in ["ftp://h/a;type=a", "ftp://h/a%0Db", "ftp://h/a%0Ab", "ftp://h/a%00"] {
        assert_eq!(path(url), None, "{url}");
    }
}

#[test]
fn unix_listings_are_read() {
    let expected = [
        file(b" two  spaces ", 3, Listed::Day(at("2020-02-03 00:00:00"))),
        file(b"caf\xe9", 5_000_000_000, Listed::Minute(at("2024-12-31 23:59:00"))),
        file(b"1 Jan 2 2020 x", 7, Listed::Minute(at("2025-01-10 20:00:00"))),
        file(b"line\nfeed", 8, Listed::Minute(at("2024-02-29 04:05:00"))),
        file(b"a -> b", 9, Listed::Minute(at("2020-02-03 04:05:00"))),
        other("folder", Kind::Folder),
        other("link", Kind::Link),
        other("null", Kind::Special),
    ];
    assert_eq!(entries(UNIX, Format::Text), expected);
}

#[test]
fn dos_listings_are_read() {
    let expected = [
        other("a folder", Kind::Folder),
        file(b"a file", 1234, Listed::Minute(at("2020-02-03 00:05:00"))),
        file(b" spaced", 0, Listed::Minute(at("1999-02-03 16:05:00"))),
    ];
    assert_eq!(entries(DOS, Format::Text), expected);
}

#[test]
fn mlsd_listings_are_read() {
    let expected = [
        file(b" a; b=c", 3, Listed::Exact(at("2020-02-03 04:05:06"))),
        other("folder", Kind::Folder),
        other("link", Kind::Link),
        other("null", Kind::Special),
        other("bare", Kind::File { length: None }),
    ];
    assert_eq!(entries(FACTS, Format::Facts), expected);
}

#[test]
fn a_time_is_a_validator_only_once_a_change_would_show() {
    let has_validator = |time, latest: &str| {
        let present = Present { now: now(), zone: Zone::Utc, latest: Some(at(latest)) };
        time::version(Some(1), Some(time), present).validator.is_some()
    };
    let (earlier, later) = ("2025-01-01 00:00:00", "2025-01-10 04:01:00");
    assert!(has_validator(Listed::Exact(at("2025-01-10 11:59:58")), earlier));
    assert!(!has_validator(Listed::Exact(at("2025-01-10 11:59:59")), earlier));
    assert!(!has_validator(Listed::Day(at("2025-01-09 00:00:00")), earlier));

    // In California it is 04:00 now, and by a clock that is wrong it may be any time.
    assert!(!has_validator(Listed::Minute(at("2025-01-10 04:00:00")), later));
    assert!(!has_validator(Listed::Minute(at("2025-01-10 03:53:00")), earlier));
    assert!(has_validator(Listed::Minute(at("2025-01-10 03:53:00")), later));
    assert!(has_validator(Listed::Minute(at("2025-01-09 03:53:00")), earlier));
}

#[test]
fn mangled_input_neither_panics_nor_reaches_a_message_or_a_command() {
    const REPLIES: &[u8] =
        b"220-a\r\n220 b\r\n229 (|||21|)\r\n227 (1,2,3,4,5,6)\r\n257 \"/a\"\"\"\r\n213 20200203040506.5\r\n";
    const SPLICES: &[&[u8]] = &[b" ", b"\r\n", b"\n", b"\xff", b"\x1b", b"\0", b"99999999999", b"0", b"-", b";", b"\""];
    let mut random = seeded(959);
    let (mut names, mut ports) = (0, 0);
    let present = Present { now: now(), zone: Zone::Unknown, latest: None };
    let mut count = 0;
    for _ in cases(5000) {
        count += 1;
        let samples = [(UNIX, Format::Text), (DOS, Format::Text), (FACTS, Format::Facts), (REPLIES, Format::Text)];
        let (sample, format) = random.choice(samples).unwrap();
        let text = mangle(&mut random, sample, SPLICES);
        for reply in replies(&text) {
            ports += usize::from(reply.port().is_some());
            let _ = (reply.path(), time::version(Some(1), reply.time().map(Listed::Exact), present));
            assert!(!reply.failure().message.contains(char::is_control));
        }
        let lines = listing::parse(&text, format, now());
        assert!(!lines.as_ref().is_err_and(|failure| failure.message.contains(char::is_control)));
        for Line { name, time, .. } in lines.into_iter().flatten().filter(|line| line.kind != Kind::Here) {
            names += 1;
            assert!(!matches!(&name[..], b"" | b"." | b".."));
            time::version(Some(1), time, present);
            if let Ok(command) = Command::with("RETR", &name) {
                assert_eq!(command.bytes(true).filter(|byte| b"\r\n\0".contains(byte)).count(), 2);
                assert_eq!(command.bytes(true).filter(|byte| *byte == 255).count() % 2, 0);
            }
        }
    }
    assert!(names >= count / 5 && ports >= count / 5, "{names} names and {ports} ports were read");
}
