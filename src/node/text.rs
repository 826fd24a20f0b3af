//! Decodes the command line's lists. Node's own decoder does not follow a byte order mark.

use napi_derive::napi;

/// UTF-8, or UTF-16 if a byte order mark says so.
#[napi]
pub struct TextDecoder {
    /// `None` after the last chunk, when it must not be used again.
    decoder: Option<encoding_rs::Decoder>,
}

#[napi]
impl TextDecoder {
    #[napi(factory)]
    pub fn create() -> Self {
        Self { decoder: Some(encoding_rs::UTF_8.new_decoder()) }
    }

    #[napi]
    pub fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        let mut text = String::new();
        if let Some(mut decoder) = self.decoder.take() {
            text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let _ = decoder.decode_to_string(bytes, &mut text, is_last);
            self.decoder = Some(decoder).filter(|_| !is_last);
        }
        text
    }
}
