//! The local account, and its files.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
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

/// Whether nobody but this user and root can write to it, which `ssh` demands of its settings.
#[cfg(unix)]
pub fn is_own(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let owners = [0, rustix::process::getuid().as_raw()];
    path.metadata().is_ok_and(|it| owners.contains(&it.uid()) && it.mode() & 0o022 == 0)
}

#[cfg(not(unix))]
pub fn is_own(_: &Path) -> bool {
    true
}

/// Its folder is made if there is none, for this user alone.
pub fn append(path: &Path, text: &str) -> Result<()> {
    let folder = &mut DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(folder, 0o700);
    let _ = path.parent().map(|parent| folder.create(parent));
    let written = File::options().append(true).create(true).open(path).and_then(|mut it| it.write_all(text.as_bytes()));
    written.map_err(|error| Failure::caused_by(Code::SshConfig, &format!("Cannot add to {}", show(path)), &error))
}

pub fn show(path: &Path) -> String {
    quote(path.as_os_str().as_encoded_bytes())
}

/// For reading files and decrypting keys, which would hold up the thread's other sessions.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let failed = |error| Failure::caused_by(Code::Internal, "Cannot read the SSH settings", &error);
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
