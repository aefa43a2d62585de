//! `scan --fix` gives unpinned packages an exact version, and moves secrets out of configs.

mod keychain;
mod packages;
mod secrets;
mod store;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use mcpwarrant_clients::{Edit, Editor, Host, replace, spliced};
use mcpwarrant_model::{Finding, Place, Server, Setup};
use secrets::{Delivery, Move};

use crate::facts::Facts;
use crate::rewrite::preview::Confirmation;
use crate::rewrite::{self, Change, EntryEffect, program};

/// The changes to one config entry.
struct Fix<'a> {
    server: &'a Server,
    packages: Vec<Edit>,
    secrets: Option<Move>,
}

struct Plan<'a> {
    facts: &'a Facts<'a>,
    /// The places of the findings that the policy accepts.
    accepted: HashSet<Place>,
    /// The path of this program.
    program: String,
    /// The values in `secrets.env`, by name.
    exported: HashMap<String, String>,
    notes: Vec<String>,
}

/// Plans the fixes, shows them, and makes them if the user agrees. Returns the files that were rewritten.
pub(crate) fn run(
    findings: &[Finding],
    facts: &Facts<'_>,
    confirmation: Confirmation,
) -> Result<Vec<PathBuf>> {
    let Facts { setup, host, .. } = facts;
    let accepted = findings.iter().filter(|finding| finding.accepted.is_some());
    let mut plan = Plan {
        facts,
        accepted: accepted.map(|finding| finding.place).collect(),
        program: program::path(host)?,
        exported: mcpwarrant_clients::secret_store::exported(host).into_iter().collect(),
        notes: Vec::new(),
    };
    let (mut editors, mut fixes) = (HashMap::new(), Vec::new());
    for (id, server) in
        setup.servers().filter(|(_, server)| setup.source(server.source()).origin.path().is_some())
    {
        let editor =
            editors.entry(server.source()).or_insert_with(|| Editor::new(setup.source(server.source())));
        let fix = Fix {
            server,
            packages: packages::plan(&mut plan, id, editor),
            secrets: secrets::plan(&mut plan, server, editor),
        };
        fixes.extend(Some(fix).filter(|fix| !fix.packages.is_empty() || fix.secrets.is_some()));
    }

    let rewrites = rewrite::plan(fixes, setup, host, &mut plan.notes);
    let moves: Vec<_> =
        rewrites.iter().flat_map(|rewrite| &rewrite.changes).filter_map(|fix| fix.secrets.as_ref()).collect();
    let mut movable = keychain::movable_files(facts);
    let wants_keychain = !movable.is_empty() || moves.iter().any(|moved| !moved.folder.is_read_by_client);
    let has_keychain = wants_keychain && check_keychain(&mut plan);
    movable.retain(|_, _| has_keychain);
    let moved_files = Vec::from_iter(movable.keys().map(|path| (&**path, "[masked]", "(in the keychain)")));
    let notes = [secrets::notes(&moves, has_keychain, &plan), plan.notes].concat();
    if !confirmation.approves(&rewrites, &moved_files, &notes, facts) {
        return Ok(Vec::new());
    }
    movable.iter().try_for_each(|(path, owner)| keychain::move_file(path, owner, host))?;
    if rewrites.is_empty() {
        return Ok(Vec::new());
    }

    // Secrets are saved in their new place before they are removed from the config.
    store::save(moves.iter().map(|moved| &moved.folder), has_keychain, host)?;
    rewrites.iter().try_for_each(|rewrite| rewrite.save(host))?;
    Ok(rewrites.into_iter().map(|rewrite| rewrite.path).collect())
}

/// Returns whether the keychain can take secrets. If there is one and it cannot, a note says why.
fn check_keychain(plan: &mut Plan<'_>) -> bool {
    let problem = plan.facts.host.keychain().check().err();
    let worth_telling = problem.iter().filter(|error| !error.is_absence());
    plan.notes.extend(worth_telling.map(|error| format!("secrets are kept in files, since {error}")));
    problem.is_none()
}

impl Fix<'_> {
    fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.packages.iter().chain(self.secrets.iter().flat_map(|moved| &moved.edits))
    }
}

impl Change for Fix<'_> {
    fn server(&self) -> &Server {
        self.server
    }

    /// Replaces the values first, and then changes the fields around them in the resulting text.
    fn text(fixes: &[&Self], path: &Path, setup: &Setup, host: &Host) -> Option<String> {
        let edits: Vec<_> = fixes.iter().flat_map(|fix| fix.edits()).cloned().collect();
        let text = replace(setup.source(fixes.first()?.server.source()), &edits)?;
        let between = rewrite::read_again(path, &text, host);
        let editor = Editor::new(between.sources.first()?);
        let servers: HashMap<_, _> =
            between.servers.iter().map(|server| ((&server.name, &server.project), server)).collect();
        let mut splices = Vec::new();
        for fix in fixes {
            let server = servers.get(&(&fix.server.name, &fix.server.project))?;
            splices.extend(match fix.secrets.as_ref().map(|moved| &moved.delivery) {
                Some(Delivery::ThroughRun(words)) => editor.wrap(server, words).ok()?,
                Some(Delivery::EnvFile { file, names }) => editor
                    .use_env_file(server, &Vec::from_iter(names.iter().map(String::as_str)), file)
                    .ok()?,
                Some(Delivery::InPlace) | None => Vec::new(),
            });
        }
        spliced(&text, splices)
    }

    fn remove_intended_change(&self, old: &mut EntryEffect, new: &mut EntryEffect) {
        if let Some(Delivery::EnvFile { names, .. }) = self.secrets.as_ref().map(|moved| &moved.delivery) {
            old.settings.retain(|(name, _)| !names.contains(name));
        }
        let undone: HashSet<_> = self.edits().map(|edit| (&edit.new, &edit.old)).collect();
        for meaning in [old, new] {
            for text in meaning.words.iter_mut().chain(meaning.settings.iter_mut().map(|(_, value)| value)) {
                *text = undone.iter().fold(std::mem::take(text), |text, (new, old)| text.replace(*new, old));
            }
        }
    }
}
