use serde_json::{Value, json};

use crate::reviews::{FLAGS, local, reader};
use crate::support::{Machine, Run, tool};

fn approve(machine: &Machine, flags: &[&str]) -> Run {
    machine.run(&[&["approve", "s", "--reviewer=security"], &FLAGS[..], flags].concat())
}

fn approved() -> Machine {
    let machine = local(&[reader()], "vendor = 'Clocks'\nscopes = ['clock:read']");
    let run = approve(&machine, &[]);
    assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
    machine
}

fn standing(machine: &Machine) -> Value {
    machine.report("inventory", &["--connect", "--no-sandbox"]).report["inventory"][0].take()
}

#[test]
fn an_approval_is_recorded_and_listed() {
    let machine = approved().pinned(&[]);
    let line = standing(&machine);
    assert_eq!(
        [&line["status"], &line["decision"], &line["reviewer"], &line["vendor"]],
        ["approved", "approve", "security", "Clocks"]
    );
    assert!(machine.scan(&["--connect", "--no-sandbox"]).findings("approval-lapsed").is_empty());
    assert_eq!(standing(&local(&[reader()], ""))["status"], "never-reviewed");
    assert_eq!(
        standing(&machine.file("project/.mcp.json", r#"{"mcpServers": {}}"#))["note"],
        "it is in no config that was read"
    );
}

#[test]
fn each_change_makes_it_lapse() {
    let reworded = || approved().replacing("project/tools.json", "the time", "the hour");
    let aged = approved();
    let today = standing(&aged)["reviewed"].as_str().unwrap().to_owned();
    for (machine, why) in [
        (reworded(), "its catalog has changed"),
        (reworded().pinned(&[]), "a change was pinned after it"),
        (
            approved().replacing("project/.mcp.json", "\"tools.json", "\"./tools.json"),
            "its launch has changed",
        ),
        (
            approved().replacing("project/mcpwarrant.toml", "clock:read", "clock:write"),
            "its scopes have changed",
        ),
        (
            approved().file("project/.claude/settings.json", r#"{"permissions": {"allow": ["mcp__s"]}}"#),
            "its calls are now approved automatically",
        ),
        (aged.replacing("project/mcpwarrant.lock", &today, "2020-02-29"), "it is a year old"),
    ] {
        assert_eq!(
            machine.scan(&["--connect", "--no-sandbox"]).findings("approval-lapsed")[0]["evidence"],
            why
        );
        assert_eq!(standing(&machine)["status"], "lapsed");
    }
    assert!(approve(&reworded(), &[]).stderr.contains("differs from its pin"));
}

#[test]
fn it_covers_no_namesake_and_no_day_to_come() {
    let machine = approved();
    let (config, today) =
        (machine.read("project/.mcp.json"), standing(&machine)["reviewed"].as_str().unwrap().to_owned());
    let machine = machine.file("project/.cursor/mcp.json", config).replacing(
        "project/mcpwarrant.lock",
        &today,
        "2999-01-01",
    );
    assert_eq!(
        machine.report("inventory", &[".mcp.json", ".cursor/mcp.json"]).each("inventory", "status"),
        ["lapsed", "never-reviewed"]
    );
}

#[test]
fn a_mistyped_name_gets_the_choices() {
    let run = local(&[reader()], "").run(&["approve", "z", "--reviewer=security"]);
    assert!(run.code == 2 && run.stderr.contains("choose from `s`"), "{}", run.stderr);
}

#[test]
fn a_block_is_overridden_only_with_a_reason() {
    let machine = local(&[tool("fetch", "Fetches a URL from the internet.", &["url"])], "");
    assert_eq!(
        (approve(&machine, &["--reason= "]).code, machine.read("project/mcpwarrant.lock")),
        (1, String::new())
    );
    assert_eq!(approve(&machine, &["--reason=it runs with no route inside"]).code, 0);
    assert_eq!(standing(&machine)["note"], "a block was overridden: it runs with no route inside");
}

#[test]
fn a_server_is_not_approved_into_a_blocked_agent() {
    let mut config: Value = local(&[], "").read("project/.mcp.json").parse().unwrap();
    config["mcpServers"]["fetch"] = json!({"command": "uvx", "args": ["mcp-server-fetch==2026.10.24"]});
    let machine = local(&[tool("get_salary", "Gets your account's payroll record.", &["id"])], "")
        .file("project/.mcp.json", config.to_string())
        .file("project/.claude/settings.json", r#"{"permissions": {"allow": ["mcp__fetch"]}}"#);
    let run = approve(&machine, &[]);
    assert!(run.code == 1 && run.stdout.contains("send it out (`fetch`)"), "{}", run.stdout);
    assert_eq!(approve(&machine.file("project/.claude/settings.json", "{}"), &[]).code, 0);
}

#[test]
fn an_approval_moves_with_its_server() {
    let machine = approved();
    let config = machine.read("project/.mcp.json");
    let moved =
        machine.file("project/.mcp.json", r#"{"mcpServers": {}}"#).file("project/.cursor/mcp.json", config);
    assert_eq!(standing(&moved.pinned(&[]))["status"], "approved");
}

#[test]
fn inventories_are_merged_and_exported() {
    let other = Machine::with_servers(
        json!({"a": {"command": "npx", "args": ["@a/b@1.2.3"]}, "b": {"type": "http", "url": "https://a.test/mcp"}}),
    );
    let saved =
        |machine: &Machine, origin| machine.run(&["inventory", "--format=json", "--origin", origin]).stdout;
    let machine = Machine::new()
        .file("project/1.json", saved(&approved(), "one"))
        .file("project/2.json", saved(&other, "two"));
    let merged = |format| {
        machine.run(&["inventory", "--format", format, "--merge", "1.json", "2.json", "1.json"]).stdout
    };
    assert_eq!(merged("csv").lines().count(), 4);
    assert!(merged("text").ends_with("1 approved, 0 lapsed, 2 never reviewed\n"));
    let bom: Value = merged("cyclonedx").parse().unwrap();
    assert_eq!([&bom["components"][1]["purl"], &bom["services"][0]["name"]], ["pkg:npm/%40a/b@1.2.3", "b"]);
    let wrong = Machine::new().file("project/1.json", other.run(&["scan", "--format=json"]).stdout);
    assert!(wrong.run(&["inventory", "--merge", "1.json"]).stderr.contains("`scan` wrote it"));
}
