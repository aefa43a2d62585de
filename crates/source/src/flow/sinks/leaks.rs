//! Checks where a caller's credential or a call's arguments are logged or sent on.

use mcpwarrant_redact::secret::is_secret_name;
use mcpwarrant_syntax::Expr;

use super::Sink;
use crate::flow::{Args, Flow, Origin, Risks, Safety, Taint, Value};
use crate::project::Site;

impl<'a> Flow<'a> {
    pub(in crate::flow) fn is_log_call(&self, callee: &Expr) -> bool {
        let holder = callee.owner_name().trim_start_matches('_');
        ["logger", "log", "logging", "slog"].iter().any(|known| holder.eq_ignore_ascii_case(known))
            && !["Fatal", "With", "child", "get"].iter().any(|start| callee.last_name().starts_with(start))
    }

    pub(in crate::flow) fn log(&mut self, at: Site<'a>, args: Args<'a>) {
        let is_sensitive = |taint: &&Taint<'a>| match taint.origin {
            Origin::Token | Origin::Headers => true,
            _ => taint.subject.is_empty() || is_secret_name(taint.name()),
        };
        let sensitive = args.all().flat_map(|value| self.taints(value)).find(is_sensitive);
        let is_masked = || {
            at.expr.has(&|inner| {
                ["mask", "redact"].iter().any(|word| inner.last_name().to_lowercase().contains(word))
            })
        };
        if let Some(taint) = sensitive.filter(|taint| taint.safety != Safety::ALL && !is_masked()) {
            self.hit(Sink::Logged, Risks::empty(), taint, at, at, None);
        }
    }

    /// Reports a forwarded token if the header `key` is `Authorization` and `value` holds the caller's token.
    pub(in crate::flow) fn note_header(&mut self, key: &str, value: Value<'a>, at: Site<'a>) {
        if !key.eq_ignore_ascii_case("authorization") {
            return;
        }
        // Sending a token to its issuer is how a server verifies it, so that is not reported.
        let is_verifying = |name: &str| {
            ["verif", "valid", "introspect", "userinfo", "authenticat"]
                .iter()
                .any(|word| name.to_lowercase().contains(word))
        };
        if !self.calls.iter().any(|call| is_verifying(&call.closure.function.name)) {
            for taint in self.taints(value).into_iter().filter(|taint| taint.origin == Origin::Token) {
                self.hit(Sink::Forwarded, Risks::empty(), taint, at, at, None);
            }
        }
    }
}
