use std::sync::Arc;

use super::Source;

pub fn source(_settings: &str) -> Result<Arc<dyn Source>, String> {
    Err("The http source is not built yet".into())
}
