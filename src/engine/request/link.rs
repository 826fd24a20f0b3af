//! The requests for one item on one session: redirects, and when to go back to the pool.

use std::sync::Arc;
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::address::Address;
use super::meter::Meter;
use super::rules::FileRules;
use crate::model::{Code, Failure, Item, Location, Version, Zone, place};
use crate::net::Login;
use crate::source::{Content, Listing, ListingBudget, Pacer, Part, Reply, Request, Session, Unpaced, joined};

/// How much of its neighbours' bytes a request brings too, to be compared.
pub const OVERLAP: u64 = 16 * 1024;
const MOST_REDIRECTS: u8 = 20;

/// How far an item's requests have come.
#[derive(Clone, Default)]
pub struct Route {
    /// Where redirects have led.
    target: Option<Box<Url>>,
    /// Once that has been weighed: the earlier target that this one stands for, if any.
    alias: Option<Option<Box<str>>>,
    /// What comparing the file's start has shown: whether the redirects lead to the file that was begun.
    comparison: Option<bool>,
    redirects: u8,
    has_compared_here: bool,
    has_left_origin: bool,
    has_asked_version: bool,
    has_rewound: bool,
}

/// Why work on a session ends before it is done.
pub enum Stop {
    Failed(Failure),
    /// Its next request is for the pool to place.
    Moved(Arc<Address>),
    /// The file is not ready, and is to be asked for again after this long.
    Deferred(Duration),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub type Flow<T> = Result<T, Stop>;

/// The run that a link works for.
pub trait Supervisor: Pacer {
    fn trace(&self, _line: &dyn Fn() -> String) {}

    /// What follows does not count against `timeout`.
    fn stop_clock(&self) {}
    /// This is the version that is handed on, and the server has been seen to have it since then.
    fn took(&self, _version: &Version, _since: Instant) {}
}

impl Supervisor for Unpaced {}

pub struct Link<'a> {
    pub session: &'a dyn Session,
    pub address: &'a Arc<Address>,
    item: &'a Item,
    meter: &'a Arc<Meter>,
    pub supervisor: &'a dyn Supervisor,
    pub rules: FileRules,
    pub route: Route,
    /// When the server first began to give the file.
    pub answered_at: Option<Instant>,
    pub is_mirror: bool,
    pub needs_length: bool,
}

impl<'a> Link<'a> {
    pub fn new(
        session: &'a dyn Session,
        address: &'a Arc<Address>,
        item: &'a Item,
        meter: &'a Arc<Meter>,
        supervisor: &'a dyn Supervisor,
        mut rules: FileRules,
    ) -> Self {
        rules.ignores_size &= address.source.traits().serves_uploads;
        Self {
            session,
            address,
            item,
            meter,
            supervisor,
            rules,
            route: Route::default(),
            answered_at: None,
            is_mirror: false,
            needs_length: false,
        }
    }

