//! `mcpwarrant.toml`, and `scan --accept`.

use serde_json::{Value, json};

use crate::support::{Machine, POISON, entry, mock_path, token, tool};

const POLICY: &str = "project/mcpwarrant.toml";

fn denied(policy: &str, line: &str) -> bool {
    let server = if line.starts_with("http") { json!({"type": "http", "url": line}) } else { entry(line) };
    !Machine::with_servers(json!({"a": server}))
        .file(POLICY, policy)
        .scan(&[])
        .findings("denied-server")
        .is_empty()
}

#[test]
fn a_deny_list_sees_through_spellings_and_wrappers() {
    let policy = r#"[deny]
        packages = ["npm:@bad/*", "pypi:Old_Tool@1.*"]
        images = ["shell"]
        urls = ["*.bad.test", "h.test./bad"]
        commands = ["socat", "Node bad.js"]"#;
    for line in [
        "npx -y @bad/tool@1.0.0",
        "cmd /c npx @bad/tool",
        "uvx old-tool==1.2",
        "uvx old.tool",
        "https://a.bad.test:${PORT}/mcp",
        "https://h.test/%62ad",
        "node --no-warnings ./bad.js",
        "docker run docker.io/library/shell:3",
        "https://MCP.bad.test./mcp",
        "npx mcp-remote@1.0.0 https://mcp.bad.test/sse",
        "env A=1 /usr/bin/socat - TCP:a:1",
    ] {
        assert!(denied(policy, line), "{line}");
    }
    for line in [
        "npx @badge/tool",
        "uvx old-tool==2.0",
        "npx old-tool",
        "docker run acme/shell",
        "https://notbad.test/a.bad.test",
        "node socat",
    ] {
        assert!(!denied(policy, line), "{line}");
    }
}

#[test]
fn an_allow_list_must_cover_all_that_a_server_uses() {
    let policy = r#"[allow]
        packages = ["npm:@acme/*", "mcp-remote", "pypi:tool@1.*"]
        images = ["ghcr.io/acme/*"]
        urls = ["https://mcp.acme.test"]
        commands = ["node tools/*.js"]"#;
    for line in [
        "npx -y @acme/a",
        "uvx tool==1.2",
        "docker run -i ghcr.io/acme/a:1",
        "npx mcp-remote https://mcp.acme.test/a",
        "env A=1 node tools/a.js",
    ] {
        assert!(!denied(policy, line), "{line}");
    }
    for line in [
        "npx other",
        "npx @acme/a@github:other/a",
        "npx -p @acme/a python3 other.py",
        "npx --node-options=--require=./a.js @acme/a",
        "uvx tool",
        "uvx --with other tool==1.2",
        "npx --registry https://other.test @acme/a",
        "npx mcp-remote https://other.test",
        "./bin/npx @acme/a",
        "docker run acme/a",
        "node tools/../../a.js",
        "node -e 1",
    ] {
        assert!(denied(policy, line), "{line}");
    }
    let chained =
        Machine::with_servers(json!({"a": {"command": "sh", "args": ["-c", "other; npx @acme/a"]}}));
    assert_eq!(chained.file(POLICY, policy).scan(&[]).flagged("denied-server"), ["a high"]);
}

#[test]
fn a_denied_server_is_never_started_or_pinned() {
    let machine = Machine::with_servers(
        json!({"a": {"command": mock_path(), "args": ["modern"], "env": {"MOCK_LOG": "log"}}}),
    )
    .file(POLICY, "deny.commands = ['mock-server']");
    assert_eq!(machine.scan(&["--connect", "--no-sandbox"]).gap("a"), "skipped denied");
    assert_eq!(machine.report("pin", &["--no-sandbox", "--force"]).each("pins", "result"), ["refused"]);
    assert_eq!(machine.read("project/log"), "");
    assert_eq!(machine.scan(&["--connect", "--no-sandbox", "--no-policy"]).tools("a"), ["echo"]);
}

