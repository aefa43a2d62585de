//! Records a reviewer's decision, which is bound to what was pinned on that day.

use jiff::ToSpan;
use jiff::civil::Date;
use mcpwarrant_model::review::Decision;
use mcpwarrant_model::{Family, Meaning, RuleId, RuleInfo, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Launch, Lockfile, Observed, PARTS, Pin, canonical};

pub static LAPSED: RuleInfo = RuleInfo {
    id: RuleId::APPROVAL_LAPSED,
    family: Family::UPKEEP,
    owasp: &["MCP09"],
    severity: Severity::Medium,
    summary: "An approval no longer holds",
    why: "what runs today is not what the reviewer saw",
    fix: "run `mcpwarrant review`, and `mcpwarrant approve` if it still stands",
    meaning: Meaning::ENTRY.about_records(),
    page: include_str!("approval_lapsed.md"),
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub reviewer: String,
    /// The first day on which it was approved as it is.
    pub approved: String,
    pub reviewed: String,
    pub decision: Decision,
    /// Why a block was overridden, or any other remark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restrictions: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    /// Whether its client made calls without asking.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unprompted: bool,
    pub reach: String,
    pub unacceptable: String,
    /// The digest of the pin's launch, scopes and definitions.
    pub bound_to: String,
}

/// Whether `day` is at least a year ago, is in the future, or is not a valid date.
pub fn is_overdue(day: &str, today: Date) -> bool {
    day.parse::<Date>()
        .ok()
        .filter(|day| today.tomorrow().is_ok_and(|latest| *day <= latest))
        .and_then(|day| day.checked_add(1.year()).ok())
        .is_none_or(|end| today >= end)
}

impl Pin {
    fn digest(&self) -> String {
        let definitions =
            PARTS.map(|part| Vec::from_iter(self.part(part).iter().map(|pinned| &pinned.digest)));
        canonical::digest(&json!({"launch": self.launch, "scopes": self.scopes, "definitions": definitions}))
    }

    /// Keeps the approval of `old` valid if the only change is that values are now recorded for the first time.
    pub(super) fn keep_approval_across_upgrade(&mut self, old: &Self) {
        let launch = self.launch.clone().map(|launch| Launch { values: <_>::default(), ..launch });
        let (before, now) = (old.digest(), self.digest());
        let is_same = Self { launch, ..self.clone() }.digest() == before;
        if let Some(approval) =
            self.approval.as_mut().filter(|approval| is_same && approval.bound_to == before)
        {
            approval.bound_to = now;
        }
    }

    /// Says why the approval no longer holds, judging by the lockfile, the date and the `scopes` in use.
    pub fn lapse(&self, scopes: Option<&[String]>, today: Date) -> Option<&'static str> {
        let approval = self.approval.as_ref()?;

        match () {
            () if approval.bound_to != self.digest() => Some("a change was pinned after it"),
            // A teammate who has not logged in has no scopes to compare.
            () if scopes.is_some_and(|scopes| Some(scopes) != approval.scopes.as_deref()) => {
                Some("its scopes have changed")
            }
            () if is_overdue(&approval.reviewed, today) => Some("it is a year old"),
            () => None,
        }
    }
}

impl Lockfile {
    /// A server that has moved to another config keeps its approval, which holds if nothing else has changed.
    pub fn keep_approvals_of(&mut self, removed: &[Pin]) {
        for old in removed {
            let mut same_name = self.servers.iter_mut().filter(|pin| pin.name == old.name);
            if let Some(moved) = same_name.find(|pin| pin.approval.is_none()) {
                moved.approval = old.approval.clone();
            }
        }
    }

    /// Pins `now` as it is, and binds `approval` to that.
    pub fn approve(&mut self, now: &Observed<'_>, approval: Approval) {
        self.record(&[now]);
        for pin in self.servers.iter_mut().filter(|pin| pin.key() == (&now.name, &now.file, &now.project)) {
            let bound_to = pin.digest();
            let earlier =
                pin.approval.take().filter(|old| old.bound_to == bound_to && old.scopes == approval.scopes);
            pin.approval = Some(Approval {
                approved: earlier.map_or(approval.approved.clone(), |old| old.approved),
                bound_to,
                ..approval.clone()
            });
        }
    }
}
