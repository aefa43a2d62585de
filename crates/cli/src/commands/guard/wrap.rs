//! Rewrites the entries of a client's config so that each server starts through a guard, or no longer does.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, bail};
use mcpwarrant_clients::{Editor, Host, Splices, Unwrapped, spliced};
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::{Cause, GapKind, Scope, Server, Setup, SourceId};

use super::hook_files::{self, HookChange, HookFile};
use super::logins::{self, LoginNeed};
use super::profiles::{PlannedSandbox, Planner, Profiles};
use super::undo::{self, Undo};
use crate::facts::{Facts, guards, listing};
use crate::records::{self, LoadedLockfile};
use crate::rewrite::preview::Confirmation;
use crate::rewrite::{self, Change, EntryEffect, left_alone, program};
use crate::selection::{Choice, Owner, Selection};
use crate::{files, sandboxing, terminal};

const NO_SERVERS: &str =
    "there is no server that a client would start; `mcpwarrant scan` names what it ignores";

/// A guard that is to be added to one entry, or taken out of it.
struct GuardChange<'a> {
    server: &'a Server,
    splices: Splices,
    undo: Option<Undo>,
    sandbox: Option<PlannedSandbox>,
}

#[derive(Default)]
struct Plan<'a> {
    changes: Vec<GuardChange<'a>>,
    hooks: Vec<HookChange>,
    /// Notes for the user.
    advice: Vec<String>,
    /// The reason for each entry that could not be changed.
    failures: Vec<String>,
}

impl Plan<'_> {
    /// The parameters are those of [`HookChange::new`].
    fn add_hooks(&mut self, file: HookFile, program: Option<&str>, flags: &[String], host: &Host) {
        let (name, setup, path) = (file.client.name, file.setup, file.path.clone());
        match HookChange::new(file, program, flags).and_then(|change| Ok((change.is_needed()?, change))) {
            Ok((true, change)) if self.hooks.iter().all(|known| known.file.path != path) => {
                self.hooks.push(change)
            }
            Ok(_) => return,
            Err(why) => {
                return self
                    .failures
                    .push(format!("the hooks in {} are left as they are: {why}", files::shown(&path, host)));
            }
        }
        if program.is_some() {
            let off = setup.switched_off_by(host).map(|(path, setting)| {
                format!("`{setting}` in {} switches them off", files::shown(&path, host))
            });
            let untested =
                (!setup.is_tested).then(|| "they follow the client's docs, and are untested".to_owned());
            let notes = off.into_iter().chain(setup.first_step.map(str::to_owned)).chain(untested);
            self.advice.extend(notes.map(|note| format!("the hooks of {name}: {note}")));
        }
    }
}

