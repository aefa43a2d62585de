//! The text, JSON and SARIF reports.

use serde_json::{Value, json};

use crate::generated::{assert_valid, schema_of};
use crate::support::{Machine, entry, repository, token};

fn faulty() -> Machine {
    Machine::with_servers(json!({
        "files": entry("npx -y @modelcontextprotocol/server-filesystem /"),
        "tracker": {"type": "http", "url": "https://tracker.test/mcp", "headers": {"Authorization": format!("Bearer {}", token(1))}},
    }))
    .file("project/.cursor/mcp.json", "{\"mcpServers\": [}")
}

#[test]
fn text() {
    insta::assert_snapshot!(faulty().run(&["scan"]).stdout);
}

#[test]
fn an_honest_setup_passes_and_fits_one_screen() {
    let machine = Machine::new()
        .file("project/.mcp.json", std::fs::read(repository("examples/eight-servers.json")).unwrap());
    let run = machine.run(&["scan"]);
    assert!(run.code == 0 && run.stdout.lines().count() <= 30, "{}", run.stdout);
    assert_eq!(machine.run(&["scan", "--fail-on", "medium"]).code, 1);
}

#[test]
fn the_readme_shows_what_its_command_prints() {
    let machine = Machine::new()
        .file("project/examples/mcp.json", std::fs::read(repository("examples/mcp.json")).unwrap());
    let output = machine.run(&["scan", "examples/mcp.json"]).stdout;
    assert!(std::fs::read_to_string(repository("README.md")).unwrap().contains(&output), "{output}");
}

#[test]
fn markdown() {
    insta::assert_snapshot!(faulty().run(&["scan", "--format", "markdown"]).stdout);
}

#[test]
fn json_follows_the_published_schema() {
    let schema = schema_of("report");
    assert_valid(&schema, &faulty().scan(&[]).report);
    let machine = Machine::new().file("project/a.json", r#"[{"name": "a"}]"#);
    assert_valid(&schema, &machine.report("pin", &["a.json"]).report);
    assert_valid(&schema, &machine.file("project/a.json", "[]").report("diff", &["a.json"]).report);
}

#[test]
fn sarif_locates_results_in_the_repository_and_admits_gaps() {
    let machine = faulty().file("project/src/a", "");
    let output = machine
        .command(&["scan", "--format", "sarif"])
        .current_dir(machine.root.join("project/src"))
        .output()
        .unwrap();
    let log: Value = serde_json::from_slice(&output.stdout).unwrap();
    let run = &log["runs"][0];
    assert_eq!(run["invocations"][0]["toolExecutionNotifications"][0]["level"], "error");
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], ".mcp.json");
    assert_eq!(
        run["results"][0]["partialFingerprints"]["primaryLocationLineHash"],
        machine.scan(&[]).report["findings"][0]["fingerprint"]
    );
    // The OASIS schema is not ours to ship. CI names a copy.
    if let Some(path) = std::env::var_os("SARIF_SCHEMA") {
        assert_valid(&std::fs::read_to_string(path).unwrap().parse().unwrap(), &log);
    }
}
