//! Files as each release wrote them. A sample is never edited: a new format gets a new folder.

use crate::support::{Machine, repository};

#[test]
fn version_1_opens_whole() {
    let copy = |machine: Machine, name: &str| {
        machine.file(
            &format!("project/{name}"),
            std::fs::read(repository("crates/cli/tests/stored/v1").join(name)).unwrap(),
        )
    };
    let machine = ["mcpwarrant.lock", "mcpwarrant.toml", "mcp.json", "notes.json"]
        .into_iter()
        .fold(Machine::new(), copy);
    let scan = machine.scan(&["mcp.json", "notes.json"]);
    let findings = scan.report["findings"].as_array().unwrap();
    assert!(
        findings.len() == 3 && findings.iter().all(|finding| finding["accepted"].is_object()),
        "{findings:#?}"
    );
    assert_eq!(
        (scan.code, &scan.report["fail_on"], &scan.report["policy"]["corrected"]),
        (0, &"low".into(), &1.into())
    );

    let before = machine.read("project/mcpwarrant.lock");
    let after = machine.file("project/zz.json", "[]").pinned(&["zz.json"]).read("project/mcpwarrant.lock");
    assert_eq!(after.replace(",\n    {\n      \"name\": \"zz\"\n    }", ""), before);
}
