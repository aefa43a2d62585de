//! The subcommands by which the user answers the guard from a terminal: `approve` and `confirm`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_guard::Answer;
use mcpwarrant_guard::disk::{ApprovedTargets, StateFolder, StoredQuestion, is_started_by};
use mcpwarrant_model::Redactor;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_policy::Lockfile;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::rule_files::RuleFile;
use super::state::print;
use super::state_folder;
use crate::files::shown;
use crate::records::{self, LoadedLockfile};
use crate::selection::{Choice, Owner, Selection};
use crate::{output, terminal};

#[derive(clap::Args)]
pub(super) struct Approve {
    /// The id that the refusal names [default: each question that waits]
    id: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Confirm {
    /// A policy or a lockfile [default: this project's and your own]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// An agent has no terminal, or only one below its client's process. No flag stands in for this.
fn require_user(state: &StateFolder) -> Result<()> {
    ensure!(terminal::can_ask(), "only the user can answer the guard, so run this in a terminal");
    require_own_terminal(state)
}

pub(super) fn require_own_terminal(state: &StateFolder) -> Result<()> {
    let agents = Vec::from_iter(state.agents().into_iter().map(|known| known.agent));
    ensure!(
        !is_started_by(&agents),
        "an agent's client started this command, so run it in a terminal of your own"
    );
    Ok(())
}

pub(super) fn approve(Approve { id }: &Approve, host: &Host) -> Result<Outcome> {
    let state = state_folder(host)?;
    let mut questions = state.open_questions();
    questions.retain(|stored| id.as_ref().is_none_or(|id| stored.id.eq_ignore_ascii_case(id.trim())));
    match id {
        Some(id) if questions.is_empty() => bail!(
            "no question has the id `{id}`; a question lapses after an hour, and `mcpwarrant guard status` shows those that wait"
        ),
        None if questions.is_empty() => return print(&["no question waits".to_owned()]),
        _ => require_user(&state)?,
    }
    let approved_file = ApprovedTargets::path_in(&host.own_folder().context("there is no home folder")?);
    let mut is_all_approved = true;
    for stored in &questions {
        let answer = ask(stored)?;
        state
            .answer(stored, answer, &approved_file)
            .map_err(|why| anyhow!("cannot keep the answer: {why}"))?;
        is_all_approved &= answer != Answer::No;
        print(&[match answer {
            Answer::No => "not approved".to_owned(),
            Answer::Always => format!(
                "approved, and kept in {}; the agent can now repeat the call",
                shown(&approved_file, host)
            ),
            _ => "approved; the agent can now repeat the call".to_owned(),
        }])?;
    }
    Ok(if is_all_approved { Outcome::Passed } else { Outcome::Failed })
}

fn ask(StoredQuestion { question, .. }: &StoredQuestion) -> Result<Answer> {
    let mut lines = vec![question.text()];
    lines.extend(question.arguments.lines().map(|line| format!("  {line}")));
    let mut choices = vec![("yes", Answer::ThisCall)];
    lines.push("y  allow this call".to_owned());
    if !question.targets.is_empty() {
        let targets = question.targets_in_words();
        choices.extend([("conversation", Answer::Conversation), ("always", Answer::Always)]);
        lines.extend([
            format!("c  allow {targets} for this conversation"),
            format!("a  allow {targets} always"),
        ]);
    }
    lines.push("n  do not allow it".to_owned());
    let lines = Vec::from_iter(lines.iter().map(|line| output::clean_in_full(line, &Redactor::new(&[]))));
    let letters = String::from_iter(choices.iter().map(|(word, _)| format!("{}/", &word[..1])));
    choices.push(("no", Answer::No));
    let mut lines = &lines[..];
    loop {
        let typed = terminal::ask(std::mem::take(&mut lines), &format!("Your answer [{letters}N]"))
            .context("cannot read the answer")?;
        // No answer at all is a no.
        if let Some((_, answer)) = choices.iter().rfind(|(word, _)| word.starts_with(&typed)) {
            return Ok(*answer);
        }
    }
}

/// Returns this project's and the user's policy and lockfile, if their text is not the accepted one.
pub(super) fn unconfirmed(state: &StateFolder, host: &Host) -> Vec<RuleFile> {
    let at_home = host.home.clone().map(|cwd| Host { cwd, ..host.clone() });
    let policies = [Some(host), at_home.as_ref()]
        .into_iter()
        .flatten()
        .filter_map(|host| records::policy_path(&Selection::default(), host));
    let lockfiles = [Owner::Project, Owner::User]
        .into_iter()
        .filter_map(|owner| LoadedLockfile::path(owner, &Choice::Nearest, host));
    let mut paths = Vec::from_iter(policies.chain(lockfiles));
    paths.dedup();
    let has_changed =
        |file: &RuleFile| file.accepted_text().is_some_and(|accepted| file.text().ok() != Some(accepted));
    // A policy that has only become stricter needs no confirmation.
    let is_looser = |file: &RuleFile| {
        let texts = [file.text().unwrap_or_default(), file.accepted_text().unwrap_or_default()];
        match texts.map(|text| records::parse_policy(&text, &file.path, host)) {
            [Ok(now), Ok(accepted)] if !file.is_lockfile() => now.is_looser_than(&accepted),
            _ => true,
        }
    };
    paths
        .iter()
        .map(|path| RuleFile::new(path, state))
        .filter(|file| file.is_waiting() || (has_changed(file) && is_looser(file)))
        .collect()
}

pub(super) fn confirm(Confirm { files }: &Confirm, host: &Host) -> Result<Outcome> {
    let state = state_folder(host)?;
    let named = Vec::from_iter(files.iter().map(|path| RuleFile::new(&host.absolute(path), &state)));
    let files = if named.is_empty() { unconfirmed(&state, host) } else { named };
    if files.is_empty() {
        return print(&["no change to a policy or a lockfile waits".to_owned()]);
    }
    require_user(&state)?;
    let mut is_all_confirmed = true;
    for file in files {
        let name = shown(&file.path, host);
        let (old, new) =
            (file.accepted_text().with_context(|| format!("no guard uses {name}"))?, file.text()?);
        file.fault(host).map_or(Ok(()), |fault| Err(anyhow!(fault)))?;
        let mut changes = if file.is_lockfile() {
            changed_pins(&file, &old, &new, host)
        } else {
            changed_lines(&old, &new)
        };
        changes.extend(changes.is_empty().then(|| {
            "  It is back to that text, but a running guard still follows a stricter one.".to_owned()
        }));
        let lines = [format!("{name}, since it was last confirmed:")].into_iter().chain(changes);
        let lines = Vec::from_iter(lines.map(|line| output::clean_in_full(&line, &Redactor::new(&[]))));
        if terminal::confirm(&lines, "Should the guards follow this change?") {
            file.confirm(&new)?;
            print(&[format!("{name} is confirmed, and running guards now follow it")])?;
        } else {
            is_all_confirmed = false;
        }
    }
    Ok(if is_all_confirmed { Outcome::Passed } else { Outcome::Failed })
}

fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let steps = capture_diff_slices(Algorithm::Patience, &old, &new)
        .into_iter()
        .filter(|step| step.tag() != DiffTag::Equal);
    let lines = steps.flat_map(|step| {
        // The name of a policy's table says which server a change is about.
        let table = new[..step.new_range().start]
            .iter()
            .rfind(|line| line.starts_with('['))
            .map(|line| format!("  {line}"));
        let removed = old[step.old_range()].iter().map(|line| format!("- {line}"));
        Vec::from_iter(
            table
                .into_iter()
                .chain(removed)
                .chain(new[step.new_range()].iter().map(|line| format!("+ {line}"))),
        )
    });
    lines.collect()
}

/// A lockfile is too long to show, and `mcpwarrant pin` has shown what it recorded.
fn changed_pins(file: &RuleFile, old: &str, new: &str, host: &Host) -> Vec<String> {
    let [old, new] = [old, new].map(|text| file.lockfile_in(text, host).ok().flatten().unwrap_or_default());
    let is_in = |lockfile: &Lockfile, name: &str| lockfile.pins().iter().any(|pin| pin.name == name);
    let changed = new.pins().iter().filter(|pin| !old.pins().contains(pin));
    let changed = changed.map(|pin| {
        format!(
            "  the pin of `{}` {}",
            pin.name,
            if is_in(&old, &pin.name) { "has changed" } else { "is new" }
        )
    });
    let removed = old
        .pins()
        .iter()
        .filter(|pin| !is_in(&new, &pin.name))
        .map(|pin| format!("  the pin of `{}` is gone", pin.name));
    changed.chain(removed).collect()
}
