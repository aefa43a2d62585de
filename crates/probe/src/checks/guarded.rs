//! Picks the request with which to test a token: a list, or a tool call if the server lists without a token.

use crate::context::Context;
use crate::credentials::RequestDefaults;
use crate::judge::{self, Check, Control, ExchangeRef};
use crate::tools::{NO_TOOL, WorkingCall};

pub(super) struct GuardedRequest<'a> {
    cx: Context<'a>,
    call: Option<&'a WorkingCall>,
}

impl<'a> GuardedRequest<'a> {
    pub(super) async fn of(cx: Context<'a>) -> Self {
        let mut guarded = Self { cx, call: None };
        if cx.survey.is_open
            && cx.credentials.exist()
            && let Ok(account) = cx.account().await
        {
            let mut nobody = cx.caller(&cx.credentials.tokenless());
            for working in account.working_calls.iter().filter(|working| !working.call.writes()) {
                if guarded.call.is_none() && nobody.send(&working.call).await.is_refusal() {
                    guarded.call = Some(working);
                }
            }
        }
        guarded
    }

    pub(super) async fn send(&self, defaults: &RequestDefaults) -> ExchangeRef {
        match self.call {
            Some(working) => self.cx.caller(defaults).send(&working.call).await.exchange,
            None => self.cx.list(defaults).await,
        }
    }

    pub(super) async fn control(&self) -> Control {
        judge::control(self.send(self.cx.usual()?).await)
    }

    /// Withdraws a violation that rests on a list, if the server opens its lists on purpose and guards its reads.
    pub(super) fn excuse_open_lists(&self, check: Check) -> Check {
        if check.is_violated() && self.cx.survey.guards_reads && self.call.is_none() {
            return Check::not_tested(format!("its lists are open, so {NO_TOOL}"))
                .with_condition(&check.condition);
        }
        check
    }
}
