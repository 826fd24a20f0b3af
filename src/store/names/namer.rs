//! Chooses an item's name from what this run has given out and what earlier runs left on disk.
//! A call that fails has taken nothing for the item, so it can be repeated.

use std::sync::Arc;

use super::rules::{LONGEST_NAME, NATIVE, with_suffix};
use super::survey::{Holder, Survey};
use super::table::{Entry, FOLDER, Key, NameTable};
use crate::model::{Code, Failure, Location, Result};
use crate::store::folder::Folders;
use crate::store::hashes;
use crate::store::settings::{Existing, Settings};

#[derive(Default)]
pub struct Claim {
    /// Relative to the directory, with `/` between its parts.
    pub path: String,
    /// The plain name, if its file has no known owner and may yet prove to be this item's.
    pub alternative: Option<String>,
    pub is_occupied: bool,
    /// The directory was empty and the item is new to the run, so looking would be a wasted system call.
    pub is_untouched: bool,
    /// `path` is only for showing: it is not the item's, and nothing is looked for or written there.
    pub is_stand_in: bool,
    /// The server has named the item in this run.
    pub is_suggested: bool,
}

/// An item without a `path`, and the name that it would like.
struct Claimant<'a> {
    location: &'a Location,
    source: u64,
    plain: String,
}

pub struct Namer {
    table: NameTable,
    survey: Survey,
    /// Then a name that another URL's file has would leave the item with no file, and no error either.
    skips_existing: bool,
}

impl Namer {
    pub fn new(folders: Arc<Folders>, settings: &Settings) -> Self {
        let folds = cfg!(any(windows, target_os = "macos")).then_some(true);
        Self {
            table: NameTable::new(folds),
            survey: Survey::new(folders, settings),
            skips_existing: settings.existing == Existing::Skip,
        }
    }

    pub fn claim_given(&mut self, given: &str, source: u64) -> Result<Claim> {
        let path = NATIVE.given_path(given).map_err(|reason| {
            let shown: String = given.chars().take(200).collect();
            Failure::new(Code::InvalidItem, format!("The path {shown:?} {reason}"))
        })?;
        let conflict =
            || Failure::new(Code::PathConflict, format!("The path {path:?} clashes with that of an earlier item"));
        for (end, _) in path.match_indices('/') {
            self.take(&path[..end], FOLDER, false)?.ok_or_else(conflict)?;
        }
        let is_occupied = self.survey.has(&path)?;
        self.take(&path, source, is_occupied)?.ok_or_else(conflict)
    }

    /// `None` if the name depends on the rest of the list.
    pub fn claim_derived(&mut self, location: &Location, source: u64) -> Result<Option<Claim>> {
        self.claim_if_clear(&Claimant { location, source, plain: NATIVE.derived_name(location) })
    }

    pub fn claim_derived_at_last(&mut self, location: &Location, source: u64) -> Result<Claim> {
        let claimant = Claimant { location, source, plain: NATIVE.derived_name(location) };
        if let Some(claim) = self.claim_if_clear(&claimant)? {
            return Ok(claim);
        }
        let is_contested = self.entry(&claimant.plain)?.is_some_and(|entry| entry.is_contested);
        if !is_contested && !self.survey.siblings()?.show_contest(&claimant.plain) {
            let is_occupied = self.survey.has(&claimant.plain)?;
            if let Some(claim) = self.take(&claimant.plain, source, is_occupied)? {
                return Ok(claim);
            }
        }
        self.claim_beside_plain(&claimant)
    }

    /// It cannot wait for the rest of the list, and a server must not choose a file to replace. So a name
    /// that is in use is never taken over.
    pub fn claim_suggested(&mut self, location: &Location, source: u64, suggested: Option<&str>) -> Result<Claim> {
        let plain = suggested.and_then(|name| NATIVE.suggested_name(name));
        let claimant = Claimant { location, source, plain: plain.unwrap_or_else(|| NATIVE.derived_name(location)) };
        let claim = self.claim_if_clear(&claimant)?.map_or_else(|| self.claim_beside_plain(&claimant), Ok)?;
        Ok(Claim { is_suggested: true, ..claim })
    }

    /// The name that a server suggested in an earlier run. Failing that, a stand-in until it suggests one.
    pub fn claim_as_before(&mut self, location: &Location, source: u64) -> Result<Claim> {
        let earlier = self.survey.name_of(source)?.map(|name| self.take(&name, source, true)).transpose()?;
        let stand_in = || Claim { path: NATIVE.derived_name(location), is_stand_in: true, ..Claim::default() };
        Ok(earlier.flatten().unwrap_or_else(stand_in))
    }

    /// For a file that has proved to be this source's. False if another has proved it first.
    pub fn adopt(&mut self, path: &str, source: u64) -> Result<bool> {
        Ok(self.take(path, source, true)?.is_some())
    }

