//! `scan --accept`: writes an exception into the policy.

use jiff::civil::Date;
use mcpwarrant_clients::keeping_line_ends;
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::{encode_like, text_of};
use mcpwarrant_model::{Finding, Redactor, RuleId, Scope};
use mcpwarrant_policy::{NewException, add_exception};

use crate::error::Error;
use crate::facts::Facts;
use crate::records::{self, today};
use crate::selection::Selection;

const SHORTEST_PREFIX: usize = 8;

#[derive(Debug)]
pub(crate) struct Accepting {
    /// Each in full, or its start.
    pub fingerprints: Vec<String>,
    pub reason: String,
    pub expires: Option<String>,
}

pub(crate) fn write(
    accepting: &Accepting,
    findings: &[Finding],
    facts: &Facts<'_>,
    selection: &Selection,
) -> Result<(), Error> {
    let Facts { setup, host, .. } = facts;
    let path = records::policy_path(selection, host)
        .ok_or_else(|| Error::usage("--accept needs a policy to write to"))?;
    let fail =
        |why: &str| Error::usage(&format!("cannot add to {}: {why}", crate::files::shown(&path, host)));
    if accepting.reason.trim().is_empty() {
        return Err(Error::usage("--reason must say why the finding is acceptable"));
    }
    let expires = accepting.expires.as_deref().map(last_day).transpose()?;
    let redactor = Redactor::new(&setup.secrets);

    records::check_writable(&path, &selection.policy, host)?;
    let _turn = store::reserve(&path);
    let original = if path.exists() {
        mcpwarrant_clients::read_regular(&path).map_err(|gap| fail(&gap.reason))?
    } else {
        Vec::new()
    };
    let old = text_of(&original);
    let mut text = old.clone();
    for fingerprint in &accepting.fingerprints {
        let finding = find(fingerprint, findings)?;
        let is_personal = matches!(setup.scope_of(finding), Scope::User | Scope::System);
        if is_personal && records::is_of_project(&path, &selection.policy, host) {
            return Err(fail(
                "the finding is about your own config. Keep a policy of your own, and name it with --policy",
            ));
        }
        let server = finding.server.map(|id| redactor.mask(&setup.server(id).name));
        let reason = &redactor.mask(accepting.reason.trim());
        let exception = NewException {
            fingerprint: &finding.fingerprint,
            rule: finding.rule.id.as_str(),
            server: server.as_deref(),
            reason,
            expires,
        };
        text = add_exception(&text, &exception).map_err(fail)?;
    }
    records::parse_policy(&text, &path, host)?;
    let bytes =
        encode_like(&original, &keeping_line_ends(&old, &text)).ok_or_else(|| fail("save it as UTF-8"))?;
    crate::files::save(&path, &bytes, Access::AsBefore, host)
}

fn last_day(text: &str) -> Result<Date, Error> {
    let day = text.parse().ok().filter(|day| *day >= today());
    day.ok_or_else(|| Error::usage(&format!("--expires takes a date as YYYY-MM-DD, from {} on", today())))
}

fn find<'a>(start: &str, findings: &'a [Finding]) -> Result<&'a Finding, Error> {
    let start = start.trim().to_lowercase();
    let fits = |finding: &&Finding| {
        finding.fingerprint == start || (!start.contains(':') && finding.fingerprint.starts_with(&start))
    };
    let why = match findings.iter().filter(fits).collect::<Vec<_>>()[..] {
        _ if start.len() < SHORTEST_PREFIX => "give at least 8 characters of the fingerprint",
        [finding] if finding.rule.id == RuleId::STALE_EXCEPTION => {
            "remove the stale entry from the policy instead"
        }
        [finding] => return Ok(finding),
        [] => {
            "no finding of this scan has that fingerprint. Pass the same targets and --connect as before; -v shows fingerprints"
        }
        _ => "several findings have that fingerprint, so give all of it",
    };
    Err(Error::usage(&format!("cannot accept `{start}`: {why}")))
}