    pub fn item(&self) -> &'a Item {
        self.item
    }

    pub fn meter(&self) -> &Arc<Meter> {
        self.meter
    }

    pub fn is_usable(&self) -> bool {
        self.session.is_usable()
    }

    pub fn carries_several(&self) -> bool {
        self.session.width() > 1
    }

    pub fn zone(&self) -> Zone {
        self.session.zone()
    }

    /// `None` if the server will not say, or has said already.
    pub async fn stat(&mut self) -> Flow<Option<Version>> {
        if self.route.has_asked_version {
            return Ok(None);
        }
        self.needs_length = true;
        let version = self.stat_again().await?;
        // If this did not tell, the read has to.
        self.needs_length = version.is_none();
        Ok(version)
    }

    /// After `stat`: the version of the compressed copy that a read would get, if it may get one.
    pub async fn stat_copy(&mut self) -> Flow<Option<Version>> {
        if self.session.may_give_copies() && !self.needs_length { self.stat_again().await } else { Ok(None) }
    }

    pub async fn stat_again(&mut self) -> Flow<Option<Version>> {
        loop {
            self.begin("Checking", None)?;
            match self.session.stat(self.request(None)?).await? {
                Reply::Moved(url) => self.follow(url)?,
                Reply::Here(mut version) => {
                    self.route.has_asked_version = true;
                    version.iter_mut().for_each(|version| self.complete(version));
                    return Ok(version);
                }
            }
        }
    }

    /// As `stat`. With `may_open`, a read is begun if nothing else tells.
    pub async fn describe(&mut self, may_open: bool) -> Flow<Option<Version>> {
        match self.stat().await? {
            None if may_open => {
                self.needs_length = true;
                self.rewind()?;
                Ok(Some(self.read(None).await?.version))
            }
            version => Ok(version),
        }
    }

    /// Whether the listed URL's secrets stay behind.
    pub fn has_left_origin(&self) -> bool {
        self.route.has_left_origin || self.item.withheld.is_some()
    }

    /// Lists a folder, whose URL ends in a slash. A redirect may not lead out of `within`.
    pub async fn list(&mut self, resolve: bool, within: Option<&Url>, budget: &ListingBudget) -> Flow<Listing> {
        loop {
            self.begin("Listing", None)?;
            match self.session.list(self.request(None)?, resolve, budget).await? {
                Reply::Here(listing) => return Ok(listing),
                Reply::Moved(url)
                    if within.is_some_and(|it| !without_secrets(&url).starts_with(&without_secrets(it))) =>
                {
                    let message =
                        format!("The server redirects out of the listed folder, to {}", without_secrets(&url));
                    return Err(Failure::new(Code::Redirect, message).into());
                }
                Reply::Moved(url) => self.follow(url)?,
            }
        }
    }

    /// Lists the folder that the file is in, on a server that does not redirect.
    pub async fn list_parent(&self, budget: &ListingBudget) -> Result<Listing, Failure> {
        let no_folder = || Failure::new(Code::BadResponse, "The file's folder cannot be listed");
        let url = &self.url()?.join(".").map_err(|_| no_folder())?;
        match self.session.list(Request { url, ..self.request(None)? }, false, budget).await? {
            Reply::Here(listing) => Ok(listing),
            Reply::Moved(_) => Err(no_folder()),
        }
    }

    /// Goes back to the listed URL after a `stat`, since its redirect may have been signed for that alone.
    pub fn rewind(&mut self) -> Flow<()> {
        let rewound = Route { has_asked_version: true, has_rewound: true, ..Route::default() };
        if self.route.has_rewound || std::mem::replace(&mut self.route, rewound).target.is_none() {
            return Ok(());
        }
        self.stay_for(self.url()?).map(drop)
    }

    pub async fn read(&mut self, part: Option<Part<'_>>) -> Flow<Content> {
        let result = self.read_once(part).await;
        let is_refused = matches!(result, Err(Stop::Failed(Failure { status: Some(400..500), .. })));
        if !(is_refused && self.route.has_compared_here) {
            return result;
        }
        // The comparison may have used up a token that is good for one request.
        self.route =
            Route { comparison: self.route.comparison, has_asked_version: true, has_rewound: true, ..Route::default() };
        self.stay_for(self.url()?)?;
        Box::pin(self.read_once(part)).await
    }

    async fn read_once(&mut self, part: Option<Part<'_>>) -> Flow<Content> {
        loop {
            if let Some(part) = part.filter(|_| self.route.target.is_some() && self.route.alias.is_none()) {
                Box::pin(self.weigh_target(part)).await?;
                continue;
            }
            // A range of another file is of no use.
            let part = part.filter(|_| self.route.alias != Some(None));
            self.begin("Fetching", part)?;
            match self.session.read(self.request(part)?).await? {
                Reply::Moved(url) => self.follow(url)?,
                Reply::Here(mut content) => {
                    self.answered_at.get_or_insert_with(Instant::now);
                    self.route.alias.take_if(|alias| alias.is_none());
                    self.complete(&mut content.version);
                    // An answer that does not tell the length is held to the one that an earlier answer told.
                    let known =
                        part.filter(|part| part.of.is_same_as(&content.version)).and_then(|part| part.of.length);
                    content.version.length = content.version.length.or(known);
                    content.name = content.name.or_else(|| self.route.target.as_deref().and_then(last_segment));
                    content.body = self.meter.watch(content.body, self.address);
                    return Ok(content);
                }
            }
        }
    }

    /// Finds out whether a redirect has led to the same file as before, under a new token. The validator, the length
    /// and the overlap are compared in any case. Where more than a token may have changed, so is the file's start.
    async fn weigh_target(&mut self, part: Part<'_>) -> Flow<()> {
        let (target, earlier) = (self.place().unwrap_or_default(), part.of.place().unwrap_or_default());
        let is_same = target == earlier
            || (part.of.outweighs_tokens() && place::without_tokens(&target) == place::without_tokens(earlier));
        if is_same || !place::may_be_same(&target, earlier) {
            // If it is another place, it may redirect in turn, or else its answer shows that.
            self.route.alias = Some(Some(if is_same { earlier } else { &target }.into()));
            return Ok(());
        }
        let is_same = match self.route.comparison.take() {
            Some(is_same) => is_same,
            None => {
                let Some(is_same) = self.compare_start(part).await? else { return Ok(()) };
                (self.route.comparison, self.route.has_compared_here) = (Some(is_same), true);
                is_same
            }
        };
        self.route.alias = Some(is_same.then(|| earlier.into()));
        Ok(())
    }

    /// `None` if the request was redirected.
    async fn compare_start(&mut self, part: Part<'_>) -> Flow<Option<bool>> {
        let end = OVERLAP.min(part.start.max(1));
        let start = Part { start: 0, end: Some(end), ..part };
        self.begin("Comparing", Some(start))?;
        let mut body = match self.session.read(self.request(Some(start))?).await? {
            Reply::Moved(url) => return self.follow(url).map(|()| None),
            Reply::Here(content) => content.body,
        };
        let mut bytes = bytes::Bytes::new();
        while bytes.len() as u64 <= end
            && let Some(chunk) = body.chunk().await?
        {
            bytes = joined(bytes, chunk);
        }
        Ok(Some(bytes.get(..end as usize).is_some_and(|start| part.held.starts_with(start))))
    }

    pub fn url(&self) -> Result<&Url, Failure> {
        let url = self.route.target.as_deref().or(self.item.location.url());
        url.ok_or_else(|| Failure::new(Code::InvalidItem, "Expected a URL"))
    }

    fn request<'b>(&'b self, part: Option<Part<'b>>) -> Result<Request<'b>, Failure> {
        let url = self.url()?;
        let has_left_origin = self.has_left_origin();
        Ok(Request {
            url,
            item: self.item,
            has_left_origin,
            part,
            ignores_size: self.rules.ignores_size,
            needs_length: self.needs_length,
            pacer: self.supervisor,
        })
    }

    fn begin(&self, verb: &str, part: Option<Part<'_>>) -> Flow<()> {
        let url = self.url()?;
        self.supervisor.trace(&|| {
            let from = part.map(|part| format!(" from byte {}", part.start)).unwrap_or_default();
            format!("{verb} {}{from}", without_secrets(url))
        });
        Ok(())
    }

    fn follow(&mut self, url: Url) -> Flow<()> {
        self.route.redirects += 1;
        if self.route.redirects > MOST_REDIRECTS {
            let message = format!("The server redirected more than {MOST_REDIRECTS} times");
            return Err(Failure::new(Code::Redirect, message).into());
        }
        if self.item.listed.is_some() && url.path().strip_suffix('/') == Some(self.url()?.path()) {
            return Err(Failure::new(Code::Redirect, "The index links to it as a file, but it is a folder").into());
        }
        let result = self.stay_for(&url);
        self.route.has_left_origin |= result.is_err() || self.names_other_user(&url);
        (self.route.target, self.route.alias) = (Some(url.into()), None);
        result
    }

    /// A login without a password is completed from the options, but the guard of the secrets saw only the listed one.
    fn names_other_user(&self, url: &Url) -> bool {
        let listed = self.item.location.url().and_then(Login::of_url);
        Login::of_url(url).is_some_and(|login| login.password.is_none() && Some(login) != listed)
    }

    /// Stops unless the URL is this session's to ask for.
    fn stay_for(&self, url: &Url) -> Flow<()> {
        let Address { source, endpoint, .. } = &**self.address;
        match source.endpoint(url)? {
            other if other == *endpoint => Ok(()),
            other => Err(Stop::Moved(Address::new(source, other))),
        }
    }

    /// Where its requests go, if that is not the item's own URL.
    fn place(&self) -> Option<String> {
        match (&self.route.alias, &self.route.target) {
            (Some(Some(alias)), _) => Some(alias.to_string()),
            (_, Some(target)) => Some(Location::Url(Url::clone(target)).identity().into()),
            _ => self.is_mirror.then(|| self.item.location.identity().into()),
        }
    }

    fn complete(&self, version: &mut Version) {
        // Two files at different URLs may well have equal validators.
        version.context.extend(self.place().map(|place| format!(" {place}")));
        version.length.take_if(|_| self.rules.ignores_size);
    }
}

fn last_segment(url: &Url) -> Option<String> {
    let segment = url.path_segments()?.next_back().filter(|segment| !segment.is_empty())?;
    Some(percent_decode_str(segment).decode_utf8_lossy().into())
}

pub fn without_secrets(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}