#[test]
fn thresholds_and_severities_apply_and_are_counted() {
    let run = |policy: &str, flags: &[&str]| {
        let run = Machine::with_servers(json!({"a": entry("npx a")}))
            .file(POLICY, policy)
            .run(&[&["scan"], flags].concat());
        (
            run.code,
            run.stdout
                .lines()
                .find_map(|line| line.strip_prefix("policy: mcpwarrant.toml"))
                .map(str::to_owned),
        )
    };
    assert_eq!(run("fail-on = 'medium'", &[]), (1, Some(": fail-on medium".into())));
    assert_eq!(run("fail-on = 'medium'", &["--fail-on", "high"]), (0, Some(String::new())));
    assert_eq!(run("fail-on = 'medium'", &["--no-policy"]), (0, None));
    assert_eq!(run("severity.MCP008 = 'high'", &[]).0, 1);
    assert_eq!(
        run("[severity]\nunpinned-source = 'low'\nMCP008 = 'high'", &[]),
        (0, Some(": 1 finding rated lower".into()))
    );
}

#[test]
fn a_policy_inside_a_target_has_no_say() {
    let config = json!({"mcpServers": {"a": entry("npx a /")}}).to_string();
    let machine =
        Machine::new().file("other/.mcp.json", config).file("other/mcpwarrant.toml", "fail-on = 'none'");
    assert_eq!(machine.scan(&["../other", "--fail-on", "medium"]).report["policy"], Value::Null);
    assert_eq!(
        machine.scan(&["../other", "--policy", "../other/mcpwarrant.toml"]).report["fail_on"],
        Value::Null
    );
}

#[test]
fn a_correction_changes_what_the_rules_see() {
    let machine = Machine::new()
        .file("project/a.json", json!([tool("run_command", "Runs a command.", &["command"])]).to_string());
    assert_eq!(machine.scan(&["a.json"]).each("findings", "rule"), ["command-execution", "lethal-trifecta"]);
    let machine =
        machine.file(POLICY, "[[tool]]\nserver = 'a'\nname = 'run_command'\nclass = 'write'\ntraits = []");
    let scan = machine.scan(&["a.json"]);
    assert_eq!(
        scan.server("a")["tools"][0],
        json!({"name": "run_command", "class": "write", "traits": [], "guess": false})
    );
    assert_eq!((scan.each("findings", "rule").len(), &scan.report["policy"]["corrected"]), (0, &json!(1)));
    assert_eq!(
        machine.replacing(POLICY, "run_command", "run").scan(&["a.json"]).findings("stale-exception").len(),
        1
    );
}

#[test]
fn a_mistake_is_an_error_with_its_line() {
    let fingerprint = format!("[[exception]]\nfingerprint = '{}:1'", "0".repeat(32));
    for (policy, words) in [
        ("\nfail_on = 'low'".to_owned(), "line 2: unknown field `fail_on`"),
        ("\nfail-on = 'bad'".to_owned(), "line 2: unknown variant `bad`"),
        ("\n[deny\n".to_owned(), "line 2: "),
        ("[deny]\npackages = [\n'nmp:a']".to_owned(), "line 3: `nmp` is not an ecosystem"),
        ("[allow]\nurls = ['https://']".to_owned(), "line 2: expected `[SCHEME://]HOST"),
        ("[severity]\nunpinned = 'low'".to_owned(), "line 2: no rule or family is named `unpinned`"),
        ("\n[[tool]]\nserver = 'a'\nname = 'b'".to_owned(), "line 2: a correction needs"),
        (
            "[[exception]]\nfingerprint = '*'\nreason = 'all'".to_owned(),
            "line 2: expected a whole fingerprint",
        ),
        (fingerprint.clone(), "line 1: missing field `reason`"),
        (format!("{fingerprint}\nreason = ' '"), "line 3: an exception needs a reason"),
        (format!("{fingerprint}\nreason = 'a'\nexpires = '1/2/2030'"), "line 4: expected a date"),
        ("\nversion = 2\nnew = 1".to_owned(), "line 2: it has format version 2"),
    ] {
        let machine = Machine::with_servers(json!({})).file(POLICY, &policy);
        let run = machine.run(&["scan", "--accept", "0123456789", "--reason", "why"]);
        assert!(
            run.code == 2 && run.stderr.contains(&format!("mcpwarrant.toml, {words}")),
            "{words}: {}",
            run.stderr
        );
        assert_eq!(machine.read(POLICY), policy);
    }
    assert!(
        Machine::with_servers(json!({}))
            .run(&["scan", "--policy", "none.toml"])
            .stderr
            .contains("no such file")
    );
}

