//! Adds the guard's hooks to a client's file, and takes them out again. The rest of the file keeps its layout.

use std::path::{Path, PathBuf};

use mcpwarrant_document::{Syntax, parse};
use mcpwarrant_model::Node;
use serde_json::{Value, json};

use crate::pattern::Pattern;
use crate::{ClientProfile, Host, known, read_regular};

/// The client stops waiting for a hook after this long. The guard's own limit is shorter.
const TIMEOUT_SECONDS: u64 = 30;
const PLUGIN: &str = include_str!("opencode_plugin.js");
const PLUGIN_COMMAND: &str = r#"["mcpwarrant", "guard", "hook"]"#;

/// Where and how a client takes hooks.
pub struct HookSetup {
    /// The file for one project.
    pub(crate) in_project: &'static str,
    /// The patterns of the user's file. The first whose start is known is used.
    pub(crate) for_user: &'static [&'static str],
    pub(crate) shape: HookShape,
    pub(crate) events: &'static [&'static str],
    /// The client whose id the hook is given. Two clients that share a file must write the same.
    pub registered_for: &'static str,
    /// Files of a project or the home folder, and the setting in them that switches all hooks off.
    pub(crate) off_switch: Option<(&'static [&'static str], &'static [&'static str], &'static str)>,
    /// What the user must do before the client runs a new hook.
    pub first_step: Option<&'static str>,
    /// Whether the hooks were seen to work in the real client, and do not merely follow its docs.
    pub is_tested: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookShape {
    /// Each event has groups of hooks. The number is how many units of its time limit make a second.
    Grouped(u64),
    Copilot,
    Cursor,
    Windsurf,
    Kiro,
    Plugin,
}

/// Yields each client that takes hooks.
pub fn with_hooks() -> impl Iterator<Item = (&'static ClientProfile, &'static HookSetup)> {
    known::ALL.iter().filter_map(|profile| Some((*profile, profile.hooks.as_ref()?)))
}