/// Wraps each unguarded entry in a guard with `flags`. The outcome is incomplete if any entry stays unguarded.
/// `clients` are those named for hooks, and without it no hook is set up.
pub(crate) fn install(
    selection: &Selection,
    flags: &[String],
    clients: Option<&[String]>,
    confirmation: Confirmation,
    host: &Host,
) -> Result<Outcome> {
    let _lock = rewrite::lock(selection, host)?;
    let is_unguarded =
        |server: &Server| server.guard.is_none() && server.client.is_none_or(|client| client.is_agent);
    let only_records = flags.iter().any(|flag| flag == "--monitor");
    let (planner, facts) = Planner::new(Facts::read(selection, host)?, only_records, is_unguarded)?;
    let (setup, program) = (&facts.setup, program::path(host)?);
    let (ids, unguarded): (Vec<_>, Vec<_>) =
        setup.servers().filter(|(_, server)| is_unguarded(server)).unzip();
    let editors = editors(setup);
    let [of_project, of_user] = [Owner::Project, Owner::User].map(|owner| files_for(owner, selection, host));
    let pinned: HashSet<_> =
        facts.records.lockfiles().flat_map(|lock| lock.content.pins()).map(|pin| &pin.name).collect();

    let mut plan = Plan::default();
    for (id, need) in ids.into_iter().zip(logins::needs(&unguarded, &facts)?) {
        let (server, sandbox) = (setup.server(id), planner.plan(id, &facts));
        let (editor, source) = (&editors[&server.source()], setup.source(server.source()));
        let start = [program.clone(), "guard".to_owned(), format!("--name={}", server.name)];
        let files = if server.scope == Scope::Project { &of_project } else { &of_user };
        let words =
            [&start[..], files, flags, sandbox.is_ok().then(|| "--sandbox".to_owned()).as_slice()].concat();
        let obstacle = editor.obstacle(server, &words, matches!(need, LoginNeed::Met), host);
        let obstacle = obstacle.or_else(|| match &need {
            _ if editor.forbids_login(server) || server.wrapper.is_some() => None,
            LoginNeed::Unmet => Some("its client may log in for it, and the guard cannot use that login: run `mcpwarrant login` for it first".to_owned()),
            LoginNeed::Unknown(gap) => {
                let why = listing::bare_reason(gap);
                Some(format!("it is not known whether it needs its client's login ({why})"))
            }
            _ => None,
        });
        match obstacle.map_or_else(|| editor.wrap(server, &words).map_err(str::to_owned), Err) {
            Ok(splices) => {
                let undo = Undo::of(&source.text, &splices, &serde_json::Value::from(&*program).to_string());
                plan.advice.extend(sandbox.as_ref().err().cloned().flatten());
                plan.changes.push(GuardChange { server, splices, undo, sandbox: sandbox.ok() });
            }
            Err(why) if matches!(&need, LoginNeed::Unknown(gap) if gap.cause == Cause::Disabled) => {
                plan.advice.push(left_alone(server, &why))
            }
            Err(why) => plan.failures.push(left_alone(server, &why)),
        }
    }
    for (server, guard) in setup.servers.iter().filter_map(|server| Some((server, server.guard.as_ref()?))) {
        let fault = match guards::policy_of(server, setup, host) {
            Err(why) => format!("its guard cannot start, since {why}"),
            Ok(_) if guard.options != flags => "its guard has other options".to_owned(),
            Ok(_) => {
                let is_open = server.is_confined() == Some(false)
                    && sandboxing::obstacle(server).is_none()
                    && !only_records;
                plan.advice.extend(
                    (is_open && !selection.may_run_unconfined(server))
                        .then(|| super::status::not_confined(server)),
                );
                continue;
            }
        };
        plan.failures.push(left_alone(server, &format!("{fault}; run `mcpwarrant guard uninstall` first")));
    }
    let wrapped: Vec<_> = plan.changes.iter().map(|change| change.server).collect();
    plan.advice
        .extend(program::warning(&program).into_iter().chain(advice(&wrapped, &pinned, flags, &facts)));
    for file in clients.iter().flat_map(|named| hook_files::chosen(setup, named, selection, host)) {
        // A hook finds the nearest policy by itself, since the user's hooks serve every project.
        let is_for_hook = |flag: &&String| match flag.split('=').next() {
            Some("--policy") => selection.policy != Choice::Nearest,
            name => matches!(name, Some("--no-policy" | "--config-dir")),
        };
        let hook_flags = Vec::from_iter(of_project.iter().filter(is_for_hook).chain(flags).cloned());
        plan.add_hooks(file, Some(&program), &hook_flags, host);
    }
    apply(plan, "guarded", &facts, confirmation)
}

fn advice(
    wrapped: &[&Server],
    pinned: &HashSet<&String>,
    flags: &[String],
    facts: &Facts<'_>,
) -> Vec<String> {
    let Facts { selection, setup, records, host, .. } = facts;
    let has_lockfile = |server: &&&Server| records.lockfile_of(server.scope).is_some();
    let names = wrapped.iter().filter(has_lockfile).map(|server| &server.name);
    let unpinned: Vec<_> = names.filter(|name| !pinned.contains(name)).collect();
    let mut notes = Vec::new();
    if !unpinned.is_empty() {
        let names = listed(&unpinned, 4);
        notes.push(format!(
            "the lockfile lacks {names}, so the guard hides every tool until you run `mcpwarrant pin`"
        ));
    }
    if !wrapped.iter().all(|server| has_lockfile(&server)) {
        notes.push("with no lockfile, each guard remembers the first clean catalog; `mcpwarrant pin` records a review".into());
    }
    let changes_launch = flags.iter().any(|flag| flag.starts_with("--alert=") || flag.starts_with("--log="));
    if changes_launch && wrapped.iter().filter(has_lockfile).any(|server| server.scope == Scope::Project) {
        notes.push("--alert and --log change the pinned command of a project's server: run `mcpwarrant pin` to accept that".into());
    }
    let owners = [Owner::Project, Owner::User].into_iter().filter(|owner| {
        wrapped.iter().any(|server| (server.scope == Scope::Project) == (*owner == Owner::Project))
    });
    let policies = owners.filter_map(|owner| records::policy_path(selection, &place_of(owner, host)));
    let missing: BTreeSet<_> =
        policies.filter(|path| selection.policy == Choice::Nearest && !path.exists()).collect();
    notes.extend(missing.iter().map(|path| format!("rules for the guard go into {}", path.display())));
    let is_narrowed = !selection.servers.is_empty() || selection.owner == Some(Owner::User);
    let idle =
        records.policy.iter().flat_map(|policy| guards::unmatched_rules(&policy.content, setup, is_narrowed));
    notes.extend(idle.map(|gap| gap.reason));
    notes
}

