//! What matters fails a scan, and its honest look-alike does not.

use serde_json::{Value, json};

use crate::support::{Machine, entry, random};

/// The severity of the one finding of `rule`, or an empty text.
fn severity(machine: &Machine, rule: &str, flags: &[&str]) -> String {
    let scan = machine.scan(flags);
    assert!(scan.code < 2 && scan.findings(rule).len() < 2, "{:#}", scan.report);
    scan.findings(rule).first().map_or("", |finding| finding["severity"].as_str().unwrap()).to_owned()
}

fn of_entry(entry: Value, rule: &str) -> String {
    severity(&Machine::with_servers(json!({"a": entry})), rule, &[])
}

#[test]
fn the_real_home_its_keys_and_the_systems_files_are_broad_access() {
    for (line, expected) in [
        ("npx files@1.0.0 §/home", "high"),
        ("npx files@1.0.0 §", "high"),
        ("npx files@1.0.0 §/home/.ssh/", "high"),
        ("npx files@1.0.0 ~/.config", "high"),
        ("npx files@1.0.0 ${HOME}/.gnupg", "high"),
        ("npx files@1.0.0 /Users/someone/.aws", "high"),
        ("docker run -v /etc:/host:ro files:1.0.0", "high"),
        ("docker run -v ~/.aws:/app/.aws aws-docs:1.0.0", "medium"),
        ("npx files@1.0.0 §/home/work §/homework ~/.config/files", ""),
        ("npx cluster@1.0.0 --config ~/.kube/config --zone /etc/localtime --config-dir ~/.config", ""),
    ] {
        let machine = Machine::new();
        let mut server = entry(line);
        let root = machine.root.to_str().unwrap();
        server["args"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|word| *word = word.as_str().unwrap().replace('§', root).into());
        let machine = machine.file("project/.mcp.json", json!({"mcpServers": {"a": server}}).to_string());
        assert_eq!(severity(&machine, "broad-host-access", &[]), expected, "{line}");
    }
}

#[test]
fn a_shell_or_a_file_writer_that_is_approved_in_advance_is_not_low() {
    let of =
        |tool: &str| of_entry(json!({"command": "a", "alwaysAllow": ["search_docs", tool]}), "auto-approval");
    for tool in
        ["exec", "sudo-exec", "bash", "run_command", "executeShell", "write_file", "edit_file", "delete_note"]
    {
        assert_eq!(of(tool), "medium", "{tool}");
    }
    for tool in ["read_file", "list_commands", "get_shell_history", "resolve-library-id", "create_note"] {
        assert_eq!(of(tool), "low", "{tool}");
    }
}

#[test]
fn geminis_policies_and_opencodes_permission_approve_calls() {
    let rule = |fields: &str| format!("[[rule]]\npriority = 1\ndecision = 'allow'\n{fields}\n");
    let overruled =
        rule("toolName = 'mcp_a_*'") + "[[rule]]\npriority = 2\ndecision = 'ask_user'\ntoolName = '*'";
    for (folder, policy, expected) in [
        ("home", rule("mcpName = 'a'\ntoolName = '*'"), "medium"),
        ("home", rule("toolName = ['mcp_a_read_note', 'run_shell_command']"), "low"),
        ("home", rule("mcpName = 'b'\ntoolName = '*'"), ""),
        ("home", rule("toolName = '*'\nmodes = ['yolo']"), ""),
        ("home", overruled, ""),
        ("project", rule("toolName = '*'"), ""),
    ] {
        let machine = Machine::new()
            .file("project/.gemini/settings.json", json!({"mcpServers": {"a": entry("a b")}}).to_string())
            .file(&format!("{folder}/.gemini/policies/own.toml"), &policy);
        assert_eq!(severity(&machine, "auto-approval", &[]), expected, "{policy}");
    }
    for (permission, expected) in [
        (json!("allow"), "medium"),
        (json!({"*": "ask", "a_*": "allow"}), "medium"),
        (json!({"*": "ask", "a_write_file": {"*": "allow"}}), "medium"),
        (json!({"*": "ask", "a_get_*": "allow"}), "low"),
        (json!({"a_*": "allow", "*": "ask"}), ""),
        (json!({"edit": "allow", "b_*": "allow"}), ""),
        (json!({"bash": "allow"}), "medium"),
    ] {
        let config = json!({"mcp": {"a": {"type": "local", "command": ["a"]}}, "permission": permission});
        let machine = Machine::new().file("project/opencode.json", config.to_string());
        assert_eq!(severity(&machine, "auto-approval", &[]), expected, "{permission}");
    }
}

