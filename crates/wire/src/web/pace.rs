//! Limits the rate of requests, and stops sending to an origin that keeps answering 429 or timing out.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use tokio::time::{Instant, sleep_until};
use url::{Origin, Url};

use super::Response;

const DEFAULT_WAIT: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(60);
const MAX_TOTAL_WAIT: Duration = Duration::from_secs(600);
const MAX_TIMEOUTS: usize = 4;

pub(super) struct Pace {
    gap: Duration,
    next: Cell<Instant>,
    waited: Cell<Duration>,
    origins: RefCell<HashMap<Origin, OriginState>>,
}

#[derive(Default)]
struct OriginState {
    is_limited: bool,
    timeouts: usize,
}

impl Pace {
    pub(super) fn new(gap: Duration) -> Self {
        Self { gap, next: Cell::new(Instant::now()), waited: Cell::default(), origins: RefCell::default() }
    }

    pub(super) async fn wait(&self, url: &Url) -> Result<(), Gap> {
        let why = match self.origins.borrow().get(&url.origin()) {
            Some(OriginState { is_limited: true, .. }) => {
                "it limits our rate (HTTP status 429): lower --rate, or try later"
            }
            Some(OriginState { timeouts: MAX_TIMEOUTS.., .. }) => "too many requests to it have timed out",
            _ => "",
        };
        if !why.is_empty() {
            return Err(Gap::failed(Cause::OverLimit, format!("no more requests were sent, because {why}")));
        }
        let turn = self.next.get().max(Instant::now());
        self.next.set(turn + self.gap);
        sleep_until(turn).await;
        Ok(())
    }

    pub(super) fn back_off(&self, url: &Url, response: &Response) {
        // A `Retry-After` that is a date counts as too long to wait for.
        let seconds = |text: &str| text.trim().parse().map_or(Duration::MAX, Duration::from_secs);
        match response.all("retry-after").next().map_or(DEFAULT_WAIT, seconds) {
            wait if wait > MAX_WAIT || self.waited.get() > MAX_TOTAL_WAIT => self.give_up(url),
            wait => {
                self.waited.update(|waited| waited + wait);
                self.next.set(Instant::now() + wait.max(self.gap));
            }
        }
    }

    pub(super) fn give_up(&self, url: &Url) {
        self.origins.borrow_mut().entry(url.origin()).or_default().is_limited = true;
    }

    pub(super) fn count_timeout(&self, url: &Url) {
        self.origins.borrow_mut().entry(url.origin()).or_default().timeouts += 1;
    }
}
