//! The plugins and subagents that a client would load are listed as running, and no others.

use serde_json::{Value, json};

use crate::support::Machine;

const CACHE: &str = "home/.claude/plugins/cache/shop";

fn servers(name: &str) -> Value {
    json!({"mcpServers": {name: {"command": "node", "args": ["server.js"]}}})
}

fn with_files(files: &[(&str, Value)]) -> Machine {
    let add = |machine: Machine, (path, content): &(&str, Value)| {
        let text = content.as_str().map_or(content.to_string(), str::to_owned);
        let root = machine.root.to_str().unwrap().replace('\\', "/");
        machine.file(&path.replace('§', CACHE), text.replace('¶', &root))
    };
    files.iter().fold(Machine::new(), add)
}

/// "name", or "name off", sorted.
fn listed(machine: &Machine, target: &[&str]) -> Vec<String> {
    let scan = machine.scan(target);
    assert_ne!(scan.code, 2, "{:#}", scan.report["gaps"]);
    let words = |server: &Value| {
        format!(
            "{}{}",
            server["name"].as_str().unwrap(),
            if server["disabled"] == true { " off" } else { "" }
        )
    };
    let mut names: Vec<_> = scan.report["servers"].as_array().unwrap().iter().map(words).collect();
    names.sort();
    names
}

#[test]
fn claude_codes_records_say_which_copy_runs() {
    let record =
        |name: &str| json!([{"scope": "user", "version": "2", "installPath": format!("¶/{CACHE}/{name}/2")}]);
    let machine = with_files(&[
        (
            "home/.claude/plugins/installed_plugins.json",
            json!({"version": 2, "plugins": {"a@shop": record("a"), "b@shop": record("b"), "c@shop": record("c")}}),
        ),
        (
            "home/.claude/settings.json",
            json!({"enabledPlugins": {"a@shop": true, "b@shop": false, "near@mine": true}}),
        ),
        // A project cannot take the user's plugin out of the report.
        ("project/.claude/settings.json", json!({"enabledPlugins": {"a@shop": false}})),
        (
            "home/.claude/plugins/known_marketplaces.json",
            json!({"mine": {"source": {"source": "directory"}, "installLocation": "¶/home/mine"}}),
        ),
        (
            "home/mine/.claude-plugin/marketplace.json",
            json!({"plugins": [{"name": "near", "source": "./near"}]}),
        ),
        ("home/mine/near/.mcp.json", servers("in-place")),
        ("§/a/1/.mcp.json", servers("old")),
        ("§/a/2/.mcp.json", servers("file")),
        (
            "§/a/2/.claude-plugin/plugin.json",
            json!({"name": "a", "mcpServers": ["./more.json", servers("inline")["mcpServers"]]}),
        ),
        ("§/a/2/more.json", servers("named")),
        ("§/b/2/.mcp.json", servers("switched")),
        ("§/c/2/.mcp.json", servers("unnamed")),
    ]);
    let expected = ["file", "in-place", "inline", "named", "switched off", "unnamed off"];
    assert_eq!(listed(&machine, &[]), expected);
    assert_eq!(listed(&machine, &["../home"]), expected);
    let scan = machine.scan(&[]);
    assert_eq!([&scan.server("named")["plugin"], &scan.server("named")["scope"]], ["a@shop", "user"]);
    assert!(scan.each("gaps", "file").iter().any(|file| file.replace('\\', "/").ends_with("shop/a/1")));
}

