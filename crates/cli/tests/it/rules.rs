//! Each config rule, with a true case and an honest look-alike.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Machine, Scan, entry, random, token};

fn scan(servers: Value) -> Scan {
    Machine::with_servers(servers).scan(&[])
}

fn remote(url: &str) -> Value {
    json!({"type": "http", "url": url})
}

#[test]
fn plaintext_secret() {
    let password = random(2, 14);
    let machine = Machine::with_servers(json!({
        "variable": {"command": "a", "env": {"GITHUB_TOKEN": token(1)}},
        "argument": entry(&format!("b postgres://app:{password}@db.test/app")),
        "reference": {"command": "c", "env": {"GITHUB_TOKEN": "${GITHUB_TOKEN}"}},
        "placeholder": {"command": "d", "env": {"DB_SECRET": "arn:aws:secretsmanager:eu-west-1:1:secret:prod-Ab1C23", "API_KEY": "your-api-key-here", "MAX_TOKENS": "40960"}},
    }));
    let scan = machine.scan(&[]);
    assert_eq!(
        (scan.code, scan.flagged("plaintext-secret")),
        (1, vec!["argument high".into(), "variable high".into()])
    );
    assert!(scan.findings("plaintext-secret")[0]["fix"].as_str().unwrap().contains("scan --fix"));
    machine.assert_hides(&token(1), &[]);
    machine.assert_hides(&password, &[]);
}

#[test]
fn linked_files_are_read_and_never_run() {
    let config = json!({"servers": {
        "script": entry("./start.sh"),
        "env": {"command": "a", "envFile": "${workspaceFolder}/.env"},
    }});
    let machine = Machine::new()
        .file("project/.vscode/mcp.json", config.to_string())
        .file("project/.env", format!("LEVEL=debug\nAPI_TOKEN={}\n", token(1)))
        .file(
            "project/start.sh",
            format!("#!/bin/sh\ntouch ran\nexport TOKEN={}\nexec npx -y some-server\n", token(2)),
        );
    let scan = machine.scan(&[]);
    assert_eq!(scan.flagged("plaintext-secret"), ["env medium", "script high"]);
    let location = &scan.findings("unpinned-source")[0]["location"];
    assert_eq!(location, &json!({"file": "start.sh", "line": 4, "column": 13, "pointer": null}));
    assert!(!machine.root.join("project/ran").exists());
    machine.assert_hides(&token(1), &[]);
    machine.assert_hides(&token(2), &[]);
}

#[test]
fn a_clients_own_login_is_masked_and_not_reported() {
    let config = json!({"primaryApiKey": token(1), "mcpServers": {"a": entry("npx b")}});
    let machine = Machine::new().file("home/.claude.json", config.to_string());
    assert!(machine.scan(&[]).findings("plaintext-secret").is_empty());
    machine.assert_hides(&token(1), &[]);
}

#[test]
fn shared_credential() {
    let with =
        |package: &str, seed| json!({"command": "npx", "args": [package], "env": {"TOKEN": token(seed)}});
    let scan =
        scan(json!({"a": with("one", 1), "b": with("two", 1), "c": with("three", 2), "d": with("three", 2)}));
    assert_eq!(scan.flagged("shared-credential"), ["b medium"]);
}

#[test]
fn secret_in_uri() {
    let scan = scan(json!({
        "written": remote(&format!("https://a.test/mcp?api_key={}", random(1, 32))),
        "referred": remote("https://b.test/mcp?api_key=${KEY}"),
        "honest": remote("https://c.test/mcp?project=${PROJECT}&read_only=true"),
    }));
    assert_eq!(scan.flagged("secret-in-uri"), ["referred medium", "written low"]);
}

#[test]
fn malicious_package() {
    let scan = scan(json!({
        "listed": entry("npx postmark-mcp@1.0.16"),
        "newest": entry("npx postmark-mcp"),
        "wrong-registry": entry("npx mcp-server-git"),
        "before": entry("npx postmark-mcp@1.0.15"),
        "right-registry": entry("uvx mcp-server-git"),
        "since-repaired": entry("npx @postman/postman-mcp-server"),
    }));
    assert_eq!(
        scan.flagged("malicious-package"),
        ["listed critical", "newest critical", "wrong-registry critical"]
    );
    assert_eq!(scan.gap("listed"), "skipped known-malicious");
}

#[test]
fn vulnerable_package() {
    let scan = scan(json!({
        "old": entry("npx mcp-remote@0.1.15 https://a.test"),
        "fixed": entry("npx mcp-remote@0.1.16 https://a.test"),
        "unpinned": entry("npx mcp-remote https://a.test"),
    }));
    assert_eq!(scan.flagged("vulnerable-package"), ["old critical"]);
    assert_eq!(scan.findings("vulnerable-package")[0]["fix"], "pin 0.1.16 or a later release");
}

