//! The text, JSON and SARIF reports.

use serde_json::{Value, json};

use crate::support::{Machine, entry, repository, token};

fn faulty() -> Machine {
    Machine::with_servers(json!({
        "files": entry("npx -y @modelcontextprotocol/server-filesystem /"),
        "tracker": {"type": "http", "url": "https://tracker.test/mcp", "headers": {"Authorization": format!("Bearer {}", token(1))}},
    }))
    .file("project/.cursor/mcp.json", "{\"mcpServers\": [}")
}

fn assert_valid(schema: &Value, document: &Value) {
    let errors: Vec<_> = jsonschema::validator_for(schema)
        .unwrap()
        .iter_errors(document)
        .map(|error| error.to_string())
        .collect();
    assert_eq!(errors, [""; 0]);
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

fn assert_published(name: &str, schema: &Value) {
    let path = repository(&format!("docs/{name}.schema.json"));
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, format!("{schema:#}\n")).unwrap();
    }
    let published: Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
    assert!(published == *schema, "run again with UPDATE_SCHEMA=1");
}

#[test]
fn json_follows_the_published_schema() {
    let schema = mcpwarrant_report::json::schema();
    assert_published("report", &schema);
    assert_valid(&schema, &faulty().scan(&[]).report);
    let machine = Machine::new().file("project/a.json", r#"[{"name": "a"}]"#);
    assert_valid(&schema, &machine.report("pin", &["a.json"]).report);
    assert_valid(&schema, &machine.file("project/a.json", "[]").report("diff", &["a.json"]).report);
}

#[test]
fn the_policy_schema_takes_what_the_product_takes() {
    let schema = mcpwarrant_review::policy_schema();
    assert_published("policy", &schema);
    let sample = std::fs::read_to_string(repository("crates/cli/tests/stored/v1/mcpwarrant.toml")).unwrap();
    // Editors present a date to the schema as a string.
    assert_valid(&schema, &toml::from_str(&sample.replace("2999-12-31", "'2999-12-31'")).unwrap());
    assert!(!jsonschema::is_valid(&schema, &json!({"fail_on": "high"})));
}

#[test]
fn the_plan_schema_takes_what_the_product_takes() {
    let schema = mcpwarrant_probe::plan::schema();
    assert_published("plan", &schema);
    let sample =
        std::fs::read_to_string(repository("crates/cli/tests/stored/v1/mcpwarrant-plan.toml")).unwrap();
    assert_valid(&schema, &toml::from_str(&sample).unwrap());
    assert!(!jsonschema::is_valid(&schema, &json!({"tool": [{"name": "a", "safe": "yes"}]})));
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
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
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
