//! The file name in `Content-Disposition` (RFC 6266). The `headers` crate does not read its parameters.

use http::{HeaderMap, header};
use percent_encoding::{percent_decode, percent_decode_str};

pub fn file_name(headers: &HeaderMap) -> Option<String> {
    let text = decode(headers.get(header::CONTENT_DISPOSITION)?.as_bytes());
    let (mut plain, mut rest) = (None, text.as_str());
    while let Some((before, after)) = rest.split_once('=') {
        let value;
        (value, rest) = split_value(after.trim_start());
        match before.rsplit([';', ' ', '\t']).find(|word| !word.is_empty()).map(str::to_ascii_lowercase).as_deref() {
            Some("filename*") => match decode_extended(&value) {
                Some(name) if !name.is_empty() => return Some(name),
                _ => {}
            },
            Some("filename") if plain.is_none() => plain = Some(value),
            _ => {}
        }
    }
    // Servers percent-encode this one too, and browsers go along with it.
    let unescaped = |name: String| percent_decode_str(&name).decode_utf8().map(String::from).unwrap_or(name.clone());
    plain.filter(|name| !name.is_empty()).map(unescaped)
}

/// A token or a quoted string, and what follows it.
fn split_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (token, rest) = text.split_once(';').unwrap_or((text, ""));
        return (token.trim_end().to_owned(), rest);
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next().filter(|character| *character != '"') {
        value.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    (value, characters.as_str())
}

/// `charset'language'percent-encoded` (RFC 8187).
fn decode_extended(value: &str) -> Option<String> {
    let (charset, rest) = value.split_once('\'')?;
    let bytes = percent_decode(rest.split_once('\'')?.1.as_bytes());
    match charset.to_ascii_lowercase().as_str() {
        "utf-8" => bytes.decode_utf8().ok().map(String::from),
        "iso-8859-1" => Some(bytes.map(char::from).collect()),
        _ => None,
    }
}

/// The RFC says Latin-1, and most servers send UTF-8.
fn decode(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), String::from)
}
