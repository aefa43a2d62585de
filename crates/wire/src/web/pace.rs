//! Keeps requests apart, and leaves an origin alone once it has asked for that or has gone silent.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use tokio::time::{Instant, sleep_until};
use url::{Origin, Url};

use super::Response;

const USUAL_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MOST_WAITING: Duration = Duration::from_secs(600);
const MOST_SILENCES: usize = 4;

pub(super) struct Pace {
    gap: Duration,
    next: Cell<Instant>,
    waited: Cell<Duration>,
    origins: RefCell<HashMap<Origin, Standing>>,
}

#[derive(Default)]
struct Standing {
    is_limited: bool,
    silences: usize,
}

impl Pace {
    pub(super) fn new(gap: Duration) -> Self {
        Self { gap, next: Cell::new(Instant::now()), waited: Cell::default(), origins: RefCell::default() }
    }

    pub(super) async fn wait(&self, url: &Url) -> Result<(), Gap> {
        let why = match self.origins.borrow().get(&url.origin()) {
            Some(Standing { is_limited: true, .. }) => {
                "it limits our rate (HTTP status 429): lower --rate, or try later"
            }
            Some(Standing { silences: MOST_SILENCES.., .. }) => "too many requests to it have timed out",
            _ => "",
        };
        if !why.is_empty() {
            return Err(Gap::failed(Cause::OverLimit, format!("nothing more was sent, since {why}")));
        }
        let turn = self.next.get().max(Instant::now());
        self.next.set(turn + self.gap);
        sleep_until(turn).await;
        Ok(())
    }

    pub(super) fn back_off(&self, url: &Url, response: &Response) {
        // A date is taken to be far off.
        let seconds = |text: &str| text.trim().parse().map_or(Duration::MAX, Duration::from_secs);
        match response.all("retry-after").next().map_or(USUAL_WAIT, seconds) {
            wait if wait > LONGEST_WAIT || self.waited.get() > MOST_WAITING => self.give_up(url),
            wait => {
                self.waited.update(|waited| waited + wait);
                self.next.set(Instant::now() + wait.max(self.gap));
            }
        }
    }

    pub(super) fn give_up(&self, url: &Url) {
        self.origins.borrow_mut().entry(url.origin()).or_default().is_limited = true;
    }

    pub(super) fn note_silence(&self, url: &Url) {
        self.origins.borrow_mut().entry(url.origin()).or_default().silences += 1;
    }
}
