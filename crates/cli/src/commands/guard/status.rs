//! `guard status` shows what agents have read, which servers are confined, whether the hooks fire, and what waits for the user.

use anyhow::Result;
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::listed;
use mcpwarrant_guard::disk::{AgentState, ApprovedTargets, StateFolder};
use mcpwarrant_model::Server;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_sandbox::Backend;
use mcpwarrant_sandbox::confine::Sandboxer;
use serde_json::json;

use super::state::{print, print_json};
use super::{answers, default_log, hook_files, log, state_folder};
use crate::facts::{Facts, guards};
use crate::files::shown;
use crate::flags::reporting::TextOrJson;
use crate::sandboxing;
use crate::selection::{Choice, Selection};

/// `guard approve` shows all the arguments of a call.
const MAX_ARGUMENTS: usize = 3;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The format of the result
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
}

#[derive(serde::Serialize)]
struct HookState {
    client: &'static str,
    file: String,
    last_fired: Option<String>,
    /// The file and the setting that switch the client's hooks off.
    switched_off_by: Option<String>,
    is_tested: bool,
    #[serde(skip)]
    first_step: Option<&'static str>,
}

fn hooks(state: &StateFolder, host: &Host) -> Vec<HookState> {
    let describe = |file: hook_files::HookFile| HookState {
        client: file.client.id,
        file: shown(&file.path, host),
        last_fired: file.last_fired(state).map(|time| format!("{time:.0}")),
        switched_off_by: file
            .setup
            .switched_off_by(host)
            .map(|(path, setting)| format!("`{setting}` in {}", shown(&path, host))),
        is_tested: file.setup.is_tested,
        first_step: file.setup.first_step,
    };
    // A client that only shares another's file is listed once it has used it.
    let is_shown = |file: &hook_files::HookFile| {
        file.client.id == file.setup.registered_for || file.last_fired(state).is_some()
    };
    hook_files::installed(host).into_iter().filter(is_shown).map(describe).collect()
}

#[derive(serde::Serialize)]
struct SandboxState {
    server: String,
    is_confined: bool,
    /// What it can do, or how to confine it.
    detail: String,
}

pub(super) fn not_confined(server: &Server) -> String {
    let how = sandboxing::obstacle(server)
        .unwrap_or("to confine it, run `mcpwarrant guard uninstall` and `mcpwarrant guard install` for it");
    format!("`{}` is not confined, and keeps your full rights; {how}", server.name)
}

/// Describes the guarded servers of this project and of the user that run on this machine.
fn sandboxes(host: &Host) -> Vec<SandboxState> {
    let selection =
        Selection { allow_empty: true, policy: Choice::None, lockfile: Choice::None, ..Selection::default() };
    let Ok(Facts { setup, .. }) = Facts::read(&selection, host) else { return Vec::new() };
    let sandboxer = Sandboxer::new(&[], selection.timeout, host);
    let confined = |server: &Server| {
        let (profile, table) = (&server.sandbox()?.profile, guards::table_of(server, &setup, host)?);
        let mut parts = vec![match sandboxer.backend() {
            Ok(backend) => {
                format!("`{}` is confined by {}: it can {}", server.name, backend.name(), profile.words())
            }
            Err(why) => format!("`{}` cannot start, because no sandbox works here: {why}", server.name),
        }];
        parts.extend(
            sandboxer
                .backend()
                .ok()
                .and_then(Backend::shortcoming)
                .filter(|_| !profile.write.is_empty())
                .map(str::to_owned),
        );
        let waiting =
            Vec::from_iter(table.resolve(profile).waiting.iter().map(ToString::to_string)).join(", ");
        parts
            .extend((!waiting.is_empty()).then(|| {
                format!("it may not {waiting} until you consent with `{}`", table.command_for(&[]))
            }));
        Some(parts.join("\n  "))
    };
    let describe = |server: &Server| {
        let detail = confined(server)
            .or_else(|| (server.is_confined() == Some(false)).then(|| not_confined(server)))?;
        Some(SandboxState { server: server.name.clone(), is_confined: server.sandbox().is_some(), detail })
    };
    setup.servers.iter().filter_map(describe).collect()
}