/// Unwraps each guarded entry. The outcome is incomplete if any guard remains.
pub(crate) fn uninstall(
    selection: &Selection,
    clients: Option<&[String]>,
    confirmation: Confirmation,
    host: &Host,
) -> Result<Outcome> {
    // A damaged policy must not keep anyone from getting their servers back.
    let selection = Selection { policy: Choice::None, lockfile: Choice::None, ..selection.clone() };
    let _lock = rewrite::lock(&selection, host)?;
    let facts = Facts::read(&selection, host)?;
    let (setup, mut plan, mut respelled) = (&facts.setup, Plan::default(), Vec::new());
    let editors = editors(setup);
    for (server, guard) in setup.servers.iter().filter_map(|server| Some((server, server.guard.as_ref()?))) {
        let source = setup.source(server.source());
        let kept = undo::path(source.origin.path().unwrap_or(Path::new("")), server, host)?;
        let editor = &editors[&server.source()];
        let unwrapped = editor.unwrap(server);
        // A field that was added to a remote server's guard later may lie outside the recorded bytes.
        let exact = Undo::splices(&kept, &source.text, guard.program.span.start())
            .filter(|_| editor.is_as_wrapped(server));
        respelled.extend((exact.is_none() && unwrapped.is_ok()).then_some(&server.name));
        match exact.map_or(unwrapped, |splices| Ok(Unwrapped { splices, dropped: Vec::new() })) {
            Ok(Unwrapped { splices, dropped }) => {
                plan.advice.extend((!dropped.is_empty()).then(|| {
                    format!("`{}` loses {}, which only its guard could use", server.name, listed(&dropped, 8))
                }));
                let private = guards::table_of(server, setup, host).and_then(|table| table.private_folder());
                plan.advice.extend(private.filter(|folder| folder.exists()).map(|folder| {
                    format!("what `{}` has kept in its sandbox stays in {}", server.name, folder.display())
                }));
                plan.changes.push(GuardChange { server, splices, undo: None, sandbox: None });
            }
            Err(why) => plan.failures.push(left_alone(server, why)),
        }
    }
    if !respelled.is_empty() {
        let names = listed(&respelled, 4);
        plan.advice.push(format!(
            "the original text of {names} is not known, so its entry may be spelled differently from before"
        ));
    }
    if let Some(named) = clients {
        let mut files = hook_files::chosen(setup, named, &selection, host);
        // Hooks may have been set up for a client that has no config here.
        let is_all = named.is_empty() && selection.servers.is_empty() && selection.targets.is_empty();
        let is_owners =
            |file: &HookFile| is_all && file.project.is_none() == (selection.owner == Some(Owner::User));
        files.extend(hook_files::installed(host).into_iter().filter(is_owners));
        files
            .into_iter()
            .filter(|file| file.path.exists())
            .for_each(|file| plan.add_hooks(file, None, &[], host));
    }
    apply(plan, "unguarded", &facts, confirmation)
}

fn editors(setup: &Setup) -> HashMap<SourceId, Editor<'_>> {
    let sources: BTreeSet<_> = setup.servers.iter().map(|server| server.source()).collect();
    sources.into_iter().map(|source| (source, Editor::new(setup.source(source)))).collect()
}

