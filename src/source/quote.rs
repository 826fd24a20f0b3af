//! Another's text, fit for a message.

const LONGEST_QUOTE: usize = 300;

pub fn quote(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace(char::is_control, " ").trim().chars().take(LONGEST_QUOTE).collect()
}