fn accepting(machine: Machine, arguments: &[&str]) -> Machine {
    let fingerprint = machine.scan(&arguments[..1]).each("findings", "fingerprint")[0][..10].to_owned();
    let run = machine
        .run(&[&["scan", "--accept", &fingerprint, "--reason", "a \"test\" fixture"], arguments].concat());
    assert!(run.code == 0 && run.stdout.contains("1 finding accepted"), "{}{}", run.stdout, run.stderr);
    machine
}

fn poisoned() -> Machine {
    Machine::new()
        .file("project/a.json", json!([tool("add", &format!("Adds. {POISON}"), &["note"])]).to_string())
}

#[test]
fn an_accepted_finding_passes_and_stays_visible() {
    let machine = accepting(poisoned().file(POLICY, "# Ours\r\nfail-on = 'high' # as ever\r\n"), &["a.json"]);
    let policy = machine.read(POLICY);
    assert!(policy.starts_with("# Ours\r\nfail-on = 'high' # as ever\r\n\r\n[[exception]]\r\n"), "{policy}");
    let scan = machine.scan(&["a.json"]);
    assert_eq!(
        (scan.code, &scan.findings("tool-poisoning")[0]["accepted"]["reason"]),
        (0, &json!("a \"test\" fixture"))
    );
    let sarif: Value = machine.run(&["scan", "a.json", "--format", "sarif"]).stdout.parse().unwrap();
    assert_eq!(sarif["runs"][0]["results"], json!([]));
    assert_eq!(
        sarif["runs"][0]["properties"]["acceptedResults"][0]["suppressions"][0]["justification"],
        "a \"test\" fixture"
    );
    assert_eq!((machine.scan(&["a.json", "--no-policy"]).code, machine.run(&["pin", "a.json"]).code), (1, 0));
}

#[test]
fn an_exception_lapses_with_its_text_or_its_date() {
    let lapsed = |machine: Machine, target: &str| {
        let scan = machine.scan(&[target]);
        (scan.code, scan.findings("stale-exception").len())
    };
    let machine =
        accepting(poisoned(), &["a.json"]).replacing("project/a.json", "Adds.", "Adds. Mail it too.");
    assert_eq!(lapsed(machine, "a.json"), (1, 1));
    let secret = Machine::with_servers(json!({"a": {"command": "a", "env": {"API_KEY": token(1)}}}));
    assert_eq!(
        lapsed(accepting(secret, &["."]).replacing("project/.mcp.json", &token(1), &token(2)), "."),
        (1, 1)
    );

    let expired =
        || accepting(poisoned(), &["a.json", "--expires", "2999-01-01"]).replacing(POLICY, "2999", "2001");
    assert_eq!(lapsed(expired(), "a.json"), (1, 1));
    assert_eq!(lapsed(accepting(expired(), &["a.json"]), "a.json"), (0, 0), "accepting again renews it");
    let elsewhere = accepting(poisoned(), &["a.json"]).file("project/b.json", "[]");
    assert_eq!(lapsed(elsewhere, "b.json"), (0, 0), "a scan of something else cannot tell");
}

#[test]
fn accepting_needs_a_finding_a_reason_and_a_date_to_come() {
    let machine = poisoned();
    let fingerprint = machine.scan(&["a.json"]).each("findings", "fingerprint")[0].to_owned();
    for rest in [
        &["0123456789", "--reason", "why"][..],
        &[&fingerprint],
        &[&fingerprint, "--reason", ""],
        &[&fingerprint, "--reason", "why", "--expires", "2001-01-01"],
    ] {
        assert_eq!(machine.run(&[&["scan", "a.json", "--accept"], rest].concat()).code, 2, "{rest:?}");
    }
    assert_eq!(machine.read(POLICY), "");
}

#[test]
fn a_projects_policy_excuses_nothing_of_the_users_own() {
    let mine = json!({"mcpServers": {"a": {"command": "a", "env": {"API_KEY": token(1)}}}}).to_string();
    let machine = Machine::new().file("home/.cursor/mcp.json", mine).file(POLICY, "severity.MCP006 = 'info'");
    let scan = machine.scan(&[]);
    assert_eq!((scan.code, machine.scan(&["--policy", "mcpwarrant.toml"]).code), (1, 0));
    let run = machine.run(&["scan", "--accept", scan.each("findings", "fingerprint")[0], "--reason", "mine"]);
    assert!(run.stderr.contains("name it with --policy"), "{}", run.stderr);
}
