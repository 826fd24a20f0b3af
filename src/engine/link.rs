//! The requests for one item on one session: redirects, and when to go back to the pool.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::context::Context;
use super::meter::Meter;
use super::servers::Address;
use crate::model::{Code, Failure, Item, Location, Version};
use crate::source::{Content, Part, Reply, Request, Session};

const MOST_REDIRECTS: u8 = 20;

/// How far an item's requests have come.
#[derive(Clone, Default)]
pub struct Route {
    /// Where redirects have led.
    target: Option<Box<Url>>,
    redirects: u8,
    has_left_origin: bool,
    has_asked_version: bool,
    has_rewound: bool,
}

/// Why work on a session ends before it is done.
pub enum Stop {
    Failed(Failure),
    /// Its next request is for the pool to place.
    Moved(Arc<Address>),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub type Flow<T> = Result<T, Stop>;

pub struct Link<'a> {
    session: &'a dyn Session,
    address: &'a Arc<Address>,
    item: &'a Item,
    meter: &'a Arc<Meter>,
    /// `None` outside a run.
    context: Option<&'a Context>,
    pub route: Route,
    /// Set by every chunk.
    pub has_heard: Arc<AtomicBool>,
    pub has_answer: bool,
    /// Whether the request that the pool allowed for has been made.
    has_asked: bool,
    /// The item's own URL, if `item` is a mirror's.
    pub mirrored: Option<&'a Url>,
}

impl<'a> Link<'a> {
    pub fn new(
        session: &'a dyn Session,
        address: &'a Arc<Address>,
        item: &'a Item,
        meter: &'a Arc<Meter>,
        context: Option<&'a Context>,
    ) -> Self {
        let (route, has_heard) = Default::default();
        Self {
            session,
            address,
            item,
            meter,
            context,
            route,
            has_heard,
            has_answer: false,
            has_asked: false,
            mirrored: None,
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

    /// Lets the next request go without the pool, for work that cannot be handed back to it.
    pub fn allow_request(&mut self) {
        self.has_asked = false;
    }

    /// `None` if the server will not say, or has said already.
    pub async fn stat(&mut self) -> Flow<Option<Version>> {
        while !self.route.has_asked_version {
            self.begin("Checking", None)?;
            match self.session.stat(self.request(None)?).await? {
                Reply::Moved(url) => self.follow(url)?,
                Reply::Here(mut version) => {
                    self.route.has_asked_version = true;
                    version.iter_mut().for_each(|version| self.add_route_to(version));
                    return Ok(version);
                }
            }
        }
        Ok(None)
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
        loop {
            self.begin("Fetching", part)?;
            match self.session.read(self.request(part)?).await? {
                Reply::Moved(url) => self.follow(url)?,
                Reply::Here(mut content) => {
                    self.has_answer = true;
                    self.add_route_to(&mut content.version);
                    // An answer that does not tell the length is held to the one that an earlier answer told.
                    let known =
                        part.filter(|part| part.of.is_same_as(&content.version)).and_then(|part| part.of.length);
                    content.version.length = content.version.length.or(known);
                    content.name = content.name.or_else(|| self.route.target.as_deref().and_then(last_segment));
                    content.body = self.meter.watch(content.body, self.has_heard.clone());
                    return Ok(content);
                }
            }
        }
    }

    pub fn url(&self) -> Result<&Url, Failure> {
        let url = self.route.target.as_deref().or(self.item.location.url());
        url.ok_or_else(|| Failure::new(Code::InvalidItem, "Expected a URL"))
    }

    fn request<'b>(&'b self, part: Option<Part<'b>>) -> Result<Request<'b>, Failure> {
        let url = self.url()?;
        // A mirror is often somebody else's server, so it gets no more secrets than a redirect's target.
        let has_left_origin =
            self.route.has_left_origin || self.mirrored.is_some_and(|own| own.origin() != url.origin());
        Ok(Request { url, item: self.item, has_left_origin, part })
    }

    fn begin(&mut self, verb: &str, part: Option<Part<'_>>) -> Flow<()> {
        let Some(context) = self.context else { return Ok(()) };
        if std::mem::replace(&mut self.has_asked, true) && context.is_paced {
            return Err(Stop::Moved(self.address.clone()));
        }
        let url = self.url()?;
        context.trace(|| {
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
        let result = self.stay_for(&url);
        self.route.has_left_origin |= result.is_err();
        self.route.target = Some(url.into());
        result
    }

    /// Stops unless the URL is this session's to ask for.
    fn stay_for(&self, url: &Url) -> Flow<()> {
        let Address { source, endpoint } = &**self.address;
        match source.endpoint(url)? {
            other if other == *endpoint => Ok(()),
            other => Err(Stop::Moved(Arc::new(Address { source: source.clone(), endpoint: other }))),
        }
    }

    /// Two files at different URLs may well have equal validators.
    fn add_route_to(&self, version: &mut Version) {
        if let Some(target) = &self.route.target {
            version.context += &format!(" {}", Location::Url(Url::clone(target)).identity());
        } else if self.mirrored.is_some() {
            version.context += &format!(" {}", self.item.location.identity());
        }
    }
}

fn last_segment(url: &Url) -> Option<String> {
    let segment = url.path_segments()?.next_back().filter(|segment| !segment.is_empty())?;
    Some(percent_decode_str(segment).decode_utf8_lossy().into())
}

pub fn without_secrets(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}
