//! Reads the policy of each guarded entry, so that the rules can take into account what its guard enforces.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mcpwarrant_clients::Host;
use mcpwarrant_document::text::listed;
use mcpwarrant_model::guard::{Enforced, EnforcedSandbox, GuardArguments};
use mcpwarrant_model::sandbox::{SandboxGrant, SandboxProfile};
use mcpwarrant_model::{Cause, ConfigProblem, Gap, Part, Server, ServerId, Setup};
use mcpwarrant_policy::Policy;

use crate::files::read_found;
use crate::records;
use crate::sandboxing::{
    self,
    grants::{Grants, SandboxTable},
};
use crate::selection::Selection;

/// Returns the policy file that the server's guard would use, if it is known, or the reason why the guard cannot start.
pub(crate) fn policy_of(server: &Server, setup: &Setup, host: &Host) -> Result<Option<PathBuf>, String> {
    let Some(guard) = server.guard.as_ref() else { return Ok(None) };
    let base = server.project.as_deref().unwrap_or(Path::new(""));
    let path = |text: &String| base.join(mcpwarrant_clients::expand_folders(text, server, setup, host));
    if guard.is_missing {
        return Err("its program is not on this machine".to_owned());
    }
    if let Some(missing) =
        guard.lockfile.iter().chain(&guard.policy).chain(&guard.project).map(path).find(|path| !path.exists())
    {
        return Err(format!("{} is missing", missing.display()));
    }
    let nearest = |cwd: PathBuf| {
        records::policy_path(&Selection::default(), &Host { cwd, ..host.clone() })
            .filter(|path| path.exists())
    };
    let found = || nearest(guard.project.as_ref().map(path).or(server.project.clone())?);
    Ok(guard.policy.as_ref().map(path).or_else(found).filter(|_| !guard.has_no_policy))
}

/// Returns the place of the server's sandbox in its guard's policy, even if that does not exist yet.
pub(crate) fn table_of(server: &Server, setup: &Setup, host: &Host) -> Option<SandboxTable> {
    let guard = server.guard.as_ref();
    let named = guard.and_then(|guard| guard.project.as_ref());
    let named =
        named.map(|folder| PathBuf::from(mcpwarrant_clients::expand_folders(folder, server, setup, host)));
    let start = named.or_else(|| {
        if records::is_personal(server.scope) { host.home.clone() } else { server.project.clone() }
    });
    let there = Host { cwd: host.absolute(&start.unwrap_or_default()), ..host.clone() };
    let policy = policy_of(server, setup, host)
        .ok()
        .flatten()
        .or_else(|| records::policy_path(&Selection::default(), &there))?;
    let started_in = Host { cwd: server.project.clone().unwrap_or(host.cwd.clone()), ..host.clone() };
    Some(SandboxTable::new(guard.map_or(&server.name, |guard| &guard.name), &policy, &started_in))
}

/// A grant that still waits for consent counts too, because a teammate may have given it.
fn enforced(mut profile: SandboxProfile, table: &SandboxTable) -> EnforcedSandbox {
    let Grants { in_force, waiting } = table.resolve(&profile);
    let opens_home = |grant: SandboxGrant| {
        let (path, Some(home)) = (PathBuf::from(grant.value()), &table.host.home) else { return false };
        let in_home = path.strip_prefix(home).ok().and_then(Path::to_str);
        path.is_absolute()
            && (home.starts_with(&path)
                || in_home.is_some_and(|rest| rest.starts_with('.') && !rest.starts_with(".cache/")))
    };
    let opens_home = in_force.grants().chain(waiting).any(opens_home);
    in_force.hosts.into_iter().for_each(|host| profile.add(SandboxGrant::Host(host)));
    EnforcedSandbox { profile, opens_home }
}

pub(crate) fn add(setup: &mut Setup, host: &Host) {
    let mut policies: HashMap<Option<PathBuf>, Result<Policy, String>> = HashMap::new();
    for id in (0..setup.servers.len()).map(ServerId) {
        let Some(guard) = setup.server(id).guard.clone() else { continue };
        // A stranger's entry may name any file, so the error never quotes the file.
        let read = |path: &Option<PathBuf>| {
            let Some(path) = path else { return Ok(Policy::default()) };
            read_found(path)
                .and_then(|text| records::parse_policy(&text, path, host).ok())
                .ok_or(format!("{} is not a valid policy", path.display()))
        };
        let enforced = policy_of(setup.server(id), setup, host).and_then(|path| {
            let (server, policy) =
                (setup.server(id), policies.entry(path).or_insert_with_key(read).as_ref()?);
            let profile = sandboxing::profile_for(server, &guard.name, guard.requires_sandbox, policy);
            let sandbox =
                profile.zip(table_of(server, setup, host)).map(|(profile, table)| enforced(profile, &table));
            Ok(Enforced { sandbox, ..policy.guard_rules(&guard.name).enforced() })
        });
        match enforced {
            Ok(enforced) => {
                let enforced = Some(enforced).filter(|_| !guard.only_records);
                setup.servers[id.0].entry.guard = Some(GuardArguments { enforced, ..guard });
            }
            Err(why) => {
                let message = format!("the guard of `{}` cannot start here: {why}", setup.server(id).name);
                if let Some(file) = setup.files.iter_mut().find(|file| file.source == guard.program.source) {
                    let fix = "fix that, or run `mcpwarrant guard uninstall` and install it again".to_owned();
                    let (place, server) = (guard.program, Some(id));
                    file.problems.push(ConfigProblem { place, server, message, fix, fault: Some("A1") });
                }
            }
        }
    }
}

/// Reports guard rules that match no server or tool. A typo in a name would otherwise leave a tool unprotected.
pub(crate) fn unmatched_rules(policy: &Policy, setup: &Setup, is_narrowed: bool) -> Vec<Gap> {
    fn name_of(server: &Server) -> &str {
        server.guard.as_ref().map_or(&server.name, |guard| &guard.name)
    }
    let is_unmatched =
        |table: &&str| !is_narrowed && setup.servers.iter().all(|server| name_of(server) != *table);
    let idle_tables = policy.guarded().filter(is_unmatched).map(|table| {
        let reason = format!("the policy has `[guard.{table}]`, and no server has that name");
        Gap::skipped(Cause::Ignored, reason)
    });
    let idle_names = setup.servers().filter_map(|(id, server)| {
        let catalog = server.listing.catalog.as_ref().filter(|catalog| catalog.has(Part::Tool))?;
        let tools: Vec<&str> = catalog.definitions(Part::Tool).map(|tool| tool.name()).collect();
        let rules = policy.own_tool_rules(name_of(server));
        let idle = rules.idle_names(&tools);
        let reason = format!("its guard's rules name {}, and it has no such tool", listed(&idle, 5));
        (!idle.is_empty()).then(|| Gap::skipped(Cause::Ignored, reason).of(id))
    });
    idle_tables.chain(idle_names).collect()
}