pub(super) fn run(arguments: &Arguments, host: &Host) -> Result<Outcome> {
    let state = state_folder(host)?;
    let (agents, cut_off, remembered) = (state.agents(), state.cut_off(), state.remembered());
    let (hooks, questions) = (hooks(&state, host), state.open_questions());
    let files = answers::unconfirmed(&state, host);
    let unconfirmed = Vec::from_iter(files.iter().map(|file| shown(&file.path, host)));
    let approved =
        host.own_folder().map(|folder| ApprovedTargets::read(&ApprovedTargets::path_in(&folder))).transpose();
    let approved = approved.map_err(anyhow::Error::msg)?.map(|known| known.targets).unwrap_or_default();
    let summary = log::summary(&default_log(host)?, None).unwrap_or_default();
    let proposal = log::proposal(&summary, host);
    let sandboxes = sandboxes(host);
    if arguments.format == TextOrJson::Json {
        let questions = questions.iter().map(|stored| {
            let asked = &stored.question;
            json!({"id": stored.id, "time": stored.time, "agent": stored.agent, "server": asked.server, "name": asked.name, "reason": asked.reason, "targets": asked.targets})
        });
        let members = json!({
            "agents": agents,
            "cut_off": cut_off,
            "remembered": remembered,
            "hooks": hooks,
            "sandboxes": sandboxes,
            "questions": Vec::from_iter(questions),
            "unconfirmed": unconfirmed,
            "approved": approved,
            "proposed_policy": proposal,
        });
        return print_json("guard status", members);
    }
    let mut lines = Vec::from_iter(agents.iter().flat_map(agent_lines));
    lines
        .extend(agents.is_empty().then(|| "no agent has taken in untrusted text or private data".to_owned()));
    lines.extend(sandboxes.iter().flat_map(|sandbox| sandbox.detail.lines()).map(str::to_owned));
    lines.extend(hooks.iter().map(hook_line));
    lines.extend((hooks.is_empty() && !agents.iter().any(|agent| agent.has_hooks)).then(|| "no hook is set up here, so the guard sees no prompt and asks more; `mcpwarrant guard install` sets them up".to_owned()));
    let lists = [
        ("cut off", &cut_off),
        ("held to the first catalog, with no lockfile", &remembered),
        ("always approved, until you take them out of mcpwarrant's approved.json", &approved),
    ];
    lines.extend(
        lists
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(label, names)| format!("{label}: {}", listed(names, 20))),
    );
    lines.extend(files.iter().zip(&unconfirmed).map(|(file, name)| match file.fault(host) {
        Some(fault) => format!("the guards keep their earlier rules, because of {fault}"),
        None => format!("{name} is looser than you last confirmed; hooks and running proxies follow that after `mcpwarrant guard confirm`"),
    }));
    for stored in &questions {
        lines.extend([String::new(), stored.question.text()]);
        lines.extend(stored.question.arguments.lines().take(MAX_ARGUMENTS).map(|line| format!("  {line}")));
        lines.push(format!("  answer with `mcpwarrant guard approve {}`", stored.id));
    }
    lines.extend(log::proposal_lines(proposal.as_deref()));
    print(&lines)
}

fn agent_lines(state: &AgentState) -> Vec<String> {
    let needs = match state.untrusted_input {
        Some(_) => "a call whose target does not come from you needs approval",
        None => "no call needs approval yet",
    };
    let kinds = [("untrusted text", &state.untrusted_input), ("private data", &state.private_data)];
    let reads = kinds.into_iter().filter_map(|(kind, source)| {
        Some(format!("  has read {kind}, first through `{}`", source.as_ref()?))
    });
    [format!("agent `{}`: {needs}", state.agent)].into_iter().chain(reads).collect()
}

fn hook_line(hook: &HookState) -> String {
    let state = match (&hook.switched_off_by, &hook.last_fired) {
        (Some(setting), _) => format!("are switched off by {setting}"),
        (None, Some(time)) => format!("last fired at {time}"),
        (None, None) => format!(
            "have never fired; {}",
            hook.first_step.unwrap_or("restart the client, and let it use a tool")
        ),
    };
    let untested = if hook.is_tested { "" } else { " (untested with this client)" };
    format!("the hooks of `{}` in {}{untested} {state}", hook.client, hook.file)
}
