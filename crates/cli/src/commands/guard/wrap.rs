//! `guard install` and `guard uninstall`: rewrites the entries of a client's config.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use mcpwarrant_clients::{Editor, Host, Splices, Unwrapped, spliced};
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::{Cause, GapKind, Scope, Server, Setup, SourceId};

use super::logins::{self, Access};
use super::undo::{self, Undo};
use crate::error::Error;
use crate::facts::Facts;
use crate::files::shown;
use crate::records::{self, Lock};
use crate::rewrite::{self, Change, Meaning, left_alone, preview, program};
use crate::selection::{Choice, Owner, Selection};
use crate::terminal::Terminal;

/// Their files describe servers, and no client starts one from them.
const NOT_CLIENTS: [&str; 2] = ["compose", "mcp-registry"];
const NO_SERVERS: &str =
    "there is no server that a client would start; `mcpwarrant scan` names what it ignores";

/// A guard that is to be added to one entry, or taken out of it.
struct GuardChange<'a> {
    server: &'a Server,
    splices: Splices,
    undo: Option<Undo>,
}

#[derive(Default)]
struct Plan<'a> {
    changes: Vec<GuardChange<'a>>,
    /// What the user should know.
    advice: Vec<String>,
    /// What could not be done.
    failures: Vec<String>,
}

/// Gives each guard `flags`, and tells whether every entry is now guarded.
pub(crate) fn install(
    selection: &Selection,
    flags: &[String],
    host: &Host,
    terminal: &Terminal,
) -> Result<bool, Error> {
    let _lock = rewrite::lock(selection, host)?;
    let facts = Facts::read(selection, &[], host)?;
    let (setup, program) = (&facts.setup, program::path(host)?);
    let is_bare = |server: &&Server| {
        server.guard.is_none() && server.client.is_none_or(|client| !NOT_CLIENTS.contains(&client.id))
    };
    let bare: Vec<_> = setup.servers.iter().filter(is_bare).collect();
    let editors = editors(setup);
    let [of_project, of_user] = [Owner::Project, Owner::User].map(|owner| files_for(owner, selection, host));
    let pinned: HashSet<_> =
        facts.records.lockfiles().flat_map(|lock| lock.content.pins()).map(|pin| &pin.name).collect();

    let mut plan = Plan::default();
    for (server, access) in bare.iter().copied().zip(logins::access(&bare, &facts)?) {
        let (editor, source) = (&editors[&server.source()], setup.source(server.source()));
        let start = [program.clone(), "guard".to_owned(), format!("--name={}", server.name)];
        let files = if server.scope == Scope::Project { &of_project } else { &of_user };
        let words = [&start[..], files, flags].concat();
        let obstacle = editor.obstacle(server, &words, matches!(access, Access::LoggedIn), host);
        let obstacle = obstacle.or_else(|| match &access {
            _ if editor.forbids_login(server) || server.wrapper.is_some() => None,
            Access::NeedsLogin => Some("its client may log in for it, and the guard cannot use that login: run `mcpwarrant login` for it first".to_owned()),
            Access::Unknown(gap) => {
                let why = gap.reason.trim_start_matches("tools ").trim_start_matches("not listed: ");
                Some(format!("it is not known whether it needs its client's login ({why})"))
            }
            _ => None,
        });
        match obstacle.map_or_else(|| editor.wrap(server, &words).map_err(str::to_owned), Err) {
            Ok(splices) => {
                let undo = Undo::of(&source.text, &splices, &serde_json::Value::from(&*program).to_string());
                plan.changes.push(GuardChange { server, splices, undo });
            }
            Err(why) if matches!(&access, Access::Unknown(gap) if gap.cause == Cause::Disabled) => {
                plan.advice.push(left_alone(server, &why))
            }
            Err(why) => plan.failures.push(left_alone(server, &why)),
        }
    }
    for (server, guard) in setup.servers.iter().filter_map(|server| Some((server, server.guard.as_ref()?))) {
        let fault = match crate::facts::guards::policy_of(server, setup, host) {
            Err(why) => format!("its guard cannot start, since {why}"),
            Ok(_) if guard.options != flags => "its guard has other options".to_owned(),
            Ok(_) => continue,
        };
        plan.failures.push(left_alone(server, &format!("{fault}; run `mcpwarrant guard uninstall` first")));
    }
    let wrapped: Vec<_> = plan.changes.iter().map(|change| change.server).collect();
    plan.advice
        .extend(program::warning(&program).into_iter().chain(advice(&wrapped, &pinned, flags, &facts)));
    apply(plan, "guarded", &facts, terminal)
}

