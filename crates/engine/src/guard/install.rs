//! `guard install` and `guard uninstall`: rewrites the entries of a client's config.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mcpwarrant_config::{Splices, spliced};
use mcpwarrant_model::text::{counted, listed};
use mcpwarrant_model::{Connection, GapKind, Scope, Server, Setup, SourceId};

use super::undo::{self, Undo};
use crate::examination::Examination;
use crate::fix::{Rewrite, preview};
use crate::records::{self, Lock, shown};
use crate::{Choice, Error, Host, Operator, Owner, Selection, collect};

/// Their files describe servers, and no client starts one from them.
const NOT_CLIENTS: [&str; 2] = ["compose", "mcp-registry"];

#[derive(Debug, Default)]
pub struct Installing {
    /// For each guard, beside those that name its server and its files.
    pub flags: Vec<String>,
}

/// What is to change in one entry.
struct Change<'a> {
    server: &'a Server,
    splices: Splices,
    undo: Option<Undo>,
}

pub fn install(
    selection: &Selection,
    installing: &Installing,
    host: &Host,
    operator: &dyn Operator,
) -> Result<bool, Error> {
    let examination = Examination::collect(selection, &[], host)?;
    let program = own_program(host)?;
    let mut notes = Vec::from_iter(is_in_a_cache(&program).then(|| {
        "this mcpwarrant is in the cache of npx or uvx, and the servers stop working when that is cleared: \
         install it, and run `guard uninstall` and `guard install`"
            .to_owned()
    }));
    let is_bare = |server: &&Server| {
        server.guard.is_none() && server.client.is_none_or(|client| !NOT_CLIENTS.contains(&client.id))
    };
    let bare: Vec<_> = examination.setup.servers.iter().filter(is_bare).collect();
    let change = |server| {
        let source = examination.setup.source(Server::source(server));
        let words = [
            vec![program.clone(), "guard".to_owned(), format!("--name={}", server.name)],
            files_for(server, selection, host),
            installing.flags.clone(),
        ]
        .concat();
        let splices = mcpwarrant_config::wrap(source, server, &words)?;
        Ok(Change {
            server,
            undo: Undo::of(&source.text, &splices, &serde_json::Value::from(&*program).to_string()),
            splices,
        })
    };
    let names = |test: &dyn Fn(&Server) -> bool| {
        Vec::from_iter(bare.iter().filter(|server| test(server)).map(|server| &server.name))
    };
    let without_token = names(
        &|server| matches!(&server.connection, Connection::Endpoint(endpoint) if endpoint.headers.is_empty() && endpoint.headers_from_env.is_empty()),
    );
    notes.extend((!without_token.is_empty()).then(|| {
        format!(
            "the guard cannot use a client's login: if {} needs one, run `mcpwarrant login` for it",
            listed(&without_token, 4)
        )
    }));
    let lock_of = |server: &Server| examination.records.lockfile_of(server.scope);
    let unpinned = names(&|server| {
        lock_of(server).is_some_and(|lock| lock.content.pins().iter().all(|pin| pin.name != server.name))
    });
    notes.extend((!unpinned.is_empty()).then(|| {
        format!(
            "the lockfile lacks {}, so the guard hides every tool until `mcpwarrant pin`",
            listed(&unpinned, 4)
        )
    }));
    notes.extend(bare.iter().any(|server| lock_of(server).is_none()).then(|| "with no lockfile, each guard remembers the first clean catalog; `mcpwarrant pin` records a review".to_owned()));
    let policies = bare
        .iter()
        .filter_map(|server| records::policy_path(selection, &whose(server, host).1))
        .filter(|path| selection.policy == Choice::Nearest && !path.exists());
    notes.extend(
        BTreeSet::from_iter(policies)
            .iter()
            .map(|path| format!("rules for the guard go into {}", path.display())),
    );
    let is_narrowed = !selection.servers.is_empty() || selection.owner == Some(Owner::User);
    notes.extend(examination.records.policy.iter().flat_map(|policy| {
        super::credit::idle_rules(&policy.content, &examination.setup, is_narrowed)
            .into_iter()
            .map(|gap| gap.reason)
    }));
    let runs_more =
        installing.flags.iter().any(|flag| flag.starts_with("--alert=") || flag.starts_with("--log="));
    let is_pinned_in_project = |server: &&Server| server.scope == Scope::Project && lock_of(server).is_some();
    notes.extend((runs_more && bare.iter().any(is_pinned_in_project)).then(|| {
        "a hook or a log in a project's config is part of its launch: run `mcpwarrant pin` to accept that"
            .to_owned()
    }));
    let differs = |server: &&Server| {
        server.guard.as_ref().is_some_and(|guard| guard.is_missing || guard.options != installing.flags)
    };
    let others = examination.setup.servers.iter().filter(differs).map(|server| {
        (
            server,
            Err("its guard has other options or another program; run `mcpwarrant guard uninstall` first"),
        )
    });
    apply(
        bare.iter().map(|server| (*server, change(*server))).chain(others).collect(),
        notes,
        "guarded",
        &examination,
        operator,
    )
}

