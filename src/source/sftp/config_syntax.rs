//! The words, patterns and tokens of OpenSSH's files (ssh_config(5)).

use wildmatch::WildMatch;

/// A line's keyword, in lower case, and the rest. `None` for a comment or an empty line.
pub fn keyword_of(line: &str) -> Option<(String, &str)> {
    let line = line.trim();
    let (keyword, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
    let rest = rest.trim_start();
    let rest = rest.strip_prefix('=').unwrap_or(rest);
    (!keyword.is_empty() && !keyword.starts_with('#')).then(|| (keyword.trim_matches('"').to_lowercase(), rest))
}

/// `None` if a quote is left open. A backslash before anything else stays, as in a Windows path.
pub fn words_of(text: &str) -> Option<Vec<String>> {
    let (mut words, mut characters) = (Vec::new(), text.chars().peekable());
    loop {
        while characters.next_if(char::is_ascii_whitespace).is_some() {}
        if matches!(characters.peek(), None | Some('#')) {
            return Some(words);
        }
        let (mut word, mut quote) = (String::new(), None);
        while let Some(character) = characters.next() {
            match character {
                '\\' => {
                    let is_escaped = |&next: &char| matches!(next, '"' | '\'' | '\\') || next == ' ' && quote.is_none();
                    word.push(characters.next_if(is_escaped).unwrap_or('\\'));
                }
                ' ' | '\t' if quote.is_none() => break,
                '"' | '\'' if quote.is_none() => quote = Some(character),
                _ if quote == Some(character) => quote = None,
                _ => word.push(character),
            }
        }
        if quote.is_some() {
            return None;
        }
        words.push(word);
    }
}

/// Whether a pattern matches, and none that starts with `!` does.
pub fn matches<'a>(patterns: impl Iterator<Item = &'a str>, name: &str) -> bool {
    let mut is_match = false;
    for pattern in patterns {
        let positive = pattern.strip_prefix('!');
        if WildMatch::new_case_insensitive(positive.unwrap_or(pattern)).matches(name) {
            if positive.is_some() {
                return false;
            }
            is_match = true;
        }
    }
    is_match
}

pub fn matches_list(patterns: &str, name: &str) -> bool {
    matches(patterns.split(','), name)
}

/// Whether it is one word to any shell, no option to a program, and no pattern.
pub fn is_plain_word(text: &str) -> bool {
    let is_letter = |character: char| character.is_alphanumeric() || character == '_';
    text.starts_with(is_letter) && text.chars().all(|character| is_letter(character) || ".-+@".contains(character))
}

pub fn is_plain_host(text: &str) -> bool {
    is_plain_word(text) || text.parse::<std::net::Ipv6Addr>().is_ok()
}

/// Fills in `%h` and its like, and `${NAME}` if it `has_variables`. `None` if one is not known.
pub fn expand(mut text: &str, has_variables: bool, mut token: impl FnMut(char) -> Option<String>) -> Option<String> {
    let mut expanded = String::new();
    while let Some(character) = text.chars().next() {
        text = &text[character.len_utf8()..];
        if character == '%' {
            let letter = text.chars().next()?;
            expanded += &if letter == '%' { "%".to_owned() } else { token(letter)? };
            text = &text[letter.len_utf8()..];
        } else if let ('$', Some(rest), true) = (character, text.strip_prefix('{'), has_variables) {
            let (name, rest) = rest.split_once('}')?;
            expanded += &std::env::var(name).ok()?;
            text = rest;
        } else {
            expanded.push(character);
        }
    }
    Some(expanded)
}
