//! Headers that a function of the user's gives, kept for each origin until the server refuses them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::HeaderMap;
use tokio::sync::Mutex;
use url::Url;

use super::user_headers;
use crate::model::{Code, Failure, Result};
use crate::source::HeadersHook;

/// A function that has just failed, or whose new answer was no better, is left alone this long.
const REST: Duration = Duration::from_secs(1);

pub struct Answer {
    pub headers: HeaderMap,
    /// Whether it replaced one that was refused, and has yet to be accepted itself.
    is_on_trial: AtomicBool,
}

impl Answer {
    pub fn mark_accepted(&self) {
        self.is_on_trial.store(false, Relaxed);
    }
}

/// The lock is held while the function runs, so that one call serves all who wait.
#[derive(Default)]
pub struct AnswerCache(Mutex<Option<(Result<Arc<Answer>>, Instant)>>);

impl AnswerCache {
    /// The current answer. If that is `refused`, the function is asked again, unless it is resting.
    pub async fn get(&self, hook: &dyn HeadersHook, url: &Url, refused: Option<&Arc<Answer>>) -> Result<Arc<Answer>> {
        let mut cached = self.0.lock().await;
        if let Some((outcome, at)) = &*cached {
            let is_resting = || at.elapsed() < REST;
            let still_holds = match outcome {
                Ok(answer) if refused.is_some_and(|refused| Arc::ptr_eq(refused, answer)) => {
                    answer.is_on_trial.load(Relaxed) && is_resting()
                }
                Ok(_) => true,
                Err(_) => is_resting(),
            };
            if still_holds {
                return outcome.clone();
            }
        }
        let outcome = ask(hook, url).await;
        let outcome = outcome.map(|headers| Arc::new(Answer { headers, is_on_trial: refused.is_some().into() }));
        cached.insert((outcome, Instant::now())).0.clone()
    }
}

async fn ask(hook: &dyn HeadersHook, url: &Url) -> Result<HeaderMap> {
    let failed = |message: String| Failure::new(Code::Headers, message.replace(char::is_control, " "));
    let pairs = hook.ask(url).await.map_err(|thrown| failed(format!("The function for headers failed: {thrown}")))?;
    user_headers::parse(&pairs).map_err(|reason| failed(format!("What the function for headers gave {reason}")))
}