pub fn uninstall(selection: &Selection, host: &Host, operator: &dyn Operator) -> Result<bool, Error> {
    // A damaged policy must not keep anyone from getting their servers back.
    let selection = Selection { policy: Choice::None, lockfile: Choice::None, ..selection.clone() };
    let examination = Examination::collect(&selection, &[], host)?;
    let (mut changes, mut respelled) = (Vec::new(), Vec::new());
    for (server, guard) in
        examination.setup.servers.iter().filter_map(|server| Some((server, server.guard.as_ref()?)))
    {
        let source = examination.setup.source(server.source());
        let kept = undo::path(source.origin.path().unwrap_or(Path::new("")), server, host)?;
        let exact = Undo::splices(&kept, &source.text, guard.program.span.start());
        respelled.extend(exact.is_none().then_some(&server.name));
        changes.push((
            server,
            exact.map_or_else(|| mcpwarrant_config::unwrap(source, server), Ok).map(|splices| Change {
                server,
                splices,
                undo: None,
            }),
        ));
    }
    let note = (!respelled.is_empty()).then(|| {
        format!(
            "{} was not wrapped like this here, so its entry may be spelled differently from before",
            listed(&respelled, 4)
        )
    });
    apply(changes, note.into_iter().collect(), "unguarded", &examination, operator)
}

/// Desktop clients have a short PATH. A link that is on ours is kept, since it outlasts an upgrade.
fn own_program(host: &Host) -> Result<String, Error> {
    let real = std::env::current_exe()?;
    let linked = which::which_in("mcpwarrant", host.variable("PATH"), &host.cwd).ok().filter(|path| {
        mcpwarrant_config::real_path(path).is_ok_and(|path| path == real)
            && !path.starts_with(host.project_root())
    });
    Ok(linked.unwrap_or(real).to_string_lossy().into_owned())
}

fn is_in_a_cache(program: &str) -> bool {
    program.split(['/', '\\']).any(|folder| folder == "_npx" || folder.starts_with("archive-v"))
}

/// Whose files count for `server`, and the folder from which they are looked for.
fn whose(server: &Server, host: &Host) -> (Owner, Host) {
    match host.home.clone().filter(|_| server.scope != Scope::Project) {
        Some(cwd) => (Owner::User, Host { cwd, ..host.clone() }),
        None => (Owner::Project, host.clone()),
    }
}

/// A file that is there is named, so that its loss is an error. One that is not is looked for where it would be.
fn files_for(server: &Server, selection: &Selection, host: &Host) -> Vec<String> {
    let (owner, there) = whose(server, host);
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
    flags
}

type Planned<'a> = Vec<(&'a Server, Result<Change<'a>, &'static str>)>;