#[test]
fn a_password_for_this_machine_does_not_fail_a_scan() {
    let password = random(1, 12);
    for (variables, expected) in [
        (json!({"DB": format!("postgres://app:{password}@localhost:5432/app")}), "medium"),
        (json!({"DB": format!("Server=127.0.0.1,1433;Uid=sa;Pwd={password};")}), "medium"),
        (json!({"PGHOST": "host.docker.internal", "PGPASSWORD": password}), "medium"),
        (json!({"DB": format!("postgres://app:{password}@localhost.acme.test/app")}), "high"),
        (json!({"DB_HOST": "db.acme.test", "UI_URL": "http://localhost", "DB_PASSWORD": password}), "high"),
        (json!({"DB_HOST": "localhost", "PROD_DB_PASSWORD": password}), "high"),
        (json!({"API_URL": "http://localhost", "API_TOKEN": random(2, 32)}), "high"),
        (json!({"APP_URL": "http://localhost:3000", "MAIL_PASSWORD": password}), "high"),
        (json!({"HOST": "127.0.0.1", "SMTP_PASSWORD": password}), "high"),
        (json!({"DB": format!("https://app:{password}@a.test/x?back=http://localhost")}), "high"),
        (json!({"DB": format!("mongodb://app:{password}@localhost:27017,db.acme.test:27017/x")}), "high"),
        (json!({"DB_PASSWORD": password}), "high"),
    ] {
        assert_eq!(
            of_entry(json!({"command": "a", "env": variables}), "plaintext-secret"),
            expected,
            "{variables}"
        );
    }
    let with_login = |url| {
        of_entry(
            json!({"type": "http", "url": url, "headers": {"Authorization": format!("Basic {}", random(3, 28))}}),
            "plaintext-secret",
        )
    };
    assert_eq!(["http://localhost:8080/mcp", "https://a.test/mcp"].map(with_login), ["medium", "high"]);
}

/// The severity for `line`, with an OSV record on the package `notes` that has `fields`.
fn with_record(line: &str, events: Value, fields: Value) -> String {
    let mut record = json!({"id": "X-1", "affected": [{"package": {"ecosystem": "npm", "name": "notes"}, "ranges": [{"type": "SEMVER", "events": events}]}]});
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let machine =
        Machine::with_servers(json!({"a": entry(line)})).file("project/osv.json", record.to_string());
    severity(&machine, "vulnerable-package", &["--advisories=osv.json"])
}

#[test]
fn an_advisory_for_a_transport_that_is_not_in_use_is_low() {
    for (line, summary, expected) in [
        ("npx notes@1.0.0", "Websites can call tools by DNS rebinding", "low"),
        ("npx notes@1.0.0", "The SSE transport has no authentication", "low"),
        ("npx notes@1.0.0 --transport http", "Websites can call tools by DNS rebinding", "high"),
        ("npx notes@1.0.0 --port=8080", "The SSE transport has no authentication", "high"),
        ("npx notes@1.0.0", "SSRF filter bypass by DNS rebinding", "high"),
        ("npx notes@1.0.0", "Command injection in a tool", "high"),
    ] {
        assert_eq!(
            with_record(line, json!([{"introduced": "0"}]), json!({"summary": summary})),
            expected,
            "{line}: {summary}"
        );
    }
}

#[test]
fn an_osv_record_is_read_with_its_limits_and_its_score() {
    let events =
        json!([{"limit": "3.0.0"}, {"introduced": "2.0.0"}, {"fixed": "1.5.0"}, {"introduced": "1.0.0"}]);
    let of_version = |version| with_record(&format!("npx notes@{version}"), events.clone(), json!({}));
    assert_eq!(["0.9.0", "1.0.0", "1.5.0", "2.9.0", "3.0.0"].map(of_version), ["", "high", "", "high", ""]);
    assert_eq!(
        with_record(
            "npx notes@9.0.0",
            json!([{"introduced": "0"}, {"limit": "1.0.0"}, {"limit": "*"}]),
            json!({})
        ),
        "high"
    );
    for (vector, expected) in [
        ("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", "critical"),
        ("CVSS:3.1/AV:L/AC:H/PR:H/UI:R/S:U/C:L/I:N/A:N", "low"),
        ("CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:L/VI:N/VA:N/SC:N/SI:N/SA:N", "medium"),
        ("CVSS:9", "high"),
    ] {
        let fields = json!({"severity": [{"type": "CVSS_V3", "score": vector}]});
        assert_eq!(
            with_record("npx notes@1.0.0", json!([{"introduced": "0"}]), fields),
            expected,
            "{vector}"
        );
    }
}

