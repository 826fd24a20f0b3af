//! Characters that change how the text around them is shown.

/// Control characters, and Unicode's overrides of direction, with which `exe.txt` shows as `txt.exe`.
pub fn is_invisible_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