impl HookSetup {
    /// Returns the file for `project`, or without one the user's.
    pub fn path(&self, project: Option<&Path>, host: &Host) -> Option<PathBuf> {
        let of_user = |text: &&'static str| {
            let pattern = Pattern::new(text);
            Some(pattern.starts(host, &[]).into_iter().next()?.join(PathBuf::from_iter(&pattern.parts)))
        };
        project
            .map(|project| project.join(PathBuf::from_iter(self.in_project.split('/'))))
            .or_else(|| self.for_user.iter().find_map(of_user))
    }

    /// Returns a file that switches all of the client's hooks off, and the setting that does it.
    pub fn switched_off_by(&self, host: &Host) -> Option<(PathBuf, String)> {
        let (files, keys, value) = self.off_switch?;
        let folders = [Some(host.project_root()), host.home.as_deref()].into_iter().flatten();
        let is_off = |path: &PathBuf| {
            let text = mcpwarrant_document::text_of(&read_regular(path).unwrap_or_default());
            parse(&text, Syntax::of(Some(path), &text))
                .is_ok_and(|file| file.root.at(keys).and_then(Node::as_text) == Some(value))
        };
        let path = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file))).find(is_off)?;
        Some((path, format!("{} = {value}", keys.join("."))))
    }

    /// Whether `text` has a hook of the guard.
    pub fn is_in(&self, text: &str) -> bool {
        self.removed_from(text).is_ok_and(|rest| rest.as_deref() != Some(text))
    }

    /// Returns `text` with a hook for each event, in place of any earlier ones. `words` is the command, and `line` is
    /// the same for a shell.
    pub fn added_to(&self, text: &str, words: &[String], line: &str) -> Result<String, String> {
        if self.shape == HookShape::Plugin {
            return Ok(PLUGIN.replace(PLUGIN_COMMAND, &json!(words).to_string()));
        }
        let new = match self.shape {
            HookShape::Copilot | HookShape::Cursor => "{\n  \"version\": 1\n}\n",
            HookShape::Kiro => "{\n  \"version\": \"v1\"\n}\n",
            _ => "{}\n",
        };
        let mut text =
            self.removed_from(text)?.filter(|rest| !rest.trim().is_empty()).unwrap_or(new.to_owned());
        for event in self.events {
            let keys = if self.shape == HookShape::Kiro { &["hooks"][..] } else { &["hooks", event] };
            text = appended(&text, keys, self.entry(event, line))?;
        }
        Ok(text)
    }

    fn entry(&self, event: &str, line: &str) -> Value {
        match self.shape {
            HookShape::Grouped(units) => {
                json!({"hooks": [{"type": "command", "command": line, "timeout": TIMEOUT_SECONDS * units}]})
            }
            HookShape::Copilot if cfg!(windows) => {
                json!({"type": "command", "powershell": format!("& {line}"), "timeoutSec": TIMEOUT_SECONDS})
            }
            HookShape::Copilot => json!({"type": "command", "bash": line, "timeoutSec": TIMEOUT_SECONDS}),
            HookShape::Cursor => {
                let may_block = ["preToolUse", "beforeMCPExecution"].contains(&event);
                json!({"command": line, "timeout": TIMEOUT_SECONDS, "failClosed": may_block})
            }
            HookShape::Kiro => json!({
                "name": format!("mcpwarrant {event}"),
                "trigger": event,
                "action": {"type": "command", "command": line},
                "timeout": TIMEOUT_SECONDS,
            }),
            HookShape::Windsurf | HookShape::Plugin => json!({"command": line}),
        }
    }

    /// Returns `text` without the guard's hooks, or `None` if nothing else is left of it.
    pub fn removed_from(&self, text: &str) -> Result<Option<String>, String> {
        if self.shape == HookShape::Plugin {
            return Ok(Some(text.to_owned()).filter(|text| !text.contains(r#""guard","hook""#)));
        }
        let mut rest = text.to_owned();
        loop {
            let root = parse(&rest, Syntax::Json).map_err(|error| format!("it is {}", error.reason))?.root;
            let own = root.members().iter().position(|member| member.key == "hooks");
            let Some((container, index)) = own.and_then(|index| first_to_remove(&root, index)) else {
                let is_empty = rest != text
                    && root.members().iter().all(|member| member.key == "version")
                    && !rest.contains('/');
                return Ok((!is_empty).then_some(rest));
            };
            rest = without_child(&rest, container, index);
        }
    }
}

/// Returns the byte ranges of the members or items of `node`.
fn children(node: &Node) -> Vec<(std::ops::Range<usize>, &Node)> {
    let members =
        node.members().iter().map(|member| (member.key_span.start()..member.value.span.end(), &member.value));
    members.chain(node.items().iter().map(|item| (item.span.range(), item))).collect()
}

/// Whether `node` is one of our hooks, or holds nothing else.
fn is_ours(node: &Node) -> bool {
    let command = node
        .first_of(&["command", "bash", "powershell"])
        .or(node.at(&["action", "command"]))
        .and_then(Node::as_str);
    let is_guard_hook = |line: &str| line.replace(['\'', '"'], "").contains(" guard hook --client=");
    command.map_or_else(|| node.children().next().is_some() && node.children().all(is_ours), is_guard_hook)
}

/// Finds the largest part of the child `index` of `node` that is wholly ours. Returns its container and its index.
fn first_to_remove(node: &Node, index: usize) -> Option<(&Node, usize)> {
    let child = children(node).get(index)?.1;
    if is_ours(child) {
        return Some((node, index));
    }
    child
        .children()
        .position(|inner| is_ours(inner) || has_ours(inner))
        .and_then(|index| first_to_remove(child, index))
}

fn has_ours(node: &Node) -> bool {
    node.children().any(|child| is_ours(child) || has_ours(child))
}

fn without_child(text: &str, container: &Node, index: usize) -> String {
    let (all, whole) = (children(container), container.span.range());
    let own = all[index].0.clone();
    let removed = match (index.checked_sub(1), all.get(index + 1)) {
        (Some(previous), _) => all[previous].0.end..own.end,
        (None, Some((next, _))) => own.start..next.start,
        // What else lies between the brackets is a comment, which stays.
        (None, None) if text[whole.start + 1..own.start].trim().is_empty() => {
            whole.start + 1
                ..own.end + text[own.end..].find(|c: char| !c.is_whitespace() && c != ',').unwrap_or(0)
        }
        (None, None) => own,
    };
    [&text[..removed.start], &text[removed.end..]].concat()
}

/// Appends `item` to the list that `keys` lead to, and makes whatever is missing on the way.
fn appended(text: &str, keys: &[&str], item: Value) -> Result<String, String> {
    let root = parse(text, Syntax::Json).map_err(|error| format!("it is {}", error.reason))?.root;
    let depth = (0..=keys.len())
        .rev()
        .find(|depth| {
            keys[..*depth].iter().try_fold(&root, |node, key| Some(&node.member(key)?.value)).is_some()
        })
        .unwrap_or(0);
    let container = root
        .at(&keys[..depth])
        .filter(|node| if depth == keys.len() { node.is_array() } else { node.is_object() });
    let container = container.ok_or("its hooks are not in the form that the client documents")?;
    let new = match keys[depth..].split_first() {
        None => format!("{item:#}"),
        Some((key, inner)) => {
            format!("\"{key}\": {:#}", inner.iter().fold(json!([item]), |value, key| json!({*key: value})))
        }
    };
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let indent_at = |at: usize| {
        let line = text[..at].rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    };
    let outer = indent_at(container.span.start());
    let (at, indent, before, after) = match children(container).last() {
        Some((last, _)) => (last.end, indent_at(last.start).to_owned(), ",", String::new()),
        None => (container.span.end() - 1, format!("{outer}  "), "", format!("{line_end}{outer}")),
    };
    let lines = String::from_iter(new.lines().map(|line| format!("{line_end}{indent}{line}")));
    Ok([&text[..at], before, &lines, &after, &text[at..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "/bin/mcpwarrant guard hook --client=a";

    #[test]
    fn hooks_are_added_once_and_taken_out_without_a_trace() {
        let theirs = r#"{"hooks": {"PreToolUse": [{"hooks": [{"command": "lint"}]}]}}"#;
        let words = ["mcpwarrant", "guard", "hook"].map(str::to_owned);
        for (profile, setup) in with_hooks() {
            let fresh = setup.added_to("", &words, LINE).unwrap();
            assert!(setup.is_in(&fresh) && !setup.is_in(""), "{}", profile.client.id);
            assert_eq!(setup.added_to(&fresh, &words, LINE).unwrap(), fresh);
            assert_eq!(setup.removed_from(&fresh).unwrap(), None);
            if matches!(setup.shape, HookShape::Plugin | HookShape::Kiro) {
                continue;
            }
            for text in ["{\r\n\t// mine\r\n\t\"model\": \"a\", // why\r\n}\r\n", "{\"env\":{}}", theirs] {
                let added = setup.added_to(text, &words, LINE).unwrap();
                assert_eq!(added.matches(LINE).count(), setup.events.len());
                assert_eq!(setup.removed_from(&added).unwrap().as_deref(), Some(text));
            }
        }
    }

    #[test]
    fn a_file_in_another_form_is_refused() {
        let (_, setup) = with_hooks().next().unwrap();
        for text in ["{", "[]", r#"{"hooks": []}"#, r#"{"hooks": null}"#, r#"{"hooks": {"PreToolUse": {}}}"#]
        {
            assert!(setup.added_to(text, &[], LINE).is_err(), "{text}");
        }
    }
}
