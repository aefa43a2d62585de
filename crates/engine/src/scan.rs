//! `scan`: every rule, and what may be done about the findings.

use mcpwarrant_model::report::Report;
use mcpwarrant_model::{Severity, Threshold};

use crate::examination::{Examination, Judged, MustBePinned};
use crate::publish::{self, Extras};
use crate::{
    Accepting, Choice, Error, Host, Judging, Operator, Selection, Target, accept, fix, records, rewrite,
    since,
};

#[derive(Debug)]
pub enum Action {
    Report,
    /// Reports only what this git revision did not have.
    Since(String),
    Accept(Accepting),
    Fix,
}

pub fn scan(
    selection: &Selection,
    judging: &Judging,
    action: &Action,
    host: &Host,
    operator: &dyn Operator,
) -> Result<Report, Error> {
    if !matches!(action, Action::Report) && selection.targets.contains(&Target::Stdin) {
        return Err(Error::usage("--since, --accept and --fix need a file, not standard input"));
    }
    if selection.targets.iter().any(|target| target.is_large(host)) {
        mcpwarrant_rules::prepare();
    }
    let revision =
        if let Action::Since(name) = action { Some(since::Revision::find(name, host)?) } else { None };
    let mut first = selection.clone();
    // `--accept` creates the policy that `--policy` names.
    if matches!(action, Action::Accept(_))
        && records::policy_path(selection, host).is_some_and(|path| !path.exists())
    {
        first.policy = Choice::None;
    }
    let _lock = matches!(action, Action::Fix).then(|| rewrite::lock(selection, host)).transpose()?;
    let mut examination = Examination::collect(&first, &judging.advisories, host)?;
    examination.connect(selection.connect, operator)?;
    examination.read_code(&judging.advisories)?;
    crate::opinion::ask_judge(&mut examination, operator)?;
    let mut judged = examination.judge(Some(MustBePinned::Configured));

    let mut extras = Extras::default();
    if let Some(revision) = revision {
        extras.since = Some(revision.keep_new(&mut judged, &mut examination, judging)?);
    }
    match action {
        Action::Accept(accepting) => accept::write(accepting, &judged.findings, &examination, selection)?,
        Action::Fix => extras.fixed = fix::run(&judged.findings, &examination, operator)?,
        Action::Report | Action::Since(_) => {}
    }
    if matches!(action, Action::Accept(_)) || !extras.fixed.is_empty() {
        let mut again = Examination::collect(selection, &judging.advisories, host)?;
        again.setup.secrets.extend(examination.setup.secrets.iter().cloned());
        again.borrow_listings(&examination, |_, _| true);
        again.read_code(&judging.advisories)?;
        crate::opinion::ask_judge(&mut again, operator)?;
        judged = again.judge(Some(MustBePinned::Configured));
        examination = again;
    }
    Ok(finish(examination, &judged, judging.fail_on, extras))
}

fn finish(examination: Examination<'_>, judged: &Judged, flag: Option<Threshold>, extras: Extras) -> Report {
    let of_policy = examination.records.policy.as_ref().and_then(|policy| policy.content.fail_on);
    let fail_on = flag.or(of_policy).map_or(Some(Severity::High), Threshold::severity);
    let is_policy_threshold = flag.is_none() && of_policy.is_some();
    let report = publish::report(&examination, judged, &Extras { fail_on, is_policy_threshold, ..extras });
    // Freeing a large tree takes a tenth of a scan, and nobody needs to wait for it.
    let setup = examination.setup;
    if setup.servers.iter().any(|server| server.listing.catalog.is_some()) {
        let _ = std::thread::Builder::new().spawn(move || drop(setup));
    }
    report
}
