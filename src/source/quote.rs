//! Another's text, fit for a message.

use crate::model::is_invisible_control;

const LONGEST_QUOTE: usize = 300;

pub fn quote(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace(is_invisible_control, " ").trim().chars().take(LONGEST_QUOTE).collect()
}
