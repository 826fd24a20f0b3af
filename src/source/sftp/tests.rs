//! The parsers, on what files and servers hold and on what they should not.

use std::path::PathBuf;

use fastrand::Rng;

use super::attributes::{Attributes, Kind};
use super::channel::Channel;
use super::config_file;
use super::config_syntax::words_of;
use super::home::Home;
use super::hop::Hop;
use super::host_config::{HostConfig, Proxy, Query};
use super::host_key::Pin;
use super::known_hosts::{self, Marker};
use super::packet::{self, Fields, Request, Splitter};
use super::pending::Pending;
use crate::model::{Code, Result};
use crate::source::fuzz::{cases, mangle, seeded};

const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHSKhvjmL/alEinNOgSM77VVo6MkYFjHMvNxF/zcvsKM";
/// `ssh-keygen -H` made this of `host`.
const HASHED: &str = "|1|vZ+H/nZjWbyrgGKpL/1OxgzO5zg=|U0m2XsvqJF4nzdMQgd+OuqIydy8=";

const TEXT_SPLICES: &[&[u8]] = &[
    b"",
    b" ",
    b"\t",
    b"\n",
    b"\r",
    b"\"",
    b"'",
    b"\\",
    b"=",
    b"#",
    b"!",
    b"*",
    b"?",
    b",",
    b"|",
    b"%",
    b"${",
    b"[",
    b"\0",
    b"\x1b",
    b"\xff",
    "é".as_bytes(),
    "İ".as_bytes(),
    "\u{a0}".as_bytes(),
];

/// A home that is removed when it is dropped.
struct TestHome(Home);

impl TestHome {
    fn new(name: &str) -> Self {
        let folder = std::env::temp_dir().join(format!("pooled-download-{name}-{}", std::process::id()));
        std::fs::create_dir_all(folder.join(".ssh")).unwrap();
        Self(Home { folder, user: "local".into() })
    }

    fn look_up(&self, config: impl AsRef<[u8]>, host: &str) -> Result<HostConfig> {
        std::fs::write(self.0.ssh_file("config"), config).unwrap();
        config_file::look_up(Query {
            home: &self.0,
            host,
            port: None,
            user: None,
            agent_socket: None,
            jump: None,
            algorithms: &[],
        })
    }
}

impl Drop for TestHome {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0.folder);
    }
}

const CONFIG: &str = r#"# A comment
Host work w? !wx
    HostName %h.example.com
    Port=2222 # another
    IdentityFile "~/.ssh/for %r"
Match host *.example.com !user root
    User 'the clerk'
Host gated
    ProxyJump gate
Match all
    Port 23
    UserKnownHostsFile %d/known
"#;

#[test]
fn the_first_value_that_applies_wins() {
    let home = TestHome::new("first-value");
    let work = home.look_up(CONFIG, "w1").unwrap();
    assert_eq!((&*work.host, work.port, work.user.as_deref()), ("w1.example.com", 2222, Some("the clerk")));
    assert_eq!(work.identity_files, [home.0.ssh_file("for the clerk")]);
    assert_eq!(work.known_hosts_files[0], PathBuf::from(format!("{}/known", home.0.folder.display())));
    let other = home.look_up(CONFIG, "wx").unwrap();
    assert_eq!((&*other.host, other.port, other.user), ("wx", 23, None));
    let gate = Hop { user: None, host: "gate".into(), port: None };
    assert_eq!(home.look_up(CONFIG, "gated").unwrap().proxy.unwrap().0, Proxy::Jump(vec![gate]));
}

#[test]
fn a_configuration_that_cannot_be_followed_is_an_error() {
    let home = TestHome::new("unfollowed");
    for config in ["Include config", "Port 0", "Port", "HostName %z", "User \"a", "Match exec true\nUser a"] {
        assert_eq!(home.look_up(config, "host").unwrap_err().code, Code::SshConfig, "{config}");
    }
}

