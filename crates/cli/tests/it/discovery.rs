//! Which files are found, and whose they are taken to be.

use serde_json::json;

use crate::support::{Machine, entry};

#[test]
fn project_user_and_system_configs_are_found_on_each_systems_paths() {
    let usual = r#"{"mcpServers": {"a": {"command": "a"}}}"#;
    let servers = r#"{"servers": {"a": {"command": "a"}}}"#;
    for (path, content, client, scope) in [
        ("project/.mcp.json", usual, "claude-code", "project"),
        ("project/.cursor/mcp.json", usual, "cursor", "project"),
        ("project/.vscode/mcp.json", servers, "vscode", "project"),
        ("project/.zed/settings.json", r#"{"context_servers": {"a": {"command": "a"}}}"#, "zed", "project"),
        (
            "project/opencode.jsonc",
            r#"{"mcp": {"a": {"type": "local", "command": ["a"]}}}"#,
            "opencode",
            "project",
        ),
        ("home/.codex/config.toml", "[mcp_servers.a]\ncommand = 'a'", "codex", "user"),
        ("home/.continue/config.yaml", "mcpServers:\n- name: a\n  command: a", "continue", "user"),
        ("home/.config/goose/config.yaml", "extensions:\n  a: {type: stdio, cmd: a}", "goose", "user"),
        ("home/.config/Claude/claude_desktop_config.json", usual, "claude-desktop", "user"),
        (
            "home/Library/Application Support/Claude/claude_desktop_config.json",
            usual,
            "claude-desktop",
            "user",
        ),
        ("home/AppData/Roaming/Claude/claude_desktop_config.json", usual, "claude-desktop", "user"),
        ("home/AppData/Roaming/Code/User/mcp.json", servers, "vscode", "user"),
        ("home/.codeium/windsurf/mcp_config.json", usual, "windsurf", "user"),
        ("home/.lmstudio/mcp.json", usual, "lm-studio", "user"),
        ("system/etc/claude-code/managed-mcp.json", usual, "claude-code", "system"),
        ("system/etc/gemini-cli/settings.json", usual, "gemini-cli", "system"),
    ] {
        let scan = Machine::new().file(path, content).scan(&[]);
        assert_eq!(
            (scan.each("servers", "client"), scan.each("servers", "scope")),
            (vec![client], vec![scope]),
            "{path}"
        );
    }
}

#[test]
fn a_compose_service_counts_as_its_docker_run_would() {
    let compose = "services:\n  db: {image: postgres, privileged: true}\n  tools:\n    image: mcp/filesystem\n    volumes: ['/:/host']\n";
    let scan = Machine::new().file("project/compose.yaml", compose).scan(&["."]);
    assert_eq!(scan.each("servers", "name"), ["tools"]);
    assert_eq!(scan.flagged("broad-host-access"), ["tools high"]);
    assert_eq!(scan.flagged("unpinned-source"), ["tools medium"]);
}

#[test]
fn a_folder_is_read_to_any_depth_and_nothing_outside_it() {
    let config = |name: &str| json!({"mcpServers": {name: entry("a")}}).to_string();
    let machine = Machine::new()
        .file("project/app/deep/.cursor/mcp.json", config("inside"))
        .file("project/app/node_modules/a/.mcp.json", config("vendored"))
        .file("home/.cursor/mcp.json", config("outside"));
    #[cfg(unix)]
    std::os::unix::fs::symlink(
        machine.root.join("home/.cursor/mcp.json"),
        machine.root.join("project/app/.mcp.json"),
    )
    .unwrap();
    assert_eq!(machine.scan(&["app"]).each("servers", "name"), ["inside"]);
}

#[test]
fn finding_nothing_fails_and_says_where_it_looked() {
    let machine = Machine::new();
    let run = machine.run(&["scan"]);
    assert_eq!(run.code, 2);
    assert!(
        run.stdout.contains(machine.root.join("home").to_str().unwrap())
            && run.stdout.contains("--allow-empty")
    );
    assert_eq!(machine.scan(&["--allow-empty"]).code, 0);
    assert_eq!(Machine::with_servers(json!({})).scan(&[]).code, 0);
}

#[test]
fn a_broken_file_or_entry_does_not_cost_the_rest() {
    let machine = Machine::with_servers(json!({"odd": 7, "disk": entry("npx files /")}))
        .file("home/.cursor/mcp.json", "{\"mcpServers\": {");
    let scan = machine.scan(&[]);
    assert_eq!((scan.code, scan.flagged("broad-host-access")), (2, vec!["disk high".into()]));
}

#[test]
fn a_file_past_a_limit_is_refused_by_name() {
    let machine = Machine::new().file("project/deep.json", "[".repeat(200) + &"]".repeat(200));
    std::fs::File::create(machine.root.join("project/big.json")).unwrap().set_len(65 << 20).unwrap();
    let scan = machine.scan(&["deep.json", "big.json"]);
    assert_eq!(scan.each("gaps", "cause"), ["over-limit"; 2]);
    assert!(
        scan.each("gaps", "reason")[0].contains("128") && scan.each("gaps", "reason")[1].contains("64 MiB")
    );
}