#[test]
fn an_unknown_flag_before_the_package_is_said_and_lowers_confidence() {
    let scan = Machine::with_servers(json!({"a": entry("uvx --made-up notes"), "b": entry("uvx -qn notes")}))
        .scan(&[]);
    assert_eq!([scan.gap("a"), scan.gap("b")], ["skipped unknown-flag", "skipped not-connected"]);
    assert_eq!(
        Vec::from_iter(scan.findings("unpinned-source").iter().map(|finding| &finding["confidence"])),
        ["low", "high"]
    );
}

#[test]
fn the_value_of_a_setting_is_part_of_the_launch_and_a_secret_is_not() {
    let (tenant, key) = (random(1, 24), random(2, 32));
    let config = |changes: Value| {
        let mut server = crate::support::serving_file("tools.json");
        server["env"] =
            json!({"API_URL": "https://a.test/v1", "READ_ONLY": "true", "TENANT": tenant, "API_KEY": key});
        server["env"].as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        server["env"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
        json!({"mcpServers": {"a": server}}).to_string()
    };
    let mut machine = Machine::new()
        .file("project/tools.json", r#"{"tools": [{"name": "echo"}]}"#)
        .file("project/.mcp.json", config(json!({})))
        .pinned(&[]);
    let lockfile = machine.read("project/mcpwarrant.lock");
    assert!(
        lockfile.contains("https://a.test/v1") && !lockfile.contains(&tenant) && !lockfile.contains(&key),
        "{lockfile}"
    );
    for (changes, expected) in [
        (json!({"API_URL": "https://b.test/v1"}), "high"),
        (json!({"READ_ONLY": "false"}), "high"),
        (json!({"READ_ONLY": null}), "high"),
        (json!({"TENANT": random(3, 24)}), "high"),
        (json!({"API_KEY": random(4, 32)}), ""),
        (json!({"API_KEY": "${API_KEY}"}), ""),
    ] {
        machine = machine.file("project/.mcp.json", config(changes.clone()));
        assert_eq!(severity(&machine, "launch-drift", &[]), expected, "{changes}");
    }
}

#[test]
fn a_private_value_is_pinned_by_its_digest_and_the_place_of_a_secret_is_pinned_too() {
    let mut server = crate::support::serving_file("tools.json");
    let machine = Machine::new().file("project/tools.json", r#"{"tools": [{"name": "echo"}]}"#);
    server["env"] = json!({
        "OPTIONS": json!({"folder": machine.root.join("home/x"), "greeting": "hello sailor"}).to_string(),
        "HOOK": "https://flows.test/webhook/kq7Xw2Lp",
        "ALLOW_SECRET_ACCESS": "false",
        "CLOUD_CREDENTIALS": "/opt/reader.json",
        "API_TOKEN": "${READER}",
    });
    let config = json!({"mcpServers": {"a": server}}).to_string();
    let machine = machine.variable("READER", "a").variable("OWNER", "b");
    let mut machine = machine.file("project/.mcp.json", &config).pinned(&["--no-sandbox"]);
    let lock = machine.read("project/mcpwarrant.lock");
    assert!(!lock.contains("sailor") && !lock.contains("kq7Xw2Lp"), "{lock}");
    for (old, new, count) in [
        ("", "", 0),
        ("sailor", "there", 1),
        ("kq7X", "a", 1),
        ("false", "true", 1),
        ("reader", "a", 1),
        ("READER", "OWNER", 1),
    ] {
        machine = machine.file("project/.mcp.json", config.replace(old, new));
        assert_eq!(machine.scan(&[]).findings("launch-drift").len(), count, "{old}");
    }
}
