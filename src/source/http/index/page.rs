//! Finds the entries of an index page, and tells it from other pages.

use std::time::SystemTime;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use percent_encoding::{AsciiSet, percent_decode_str, percent_encode};
use url::Url;

use super::row::Row;
use crate::model::{Code, Failure, Result};
use crate::source::{Entry, EntryKind, Listing};

/// The most bytes without an end tag. Beyond that it is a file, and no page.
const LONGEST_STRETCH: usize = 8 << 20;
/// The same for tags, which take far more memory than their bytes.
const MOST_WAITING_TOKENS: usize = 50_000;
/// Text beyond this is neither a name nor a title.
const LONGEST_TEXT: usize = 4096;

#[derive(Default)]
struct Evidence {
    /// Whether a title or a heading ends in the folder's path.
    names_folder: bool,
    /// Whether one ends in any folder's. Behind a proxy, that may be this one.
    names_a_folder: bool,
    /// Of the links in its lists: whether one leads up or here, whether one says that it leads up, and whether one
    /// is neither such a link nor an entry by its name.
    links_nearby: bool,
    names_parent: bool,
    has_odd_link: bool,
    has_list: bool,
    has_text_in_list: bool,
    has_next_page: bool,
    asks_for_password: bool,
    /// The links that are shown as a file's name or have a date, less those that are not.
    like_files: i64,
}

pub struct Page {
    folder: Url,
    /// What relative links start from.
    base: Url,
    unparsed: Vec<u8>,
    /// The length at which `unparsed` is worth another try.
    parse_at: usize,
    entries: Vec<Entry>,
    row: Option<Row>,
    /// The text of the title or heading that is open, and of the link.
    title: Option<Vec<u8>>,
    label: Option<Vec<u8>>,
    /// Tables too.
    open_lists: usize,
    is_preformatted: bool,
    new_bytes: usize,
    evidence: Evidence,
    now: SystemTime,
}

fn no_index() -> Failure {
    Failure::new(
        Code::NoIndex,
        "The server's answer is no index of a folder; it may be a sign-in page or an application",
    )
}

fn attribute<'a>(tag: &'a StartTag<usize>, name: &str) -> Option<&'a [u8]> {
    tag.attributes.get(name.as_bytes()).map(|value| value.as_slice())
}

fn segments_of(url: &Url) -> Vec<Vec<u8>> {
    url.path().split('/').map(|segment| percent_decode_str(segment).collect()).collect()
}

impl Page {
    pub fn new(url: &Url) -> Self {
        let (unparsed, parse_at, entries, row, title, label) = Default::default();
        let (open_lists, is_preformatted, new_bytes, evidence) = Default::default();
        let (folder, base, now) = (url.join(".").unwrap_or_else(|_| url.clone()), url.clone(), SystemTime::now());
        Self {
            folder,
            base,
            unparsed,
            parse_at,
            entries,
            row,
            title,
            label,
            open_lists,
            is_preformatted,
            new_bytes,
            evidence,
            now,
        }
    }