/// Tells whether every entry could be changed.
fn apply(
    planned: Planned<'_>,
    mut notes: Vec<String>,
    state: &str,
    examination: &Examination<'_>,
    operator: &dyn Operator,
) -> Result<bool, Error> {
    let Examination { setup, host, .. } = examination;
    let advice = notes.len();
    let failures = setup.gaps.iter().filter(|gap| gap.kind == GapKind::Failed);
    notes.extend(failures.map(|gap| {
        format!(
            "{}{}",
            gap.file.as_ref().map(|file| shown(file, host) + ": ").unwrap_or_default(),
            gap.reason
        )
    }));
    if setup.files.is_empty() && notes.len() == advice {
        return Err(Error::usage("no MCP config is here: name one, or pass --user for your own"));
    }
    let mut by_file: BTreeMap<SourceId, Vec<Change<'_>>> = BTreeMap::new();
    for (server, change) in planned {
        match change.and_then(|change| {
            rewrite(server.source(), std::slice::from_ref(&change), examination).map(|_| change)
        }) {
            Ok(change) => by_file.entry(server.source()).or_default().push(change),
            Err(why) => notes.push(format!("`{}` is left as it is: {why}", server.name)),
        }
    }
    let mut rewrites = Vec::<Rewrite>::new();
    by_file.retain(|source, changes| {
        let count = rewrites.len();
        match rewrite(*source, changes, examination) {
            // Two clients may share one file through a link.
            Ok(new)
                if rewrites
                    .iter()
                    .any(|old| old.path.canonicalize().ok() == new.path.canonicalize().ok()) => {}
            Ok(new) => rewrites.push(new),
            Err(why) => notes.extend(
                changes.iter().map(|change| format!("`{}` is left as it is: {why}", change.server.name)),
            ),
        }
        rewrites.len() > count
    });
    let (is_whole, count) = (notes.len() == advice, by_file.values().flatten().count());
    let done = format!("{} now {state}; restart the client", counted(count, "server"));
    notes.extend((count == 0 && is_whole).then(|| format!("every server is {state}")));
    if !operator.approves(&preview::of(&rewrites, &notes, examination)) || count == 0 {
        return Ok(is_whole);
    }
    for (rewrite, changes) in rewrites.iter().zip(by_file.values()) {
        let kept: Vec<PathBuf> = changes
            .iter()
            .map(|change| undo::path(&rewrite.path, change.server, host))
            .collect::<Result<_, _>>()?;
        changes.iter().zip(&kept).try_for_each(|(change, path)| {
            change.undo.as_ref().map_or(Ok(()), |undo| undo.save(path, host))
        })?;
        rewrite.save(host)?;
        changes
            .iter()
            .zip(&kept)
            .filter(|(change, _)| change.undo.is_none())
            .for_each(|(_, path)| drop(std::fs::remove_file(path)));
    }
    operator.tell(&mcpwarrant_model::Redactor::new(&[]).clean(&done));
    Ok(is_whole)
}

/// The new text is read again, and must have the same servers, with a guard added or gone where that was meant.
fn rewrite(
    source: SourceId,
    changes: &[Change<'_>],
    examination: &Examination<'_>,
) -> Result<Rewrite, &'static str> {
    let Examination { setup, host, .. } = examination;
    let splices = changes.iter().flat_map(|change| change.splices.clone()).collect();
    let rewrite = Rewrite::new(source, setup, spliced(&setup.source(source).text, splices))?;
    let read = |past| {
        let selection =
            Selection { targets: vec![crate::Target::Path(rewrite.path.clone())], ..Selection::default() };
        collect::collect(&selection, &Host { past, ..(*host).clone() }).unwrap_or_default()
    };
    let [old, new] =
        [BTreeMap::new(), BTreeMap::from([(rewrite.path.clone(), Some(rewrite.bytes.clone()))])].map(read);
    let is_changed = |server: &Server| {
        changes
            .iter()
            .any(|change| change.server.place.span == server.place.span && change.server.name == server.name)
    };
    let meaning = |setup: &Setup, flips: &dyn Fn(&Server) -> bool| {
        let each = |server: &Server| {
            let words = Vec::from_iter(server.connection.words().iter().map(|word| word.text.clone()));
            let settings = Vec::from_iter(
                server.connection.settings().iter().map(|set| (set.name.clone(), set.value.text.clone())),
            );
            let borrowed = if let Connection::Endpoint(endpoint) = &server.connection {
                endpoint.headers_from_env.clone()
            } else {
                Vec::new()
            };
            (
                server.name.clone(),
                server.transport,
                server.disabled,
                words,
                settings,
                borrowed,
                server.guard.is_some() != flips(server),
            )
        };
        setup.servers.iter().map(each).collect::<Vec<_>>()
    };
    if old.servers.is_empty() || meaning(&old, &is_changed) != meaning(&new, &|_| false) {
        Err(crate::fix::UNSURE)
    } else {
        Ok(rewrite)
    }
}
