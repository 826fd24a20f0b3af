//! The protocols. Each is a folder that implements the traits of `session`, and a line in `Sources::add`.

mod ftp;
#[cfg(test)]
mod fuzz;
mod http;
mod quote;
mod session;
mod sftp;

use std::sync::Arc;

use url::Url;

use crate::model::{Code, Failure, Location, Result};
pub use http::{length_if_whole, refuse_page};
pub use session::{
    Body, Content, Endpoint, Entry, EntryKind, HeadersHook, Listing, Part, Reply, Request, Session, Source, joined,
};

/// The sources of one `connect` function, by scheme.
#[derive(Clone, Default)]
pub struct Sources(Vec<(&'static [&'static str], Arc<dyn Source>)>);

impl Sources {
    /// `settings` is the JSON that `lib/sources/` makes of the user's options. An error is a message for the user.
    pub fn add(&mut self, name: &str, settings: &str) -> std::result::Result<(), String> {
        self.0.push(match name {
            "http" => (&["http", "https"], http::source(settings)?),
            "ftp" => (&["ftp", "ftpes", "ftps"], ftp::source(settings)?),
            "sftp" => (&["sftp"], sftp::source(settings)?),
            _ => return Err(format!("There is no source {name}")),
        });
        Ok(())
    }

    #[cfg(test)]
    pub fn of(schemes: &'static [&'static str], source: Arc<dyn Source>) -> Self {
        Self(vec![(schemes, source)])
    }

    /// The same settings, with nothing that an earlier run has learnt.
    pub fn for_new_run(&self, hook: Option<&Arc<dyn HeadersHook>>) -> Self {
        Self(self.0.iter().map(|(schemes, source)| (*schemes, source.for_new_run(hook))).collect())
    }

    pub fn find<'a>(&self, location: &'a Location) -> Result<(&Arc<dyn Source>, &'a Url)> {
        let url = location.url();
        let found = url.and_then(|url| self.0.iter().find(|(schemes, _)| schemes.contains(&url.scheme())));
        found.map(|(_, source)| source).zip(url).ok_or_else(|| {
            let schemes: Vec<_> = self.0.iter().flat_map(|(schemes, _)| *schemes).map(|s| format!("{s}://")).collect();
            let message = match schemes.iter().any(|scheme| location.as_str().starts_with(scheme)) {
                true => "The URL is not valid. If it has a password, percent-encode that".to_owned(),
                false => format!("Expected a URL that starts with {}", schemes.join(" or ")),
            };
            Failure::new(Code::InvalidItem, message)
        })
    }
}
