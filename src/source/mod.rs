//! The protocols. Each is a folder that implements the traits of `session`, and a line in `Sources::add`.

mod allowance;
mod compression;
mod ftp;
#[cfg(test)]
mod fuzz;
mod http;
mod quote;
mod secrets;
mod session;
mod sftp;

use std::sync::Arc;

use url::Url;

use crate::model::{Code, Failure, Item, Location, Result, Withheld};
pub use allowance::ListingBudget;
pub use http::{failure_of_status, open_foreign_answer};
pub use quote::quote;
use secrets::SecretGuard;
pub use session::{
    Body, Content, Editor, Endpoint, Entry, EntryKind, HeadersHook, Hooks, Listing, Pacer, Part, Reply, Request,
    Session, Source, Start, Unpaced, joined,
};

/// The sources of one `connect` function, by scheme.
#[derive(Clone, Default)]
pub struct Sources {
    all: Vec<(&'static [&'static str], Arc<dyn Source>)>,
    guard: Arc<SecretGuard>,
}

impl Sources {
    /// `settings` is the JSON that `lib/sources/` makes of the user's options. An error is a message for the user.
    pub fn add(&mut self, name: &str, settings: &str) -> std::result::Result<(), String> {
        self.all.push(match name {
            "http" => (&["http", "https"], http::source(settings)?),
            "ftp" => (&["ftp", "ftpes", "ftps"], ftp::source(settings)?),
            "sftp" => (&["sftp"], sftp::source(settings)?),
            _ => return Err(format!("There is no source {name}")),
        });
        Ok(())
    }

    #[cfg(test)]
    pub fn of(schemes: &'static [&'static str], source: Arc<dyn Source>) -> Self {
        Self { all: vec![(schemes, source)], ..Self::default() }
    }

    /// The same settings, with nothing that another pool has learnt.
    pub fn for_new_pool(&self, hooks: &Hooks) -> Self {
        Self { guard: Arc::default(), ..self.for_new_connection(hooks) }
    }

    /// The connections that are made by hand from one `connect` are one list, as far as secrets go.
    pub fn for_new_connection(&self, hooks: &Hooks) -> Self {
        let all = self.all.iter().map(|(schemes, source)| (*schemes, source.for_new_pool(hooks))).collect();
        Self { all, guard: self.guard.clone() }
    }

    /// Whether a listed URL has to do without the secrets in the options.
    pub fn withhold(&self, location: &Location) -> Result<Option<Withheld>> {
        self.find(location).map_or(Ok(None), |(source, url)| self.guard.judge(source.secrets(), url))
    }

    /// A mirror is often somebody else's server, so only one at the item's own origin may get the secrets.
    pub fn mirror_of(&self, item: &Item, location: Location) -> Item {
        let is_same_origin =
            item.location.url().zip(location.url()).is_some_and(|(own, url)| {
                (own.scheme(), own.host(), own.port()) == (url.scheme(), url.host(), url.port())
            });
        let withheld = (is_same_origin && item.withheld.is_none()).then(|| self.withhold(&location).ok()).flatten();
        Item { location, withheld: withheld.unwrap_or(Some(Withheld::OtherHost)), ..item.clone() }
    }

    pub fn find<'a>(&self, location: &'a Location) -> Result<(&Arc<dyn Source>, &'a Url)> {
        let url = location.url();
        let found = url.and_then(|url| self.all.iter().find(|(schemes, _)| schemes.contains(&url.scheme())));
        found.map(|(_, source)| source).zip(url).ok_or_else(|| {
            let schemes: Vec<_> =
                self.all.iter().flat_map(|(schemes, _)| *schemes).map(|s| format!("{s}://")).collect();
            let message = match schemes.iter().any(|scheme| location.as_str().starts_with(scheme)) {
                true => "The URL is not valid. If it has a password, percent-encode that".to_owned(),
                false => format!("Expected a URL that starts with {}", schemes.join(" or ")),
            };
            Failure::new(Code::InvalidItem, message)
        })
    }
}