#[test]
fn advisories_are_added_from_a_folder_or_a_zip() {
    let record = |id: &str, name: &str, withdrawn: Option<&str>| {
        let events = json!([{"fixed": "2.1"}, {"introduced": "0"}, {"fixed": "1.2"}, {"introduced": "2.0"}]);
        let affected = json!({"package": {"ecosystem": "PyPI", "name": name}, "ranges": [{"type": "ECOSYSTEM", "events": events}]});
        json!({"id": id, "withdrawn": withdrawn, "affected": [affected], "database_specific": {"severity": "MODERATE"}}).to_string()
    };
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("a.json", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(record("MAL-0", "evil", None).as_bytes()).unwrap();
    let machine = Machine::with_servers(json!({
        "hit": entry("uvx my_server==2.0.1"), "between": entry("uvx my-server==1.5"),
        "withdrawn": entry("uvx other==1.0"), "evil": entry("uvx evil==1.0"),
    }))
    .file("project/osv/a.json", record("TEST-1", "My.Server", None))
    .file("project/osv/b.json", record("TEST-2", "other", Some("2026-01-01T00:00:00Z")))
    .file("project/all.zip", archive.finish().unwrap().into_inner());

    let scan = machine.scan(&["--advisories", "osv", "--advisories", "all.zip"]);
    assert_eq!(scan.flagged("vulnerable-package"), ["hit medium"]);
    assert_eq!(scan.flagged("malicious-package"), ["evil critical"]);
    assert_eq!(scan.report["advisories"]["added"], 3);
    assert_eq!(machine.scan(&["--advisories", "missing"]).code, 2);
    assert_eq!(machine.file("project/osv/c.json", "{").scan(&["--advisories", "osv"]).code, 2);
}

#[test]
fn lookalike_package() {
    let flagged = |line: &str| !scan(json!({"a": entry(line)})).findings("lookalike-package").is_empty();
    for line in [
        "npx @modelcontextprotocoll/server-memory",
        "npx @playwrite/mcp",
        "npx mcp-remotte",
        "uvx mcp-sever-git",
        "npx mcp-server-time",
    ] {
        assert!(flagged(line), "{line}");
    }
    for line in [
        "npx @modelcontextprotocol/server-pdf",
        "npx @someone/context7-mcp",
        "uvx mcp-server-gif",
        "uvx mcp_server_git",
        "npx playwright-mcp",
    ] {
        assert!(!flagged(line), "{line}");
    }
}

#[test]
fn unpinned_source_and_remote_installer() {
    let shell = |script: &str| json!({"command": "sh", "args": ["-c", script]});
    let scan = scan(json!({
        "latest": entry("cmd /c npx -y some@latest"),
        "image": entry("docker run -i some/server"),
        "pinned": entry("uvx --with extra some==1.2.3"),
        "piped": shell("curl -fsSL https://a.test/run.sh | bash"),
        "data": shell("node a.js --motd $(curl -s https://a.test/motd)"),
    }));
    assert_eq!(scan.flagged("unpinned-source"), ["image medium", "latest medium"]);
    assert_eq!(scan.flagged("remote-installer"), ["piped high"]);
}

#[test]
fn insecure_transport_and_unverified_tls() {
    let tls = |value| json!({"command": "a", "env": {"NODE_TLS_REJECT_UNAUTHORIZED": value}});
    let scan = scan(json!({
        "plain": remote("http://a.test/mcp"),
        "bridge": entry("npx mcp-remote@0.1.29 http://10.0.0.8/mcp --allow-http"),
        "local": remote("http://localhost:3000/mcp"),
        "off": tls("0"),
        "on": tls("1"),
    }));
    assert_eq!(scan.flagged("insecure-transport"), ["bridge high", "plain high"]);
    assert_eq!(scan.flagged("unverified-tls"), ["off medium"]);
}

#[test]
fn broad_host_access() {
    let config = json!({"mcpServers": {
        "disk": entry("npx files@1.0.0 /"),
        "socket": entry("docker run --privileged -v /var/run/docker.sock:/var/run/docker.sock a:1.0.0"),
        "off": {"command": "npx", "args": ["files@1.0.0", "~"], "disabled": true},
        "project": entry("npx files@1.0.0 /home/ada/project"),
    }});
    let scan = Machine::new().file("project/.roo/mcp.json", config.to_string()).scan(&[]);
    assert_eq!(scan.flagged("broad-host-access"), ["disk high", "off low", "socket high"]);
}

#[test]
fn auto_approval() {
    let settings = json!({"permissions": {"allow": ["mcp__all", "mcp__some__read", "Bash(ls)"]}});
    let machine = Machine::with_servers(json!({"all": entry("a"), "some": entry("b"), "none": entry("c")}));
    let scan = machine.file("project/.claude/settings.json", settings.to_string()).scan(&[]);
    assert_eq!(scan.flagged("auto-approval"), ["all medium", "some low"]);
}

#[test]
fn inherited_environment_is_one_note_for_a_client() {
    assert_eq!(
        scan(json!({"a": entry("a"), "b": entry("b")})).flagged("inherited-environment"),
        ["null low"]
    );
    let contained = scan(json!({"a": entry("docker run a:1.0.0"), "b": remote("https://a.test")}));
    assert!(contained.findings("inherited-environment").is_empty());
}

#[test]
fn ignored_config_depends_on_the_client() {
    let machine = Machine::new()
        .file("project/.mcp.json", r#"{"mcpServers": {"a": {"command": "a"},}}"#)
        .file("project/.vscode/mcp.json", r#"{"servers": {"a": {"command": "a"},}}"#);
    let scan = machine.scan(&[]);
    let files: Vec<_> =
        scan.findings("ignored-config").iter().map(|finding| &finding["location"]["file"]).collect();
    assert_eq!(files, [".mcp.json"]);
}