    /// Returns how many bytes the new entries take.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<usize> {
        self.unparsed.extend_from_slice(bytes);
        if self.unparsed.len() >= self.parse_at {
            self.parse(false)?;
            self.parse_at = self.unparsed.len() * 2;
        }
        if self.parse_at > 2 * LONGEST_STRETCH { Err(no_index()) } else { Ok(std::mem::take(&mut self.new_bytes)) }
    }

    /// Unless that is all, it stops behind the last end tag, where a tokenizer can start afresh.
    fn parse(&mut self, is_all: bool) -> Result<()> {
        let (mut text, mut emitter) = (std::mem::take(&mut self.unparsed), DefaultEmitter::<usize>::new_with_span());
        emitter.naively_switch_states(true);
        let (mut waiting, mut parsed) = (Vec::new(), 0);
        for Ok(token) in Tokenizer::new_with_emitter(&text[..], emitter) {
            let end = if let Token::EndTag(tag) = &token { Some(tag.span.end) } else { None };
            waiting.extend(Some(token).filter(|token| !matches!(token, Token::Error(_))));
            if waiting.len() > MOST_WAITING_TOKENS {
                return Err(no_index());
            }
            if is_all || end.is_some() {
                waiting.drain(..).for_each(|token| self.take(token));
                parsed = end.unwrap_or(parsed);
            }
        }
        text.drain(..parsed);
        self.unparsed = text;
        Ok(())
    }

    fn take(&mut self, token: Token<usize>) {
        match token {
            Token::StartTag(tag) => self.open(&tag),
            Token::EndTag(tag) => self.close(&tag.name),
            Token::String(more) => {
                for text in self.title.iter_mut().chain(&mut self.label) {
                    text.extend(more.iter().take(LONGEST_TEXT - text.len()));
                }
                self.evidence.has_text_in_list |= self.open_lists > 0 && !more.trim_ascii().is_empty();
                if self.label.is_none() {
                    let line_end = more.iter().position(|byte| *byte == b'\n' && self.is_preformatted);
                    self.row.iter_mut().for_each(|row| row.add_text(&more[..line_end.unwrap_or(more.len())]));
                    line_end.into_iter().for_each(|_| self.end_row());
                }
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: &StartTag<usize>) {
        // Whatever the charset of a link's bytes, the server gets the same ones back.
        let target =
            || self.base.join(&percent_encode(attribute(tag, "href")?.trim_ascii(), &AsciiSet::EMPTY).to_string()).ok();
        let relations = attribute(tag, "rel").unwrap_or_default();
        if relations.split(u8::is_ascii_whitespace).any(|word| word.eq_ignore_ascii_case(b"next")) {
            self.evidence.has_next_page |= target().is_some_and(|it| it.path().starts_with(self.folder.path()));
        }
        match &tag.name[..] {
            b"a" => {
                let target = target();
                let entry = target.as_ref().and_then(|target| self.entry_at(target));

                if self.open_lists > 0 && entry.is_none() {
                    let is_nearby = [".", ".."].iter().flat_map(|way| self.folder.join(way)).any(|near| {
                        target.as_ref().is_some_and(|it| {
                            it.origin() == near.origin() && it.path().eq_ignore_ascii_case(near.path())
                        })
                    });
                    self.evidence.links_nearby |= is_nearby;
                    self.evidence.has_odd_link |= !is_nearby;
                }
                // An icon may link to the same file as the name beside it.
                if entry.as_ref() != self.row.as_ref().map(|row| &row.entry) {
                    self.end_row();
                    self.row = entry.map(Row::new);
                }

                self.label = Some(Vec::new());
            }
            b"base" => {
                self.base = target().filter(|it| it.as_str().len() < LONGEST_TEXT).unwrap_or_else(|| self.base.clone())
            }
            b"title" | b"h1" | b"h2" => self.title = Some(Vec::new()),
            b"input" => {
                self.evidence.asks_for_password |=
                    attribute(tag, "type").is_some_and(|it| it.eq_ignore_ascii_case(b"password"))
            }
            b"pre" | b"table" | b"ul" => {
                (self.open_lists, self.evidence.has_list) = (self.open_lists + 1, true);
                self.is_preformatted = tag.name[..] == *b"pre";
            }
            b"br" | b"hr" | b"li" | b"tr" => self.end_row(),
            _ => self
                .row
                .iter_mut()
                .for_each(|row| row.add_cell(attribute(tag, "data-size"), attribute(tag, "datetime"))),
        }
    }

    fn close(&mut self, name: &[u8]) {
        match name {
            b"a" => {
                let Some(label) = self.label.take() else { return };
                let start = label.trim_ascii().to_ascii_lowercase();
                self.evidence.names_parent |= start.starts_with(b"..") || start.starts_with(b"parent");
                self.row.iter_mut().for_each(|row| row.add_label(&label));
            }
            b"title" | b"h1" | b"h2" => {
                let title = self.title.take().unwrap_or_default();
                self.weigh_title(title.trim_ascii());
            }
            b"pre" | b"table" | b"ul" | b"body" | b"html" => {
                self.end_row();
                self.open_lists = if matches!(name, b"body" | b"html") { 0 } else { self.open_lists.saturating_sub(1) };
                self.is_preformatted = false;
            }
            _ => {}
        }
    }

    /// As in `Index of /pub`. Behind a proxy, the path may start otherwise than the URL's.
    fn weigh_title(&mut self, title: &[u8]) {
        if title.split(u8::is_ascii_whitespace).any(|word| word.starts_with(b"/")) {
            let name = segments_of(&self.folder).into_iter().nth_back(1).unwrap_or_default().to_ascii_lowercase();
            let title = title.to_ascii_lowercase();
            let ends_in = |slash: &[u8]| title.ends_with(&[b"/", &name[..], slash].concat());
            self.evidence.names_folder |= ends_in(b"") || ends_in(b"/");
            self.evidence.names_a_folder |= title.ends_with(b"/");
        }
    }

    /// What a link names in this folder. One that leads deeper stands for the folder that it goes through.
    fn entry_at(&self, target: &Url) -> Option<Entry> {
        let (own, theirs) = (segments_of(&self.folder), segments_of(target));
        let (start, rest) = theirs.split_at_checked(own.len().checked_sub(1)?)?;
        // IIS spells the folder as its disk does, whatever the case of the URL.
        let is_beneath = start.iter().zip(&own).all(|(theirs, own)| theirs.eq_ignore_ascii_case(own));
        let (name, deeper) = rest.split_first().filter(|_| is_beneath)?;
        let kind =
            if deeper.is_empty() { EntryKind::File(Default::default()) } else { EntryKind::Folder { is_link: false } };
        // A server that decodes `..%2F` would go out of the folder.
        let leads_out = name.split(|byte| b"/\\".contains(byte)).any(|part| part == b"..");
        (target.origin() == self.folder.origin() && !name.is_empty() && !leads_out)
            .then(|| Entry { name: name.clone(), kind })
    }

    fn end_row(&mut self) {
        if let Some(row) = self.row.take() {
            self.evidence.has_odd_link |= !row.is_labelled_by_name;
            let (entry, is_like_file) = row.finish(self.now);
            self.evidence.like_files += if is_like_file { 1 } else { -1 };
            self.new_bytes += size_of_val(&entry) + entry.name.len();
            self.entries.push(entry);
        }
    }

    pub fn finish(mut self) -> Result<Listing> {
        self.parse(true)?;
        self.end_row();
        let Evidence { names_folder, names_a_folder, links_nearby, names_parent, has_odd_link, .. } = self.evidence;
        let Evidence { asks_for_password, has_list, has_text_in_list, like_files, .. } = self.evidence;
        // An error page may name the folder too, so an empty index has to have its empty list.
        let has_empty_list = has_list && (links_nearby || !has_text_in_list);
        let is_titled =
            if self.entries.is_empty() { names_folder && has_empty_list } else { names_folder || names_a_folder };
        if asks_for_password || !(is_titled || like_files > 0 || (links_nearby && names_parent && !has_odd_link)) {
            return Err(no_index());
        }
        // Of the links to one name, the one that tells most stays.
        let key = |entry: &Entry| (entry.kind.version().is_none(), entry.kind == EntryKind::File(Default::default()));
        self.entries.sort_by(|a, b| (&a.name, key(a)).cmp(&(&b.name, key(b))));
        self.entries.dedup_by(|a, b| (&a.name, key(a).0) == (&b.name, key(b).0));
        let shortfall = match (self.open_lists, self.evidence.has_next_page) {
            (0, false) => None,
            (0, true) => Some("The folder's index goes on on another page, which is not read"),
            _ => Some("The folder's index breaks off in mid-list"),
        };
        let shortfall = shortfall.map(|reason| Failure::new(Code::BadResponse, reason));
        let real_path = Some(self.folder.as_str().into());
        Ok(Listing { real_path, entries: self.entries, latest: None, shortfall })
    }
}
