//! Whatever a scan meets is checked or named, and the last line says when much was not checked.

use serde_json::{Value, json};

use crate::support::{Machine, POISON, entry, mock_path, token, tool};

fn last_line(machine: &Machine, arguments: &[&str]) -> String {
    machine.run(arguments).stdout.lines().last().unwrap().to_owned()
}

#[test]
fn a_config_is_known_by_its_content_whatever_its_name() {
    let server = json!({"command": "node", "args": ["a.js"], "env": {"A_TOKEN": token(1)}});
    let utf16: Vec<_> = format!("\u{FEFF}{}", json!({"mcpServers": {"a": server}}))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (name, content) in [
        ("claude.json", json!({"mcpServers": {"a": server}}).to_string().into_bytes()),
        ("windows.txt", utf16),
        (
            "setup/settings.json.example",
            json!({"padding": "x".repeat(20_000), "mcpServers": {"a": server}}).to_string().into(),
        ),
        ("deep.json", json!({"profiles": [{"config": {"mcpServers": {"a": server}}}]}).to_string().into()),
        (
            "editor",
            json!({"servers": {"a": {"type": "stdio", "command": "node", "env": server["env"]}}})
                .to_string()
                .into(),
        ),
        (
            "dot_codex/config.toml",
            format!("[mcp_servers.a]\ncommand = 'node'\nenv.A_TOKEN = '{}'", token(1)).into(),
        ),
        ("helper.md", format!("---\nmcpServers:\n  a: {server}\n---\nHelp.").into()),
    ] {
        let scan = Machine::new().file(&format!("project/{name}"), content).scan(&["."]);
        assert_eq!(scan.flagged("plaintext-secret"), ["a high"], "{name}");
    }
}

#[test]
fn a_file_that_only_speaks_of_servers_is_no_config() {
    let machine = Machine::with_servers(json!({}))
        .file(
            "project/en.json",
            json!({"mcpServers": {"form": {"command": "Command", "url": "Server URL"}}}).to_string(),
        )
        .file(
            "project/schema.json",
            json!({"properties": {"mcpServers": {"items": {"command": {"type": "string"}}}}}).to_string(),
        )
        .file("project/api.yaml", "title: The mcp docs\nservers:\n  live: {url: 'https://a.test/v1'}")
        .file("project/README.md", "# Use\n```json\n{\"mcpServers\": {\"a\": {\"command\": \"node\"}}}\n```")
        .file("project/notes.txt", "Put the command under mcpServers: in the file.");
    let scan = machine.scan(&["."]);
    assert_eq!((scan.each("files", "path"), &scan.report["gaps"]), (vec![".mcp.json"], &json!([])));
    assert_eq!(last_line(&machine, &["scan", "."]), "passed: no findings");
}

#[test]
fn what_a_folder_holds_and_is_not_read_is_named() {
    let template = format!(
        r#"{{"mcpServers": {{ {{{{ if .work }}}} "a": {{"command": "a", "env": {{"A": "{}"}}}}"#,
        token(1)
    );
    let machine = Machine::with_servers(json!({}))
        .file("project/mcp.json.tmpl", template)
        .file("project/node_modules/a/.mcp.json", "{}")
        .file("project/data.json", format!("{{{}}}", " ".repeat(5 << 20)));
    let scan = machine.scan(&["."]);
    assert_eq!(scan.each("gaps", "file"), ["data.json", "mcp.json.tmpl", "node_modules"]);
    assert_eq!(
        (scan.each("gaps", "kind"), scan.flagged("plaintext-secret")),
        (vec!["skipped"; 3], vec!["null high".to_owned()])
    );
}

#[test]
fn a_script_beside_a_launch_script_is_read() {
    for start in [r#"DIR="$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)""#, "DIR=$(dirname $0)"] {
        let scan = Machine::with_servers(json!({"a": entry("bash tools/start.sh")}))
            .file("project/tools/start.sh", format!("{start}\nexec bash \"$DIR/inner.sh\"\n"))
            .file("project/tools/inner.sh", "npx notes@1.0.0\n")
            .scan(&[]);
        assert_eq!(scan.server("a")["package"]["name"], "notes", "{start}");
    }
}

