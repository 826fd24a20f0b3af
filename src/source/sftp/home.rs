//! The local account, and its files.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::model::{Code, Failure, Result};
use crate::source::quote::quote;

const LARGEST_FILE: u64 = 64 << 20;

pub struct Home {
    pub folder: PathBuf,
    pub user: String,
}

impl Home {
    pub fn ssh_file(&self, name: &str) -> PathBuf {
        self.folder.join(".ssh").join(name)
    }

    pub fn expand_tilde(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| path.into(), |rest| self.folder.join(rest))
    }
}

/// `None` if there is no such file. One that cannot be read is an error, for it may forbid what we would do.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    let error = match File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > LARGEST_FILE => io::Error::other("it is larger than 64 MiB"),
        Ok(_) => return Ok(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        Err(error) => error,
    };
    Err(Failure::caused_by(Code::SshConfig, &format!("Cannot read {}", show(path)), &error))
}

pub fn show(path: &Path) -> String {
    quote(path.as_os_str().as_encoded_bytes())
}

/// For reading files and decrypting keys, which would hold up the thread's other sessions.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let failed = |error| Failure::caused_by(Code::Internal, "Cannot read the SSH settings", &error);
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
