//! The query parameters with which a storage service grants access for a while. They do not choose the file.

use url::Url;

struct Scheme {
    /// A URL is signed this way if it has all of these.
    marks: &'static [&'static str],
    /// What else belongs to the signature.
    others: &'static [&'static str],
}

#[rustfmt::skip]
const SCHEMES: &[Scheme] = &[
    // Amazon S3, versions 4 and 2.
    Scheme {
        marks: &["X-Amz-Signature"],
        others: &[
            "X-Amz-Algorithm", "X-Amz-Content-Sha256", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires",
            "X-Amz-Region-Set", "X-Amz-S3session-Token", "X-Amz-Security-Token", "X-Amz-SignedHeaders",
        ],
    },
    Scheme { marks: &["Signature", "AWSAccessKeyId"], others: &["Expires", "X-Amz-Security-Token"] },
    // Google Cloud Storage, versions 4 and 2, and Cloud CDN.
    Scheme {
        marks: &["X-Goog-Signature"],
        others: &["X-Goog-Algorithm", "X-Goog-Credential", "X-Goog-Date", "X-Goog-Expires", "X-Goog-SignedHeaders"],
    },
    Scheme { marks: &["Signature", "GoogleAccessId"], others: &["Expires"] },
    Scheme { marks: &["Signature", "KeyName", "Expires"], others: &["URLPrefix"] },
    // Amazon CloudFront.
    Scheme { marks: &["Signature", "Key-Pair-Id"], others: &["Expires", "Hash-Algorithm", "Policy"] },
    // Azure's shared access signatures.
    Scheme {
        marks: &["sig", "sv"],
        others: &[
            "saoid", "scid", "sdd", "sduoid", "se", "ses", "si", "sip", "skdutid", "ske", "skoid", "sks", "skt",
            "sktid", "skv", "sp", "spr", "sr", "srt", "ss", "st", "suoid",
        ],
    },
];

fn is_named(parameter: &str, name: &str) -> bool {
    parameter.split('=').next().is_some_and(|key| key.eq_ignore_ascii_case(name))
}

/// `None` if the URL has no signature. The other parameters stay exactly as they are.
pub fn without_signature(url: &Url) -> Option<Url> {
    let parameters = url.query()?.split('&');
    let has = |name: &&str| parameters.clone().any(|parameter| is_named(parameter, name));
    let schemes = SCHEMES.iter().filter(|scheme| scheme.marks.iter().all(has));
    let names: Vec<_> = schemes.flat_map(|scheme| scheme.marks.iter().chain(scheme.others)).collect();
    if names.is_empty() {
        return None;
    }
    let kept: Vec<_> = parameters.filter(|parameter| !names.iter().any(|name| is_named(parameter, name))).collect();
    let mut url = url.clone();
    url.set_query((!kept.is_empty()).then(|| kept.join("&")).as_deref());
    Some(url)
}

#[cfg(test)]
mod tests {
    use crate::model::Location;

    #[test]
    fn an_identity_keeps_only_what_chooses_the_file() {
        for (url, identity) in [
            ("https://h/a?versionId=1&X-Amz-Date=2&x-amz-signature=3&b=%2f+", "https://h/a?versionId=1&b=%2f+"),
            ("https://h/a?sv=1&se=2&snapshot=3&sig=4", "https://h/a?snapshot=3"),
            ("https://h/a?Policy=1&Signature=2&Key-Pair-Id=3", "https://h/a"),
            ("https://h/a?Expires=1&Signature=2&se=3&sig=4", "https://h/a?Expires=1&Signature=2&se=3&sig=4"),
            ("ftp://me:secret@h/a#1", "ftp://me@h/a#1"),
            ("https://h/a?", "https://h/a?"),
        ] {
            assert_eq!(Location::parse(url).unwrap().identity(), identity);
        }
    }
}