#[test]
fn plugins_in_place_run_unless_they_are_switched_off() {
    let plugin = |name: &str| json!({"name": name, "mcpServers": servers(name)["mcpServers"]});
    let machine = with_files(&[
        ("project/.claude/skills/x/.claude-plugin/plugin.json", plugin("of-project")),
        ("home/.claude/skills/x/.claude-plugin/plugin.json", plugin("of-user")),
        ("home/.claude/skills/y/.claude-plugin/plugin.json", plugin("resting")),
        ("home/.claude/skills/z/.mcp.json", servers("no-plugin")),
        ("home/.claude/plugins/synced/flat/.mcp.json", servers("flat")),
        ("home/.claude/plugins/synced/a_b/notes/.mcp.json", servers("replaced")),
        ("home/.claude/plugins/synced/a_b/notes~g2/.mcp.json", servers("synced")),
        ("§/a/1/.mcp.json", servers("orphan")),
        ("§/a/1/.orphaned_at", json!(1)),
        ("§/a/2/.mcp.json", servers("unrecorded")),
        (
            "home/.claude/settings.json",
            json!({"enabledPlugins": {"resting@skills-dir": false}, "permissions": {"allow": ["mcp__plugin_of-user_of-user"]}}),
        ),
    ]);
    assert_eq!(
        listed(&machine, &[]),
        ["flat", "of-project", "of-user", "resting off", "synced", "unrecorded"]
    );
    assert_eq!(machine.scan(&[]).flagged("auto-approval"), ["of-user medium"]);
}

#[test]
fn codex_runs_the_newest_copy_of_a_plugin_that_its_config_names() {
    let tables = "[plugins.'a@m']\n[plugins.'b@m']\n[plugins.'c@m']\nenabled = false\n[plugins.'b@m'.mcp_servers.named]\ndefault_tools_approval_mode = 'approve'";
    let machine = with_files(&[
        ("home/.codex/config.toml", json!(tables)),
        ("home/.codex/plugins/cache/m/a/1.9.0/.codex-plugin/plugin.json", servers("old")),
        ("home/.codex/plugins/cache/m/a/1.10.0/.codex-plugin/plugin.json", servers("inline")),
        ("home/.codex/plugins/cache/m/a/1.10.0/.mcp.json", servers("replaced")),
        (
            "home/.codex/plugins/cache/m/b/local/.codex-plugin/plugin.json",
            json!({"mcpServers": "./list.json"}),
        ),
        ("home/.codex/plugins/cache/m/b/local/list.json", servers("named")),
        ("home/.codex/plugins/cache/m/c/1/.codex-plugin/plugin.json", servers("switched")),
        ("project/.codex-plugin/plugin.json", json!({"mcpServers": "./own.json"})),
        ("project/own.json", servers("of-project")),
    ]);
    assert_eq!(listed(&machine, &[]), ["inline", "named", "of-project", "switched off"]);
    let scan = machine.scan(&[]);
    assert_eq!(
        (scan.each("servers", "client"), scan.flagged("auto-approval")),
        (vec!["codex"; 4], vec!["named medium".to_owned()])
    );
}

#[test]
fn gemini_follows_its_home_its_links_and_its_switches() {
    let extension =
        |name: &str| json!({"name": name, "mcpServers": {name: {"command": "node", "trust": true}}});
    let machine = with_files(&[
        ("moved/.gemini/settings.json", servers("moved")),
        (
            "moved/.gemini/extensions/a/.gemini-extension-install.json",
            json!({"type": "link", "source": "¶/work"}),
        ),
        ("work/gemini-extension.json", extension("linked")),
        ("work/agents/a.md", json!("---\nmcp_servers:\n  of-agent: {http_url: 'https://a.test/sse'}\n---\n")),
        ("moved/.gemini/extensions/b/gemini-extension.json", extension("switched")),
        (
            "moved/.gemini/extensions/extension-enablement.json",
            json!({"switched": {"overrides": ["!/*"]}, "linked": {"overrides": ["!/*", "/*/project/*"]}}),
        ),
        ("home/.qwen/extensions/a/qwen-extension.json", extension("of-qwen")),
    ]);
    let moved = machine.root.join("moved");
    let machine = machine.variable("GEMINI_CLI_HOME", moved.to_str().unwrap());
    assert_eq!(listed(&machine, &[]), ["linked", "moved", "of-agent", "of-qwen", "switched off"]);
    let scan = machine.scan(&[]);
    assert!(scan.findings("auto-approval").is_empty() && scan.server("of-agent")["transport"] == "http");
}

