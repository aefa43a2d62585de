//! Flags, mistakes and `explain`.

use serde_json::json;

use crate::support::{Machine, entry, token};

#[test]
fn server_narrows_the_report_and_a_wrong_name_fails() {
    let machine = Machine::with_servers(json!({"disk": entry("npx files /"), "fine": entry("a")}));
    let scan = machine.scan(&["--server", "fine"]);
    assert_eq!(
        (scan.code, scan.each("servers", "name"), scan.each("gaps", "server")),
        (0, vec!["fine"], vec!["fine"])
    );
    assert_eq!(machine.scan(&["--server", "fien"]).code, 2);
}

#[test]
fn a_config_can_come_from_standard_input() {
    let machine = Machine::with_servers(json!({"disk": entry("npx files /")}));
    let input = std::fs::File::open(machine.root.join("project/.mcp.json")).unwrap();
    let output = machine.command(&["scan", "-"]).stdin(input).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("<stdin>:7:9"));
}

#[test]
fn a_package_is_judged_without_being_started() {
    let scan = Machine::new().scan(&["npm:mcp-remote@0.1.15", "pypi:some-server==1.0"]);
    assert_eq!(scan.flagged("vulnerable-package"), ["mcp-remote critical"]);
    assert_eq!(scan.each("gaps", "cause"), ["not-connected"; 2]);
}

#[test]
fn output_goes_to_a_file_but_never_over_an_input() {
    let machine = Machine::with_servers(json!({"a": entry("npx a")}));
    let config = machine.read("project/.mcp.json");
    assert_eq!(machine.run(&["scan", "--output", "report.txt"]).stdout, "");
    assert_eq!(machine.read("project/report.txt"), machine.run(&["scan"]).stdout);
    assert_eq!(machine.run(&["scan", "--output", ".mcp.json"]).code, 2);
    assert_eq!(machine.read("project/.mcp.json"), config);
}

#[test]
fn a_mistake_is_named_and_exits_with_2() {
    let secret = token(1);
    for (arguments, cause) in [
        (&["scan", "missing.json"][..], "no such file"),
        (&["scan", "--timeout", "0"], "above 0"),
        (&["scan", "--token-env", "A"], "one URL"),
        (&["scan", "--env", &secret, "--", "a"], "never its value"),
        (&["explain", "unpined-source"], "did you mean `unpinned-source`"),
    ] {
        let run = Machine::new().run(arguments);
        let said = run.stdout + &run.stderr;
        assert!(run.code == 2 && said.contains(cause) && !said.contains(&secret), "{arguments:?}: {said}");
    }
}

#[test]
fn each_rule_has_a_page_with_a_fix_and_an_owasp_entry() {
    let machine = Machine::new();
    let list = machine.run(&["explain"]).stdout;
    for rule in mcpwarrant_rules::all() {
        let page = machine.run(&["explain", rule.id.as_str()]).stdout;
        assert!(
            list.contains(rule.id.as_str()) && page.contains("\nFix\n") && page.contains("OWASP MCP: MCP"),
            "{page}"
        );
    }
    let family = machine.run(&["explain", "mcp008"]).stdout;
    assert!(family.contains("unpinned-source") && !family.contains("plaintext-secret"));
}