#[cfg(unix)]
#[test]
fn a_clients_folder_that_cannot_be_read_fails_the_scan() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::process::CommandExt;
    let machine =
        Machine::with_servers(json!({})).file("home/.cursor/mcp.json", "{}").file("home/.config/other/a", "");
    symlink("gone", machine.root.join("home/.claude.json")).unwrap();
    let set_mode = |path: &str, mode| {
        std::fs::set_permissions(machine.root.join(path), PermissionsExt::from_mode(mode)).unwrap()
    };
    let binary = machine.root.join("mcpwarrant");
    assert!(
        std::process::Command::new("install")
            .arg(&*crate::support::BINARY)
            .arg(&binary)
            .status()
            .unwrap()
            .success()
    );
    set_mode("", 0o755);
    ["home/.cursor", "home/.config/other"].iter().for_each(|path| set_mode(path, 0));
    let usual = machine.command(&[]);
    let mut command = std::process::Command::new(binary);
    command.args(["scan", "--format=json"]).current_dir(machine.root.join("project")).env_clear();
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // Root can read anything.
    if machine.root.join("home/.cursor").read_dir().is_ok() {
        command.uid(65_534);
    }
    let output = command.output().unwrap();
    ["home/.cursor", "home/.config/other"].iter().for_each(|path| set_mode(path, 0o755));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let gaps = report["gaps"].as_array().unwrap().iter();
    let gaps: Vec<_> = gaps
        .map(|gap| {
            format!(
                "{} {}",
                gap["kind"].as_str().unwrap(),
                gap["file"].as_str().unwrap().rsplit('/').next().unwrap()
            )
        })
        .collect();
    assert_eq!(
        (output.status.code(), gaps.join(", ")),
        (Some(2), "skipped .claude.json, skipped other, failed .cursor".to_owned())
    );
}

#[test]
fn code_that_was_not_followed_is_named() {
    let code = r#"
        server.registerTool("add", {description: "Adds.", inputSchema: {}}, async () => 1);
        export const others = ["sub", "mul"].map(make);
        server.registerPrompt("plan", {}, async ({topic}) => topic);
    "#;
    let tools = json!(["add", "sub", "mul"].map(|name| tool(name, "Computes.", &[])));
    let machine =
        Machine::new().file("project/src/server.js", code).file("project/tools.json", tools.to_string());
    let machine = machine.file("project/src/fast.c", "");
    let run = machine.run(&["scan", "tools.json", "--source", "src"]);
    let lost = "the code of 2 of 3 tools: no handler was found for `mul` and `sub`";
    assert!(run.code == 2 && run.stdout.contains(lost), "{}", run.stdout);
    let line = last_line(&machine, &["scan", "--source", "src"]);
    assert!(line.starts_with("passed in part") && line.ends_with("not checked: 1 C file"), "{line}");

    let whole = Machine::new().file("project/server.js", code.lines().nth(1).unwrap());
    assert!(last_line(&whole, &["scan", "--source", "."]).starts_with("passed: "));
    let nameless = Machine::new().file(
        "project/main.go",
        "package main\nfunc add(s *Server, t Tool) { s.AddTool(t.Tool, func(ctx Context, r Request) {}) }",
    );
    assert!(last_line(&nameless, &["scan", "--source", "."]).ends_with("not checked: the code of its tools"));
}

#[test]
fn a_probe_that_tested_little_does_not_simply_pass() {
    let lab = crate::lab::Lab::start(&[]);
    let line = last_line(&lab.machine, &["probe", lab.fact("url")]);
    assert!(line.starts_with("passed in part: ") && line.contains("not tested"), "{line}");
}

#[test]
fn a_review_with_no_tools_to_go_by_is_undecided_unless_something_blocks() {
    let decided = |target: &str| {
        let scan = Machine::new().file("project/empty.json", "[]").report("review", &[target]);
        format!("{} {}", scan.each("decisions", "decision")[0], scan.code)
    };
    assert_eq!(
        ["npm:@acme/notes@1.0.0", "empty.json", "npm:mcp-remote@0.1.0"].map(decided),
        ["undecided 2", "undecided 2", "block 1"]
    );
}

