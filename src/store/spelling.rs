//! Which names are one file, on a disk that ignores case and Unicode form.

use unicode_normalization::UnicodeNormalization;

pub fn fold(path: &str) -> String {
    if path.is_ascii() { path.to_ascii_uppercase() } else { path.to_uppercase().nfd().collect() }
}
