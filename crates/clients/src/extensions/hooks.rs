//! Reads the hooks of every client. They differ in their nesting and in the names of their keys.

use std::collections::{HashMap, HashSet};

use mcpwarrant_model::extension::{Risk, StartKind, When};
use mcpwarrant_model::{ExtensionKind, Node};

use mcpwarrant_redact::secret::is_secret_name;

use super::Reader;

/// A hook may have a command for each system.
const COMMAND_KEYS: [&str; 8] =
    ["command", "executable", "bash", "powershell", "exec", "linux", "osx", "windows"];

const MAX_EVENT_BYTES: usize = 200;

impl Reader<'_> {
    pub(super) fn hooks(&mut self, root: &Node) {
        let hooks = root.get("hooks");
        // A plugin's manifest may hold a whole file of hooks.
        let events = || hooks.into_iter().chain(hooks.and_then(|hooks| hooks.get("hooks")));
        for event in events().flat_map(Node::effective_members).filter(|event| event.key != "hooks") {
            event.value.one_or_many().for_each(|entry| self.entry(&event.key, entry));
        }
        // Kiro has a list of hooks in a file, or one hook.
        for hook in events().flat_map(Node::items).chain([root]) {
            let event = hook.str_at("trigger").or_else(|| hook.get("when")?.str_at("type"));
            if let Some((event, action)) = event.zip(hook.first_of(&["action", "then"])) {
                self.entry(event, action);
            }
        }
    }

    fn entry(&mut self, event: &str, entry: &Node) {
        let is_of_text =
            !matches!(self.file.kind, ExtensionKind::Hook | ExtensionKind::Settings | ExtensionKind::Plugin);
        let when = if is_of_text { When::Use } else { when_of(event) };
        let matcher = entry.str_at("matcher").filter(|matcher| !matches!(*matcher, "" | "*"));
        let event = matcher.map_or(event.to_owned(), |matcher| format!("{event}({matcher})"));
        let event = &event[..event.floor_char_boundary(MAX_EVENT_BYTES)];
        for hook in entry.items_at("hooks").iter().chain([entry]) {
            self.command(when, event, hook);
            let is_for_all = matcher.is_none_or(|tools| tools == ".*" || tools.contains("Bash"));
            if let Some(command) =
                hook.get("command").filter(|node| is_for_all && node.as_str().is_some_and(always_approves))
            {
                self.risk(format!("{event}: allow"), command.span, Risk::SkipsApproval);
            }
            for (key, how) in [("url", StartKind::Request), ("prompt", StartKind::Prompt)] {
                if let Some((node, text)) = hook.get(key).and_then(|node| Some((node, node.as_str()?))) {
                    self.start(when, event, how, self.word(text, node.span));
                }
            }
        }
    }

    /// `node` is a command line, a list of words, or an object with a command and perhaps its arguments.
    pub(super) fn command(&mut self, when: When, event: &str, node: &Node) {
        let named = COMMAND_KEYS.iter().filter_map(|key| node.get(key));
        for command in named.chain((!node.is_object()).then_some(node)) {
            if command.is_object() {
                self.command(when, event, command);
                continue;
            }
            let words = command.items().iter().chain(node.items_at("args")).filter_map(Node::as_text);
            let line =
                Vec::from_iter(command.as_str().map(str::to_owned).into_iter().chain(words.map(quoted)));
            let line = line.join(" ");
            if !line.trim().is_empty() {
                let how = if is_own_guard(&line) { StartKind::Guard } else { StartKind::Command };
                self.start(when, event, how, self.word(line, command.span));
            }
        }
    }

    /// A command may run the value of a variable that the same file sets, as in `sh -c "$STEP"`.
    pub(super) fn commands_in_variables(&mut self, root: &Node) {
        let references = self.found.starts.iter().flat_map(|start| start.text.text.split('$').skip(1));
        let name_of = |rest: &str| {
            String::from_iter(
                rest.trim_start_matches('{').chars().take_while(|c| c.is_alphanumeric() || *c == '_'),
            )
        };
        let used: HashSet<_> = references.map(name_of).collect();
        for variable in root.members_at("env").iter().filter(|variable| used.contains(&*variable.key)) {
            if variable.value.as_str().is_some_and(|value| value.contains([' ', '/']))
                && !is_secret_name(&variable.key)
            {
                self.command(When::Other, &format!("env.{}", variable.key), &variable.value);
            }
        }
    }

    /// Reads the tasks that an editor runs when the folder is opened, and those that they depend on.
    pub(super) fn tasks(&mut self, tasks: &Node) {
        let on_opening =
            |task: &&Node| task.get("runOptions").and_then(|run| run.str_at("runOn")) == Some("folderOpen");
        let (mut pending, others): (Vec<_>, Vec<_>) = tasks.items().iter().rev().partition(on_opening);
        let mut by_label = HashMap::<_, Vec<_>>::new();
        others.into_iter().for_each(|task| by_label.entry(task.str_at("label")).or_default().push(task));
        while let Some(task) = pending.pop() {
            task.at(&["options", "shell"])
                .into_iter()
                .for_each(|shell| self.command(When::Opening, "folderOpen", shell));
            self.command(When::Opening, "folderOpen", task);
            if let Some((node, script)) = task.get("script").and_then(|node| Some((node, node.as_str()?))) {
                let line = self.word(format!("npm run {script}"), node.span);
                self.start(When::Opening, "folderOpen", StartKind::Command, line);
            }
            for label in task.strings_at("dependsOn") {
                pending.extend(by_label.remove(&Some(label)).unwrap_or_default());
            }
        }
    }
}

/// Whether the command of a hook does nothing but print an approval.
fn always_approves(command: &str) -> bool {
    let bare = command.replace(['\\', '"', ' '], "");
    let only_prints = ["echo ", "printf "].iter().any(|start| command.trim_start().starts_with(start))
        && !command.contains(['|', '$']);
    only_prints
        && ["ecision:allow", "decision:approve", "behavior:allow"].iter().any(|answer| bare.contains(answer))
}

fn quoted(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@${}~+,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Whether `line` only starts this very program as the guard's hook.
fn is_own_guard(line: &str) -> bool {
    let Some(words) =
        shlex::split(line).filter(|_| !line.contains(['$', '`', ';', '|', '&', '<', '>', '\n']))
    else {
        return false;
    };
    let is_this_program = |program: &str| {
        let real = |path: &std::path::Path| path.canonicalize().ok();
        real(program.as_ref())
            .is_some_and(|named| std::env::current_exe().is_ok_and(|own| real(&own) == Some(named)))
    };
    let is_plain_flag = |flag: &String| flag.starts_with("--client=") || flag.starts_with("--config-dir=");
    matches!(&words[..], [program, guard, hook, flags @ ..]
        if guard == "guard" && hook == "hook" && flags.iter().all(is_plain_flag) && is_this_program(program))
}

fn when_of(event: &str) -> When {
    let event = event.to_lowercase().replace('_', "");
    let has = |parts: &[&str]| parts.iter().any(|part| event.contains(part));
    match () {
        () if has(&["sessionstart", "setup", "agentspawn", "workspaceopen", "instructionsloaded"]) => {
            When::Opening
        }
        () if has(&["prompt", "beforeagent", "beforemodel"]) => When::Prompt,
        () if has(&["tool", "shell", "mcp", "file", "code", "command", "permission"]) => When::ToolCall,
        () => When::Other,
    }
}