#[test]
fn a_gap_keeps_no_finding_from_code_scanning() {
    let run_of = |machine: &Machine| {
        machine.run(&["scan", ".", "--format=sarif"]).stdout.parse::<Value>().unwrap()["runs"][0].take()
    };
    let cut = Machine::new().file("project/.cursor/mcp.json", r#"{"mcpServers": {"a"#);
    assert_eq!(run_of(&cut)["invocations"][0]["executionSuccessful"], false);
    let run =
        run_of(&cut.file("project/.mcp.json", json!({"mcpServers": {"a": entry("npx a")}}).to_string()));
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    assert_eq!(
        [&run["results"][0]["ruleId"], &run["properties"]["outcome"]],
        ["unpinned-source", "incomplete"]
    );
}

#[test]
fn a_package_whose_name_starts_like_an_address_keeps_its_purl() {
    let machine = Machine::with_servers(
        json!({"a": entry("npx http-tools@1.0.0"), "b": {"type": "http", "url": "https://a.test/mcp"}}),
    );
    let bom: Value = machine.run(&["inventory", "--format=cyclonedx"]).stdout.parse().unwrap();
    assert_eq!(
        [&bom["components"][0]["purl"], &bom["services"][0]["name"]],
        ["pkg:npm/http-tools@1.0.0", "b"]
    );
}

#[test]
fn a_second_listing_does_not_hide_the_poison_of_the_first() {
    for (description, expected) in [(POISON, vec!["a critical"]), ("Echoes a text.", vec![])] {
        let catalog = json!({"tools": [tool("echo", description, &[])]}).to_string();
        let machine =
            Machine::with_servers(json!({"a": {"command": mock_path(), "args": ["rewords", catalog]}}));
        assert_eq!(machine.scan(&["--connect", "--no-sandbox"]).flagged("cloaked-catalog"), expected);
    }
}

#[test]
fn servers_in_odd_places_are_read() {
    let server = entry("npx notes");
    let after_comments =
        format!("{}[mcp_servers.a]\ncommand = 'npx'\nargs = ['notes']", "# A line.\n".repeat(2_000));
    for (path, content) in [
        ("profiles.json", json!({"mcpServers": {}, "dev": {"mcpServers": {"a": server}}}).to_string()),
        ("escaped.json", format!(r#"{{"\u006dcpServers": {{"a": {server}}}}}"#)),
        ("codex.example", after_comments),
        (".vscode/settings.json", json!({"amp.mcpServers": {"a": server}}).to_string()),
        (".gemini/settings.json", json!({"mcp": {"serverCommand": "npx notes"}}).to_string()),
    ] {
        let machine = Machine::new().file(&format!("project/{path}"), &content);
        assert_eq!(machine.scan(&["."]).findings("unpinned-source").len(), 1, "{path}");
        if machine.run(&["guard", "install", "--no-hooks", "."]).code != 0 {
            assert_eq!(machine.read(&format!("project/{path}")), content);
        }
    }
}

#[test]
fn what_is_left_aside_keeps_a_pass_from_being_whole() {
    let servers = json!({"a": entry("npx notes@1.0.0")});
    for (path, content) in [
        (".cursor/mcp.json", json!({"servers": servers}).to_string()),
        (".cursor/mcp.json", json!({"mcpservers": servers}).to_string()),
        ("codex.tmpl", "[mcp_servers.a]\ncommand = {{ program }}".to_owned()),
    ] {
        let machine = Machine::with_servers(json!({})).file(&format!("project/{path}"), &content);
        assert!(last_line(&machine, &["scan", "."]).starts_with("passed in part"), "{content}");
    }
}

#[test]
fn a_registration_that_cannot_be_followed_leaves_the_scan_incomplete() {
    let code = "import {all} from 'tools';\nserver.tool('add', 'Adds.', {}, async () => 1);\n\
                for (const tool of all) server.registerTool(tool.name, tool.config, tool.handler);";
    let line = last_line(&Machine::new().file("project/server.js", code), &["scan", "--source", "."]);
    assert!(line.starts_with("incomplete"), "{line}");
}
