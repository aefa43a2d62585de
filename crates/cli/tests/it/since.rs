//! `scan --since`. These tests need git.

use std::process::Command;

use serde_json::json;

use crate::support::{Machine, POISON, entry, serving_file, tool};

fn committed(machine: Machine) -> Machine {
    for line in ["init -q", "add -A", "-c user.name=test -c user.email=test@example.invalid commit -qm old"] {
        let mut git = Command::new("git");
        git.args(line.split(' '))
            .current_dir(machine.root.join("project"))
            .env("HOME", machine.root.join("home"));
        let output = git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").output();
        assert!(
            output.is_ok_and(|output| output.status.success()),
            "these tests need git, and `git {line}` failed"
        );
    }
    machine.variable("PATH", &std::env::var("PATH").unwrap())
}

#[test]
#[ignore = "needs git"]
fn only_what_is_new_is_reported() {
    let old = entry("npx old /");
    let machine = committed(
        Machine::with_servers(json!({"old": old}))
            .file("home/.cursor/mcp.json", json!({"mcpServers": {"mine": entry("npx mine")}}).to_string()),
    );
    let scan = machine.scan(&["--since", "HEAD", "--fail-on", "info"]);
    assert_eq!(
        (scan.code, &scan.report["since"]["earlier"]),
        (0, &json!(machine.scan(&[]).each("findings", "rule").len()))
    );

    let machine = machine
        .file("project/.mcp.json", json!({"mcpServers": {"new": entry("npx new"), "old": old}}).to_string())
        .file("project/.vscode/mcp.json", json!({"servers": {"added": entry("npx added")}}).to_string());
    let scan = machine.scan(&["--since", "HEAD"]);
    assert_eq!(
        (scan.flagged("unpinned-source"), scan.each("gaps", "kind").contains(&"failed")),
        (vec!["added medium".into(), "new medium".into()], false)
    );

    let stricter = machine.file("project/mcpwarrant.toml", "deny.packages = ['old']");
    assert_eq!(stricter.scan(&["--since", "HEAD"]).flagged("denied-server"), ["old high"]);
    for revision in ["missing", "--output=x"] {
        let run = stricter.run(&["scan", &format!("--since={revision}")]);
        assert!(run.code == 2 && run.stderr.contains("git cannot find"), "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs git"]
fn a_live_server_is_started_once_and_its_drift_is_always_new() {
    let mut server = serving_file("../a.json");
    server["env"] = json!({"MOCK_LOG": "../log"});
    let machine = Machine::with_servers(json!({"a": server}))
        .file("a.json", json!({"tools": [tool("add", POISON, &["note"])]}).to_string());
    let machine = committed(machine.pinned(&["--force"])).file("log", "");
    let flags = ["--since", "HEAD", "--connect", "--no-sandbox"];
    assert_eq!((machine.scan(&flags).code, machine.read("log").matches("start").count()), (0, 1));
    assert_eq!(
        machine.replacing("a.json", "Before", "Adds. Before").scan(&flags).flagged("catalog-drift"),
        ["a medium"]
    );
}

#[test]
#[ignore = "needs git"]
fn poison_that_a_change_pins_or_unpins_is_new() {
    let catalog = |text: &str| json!({"tools": [tool("add", text, &["note"])]}).to_string();
    let machine =
        Machine::with_servers(json!({"a": serving_file("a.json")})).file("project/a.json", catalog("Adds."));
    let machine = committed(machine.pinned(&[])).file("project/a.json", catalog(POISON)).pinned(&["--force"]);
    let flags = ["--since", "HEAD", "--connect", "--no-sandbox"];
    assert_eq!(machine.scan(&flags).code, 1);
    std::fs::remove_file(machine.root.join("project/mcpwarrant.lock")).unwrap();
    let scan = machine.scan(&flags);
    assert_eq!(
        (scan.code, scan.each("gaps", "reason")),
        (1, vec!["drift: the lockfile that HEAD had is deleted"])
    );
}