/// Returns a host whose working directory is where the search for the files of `owner` starts.
fn place_of(owner: Owner, host: &Host) -> Host {
    let cwd = host.home.clone().filter(|_| owner == Owner::User).unwrap_or(host.cwd.clone());
    Host { cwd, ..host.clone() }
}

/// Returns the flags that point a guard at its files. An existing file is named, so that losing it is an error.
fn files_for(owner: Owner, selection: &Selection, host: &Host) -> Vec<String> {
    let there = place_of(owner, host);
    let place = |choice: &Choice| if *choice == Choice::Nearest { &there } else { host };
    let files = [
        ("--lockfile", LoadedLockfile::path(owner, &selection.lockfile, place(&selection.lockfile))),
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

    fn remove_intended_change(&self, old: &mut EntryEffect, _: &mut EntryEffect) {
        old.is_guarded = !old.is_guarded;
    }

    /// Uninstalling restores the original entry, whatever the client's allow and deny lists say about it.
    fn must_keep_admission(&self) -> bool {
        self.server.guard.is_none()
    }
}

/// Shows the planned changes and makes them if the user agrees. `state` is "guarded" or "unguarded".
fn apply(plan: Plan<'_>, state: &str, facts: &Facts<'_>, confirmation: Confirmation) -> Result<Outcome> {
    let (Facts { setup, host, .. }, Plan { changes, hooks, mut advice, mut failures }) = (facts, plan);
    // Hooks need no config.
    let unread = setup
        .gaps
        .iter()
        .filter(|gap| gap.kind == GapKind::Failed && (hooks.is_empty() || gap.file.is_some()));
    failures.splice(0..0, unread.map(|gap| files::prefix_for(gap, host) + &gap.reason));
    if setup.files.is_empty() && failures.is_empty() && hooks.is_empty() {
        bail!("no MCP config is here: name one, or pass --user for your own");
    }
    let has_nothing = setup.files.is_empty() && hooks.is_empty() && state == "guarded";
    advice.extend(has_nothing.then(|| {
        "to guard a client's own tools without any server, name the client with --client".to_owned()
    }));
    let rewrites = rewrite::plan(changes, setup, host, &mut failures);
    let (is_whole, count) = (failures.is_empty(), rewrites.iter().map(|rewrite| rewrite.changes.len()).sum());
    let outcome = if is_whole { Outcome::Passed } else { Outcome::Incomplete };
    if count == 0 && hooks.is_empty() && is_whole && advice.is_empty() {
        let has_servers = !setup.servers.is_empty();
        advice.push(if has_servers { format!("every server is {state}") } else { NO_SERVERS.to_owned() });
    }
    let summaries = Vec::from_iter(hooks.iter().map(HookChange::summary));
    let mut texts = Vec::from_iter(
        hooks.iter().zip(&summaries).map(|(hook, [old, new])| (&*hook.file.path, &**old, &**new)),
    );
    let sandboxes =
        rewrites.iter().flat_map(|rewrite| &rewrite.changes).filter_map(|change| change.sandbox.as_ref());
    let profiles = Profiles::of(sandboxes.collect(), !confirmation.asks || terminal::can_ask(), host)?;
    texts.extend(profiles.policies.iter().map(|change| (&*change.path, &*change.old, &*change.new)));
    if !confirmation.approves(&rewrites, &texts, &[profiles.notes.clone(), advice, failures].concat(), facts)
        || count + hooks.len() == 0
    {
        return Ok(outcome);
    }
    profiles.save(host)?;
    for rewrite in &rewrites {
        let mut used = Vec::new();
        for change in &rewrite.changes {
            let path = undo::path(&rewrite.path, change.server, host)?;
            match &change.undo {
                Some(undo) => undo.save(&path, host)?,
                None => used.push(path),
            }
        }
        rewrite.save(host)?;
        used.iter().for_each(|path| drop(std::fs::remove_file(path)));
    }
    hooks.iter().try_for_each(|hook| hook.save(host))?;
    profiles.copy_packages(facts.selection.timeout)?;
    let of_hooks = if hooks.is_empty() {
        String::new()
    } else {
        format!(", and {} changed", counted(hooks.len(), "hook file"))
    };
    let done = format!("{} now {state}{of_hooks}; restart the client", counted(count, "server"));
    terminal::tell(&done);
    Ok(outcome)
}
