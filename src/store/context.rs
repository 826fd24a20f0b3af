//! What all the files of one run share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::editions::Editions;
use super::flusher::Flusher;
use super::folder::{Folder, Folders};
use super::gauge::Gauge;
use super::names::Namer;
use super::settings::Settings;
use super::system::FileSystem;

pub struct Context {
    pub settings: Settings,
    pub folders: Arc<Folders>,
    pub namer: Mutex<Namer>,
    pub flusher: Arc<Flusher>,
    pub editions: Editions,
    /// By device: whether an unnamed file can be given a name there, once that has been tried.
    pub can_link: Mutex<HashMap<u64, bool>>,
    /// A network disk may be slow to open and name files, and yet keep what is written in memory.
    pub looking: Gauge,
    pub creating: Gauge,
    pub writing: Gauge,
    /// Whether every item has been named, and whether two of them have wanted one name.
    pub has_whole_list: AtomicBool,
    pub has_contests: AtomicBool,
}

impl Context {
    pub fn new(settings: Settings) -> Self {
        let folders = Arc::new(Folders::new(settings.path.clone(), settings.is_one_run, settings.fsync));
        let namer = Mutex::new(Namer::new(folders.clone(), &settings));
        let (has_whole_list, has_contests) = ((!settings.is_one_run).into(), false.into());
        let (looking, creating, writing): (_, Gauge, _) = Default::default();
        let flusher = Flusher::new(folders.clone(), creating.clone());
        let editions = Editions::new(settings.is_one_run);
        Self {
            flusher,
            editions,
            can_link: Mutex::default(),
            looking,
            creating,
            writing,
            settings,
            folders,
            namer,
            has_whole_list,
            has_contests,
        }
    }

    pub fn flushes(&self, folder: &Folder) -> bool {
        self.settings.fsync && folder.file_system != FileSystem::Memory
    }
}