fn advice(
    wrapped: &[&Server],
    pinned: &HashSet<&String>,
    flags: &[String],
    facts: &Facts<'_>,
) -> Vec<String> {
    let Facts { selection, setup, records, host, .. } = facts;
    let has_lockfile = |server: &&&Server| records.lockfile_of(server.scope).is_some();
    let unpinned: Vec<_> = wrapped
        .iter()
        .filter(has_lockfile)
        .map(|server| &server.name)
        .filter(|name| !pinned.contains(name))
        .collect();
    let runs_more = flags.iter().any(|flag| flag.starts_with("--alert=") || flag.starts_with("--log="));
    let notes = [
        (!unpinned.is_empty(), format!("the lockfile lacks {}, so the guard hides every tool until `mcpwarrant pin`", listed(&unpinned, 4))),
        (
            !wrapped.iter().all(|server| has_lockfile(&server)),
            "with no lockfile, each guard remembers the first clean catalog; `mcpwarrant pin` records a review".to_owned(),
        ),
        (
            runs_more && wrapped.iter().filter(has_lockfile).any(|server| server.scope == Scope::Project),
            "a hook or a log in a project's config is part of its launch: run `mcpwarrant pin` to accept that".to_owned(),
        ),
    ];
    let mut notes: Vec<_> = notes.into_iter().filter_map(|(is_due, note)| is_due.then_some(note)).collect();
    let owners = [Owner::Project, Owner::User].into_iter().filter(|owner| {
        wrapped.iter().any(|server| (server.scope == Scope::Project) == (*owner == Owner::Project))
    });
    let policies = owners.filter_map(|owner| records::policy_path(selection, &place_of(owner, host)));
    let missing: BTreeSet<_> =
        policies.filter(|path| selection.policy == Choice::Nearest && !path.exists()).collect();
    notes.extend(missing.iter().map(|path| format!("rules for the guard go into {}", path.display())));
    let is_narrowed = !selection.servers.is_empty() || selection.owner == Some(Owner::User);
    let idle = records
        .policy
        .iter()
        .flat_map(|policy| crate::facts::guards::idle_rules(&policy.content, setup, is_narrowed));
    notes.extend(idle.map(|gap| gap.reason));
    notes
}

/// Tells whether every guard is now gone.
pub(crate) fn uninstall(selection: &Selection, host: &Host, terminal: &Terminal) -> Result<bool, Error> {
    // A damaged policy must not keep anyone from getting their servers back.
    let selection = Selection { policy: Choice::None, lockfile: Choice::None, ..selection.clone() };
    let _lock = rewrite::lock(&selection, host)?;
    let facts = Facts::read(&selection, &[], host)?;
    let (setup, mut plan, mut respelled) = (&facts.setup, Plan::default(), Vec::new());
    let editors = editors(setup);
    for (server, guard) in setup.servers.iter().filter_map(|server| Some((server, server.guard.as_ref()?))) {
        let source = setup.source(server.source());
        let kept = undo::path(source.origin.path().unwrap_or(Path::new("")), server, host)?;
        let editor = &editors[&server.source()];
        let unwrapped = editor.unwrap(server);
        // What was added beside a URL's guard since may lie outside the bytes that were kept.
        let exact = Undo::splices(&kept, &source.text, guard.program.span.start())
            .filter(|_| editor.is_as_wrapped(server));
        respelled.extend((exact.is_none() && unwrapped.is_ok()).then_some(&server.name));
        match exact.map_or(unwrapped, |splices| Ok(Unwrapped { splices, dropped: Vec::new() })) {
            Ok(Unwrapped { splices, dropped }) => {
                plan.advice.extend((!dropped.is_empty()).then(|| {
                    format!("`{}` loses {}, which only its guard could use", server.name, listed(&dropped, 8))
                }));
                plan.changes.push(GuardChange { server, splices, undo: None });
            }
            Err(why) => plan.failures.push(left_alone(server, why)),
        }
    }
    plan.advice.extend((!respelled.is_empty()).then(|| {
        format!(
            "{} was not wrapped like this here, so its entry may be spelled differently from before",
            listed(&respelled, 4)
        )
    }));
    apply(plan, "unguarded", &facts, terminal)
}

fn editors(setup: &Setup) -> HashMap<SourceId, Editor<'_>> {
    let sources: BTreeSet<_> = setup.servers.iter().map(|server| server.source()).collect();
    sources.into_iter().map(|source| (source, Editor::new(setup.source(source)))).collect()
}

