//! Checks the headers that the user gives.

use http::header::{self, HeaderMap, HeaderName, HeaderValue};

const MOST_HEADERS: usize = 1000;

/// These decide which bytes come back and how a socket is reused, so they are the client's own.
const RESERVED: [HeaderName; 6] = [
    header::RANGE,
    header::IF_RANGE,
    header::CONTENT_LENGTH,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    header::EXPECT,
];

/// An error goes on from a subject, such as "`headers`". It never shows a value.
pub fn parse(pairs: &[(String, String)]) -> Result<HeaderMap, String> {
    if pairs.len() > MOST_HEADERS {
        return Err(format!("must hold at most {MOST_HEADERS} headers, got {}", pairs.len()));
    }
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let parsed = HeaderName::try_from(name).map_err(|_| {
            // A whole header given as a name may hold a secret after its colon.
            format!("must have valid header names, got {:?}", name.split_inclusive(':').next().unwrap_or_default())
        })?;
        if RESERVED.contains(&parsed) {
            return Err(format!("cannot set {name}, which the client manages"));
        }
        let value = HeaderValue::from_bytes(value.trim().as_bytes())
            .map_err(|_| format!("has a value of {name} with a line break or another control character"))?;
        headers.append(parsed, value);
    }
    Ok(headers)
}
