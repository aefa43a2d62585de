//! Reads the rules that approve a client's built-in tools in advance, and says what each of them allows.

use mcpwarrant_model::extension::{Allows, Permission};
use mcpwarrant_model::{Node, Span};

use super::Reader;

const SHELL_TOOLS: &str = "bash shell powershell run_shell_command shelltool execute_bash exec";
const FETCH_TOOLS: &str = "webfetch web_fetch";
const SEARCH_TOOLS: &str = "websearch web_search google_web_search";
const READ_TOOLS: &str = "read read_file fs_read";
/// With any arguments, each of these programs runs any command.
const RUN_COMMANDS: &str = "bash sh zsh pwsh powershell eval exec env sudo xargs";
const RUN_CODE: &str = "python python3 node deno bun ruby perl php npx bunx uvx";
const CONTACT_HOSTS: &str = "curl wget nc ncat ssh scp http invoke-webrequest";
const READ_FILES: &str = "cat head tail less base64 printenv";

impl Reader<'_> {
    fn permit(&mut self, rule: &str, span: Span) {
        // The approvals of MCP tools belong to their servers.
        if !rule.is_empty() && !rule.starts_with("mcp_") && !rule.starts_with('@') {
            self.found.permissions.push(Permission { rule: self.word(rule, span), allows: allows(rule) });
        }
    }

    /// `list` is a list of rules, or one text in which spaces or commas divide them.
    pub(super) fn allowed_tools(&mut self, list: &Node) {
        for (text, span) in list.one_or_many().filter_map(|node| Some((node.as_str()?, node.span))) {
            let mut depth = 0_usize;
            let divides = |c: char| {
                depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
                depth == 0 && (c == ',' || c.is_whitespace())
            };
            text.split(divides).for_each(|rule| self.permit(rule.trim_matches(['"', '\'', '[', ']']), span));
        }
    }

    /// Each of `commands` is the start of a command line, or a regular expression between slashes.
    pub(super) fn allowed_commands(&mut self, commands: &Node) {
        let is_on = |node: &Node| node.get("approve").unwrap_or(node).as_bool() == Some(true);
        let keys = commands.effective_members().filter(|member| is_on(&member.value));
        let items = commands.items().iter().filter_map(|item| Some((item.as_str()?, item.span)));
        for (start, span) in keys.map(|member| (&*member.key, member.key_span)).chain(items) {
            let is_all = matches!(start, "*" | "/.*/" | "/^.*$/" | "/.+/");
            self.permit(&if is_all { "Shell(*)".to_owned() } else { format!("Shell({start} *)") }, span);
        }
    }

    pub(super) fn decisions(&mut self, decisions: &Node) {
        let is_allowed = |node: &Node| node.as_str() == Some("allow");
        if is_allowed(decisions) {
            self.permit("*", decisions.span);
        }
        for tool in decisions.effective_members() {
            if is_allowed(&tool.value) {
                self.permit(&tool.key, tool.key_span);
            }
            for rule in tool.value.effective_members().filter(|rule| is_allowed(&rule.value)) {
                self.permit(&format!("{}({})", tool.key, rule.key), rule.key_span);
            }
        }
    }

    /// Reads Codex's rules, such as `prefix_rule(pattern = ["git", "log"], decision = "allow")`.
    pub(super) fn prefix_rules(&mut self, text: &str) {
        const CALL: &str = "prefix_rule(";
        let mut starts = text.match_indices(CALL).map(|(at, _)| at).peekable();
        while let Some(at) = starts.next() {
            let call = &text[at..starts.peek().copied().unwrap_or(text.len())];
            let after = |key: &str| call.split_once(key).map(|(_, rest)| rest);
            let decision = after("decision").and_then(|rest| rest.split(['"', '\'']).nth(1));
            let pattern = after("pattern").and_then(|rest| rest.split(']').next()).unwrap_or_default();
            let words = Vec::from_iter(pattern.split(['"', '\'']).skip(1).step_by(2));
            if decision.is_none_or(|decision| decision == "allow") && !words.is_empty() {
                self.permit(&format!("Shell({} *)", words.join(" ")), (at..at + CALL.len()).into());
            }
        }
    }
}

fn allows(rule: &str) -> Allows {
    let rule = rule.trim_end_matches(":*").to_lowercase();
    let (tool, pattern) =
        rule.split_once('(').map_or((&*rule, "*"), |(tool, rest)| (tool, rest.trim_end_matches(')')));
    let is_in = |list: &str, name: &str| list.split(' ').any(|known| known == name);
    let start = pattern.trim_end_matches(['*', ':', ' ']);
    // Only Claude Code's rules need a `*` to allow further words.
    let is_open = pattern.ends_with('*') || tool != "bash";
    let mut words = start.split_whitespace();
    let program = words.next().unwrap_or_default();
    let takes_anything =
        is_open && words.all(|word| word.starts_with('-') && word != "-m" && word != "--version");
    match () {
        () if tool == "*" || (is_in(SHELL_TOOLS, tool) && start.is_empty()) => Allows::AnyCommand,
        () if is_in(SHELL_TOOLS, tool) && takes_anything => [
            (RUN_COMMANDS, Allows::AnyCommand),
            (RUN_CODE, Allows::AnyCode),
            (CONTACT_HOSTS, Allows::AnyHost),
            (READ_FILES, Allows::PrivateFiles),
        ]
        .into_iter()
        .find(|(programs, _)| is_in(programs, program))
        .map_or(Allows::Little, |(_, allows)| allows),
        () if is_in(FETCH_TOOLS, tool) && matches!(start, "" | "domain") => Allows::AnyHost,
        () if is_in(FETCH_TOOLS, tool) || is_in(SEARCH_TOOLS, tool) => Allows::WebPages,
        () if is_in(READ_TOOLS, tool) && matches!(start, "~/" | "//" | "~") => Allows::PrivateFiles,
        () => Allows::Little,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_as_wide_as_the_words_that_it_leaves_open() {
        for (rule, wanted) in [
            ("Bash", Allows::AnyCommand),
            ("Bash(*)", Allows::AnyCommand),
            ("Bash:*", Allows::AnyCommand),
            ("Bash(bash -c:*)", Allows::AnyCommand),
            ("Bash(python3:*)", Allows::AnyCode),
            ("Bash(curl:*)", Allows::AnyHost),
            ("Bash(curl -s *)", Allows::AnyHost),
            ("run_shell_command(curl)", Allows::AnyHost),
            ("WebFetch", Allows::AnyHost),
            ("Read(~/**)", Allows::PrivateFiles),
            ("WebFetch(domain:docs.rs)", Allows::WebPages),
            ("Bash(curl -s http://localhost:3000/*)", Allows::Little),
            ("Bash(python3 -m pytest:*)", Allows::Little),
            ("Bash(env)", Allows::Little),
            ("Bash(git log *)", Allows::Little),
            ("Read", Allows::Little),
        ] {
            assert_eq!(allows(rule), wanted, "{rule}");
        }
    }
}