/// The folder from which the files of `owner` are looked for.
fn place_of(owner: Owner, host: &Host) -> Host {
    let cwd = host.home.clone().filter(|_| owner == Owner::User).unwrap_or(host.cwd.clone());
    Host { cwd, ..host.clone() }
}

/// A file that is there is named, so that its loss is an error. One that is not is looked for where it would be.
fn files_for(owner: Owner, selection: &Selection, host: &Host) -> Vec<String> {
    let there = place_of(owner, host);
    let place = |choice: &Choice| if *choice == Choice::Nearest { &there } else { host };
    let files = [
        ("--lockfile", Lock::path(owner, &selection.lockfile, place(&selection.lockfile))),
        ("--policy", records::policy_path(selection, place(&selection.policy))),
    ];
    let mut flags: Vec<_> = files
        .into_iter()
        .filter_map(|(flag, path)| Some(format!("{flag}={}", path.filter(|path| path.exists())?.display())))
        .collect();
    flags.extend((selection.policy == Choice::None).then(|| "--no-policy".to_owned()));
    flags.extend((flags.len() < 2).then(|| format!("--project={}", there.cwd.display())));
    // Many clients do not pass on `XDG_CONFIG_HOME`, without which the guard would not find the user's logins.
    let usual = Host { variables: <_>::default(), ..host.clone() }.own_folder();
    let own = host.own_folder().filter(|own| cfg!(unix) && Some(own) != usual.as_ref());
    flags.extend(own.map(|own| format!("--config-dir={}", own.display())));
    flags
}

impl Change for GuardChange<'_> {
    fn server(&self) -> &Server {
        self.server
    }

    fn text(changes: &[&Self], _: &Path, setup: &Setup, _: &Host) -> Option<String> {
        let splices = changes.iter().flat_map(|change| change.splices.clone()).collect();
        spliced(&setup.source(changes.first()?.server.source()).text, splices)
    }

    fn remove_intended_change(&self, old: &mut Meaning, _: &mut Meaning) {
        old.is_guarded = !old.is_guarded;
    }

    /// Whoever takes a guard away gets the entry back, and with it what the lists say of that.
    fn must_keep_admission(&self) -> bool {
        self.server.guard.is_none()
    }
}

/// Tells whether every entry could be changed.
fn apply(plan: Plan<'_>, state: &str, facts: &Facts<'_>, terminal: &Terminal) -> Result<bool, Error> {
    let (Facts { setup, host, .. }, Plan { changes, mut advice, mut failures }) = (facts, plan);
    let unread = setup.gaps.iter().filter(|gap| gap.kind == GapKind::Failed).map(|gap| {
        format!(
            "{}{}",
            gap.file.as_ref().map(|file| shown(file, host) + ": ").unwrap_or_default(),
            gap.reason
        )
    });
    failures.splice(0..0, unread);
    if setup.files.is_empty() && failures.is_empty() {
        return Err(Error::usage("no MCP config is here: name one, or pass --user for your own"));
    }
    let rewrites = rewrite::plan(changes, setup, host, &mut failures);
    let (is_whole, count) = (failures.is_empty(), rewrites.iter().map(|rewrite| rewrite.changes.len()).sum());
    if count == 0 && is_whole && advice.is_empty() {
        let has_servers = !setup.servers.is_empty();
        advice.push(if has_servers { format!("every server is {state}") } else { NO_SERVERS.to_owned() });
    }
    if !terminal.approves(&preview::of(&rewrites, &[advice, failures].concat(), facts)) || count == 0 {
        return Ok(is_whole);
    }
    for rewrite in &rewrites {
        let kept = rewrite
            .changes
            .iter()
            .map(|change| Ok((undo::path(&rewrite.path, change.server, host)?, &change.undo)));
        let kept = kept.collect::<Result<Vec<_>, Error>>()?;
        kept.iter()
            .try_for_each(|(path, undo)| undo.as_ref().map_or(Ok(()), |undo| undo.save(path, host)))?;
        rewrite.save(host)?;
        kept.iter().filter(|(_, undo)| undo.is_none()).for_each(|(path, _)| drop(std::fs::remove_file(path)));
    }
    let done = format!("{} now {state}; restart the client", counted(count, "server"));
    terminal.tell(&mcpwarrant_model::Redactor::new(&[]).clean(&done));
    Ok(is_whole)
}