#[test]
fn a_mangled_configuration_neither_panics_nor_hides_a_proxy() {
    let (home, mut random) = (TestHome::new("mangled"), seeded(4251));
    let (mut followed, mut refused) = (0, 0);
    for _ in cases(400) {
        let config = mangle(&mut random, CONFIG.as_bytes(), TEXT_SPLICES);
        match home.look_up(&config, "work") {
            Ok(found) => {
                followed += 1;
                assert!(found.port > 0 && !found.host.is_empty() && !found.host.contains(char::is_control));
            }
            Err(failure) => {
                refused += 1;
                assert!(!failure.message.contains(char::is_control));
            }
        }
        let gated = [b"ProxyJump gate\n", &config[..]].concat();
        assert!(home.look_up(gated, "work").ok().is_none_or(|found| found.proxy.is_some()));
    }
    assert!(followed > 0 && refused > 0, "{followed} were followed and {refused} refused");
}

#[test]
fn any_words_come_back_from_their_quoted_form() {
    let mut random = seeded(4252);
    for _ in cases(2000) {
        let word = |_| String::from_utf8_lossy(&mangle(&mut random, b"word", TEXT_SPLICES)).into_owned();
        let words: Vec<_> = (0..3).map(word).collect();
        let quote = |word: &String| format!(" \"{}\"", word.replace('\\', r"\\").replace('"', "\\\""));
        assert_eq!(words_of(&words.iter().map(quote).collect::<String>()), Some(words));
    }
}

fn known_hosts_sample() -> String {
    let hosts = [HASHED, "a,host", "@revoked h*", "@cert-authority *,!other", "[host]:2222", "#host", "*,!h?st"];
    hosts.map(|hosts| format!("{hosts} {KEY} a comment\n")).concat()
}

#[test]
fn known_hosts_gives_the_lines_for_a_name() {
    let text = known_hosts_sample();
    let found: Vec<_> = known_hosts::keys_for(&text, "f", "host").map(|it| (it.marker, it.place)).collect();
    let expected = [(Marker::None, 1), (Marker::None, 2), (Marker::Revoked, 3), (Marker::Authority, 4)];
    assert_eq!(found, expected.map(|(marker, line)| (marker, format!("f, line {line}"))));
}

