//! What all the files of one run share.

use std::sync::Arc;

use parking_lot::Mutex;

use super::flusher::Flusher;
use super::folder::{Folder, Folders};
use super::names::Namer;
use super::settings::Settings;
use super::system::FileSystem;

pub struct Context {
    pub settings: Settings,
    pub folders: Arc<Folders>,
    pub namer: Mutex<Namer>,
    pub flusher: Arc<Flusher>,
}

impl Context {
    pub fn new(settings: Settings) -> Self {
        let folders = Arc::new(Folders::new(settings.path.clone(), settings.is_one_run, settings.fsync));
        let namer = Mutex::new(Namer::new(folders.clone(), &settings));
        Self { flusher: Flusher::new(folders.clone()), settings, folders, namer }
    }

    pub fn flushes(&self, folder: &Folder) -> bool {
        self.settings.fsync && folder.file_system != FileSystem::Memory
    }
}