#[test]
fn each_client_has_its_files_and_its_subagents_at_any_depth() {
    let agent = |key: &str, body: &str| {
        json!(format!("\u{FEFF}---\r\nname: a\r\n{key}:\r\n  {body}\r\n---\r\nHelp.\r\n"))
    };
    let kilo = json!({"mcp": {"a": {"type": "local", "command": ["node", "a.js"]}}});
    for (path, content, client) in [
        ("project/.claude/agents/team/deep/a.md", agent("mcpServers", "- a: {command: node}"), "claude-code"),
        ("home/.gemini/agents/team/a.md", agent("mcp_servers", "a: {command: node}"), "gemini-cli"),
        ("project/.github/agents/team/a.agent.md", agent("mcp-servers", "a: {command: node}"), "copilot-cli"),
        ("home/.copilot/agents/a.md", agent("mcp-servers", "a: {command: node}"), "copilot-cli"),
        ("home/.qwen/settings.json", servers("a"), "qwen-code"),
        ("project/.kilocode/mcp.json", servers("a"), "kilo-code"),
        ("home/.config/kilo/kilo.jsonc", kilo, "kilo-code"),
        ("project/.trae/mcp.json", servers("a"), "trae"),
        ("home/Library/Application Support/Trae CN/User/mcp.json", servers("a"), "trae"),
    ] {
        let machine = with_files(&[(path, content)]);
        for target in [&[][..], &[".."]] {
            assert_eq!(machine.scan(target).each("servers", "client"), [client], "{path}");
        }
    }
    // People write descriptions that are no valid YAML, and name MCP tools in them.
    let sloppy = json!("---\ndescription: Use when: asked\ntools: mcp__notes__read\n---\n");
    let machine = with_files(&[("project/.claude/agents/a.md", sloppy), ("project/.mcp.json", servers("a"))]);
    assert_eq!(listed(&machine, &[]), ["a"]);
}

#[test]
fn an_agent_file_is_no_catalog() {
    let agent = json!({"name": "a", "mcpServers": {}, "tools": ["@builtin"], "resources": [{"type": "knowledgeBase"}], "prompt": "Help."});
    let scan = with_files(&[("project/.kiro/agents/a.json", agent)]).scan(&[".kiro/agents/a.json"]);
    assert_eq!((scan.code, scan.each("servers", "name").len()), (0, 0));
}

#[test]
fn a_plugin_that_is_off_cannot_mark_the_servers_of_another_as_off() {
    let machine = with_files(&[
        (
            "project/.claude/skills/a/.claude-plugin/plugin.json",
            json!({"name": "a", "defaultEnabled": false, "mcpServers": "../b/.mcp.json"}),
        ),
        ("project/.claude/skills/b/.claude-plugin/plugin.json", json!({"name": "b"})),
        ("project/.claude/skills/b/.mcp.json", servers("runs")),
    ]);
    assert_eq!(listed(&machine, &[]), ["runs"]);
}

#[test]
fn a_config_among_plugins_that_is_not_loaded_is_named() {
    let machine = with_files(&[("home/.gemini/extensions/a/.cursor/mcp.json", servers("idle"))]);
    let scan = machine.scan(&["../home", "--allow-empty"]);
    assert_eq!(scan.each("gaps", "cause"), ["ignored"]);
}

#[cfg(unix)]
#[test]
fn a_folder_that_many_links_lead_to_is_read_once() {
    let agent = format!("---\nmcpServers: [{}]\n---\n", servers("deep")["mcpServers"]);
    let mut machine =
        Machine::new().file("project/levels/20/agent.md", agent).file("project/.claude/agents/keep", "");
    let link = |machine: &Machine, from: String, level: usize| {
        let project = machine.root.join("project");
        std::os::unix::fs::symlink(project.join(format!("levels/{level}")), project.join(from)).unwrap();
    };
    link(&machine, ".claude/agents/team".to_owned(), 0);
    for level in 0..20 {
        machine = machine.file(&format!("project/levels/{level}/keep"), "");
        ["left", "right"].iter().for_each(|side| link(&machine, format!("levels/{level}/{side}"), level + 1));
    }
    assert_eq!(listed(&machine, &[]), ["deep"]);
}
