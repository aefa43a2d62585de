//! Knows the clients' own tools, and says what a call of one would do.

use std::convert::Infallible;

use mcpwarrant_model::Node;
use mcpwarrant_shell::{Effect, Word};

use crate::arguments::visit_texts;
use crate::provenance::{Address, terms};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BuiltIn {
    Shell,
    Read,
    Write,
    Delete,
    Patch,
    Fetch,
    Search,
    /// It keeps the agent's own plan, and returns nothing from outside.
    Plan,
    /// It asks the user, and returns their answer.
    Question,
    /// It changes nothing, but may return anyone's text. A subagent is such a tool, since its own calls are judged.
    Internal,
}

/// The names that clients give their tools, in lower case.
const NAMES: [(BuiltIn, &str); 10] = [
    (
        BuiltIn::Shell,
        "bash shell powershell monitor run_shell_command run_in_terminal execute_bash execute_cmd exec_command \
         write_bash write_powershell write_stdin send_to_terminal",
    ),
    (
        BuiltIn::Read,
        "read view grep glob rg ls list read_file read_many_files list_directory list_dir grep_search file_search \
         search_file_content semantic_search semantic_code_search view_image fs_read notebookread get_errors \
         bashoutput read_bash read_powershell read_background_output get_terminal_output",
    ),
    (
        BuiltIn::Write,
        "write edit multiedit notebookedit create replace strreplace str_replace write_file create_file \
         create_directory replace_string_in_file multi_replace_string_in_file insert_edit_into_file fs_write fs_append",
    ),
    (BuiltIn::Delete, "delete"),
    (BuiltIn::Patch, "apply_patch patch"),
    (BuiltIn::Fetch, "webfetch web_fetch fetch_webpage read_mcp_resource readmcpresourcetool"),
    (BuiltIn::Search, "websearch web_search google_web_search"),
    (
        BuiltIn::Plan,
        "todowrite todoread taskcreate taskupdate tasklist taskget write_todos update_todo manage_todo_list update_plan \
         update_topic enterplanmode exitplanmode enter_plan_mode exit_plan_mode report_intent task_complete \
         complete_task create_goal get_goal update_goal toolsearch tool_search",
    ),
    (BuiltIn::Question, "askuserquestion question ask_user request_user_input request_user_input_async"),
    (
        BuiltIn::Internal,
        "activate_skill send_input followup_task session_store_sql \
         list_mcp_resources list_mcp_resource_templates list_background_processes \
         stop_bash list_bash stop_powershell list_agent_models \
         fetch_copilot_cli_documentation spawn_agent invoke_agent read_agent write_agent list_agents wait_agent \
         close_agent resume_agent interrupt_agent send_message_to_agent",
    ),
];
/// Codex puts one of these before the names of its tools for subagents.
const INTERNAL_STARTS: [&str; 3] = ["multi_agent_v", "collaboration", "message_user"];
const COMMAND_KEYS: [&str; 5] = ["command", "cmd", "command_line", "input", "chars"];

impl BuiltIn {
    /// Returns `None` for a tool of an MCP server. Its name always has a separator, since it starts with the server's.
    pub(super) fn of(tool: &str, input: &Node) -> Option<Self> {
        let name = tool.to_lowercase();
        let known = NAMES.iter().find(|(_, names)| names.split_ascii_whitespace().any(|known| known == name));
        known.map(|(kind, _)| *kind).or(match () {
            () if INTERNAL_STARTS.iter().any(|start| name.starts_with(start)) && !name.contains('-') => {
                Some(Self::Internal)
            }
            () if name.contains(['_', '-', '/', ':']) => None,
            // A tool that a client has added since is told by its arguments.
            () if input.get("command").is_some() && input.get("prompt").is_none() => Some(Self::Shell),
            () if input.get("url").is_some() => Some(Self::Fetch),
            () if input.get("content").is_some() && !paths(input).is_empty() => Some(Self::Write),
            () => Some(Self::Internal),
        })
    }

    /// Returns the effects of a call, and the part of its input that says what it does.
    pub(super) fn effects(self, input: &Node) -> (Vec<Effect>, String) {
        let on_paths = |effect: fn(Word) -> Effect, paths: Vec<&str>| {
            (paths.iter().map(|path| effect(Word::literal(*path))).collect(), paths.join("\n"))
        };
        match self {
            Self::Shell => {
                let given = input.first_of(&COMMAND_KEYS).unwrap_or(input);
                let quoted = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
                let words =
                    || Vec::from_iter(given.items().iter().filter_map(Node::as_str).map(quoted)).join(" ");
                let command = given.as_str().map_or_else(words, str::to_owned);
                let mut effects = mcpwarrant_shell::effects(&command);
                effects
                    .extend(strings(input.get("ws")).into_iter().map(|to| Effect::Sends(Word::literal(to))));
                let is_unreadable =
                    given.as_str().is_none() && !given.is_array() && input.get("ws").is_none();
                effects.push(if is_unreadable {
                    Effect::RunsUnknown
                } else {
                    Effect::Reads(Word::literal("."))
                });
                (effects, command)
            }
            Self::Read => on_paths(
                Effect::Reads,
                Some(paths(input)).filter(|paths| !paths.is_empty()).unwrap_or(vec!["."]),
            ),
            Self::Write | Self::Delete | Self::Patch => {
                let patched = strings(Some(input))
                    .into_iter()
                    .filter(|_| self == Self::Patch)
                    .flat_map(mcpwarrant_shell::patched_files);
                let all = paths(input).into_iter().chain(patched).collect();
                on_paths(if self == Self::Delete { Effect::Deletes } else { Effect::Writes }, all)
            }
            Self::Fetch => {
                let named = strings(input.first_of(&["url", "urls"]));
                // Gemini CLI takes the addresses from a sentence.
                let words =
                    strings(input.first_of(&["prompt", "uri"])).into_iter().flat_map(str::split_whitespace);
                let has_address = |word: &&str| {
                    terms(word).any(|term| term.starts_with("http") && Address::in_text(term).is_some())
                };
                let addresses = if named.is_empty() {
                    words
                        .filter(has_address)
                        .map(|word| word.trim_matches(['(', ')', '<', '>', ',', '.', '"']))
                        .collect()
                } else {
                    named
                };
                on_paths(Effect::Fetches, addresses)
            }
            Self::Search | Self::Plan | Self::Question | Self::Internal => {
                (Vec::new(), strings(input.get("query")).concat())
            }
        }
    }
}

/// Returns the folder in which the call asks to run.
pub(super) fn folder(input: &Node) -> Option<&str> {
    input.first_of(&["workdir", "dir_path", "directory", "working_directory", "cwd"])?.as_str()
}

/// Returns the values below `node` whose innermost key `is_wanted`.
fn values_under(node: Option<&Node>, is_wanted: impl Fn(&str) -> bool) -> Vec<&str> {
    let mut found = Vec::from_iter(
        node.into_iter().flat_map(Node::one_or_many).filter_map(Node::as_str).filter(|_| is_wanted("")),
    );
    for node in node.into_iter() {
        let Ok(()) = visit_texts::<Infallible>(node, &mut Vec::new(), &mut |names, text| {
            found.extend(names.last().filter(|key| is_wanted(key)).map(|_| text));
            Ok(())
        });
    }
    found
}

pub(super) fn strings(node: Option<&Node>) -> Vec<&str> {
    values_under(node, |_| true)
}

fn paths(input: &Node) -> Vec<&str> {
    values_under(Some(input), |key| {
        let key = key.to_lowercase();
        key != "transcript_path" && (key.ends_with("path") || key.ends_with("paths") || key.ends_with("file"))
    })
}