#[test]
fn mangled_known_hosts_neither_panic_nor_hide_a_later_revocation() {
    let (sample, mut random) = (known_hosts_sample(), seeded(4253));
    for _ in cases(2000) {
        let text = String::from_utf8_lossy(&mangle(&mut random, sample.as_bytes(), TEXT_SPLICES)).into_owned();
        text.lines().for_each(|line| drop(Pin::parse(line)));
        let text = format!("{text}\n@revoked host {KEY}");
        let last = known_hosts::keys_for(&text, "f", "host").last().unwrap();
        assert_eq!((last.marker, last.place), (Marker::Revoked, format!("f, line {}", text.lines().count())));
    }
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// The answers to the requests in `outcomes`.
fn answers() -> Vec<u8> {
    let (flags, size, owners) = (b"\x80\0\0\x0f", 5u64.to_be_bytes(), [0; 8]);
    let (mode, times) = (0o100_644u32.to_be_bytes(), [0, 0, 0, 8, 0, 0, 0, 9]);
    let extended = [&[0, 0, 0, 1][..], &string(b"name"), &string(b"value")].concat();
    let attributes = [&flags[..], &size, &owners, &mode, &times, &extended].concat();
    let names = [&[0, 0, 0, 1][..], &string(b"caf\xe9"), &string(b"-rw-"), &attributes].concat();
    let status = [&[0, 0, 0, 3][..], &string(b"Not you"), &string(b"en")].concat();
    let bodies = [
        (packet::HANDLE, string(b"\xff\0")),
        (packet::ATTRS, attributes),
        (packet::DATA, string(b"bytes")),
        (packet::NAME, names),
        (packet::STATUS, status),
    ];
    let packet = |((kind, body), id): ((u8, Vec<u8>), u8)| string(&[&[kind, 0, 0, 0, id], &body[..]].concat());
    bodies.into_iter().zip(1..).flat_map(packet).collect()
}

fn split(random: &mut Rng, mut bytes: &[u8], mut take: impl FnMut(Fields) -> Result<()>) -> Result<()> {
    let mut splitter = Splitter::default();
    while !bytes.is_empty() {
        let (mut piece, rest) = bytes.split_at(random.usize(1..=bytes.len().min(40)));
        while let Some(packet) = splitter.next(&mut piece)? {
            take(packet)?;
        }
        assert!(piece.is_empty());
        bytes = rest;
    }
    Ok(())
}

/// What each of five requests comes to, if the server sends `bytes` in pieces of any size and then hangs up.
fn outcomes(random: &mut Rng, bytes: &[u8]) -> [std::result::Result<String, String>; 5] {
    let (channel, read) = (Channel::new(), Request::Read { handle: b"h", offset: 0, length: 5 });
    let requests = [Request::Open(b"a"), Request::Stat(b"a"), read, Request::ReadFolder(b"h"), Request::Open(b"b")];
    let receivers = requests.map(|request| channel.enqueue(request));
    let broken = split(random, bytes, |packet| channel.deliver(packet)).err();
    channel.fail(broken.unwrap_or_else(super::failures::hung_up));
    let [open, stat, read, list, refused] =
        receivers.map(|mut receiver| Pending::Arrived(receiver.try_recv().expect("no request is left waiting")));
    [
        open.handle().map(|handle| handle.id.escape_ascii().to_string()),
        stat.attributes().map(|attributes| format!("{attributes:?}")),
        read.data().map(|bytes| bytes.escape_ascii().to_string()),
        list.names().map(|names| format!("{names:?}")),
        refused.handle().map(|handle| handle.id.escape_ascii().to_string()),
    ]
    .map(|outcome| outcome.map_err(|failure| failure.message))
}

#[test]
fn answers_are_read_however_they_are_cut_up() {
    let attributes = Attributes { kind: Some(Kind::File), size: Some(5), modified: Some(9) };
    let expected = [
        Ok(r"\xff\x00".into()),
        Ok(format!("{attributes:?}")),
        Ok("bytes".into()),
        Ok(format!("{:?}", [(b"caf\xe9", attributes)])),
        Err("The server answered with status 3: Not you".into()),
    ];
    let mut random = seeded(4254);
    for _ in cases(200) {
        assert_eq!(outcomes(&mut random, &answers()), expected);
    }
}

#[test]
fn mangled_answers_neither_panic_nor_leave_a_request_waiting() {
    const SPLICES: &[&[u8]] = &[b"", b"\0", b"\x01", b"\x02", b"\x1b", b"\x65", b"\x66", b"\xff", b"\xff\xff\xff\xff"];
    let (sample, mut random) = (answers(), seeded(4255));
    let (mut read, mut refused) = (0, 0);
    for _ in cases(5000) {
        // Half keep their lengths, so that the damage reaches the fields.
        let mut bytes = if random.bool() { mangle(&mut random, &sample, SPLICES) } else { sample.clone() };
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        for outcome in outcomes(&mut random, &bytes) {
            assert!(!outcome.as_ref().is_err_and(|message| message.contains(char::is_control)));
            *if outcome.is_ok() { &mut read } else { &mut refused } += 1;
        }
    }
    assert!(read > refused / 4 && refused > read / 4, "{read} were read and {refused} refused");
}

#[test]
fn an_old_server_gets_sha_1_from_an_rsa_key_only_on_request() {
    use russh::keys::{Algorithm, HashAlg};
    let home = TestHome::new("rsa");
    let hash = |config: &str, best| {
        home.look_up(config, "host").unwrap().algorithms.signature(Algorithm::Rsa { hash: None }, false, best)
    };
    assert_eq!(hash("", None), Ok(Some(HashAlg::Sha256)));
    assert_eq!(hash("", Some(None)), Err("ssh-rsa".into()));
    let asked = "PubkeyAcceptedAlgorithms +ssh-rsa";
    assert_eq!([hash(asked, None), hash(asked, Some(None))], [Ok(None), Ok(None)]);
    assert_eq!(hash(asked, Some(Some(HashAlg::Sha512))), Ok(Some(HashAlg::Sha512)));
}