    /// Another run has saved another URL's file under a name that was free when it was claimed. Gives the name that
    /// the item would have got after that run, unless it is the same. `is_sure` is false if the rest of the list, or
    /// a server's choice of names, leaves that open.
    pub fn claim_after_other_run(
        &mut self,
        location: &Location,
        source: u64,
        plain: &str,
        is_sure: bool,
    ) -> Result<Option<Claim>> {
        self.survey.distrust();
        let is_contested =
            self.entry(plain)?.is_some_and(|entry| entry.is_contested) || self.survey.is_marked_as_contested(plain)?;
        let takes_over = is_sure && !is_contested && !self.skips_existing;
        (!takes_over).then(|| self.claim_new_suffixed(&Claimant { location, source, plain: plain.into() })).transpose()
    }

    pub fn has_contests(&self) -> bool {
        self.table.has_contests
    }

    pub fn entry(&mut self, path: &str) -> Result<Option<Entry>> {
        let key = self.key(path)?;
        Ok(self.table.get(key))
    }

    fn claim_if_clear(&mut self, claimant: &Claimant) -> Result<Option<Claim>> {
        let Claimant { location, source, ref plain } = *claimant;
        let key = self.key(plain)?;
        let owner = self.table.get(key).filter(|entry| entry.is_taken).map(|entry| entry.owner);
        if owner == Some(source) {
            let is_occupied = self.survey.has(plain)?;
            return self.take_key(key, plain, source, is_occupied);
        }
        if let Some(claim) = self.claim_earlier_suffixed(claimant)? {
            self.table.want(key, source).is_contested = true;
            return Ok(Some(claim));
        }
        if owner.is_some() || plain.len() > LONGEST_NAME {
            self.table.want(key, source);
            return self.claim_new_suffixed(claimant).map(Some);
        }
        match self.survey.holder(plain, location, source)? {
            Holder::Nobody => self.take_key(key, plain, source, false),
            Holder::Own { is_finished } => self.take_key(key, plain, source, is_finished),
            Holder::Other if self.skips_existing || self.survey.is_marked_as_contested(plain)? => {
                self.claim_new_suffixed(claimant).map(Some)
            }
            Holder::Other | Holder::Unknown => {
                self.table.want(key, source);
                Ok(None)
            }
        }
    }

    /// A suffixed name of the claimant's that is on disk. Format 1 made suffixes from the whole URL.
    fn claim_earlier_suffixed(&mut self, claimant: &Claimant) -> Result<Option<Claim>> {
        if self.survey.was_empty()? {
            return Ok(None);
        }
        let Claimant { location, source, ref plain } = *claimant;
        let identity = location.identity();
        let whole = (identity != location.as_str()).then(|| location.as_str());
        for text in [Some(&*identity), whole].into_iter().flatten() {
            for attempt in 0.. {
                let name = with_suffix(plain, hashes::suffix(text, attempt));
                let holder = self.survey.holder(&name, location, source)?;
                if holder == Holder::Nobody {
                    break;
                }
                if let Some(claim) = self.take_unless_others(&name, source, holder)? {
                    return Ok(Some(claim));
                }
            }
        }
        let suffix = if whole.is_some() { self.survey.siblings()?.suffix_of(plain, source) } else { None };
        suffix.map_or(Ok(None), |suffix| self.take(&with_suffix(plain, suffix), source, true))
    }

    fn claim_new_suffixed(&mut self, claimant: &Claimant) -> Result<Claim> {
        let Claimant { location, source, ref plain } = *claimant;
        let mut attempt = 0;
        loop {
            let name = with_suffix(plain, hashes::suffix(&location.identity(), attempt));
            let holder = self.survey.holder(&name, location, source)?;
            if let Some(claim) = self.take_unless_others(&name, source, holder)? {
                return Ok(claim);
            }
            attempt += 1;
        }
    }

    fn claim_beside_plain(&mut self, claimant: &Claimant) -> Result<Claim> {
        let is_unowned = self.survey.holder(&claimant.plain, claimant.location, claimant.source)? == Holder::Unknown;
        let claim = self.claim_new_suffixed(claimant)?;
        let alternative = is_unowned.then(|| claimant.plain.clone());
        Ok(Claim { is_occupied: claim.is_occupied || is_unowned, alternative, ..claim })
    }

    fn take_unless_others(&mut self, name: &str, source: u64, holder: Holder) -> Result<Option<Claim>> {
        match holder {
            Holder::Other => Ok(None),
            _ => self.take(name, source, matches!(holder, Holder::Unknown | Holder::Own { is_finished: true })),
        }
    }

    fn take(&mut self, path: &str, owner: u64, is_occupied: bool) -> Result<Option<Claim>> {
        let key = self.key(path)?;
        self.take_key(key, path, owner, is_occupied)
    }

    fn take_key(&mut self, key: Key, path: &str, owner: u64, is_occupied: bool) -> Result<Option<Claim>> {
        let was_empty = self.survey.was_empty()?;
        Ok(self.table.take(key, owner, !is_occupied).map(|entry| Claim {
            path: path.into(),
            is_occupied,
            is_untouched: was_empty && !entry.is_repeated,
            ..Claim::default()
        }))
    }

    fn key(&mut self, path: &str) -> Result<Key> {
        let key = self.table.key(path);
        if self.table.folds.is_none() && self.table.has_other_spelling(key) {
            self.table.folds = Some(self.survey.ignores_case()?);
        }
        Ok(key)
    }
}
