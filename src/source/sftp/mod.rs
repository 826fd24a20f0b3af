use std::sync::Arc;

use super::Source;

pub fn source(_settings: &str) -> Result<Arc<dyn Source>, String> {
    Err("The sftp source is not built yet".into())
}
