//! Lists a folder.

use std::time::SystemTime;

use super::command::Command;
use super::connection::FtpConnection;
use super::data::{Data, Expected, Piece};
use super::listing::{self, Format};
use super::reply::Reply;
use super::server::Known;
use crate::model::{Code, Failure, Fault, Result};
use crate::source::{Listing, ListingBudget};

/// About two million names.
const LONGEST_LISTING: usize = 128 * 1024 * 1024;

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
pub enum Method {
    #[strum(serialize = "MLSD")]
    Mlsd,
    #[strum(serialize = "LIST -a")]
    ListAll,
    #[strum(serialize = "LIST")]
    List,
}

impl Method {
    /// Those that are worth trying, the best first.
    pub fn candidates(known: &Known) -> impl Iterator<Item = Self> + use<> {
        let methods = [(Self::Mlsd, known.has_mlsd), (Self::ListAll, known.has_list_all), (Self::List, None)];
        methods.into_iter().filter(|(_, works)| *works != Some(false)).map(|(method, _)| method)
    }
}

/// A listing, and what the folder's path really is.
struct Raw {
    real_path: Option<Vec<u8>>,
    /// An error is the server's answer to the listing command, on a folder that exists.
    text: Result<Vec<u8>>,
    shortfall: Option<Failure>,
}

/// FTP has no code for a listing that is cut short, so servers report a success and say it in words.
fn shortfall_in(reply: &Reply, folder: &[u8]) -> Option<Failure> {
    const STEMS: &[&str] = &["truncat", "incomplete", "partial", "too many", "only the first", "fail", "unable"];
    let message = || format!("The server did not list all of the folder, and answered {reply}");
    // Some repeat the folder's path, which may well be `/failed`.
    let path = String::from_utf8_lossy(folder.strip_suffix(b"/").unwrap_or(folder)).to_ascii_lowercase();
    let text = reply.in_lower_case().replacen(&path, "", usize::from(path.contains('/')));
    STEMS
        .iter()
        .any(|stem| text.contains(stem))
        .then(|| Failure::new(Code::FtpStatus, message()).with_status(reply.code))
}

impl FtpConnection {
    /// `None` if the server does not know `method`, so that the caller is to try the next.
    pub async fn list(
        &mut self,
        path: &[u8],
        method: Method,
        resolve: bool,
        budget: &ListingBudget,
    ) -> Result<Option<Listing>> {
        let (folder, now) = (self.locate(path), SystemTime::now());
        let Raw { real_path, text, shortfall } = self.fetch(&folder, method, budget).await?;
        if !self.judge(method, &text) {
            return Ok(None);
        }
        let format = if method == Method::Mlsd { Format::Facts } else { Format::Text };
        let lines = listing::parse(&text?, format, now)?;
        let listing = self.entries(real_path.as_deref().unwrap_or(&folder), lines, now).await?;
        Ok(Some(Listing { real_path: real_path.filter(|_| resolve), shortfall, ..listing }))
    }

    /// Whether `text` is the server's word on the folder, and not on the method.
    fn judge(&self, method: Method, text: &Result<Vec<u8>>) -> bool {
        let mut known = self.server.known.lock();
        let has_lines = text.as_ref().is_ok_and(|text| !text.is_empty());
        match method {
            Method::Mlsd if text.as_ref().is_err_and(|failure| matches!(failure.status, Some(500..=504))) => {
                known.has_mlsd = Some(false);
                false
            }
            Method::Mlsd => true,
            _ if has_lines => {
                known.has_list_all.get_or_insert(method == Method::ListAll);
                true
            }
            // The server may have taken `-a` for a name.
            Method::ListAll => known.has_list_all == Some(true),
            Method::List => true,
        }
    }

    /// Goes to the folder first, since servers take a path after LIST for options and wildcards.
    async fn fetch(&mut self, folder: &[u8], method: Method, budget: &ListingBudget) -> Result<Raw> {
        let mut leading = vec![Command::new("PWD")];
        if !folder.is_empty() {
            leading.insert(0, Command::with("CWD", folder)?);
            self.has_left_home = true;
        }
        let (replies, opening) = self.request(&leading, Command::new(method.into()), None).await?;
        let real_path = replies.last().and_then(|reply| reply.path()).filter(|path| path.starts_with(b"/"));
        let (mut allowance, mut shortfall) = (budget.allowance(), None);
        let read = async {
            let (mut data, mut text) = (Data::start(self, opening, Expected::default()).await?, Vec::new());
            loop {
                match data.next(self).await? {
                    Piece::Bytes(bytes) => {
                        allowance.grow(bytes.len(), LONGEST_LISTING).await?;
                        text.extend_from_slice(&bytes);
                    }
                    Piece::End(reply) => {
                        shortfall =
                            reply.and_then(|reply| shortfall_in(&reply, real_path.as_deref().unwrap_or(folder)));
                        return shortfall.take_if(|_| text.is_empty()).map_or(Ok(text), Err);
                    }
                }
            }
        };
        if let [refusal, _] = &replies[..]
            && !refusal.is_done()
        {
            return Err(refusal.failure());
        }
        let text = match read.await {
            // That is how some servers say that a folder is empty.
            Err(failure) if failure.status.is_some() && failure.message.to_lowercase().contains("no files found") => {
                Ok(Vec::new())
            }
            Err(failure) if failure.status.is_none() || failure.fault != Fault::Permanent => return Err(failure),
            text => text,
        };
        Ok(Raw { real_path, text, shortfall })
    }
}
