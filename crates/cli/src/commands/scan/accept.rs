//! `scan --accept` writes an exception for a finding into the policy.

use anyhow::{Context, Result, anyhow, ensure};
use jiff::civil::Date;
use mcpwarrant_clients::keeping_line_ends;
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::{encode_like, text_of};
use mcpwarrant_model::{Finding, Redactor, RuleId, Scope};
use mcpwarrant_policy::{NewException, add_exception};

use crate::facts::Facts;
use crate::files;
use crate::records::{self, today};
use crate::selection::Selection;

const MIN_FINGERPRINT_PREFIX: usize = 8;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct AcceptFlags {
    /// Add an exception for this finding to the policy; can be repeated
    #[arg(long, value_name = "FINGERPRINT", requires = "reason", conflicts_with_all = ["fix", "no_policy"], help_heading = "Acting on findings")]
    accept: Vec<String>,

    /// Why the finding is acceptable
    #[arg(long, value_name = "TEXT", requires = "accept", help_heading = "Acting on findings")]
    pub reason: Option<String>,

    /// The last day on which the exception applies
    #[arg(long, value_name = "YYYY-MM-DD", requires = "accept", help_heading = "Acting on findings")]
    expires: Option<String>,
}

pub(super) fn write(
    flags: &AcceptFlags,
    findings: &[Finding],
    facts: &Facts<'_>,
    selection: &Selection,
) -> Result<()> {
    let Facts { setup, host, .. } = facts;
    let path = records::policy_path(selection, host).context("--accept needs a policy to write to")?;
    let fail = |why: &str| anyhow!("cannot add to {}: {why}", files::shown(&path, host));
    let reason = flags.reason.as_deref().unwrap_or_default().trim();
    ensure!(!reason.is_empty(), "--reason must say why the finding is acceptable");
    let expires = flags.expires.as_deref().map(last_day).transpose()?;
    let redactor = Redactor::new(&setup.secrets);

    records::check_writable(&path, &selection.policy, host)?;
    let _file_lock = store::reserve(&path);
    let original = if path.exists() {
        mcpwarrant_clients::read_regular(&path).map_err(|gap| fail(&gap.reason))?
    } else {
        Vec::new()
    };
    let old = text_of(&original);
    let mut text = old.clone();
    for fingerprint in &flags.accept {
        let finding = find(fingerprint, findings)?;
        let is_personal = matches!(setup.scope_of(finding), Scope::User | Scope::System);
        if is_personal && records::is_of_project(&path, &selection.policy, host) {
            return Err(fail(
                "the finding is about your own config. Keep a policy of your own, and name it with --policy",
            ));
        }
        let server = finding.server.map(|id| redactor.mask(&setup.server(id).name));
        let reason = &redactor.mask(reason);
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
    files::save(&path, &bytes, Access::AsBefore, host)
}

fn last_day(text: &str) -> Result<Date> {
    let day = text.parse().ok().filter(|day| *day >= today());
    day.ok_or_else(|| anyhow!("--expires takes a date as YYYY-MM-DD, from {} on", today()))
}

fn find<'a>(start: &str, findings: &'a [Finding]) -> Result<&'a Finding> {
    let start = start.trim().to_lowercase();
    let fits = |finding: &&Finding| {
        finding.fingerprint == start || (!start.contains(':') && finding.fingerprint.starts_with(&start))
    };
    let why = match findings.iter().filter(fits).collect::<Vec<_>>()[..] {
        _ if start.len() < MIN_FINGERPRINT_PREFIX => "give at least 8 characters of the fingerprint",
        [finding] if finding.rule.id == RuleId::STALE_EXCEPTION => {
            "remove the stale entry from the policy instead"
        }
        [finding] => return Ok(finding),
        [] => {
            "no finding of this scan has that fingerprint. Pass the same targets and --connect as before; -v shows fingerprints"
        }
        _ => "several findings have that fingerprint, so give all of it",
    };
    Err(anyhow!("cannot accept `{start}`: {why}"))
}
