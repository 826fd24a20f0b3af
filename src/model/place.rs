//! Where a redirect led. Many servers put a new token in that URL each time, under a name of their own.

use url::{Position, Url};

pub fn has_run(text: &str, length: usize, is_part: fn(&char) -> bool) -> bool {
    text.split(|c| !is_part(&c)).any(|run| run.len() >= length)
}

/// Whether it looks like a token, a signature or a time in seconds, and not like a name.
fn is_opaque(text: &str) -> bool {
    let is_of_mixed_case = text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
    has_run(text, 16, char::is_ascii_alphanumeric)
        || (is_of_mixed_case && has_run(text, 22, |c| c.is_ascii_alphanumeric() || "-_".contains(*c)))
        || has_run(text, 32, |c| c.is_ascii_hexdigit() || *c == '-')
        || (text.len() >= 9 && text.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The URL with the opaque values of its query left out.
pub fn without_tokens(url: &str) -> String {
    let Some((start, query)) = url.split_once('?') else { return url.into() };
    let kept = query.split('&').map(|parameter| {
        let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
        if is_opaque(value) { name } else { parameter }
    });
    format!("{start}?{}", kept.collect::<Vec<_>>().join("&"))
}

/// Whether they differ only where a token could be: in the query, or in opaque names of folders.
pub fn may_be_same(one: &str, other: &str) -> bool {
    let outline = |url: &str| {
        let url = Url::parse(url).ok()?;
        let (folders, name) = url.path().rsplit_once('/')?;
        let folders: Vec<_> = folders.split('/').map(|folder| if is_opaque(folder) { "" } else { folder }).collect();
        Some(format!("{}{}/{name}", &url[..Position::BeforePath], folders.join("/")))
    };
    outline(one).is_some_and(|one| Some(one) == outline(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_left_out_and_names_are_kept() {
        let query = "jwt=eyJhbGciOiJIUzI1NiJ9.e30&e=1700000000&u=123e4567-e89b-12d3-a456-426614174000";
        assert_eq!(without_tokens(&format!("https://h/f?{query}")), "https://h/f?jwt&e&u");
        for url in ["https://h/f", "https://h/f?id=7&file=release-2024-01-01.iso", "https://h/0123456789abcdef/f"] {
            assert_eq!(without_tokens(url), url);
        }
    }

    #[test]
    fn only_a_query_or_an_opaque_folder_may_differ() {
        assert!(may_be_same("https://h/a/f?t=1", "https://h/a/f?t=2"));
        assert!(may_be_same("https://h/0123456789abcdef/f", "https://h/fedcba9876543210/f"));
        for other in ["https://h/v2/f", "https://h/v1/g", "https://i/v1/f"] {
            assert!(!may_be_same("https://h/v1/f", other), "{other}");
        }
    }
}
