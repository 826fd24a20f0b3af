//! hyper is the judge of what an answer's bytes mean.

use bytes::{Bytes, BytesMut};
use fastrand::Rng;
use http::header::{CONNECTION, CONTENT_LENGTH};
use http::{HeaderMap, Method};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::framing::Framing;
use super::head::{Head, write_request};
use crate::source::fuzz;

const SAMPLES: [&str; 6] = [
    "HTTP/1.1 200 OK\r\nContent-Length: 11\r\nETag: \"a\"\r\n\r\nhello world",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n5;a=b\r\nhello\r\nA \r\n0123456789\r\n0\r\nA: b\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n000000000000000003\r\nabc\r\n000\r\n\r\n",
    "HTTP/1.0 200 OK\r\nLink : <a>,\r\n\t<b>\r\nConnection: keep-alive\r\n\r\nuntil the end",
    "HTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\nHTTP/1.1 206 \r\nContent-Length: 3, 3\r\nContent-Length: 3\r\n\r\nabc",
    "HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n",
];
const SPLICES: [&[u8]; 14] =
    [b"", b"\r\n", b"\n", b"\r", b" ", b"0", b"1", b"f", b";", b",", b"+", b"-", b"\xff", b"ffffffffffffffff"];

/// The status, the headers but for the length, and the body, if all of them are there and valid.
type Answer = Option<(u16, HeaderMap, Vec<u8>)>;

fn read_in_pieces(mut bytes: &[u8], random: &mut Rng) -> Answer {
    let mut received = BytesMut::new();
    let mut receive = |received: &mut BytesMut| {
        let piece;
        (piece, bytes) = bytes.split_at(random.usize(1..40).min(bytes.len()));
        received.extend_from_slice(piece);
        !piece.is_empty()
    };
    let mut head = loop {
        match Head::take(&mut received).ok()? {
            Some(head) => break head,
            None => receive(&mut received).then_some(())?,
        }
    };
    let (mut framing, mut body) = (head.framing(&Method::GET).ok()?, Vec::new());
    loop {
        match framing.take(&mut received).ok()? {
            Some(data) => body.extend(data),
            None if !framing.has_ended() && receive(&mut received) => {}
            None => break,
        }
    }
    head.headers.remove(CONTENT_LENGTH);
    (framing.has_ended() || framing == Framing::UntilClose).then_some((head.status.as_u16(), head.headers, body))
}

async fn read_with_hyper(bytes: Vec<u8>) -> Answer {
    let (client, mut server) = tokio::io::duplex(64 * 1024);
    tokio::spawn(async move {
        let _ = server.read(&mut [0; 1024]).await;
        server.write_all(&bytes).await
    });
    let mut builder = hyper::client::conn::http1::Builder::new();
    builder
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_spaces_after_header_name_in_responses(true)
        .ignore_invalid_headers_in_responses(true);
    let (mut sender, connection) = builder.handshake(TokioIo::new(client)).await.unwrap();
    tokio::spawn(connection);
    let (mut head, body) = sender.send_request(http::Request::new(Empty::<Bytes>::new())).await.ok()?.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    Some((head.status.as_u16(), head.headers, body.collect().await.ok()?.to_bytes().into()))
}

#[test]
fn fuzz_answers_mean_what_they_mean_to_hyper() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (mut random, mut outcomes) = (fuzz::seeded(1), [0; 2]);
    for case in fuzz::cases(20_000) {
        let sample = SAMPLES[case % SAMPLES.len()].as_bytes();
        let bytes = if case < SAMPLES.len() { sample.into() } else { fuzz::mangle(&mut random, sample, &SPLICES) };
        let ours = read_in_pieces(&bytes, &mut random);
        assert!(ours.is_some() || case >= SAMPLES.len(), "{}", bytes.escape_ascii());
        outcomes[usize::from(ours.is_some())] += 1;
        assert_eq!(ours, runtime.block_on(read_with_hyper(bytes.clone())), "{}", bytes.escape_ascii());
    }
    assert!(outcomes.iter().all(|count| *count > 10), "{outcomes:?}");
}

#[test]
fn a_request_has_capitals_in_its_names() {
    let name = |name| http::HeaderName::from_static(name);
    let headers = [(name("host"), "a".try_into().unwrap()), (name("x-api-key"), "b-c".try_into().unwrap())];
    let mut bytes = Vec::new();
    write_request(&Method::HEAD, "/d?e", &HeaderMap::from_iter(headers), &mut bytes);
    assert_eq!(bytes, b"HEAD /d?e HTTP/1.1\r\nHost: a\r\nX-Api-Key: b-c\r\n\r\n");
}

#[test]
fn a_socket_is_kept_only_where_the_server_allows_it() {
    for (start, keeps_alive) in [
        ("1.1 200 OK", true),
        ("1.1 200 OK\r\nConnection: keep-alive\r\nConnection: a, Close", false),
        ("1.1 101 Switching Protocols", false),
        ("1.0 200 OK", false),
        ("1.0 200 OK\r\nConnection: Keep-Alive", true),
    ] {
        let head = Head::take(&mut format!("HTTP/{start}\r\n\r\n").as_str().into()).unwrap().unwrap();
        assert_eq!(head.keeps_alive(&HeaderMap::new()), keeps_alive, "{start}");
        assert!(!head.keeps_alive(&HeaderMap::from_iter([(CONNECTION, "close".try_into().unwrap())])));
    }
}

#[test]
fn endless_lines_are_refused() {
    let endless = |start: &str, length| BytesMut::from(format!("{start}{}", "a".repeat(length)).as_str());
    assert!(Head::take(&mut endless("HTTP/1.1 200 OK\r\nA: ", 256 * 1024)).is_err());
    let trailers = format!("0\r\n{}", "A: b\r\n".repeat(3000));
    for mut bytes in [endless("1;", 16 * 1024), endless("0\r\nA: ", 16 * 1024), endless(&trailers, 0)] {
        assert!(Framing::ChunkSize.take(&mut bytes).is_err());
    }
    assert!(Framing::ChunkData(0).take(&mut endless("", 2)).is_err());
}
