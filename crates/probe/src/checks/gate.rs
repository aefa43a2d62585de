//! The request that a token is needed for: a list, or a call where the lists are open.

use crate::judge::{self, Check, Control, Seen};
use crate::link::{Dress, Way};
use crate::run::Run;
use crate::tools::{Caller, NO_TOOL, Use};

pub(super) struct Gate<'a> {
    run: &'a Run,
    way: &'a Way,
    call: Option<&'a Use>,
}

impl<'a> Gate<'a> {
    pub(super) async fn of(run: &'a Run, way: &'a Way) -> Self {
        let mut gate = Self { run, way, call: None };
        if run.is_open
            && run.has_credentials()
            && let Ok(account) = run.account(way).await
        {
            let mut nobody = Caller::new(run, way, &run.tokenless());
            for used in account.uses.iter().filter(|used| !used.ask.writes()) {
                if gate.call.is_none() && nobody.ask(&used.ask).await.is_refusal() {
                    gate.call = Some(used);
                }
            }
        }
        gate
    }

    pub(super) async fn tried(&self, dress: &Dress) -> Seen {
        match self.call {
            Some(used) => Caller::new(self.run, self.way, dress).ask(&used.ask).await.seen,
            None => self.run.list(self.way, dress).await,
        }
    }

    pub(super) async fn control(&self) -> Control {
        judge::control(self.tried(self.run.usual()?).await)
    }

    /// Where lists are open and reads are not, a list says nothing about a token.
    pub(super) fn weighed(&self, check: Check) -> Check {
        let is_telling = !check.is_violated() || !self.run.guards_reads || self.call.is_some();
        if is_telling {
            check
        } else {
            Check::lacking(format!("its lists are open, so {NO_TOOL}")).on(&check.condition)
        }
    }
}
