//! The digests that a server sends with a file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use http::header::{HeaderMap, HeaderName};

use super::version::{elements, text};
use crate::model::{Algorithm, Checksum};

/// Headers that hold `algorithm=digest`, or else the digest of the algorithm given here.
type Fields = &'static [(&'static str, Option<&'static str>)];

/// RFC 9530 and RFC 3230, and what Google Cloud Storage, Azure and Maven repositories send.
const OF_FILE: Fields = &[
    ("repr-digest", None),
    ("digest", None),
    ("x-goog-hash", None),
    ("x-ms-blob-content-md5", Some("md5")),
    ("x-checksum-md5", Some("md5")),
    ("x-checksum-sha1", Some("sha1")),
    ("x-checksum-sha256", Some("sha256")),
];
/// In an answer with a range, these are of the range.
const OF_BODY: Fields = &[("content-digest", None), ("content-md5", Some("md5"))];

/// The strongest one of the whole file, as it is before any content coding is undone.
pub fn of_file(headers: &HeaderMap, is_whole: bool) -> Option<Box<Checksum>> {
    // Google decodes a file that is stored compressed, and still sends the digest of what is stored.
    let stored = text(headers, HeaderName::from_static("x-goog-stored-content-encoding"));
    if stored.is_some_and(|coding| coding != "identity") {
        return None;
    }
    let fields = OF_FILE.iter().chain(OF_BODY.iter().filter(|_| is_whole));
    let all = fields.flat_map(|(name, algorithm)| {
        elements(headers, HeaderName::from_static(name)).filter_map(|element| match algorithm {
            Some(algorithm) => parse(algorithm, element),
            None => element.split_once('=').and_then(|(algorithm, digest)| parse(algorithm, digest)),
        })
    });
    all.max_by_key(|checksum| checksum.algorithm).map(Box::new)
}

/// Its length tells base64 from hexadecimal, which some servers send in any of these headers.
fn parse(name: &str, value: &str) -> Option<Checksum> {
    let name = name.trim().to_ascii_lowercase().replace('-', "");
    let algorithm = if name == "sha" { Algorithm::Sha1 } else { name.parse().ok()? };
    let text = value.split(';').next()?.trim_matches([' ', ':', '"', '=']);
    let forms = [STANDARD_NO_PAD.decode(text).ok(), hex::decode(text).ok()];
    let digest = forms.into_iter().flatten().find(|digest| digest.len() == algorithm.length())?;
    Some(Checksum { algorithm, digest: digest.into(), is_from_server: true })
}
