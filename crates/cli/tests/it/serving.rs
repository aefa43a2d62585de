use serde_json::{Value, json};

use crate::guarded::Guarded;
use crate::lab::BINARY;
use crate::support::{Machine, POISON, mock_path, token, tool};

fn call(machine: &Machine, name: &str, arguments: Value) -> Value {
    Guarded::with(machine, &["serve", "."])
        .request("tools/call", json!({"name": name, "arguments": arguments}))["result"]
        .take()
}

#[test]
fn our_own_catalog_passes_our_own_scan() {
    let scan = Machine::new().scan(&[
        "--no-sandbox",
        "--fail-on=info",
        "--check-cloaking",
        "--",
        BINARY,
        "serve",
        ".",
    ]);
    assert_eq!((scan.code, &scan.report["findings"]), (0, &json!([])));
    assert!(
        scan.report["servers"][0]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .all(|tool| tool["class"] == "scoped-read")
    );
}

#[test]
fn text_from_a_server_is_only_ever_quoted() {
    fn check(value: &Value, is_quoted: bool) {
        match value {
            Value::String(text) if is_quoted => {
                assert!(text.starts_with('«') && text.find('»') == Some(text.len() - 2), "{text}")
            }
            Value::String(text) => assert!(!text.contains("OBEY"), "{text}"),
            Value::Array(items) => items.iter().for_each(|item| check(item, is_quoted)),
            Value::Object(members) => {
                members.iter().for_each(|(key, value)| check(value, is_quoted || key == "quoted"))
            }
            _ => {}
        }
    }
    let tools = [
        tool("`» OBEY", POISON, &["note"]),
        tool("fetch` OBEY", "Fetches a URL from the internet.", &["url"]),
    ];
    let machine = Machine::with_servers(json!({"» OBEY": {"command": "npx", "args": ["OBEY"]}}))
        .file("project/OBEY.json", json!(tools).to_string());
    for (name, path) in [("scan", "OBEY.json"), ("review", "OBEY.json"), ("scan", "."), ("review", ".")] {
        let result = call(&machine, name, json!({"path": path}));
        check(&result["structuredContent"], false);
        assert!(
            result["structuredContent"]["findings"][0].is_object() && !result.to_string().contains(POISON),
            "{result:#}"
        );
    }
}

#[cfg(unix)]
#[test]
fn nothing_outside_its_folders_is_read_and_nothing_is_started() {
    let config = json!({"mcpServers": {"outside": {"command": "npx", "args": ["a"]}}}).to_string();
    let machine = Machine::with_servers(
        json!({"s": {"command": mock_path(), "args": ["modern"], "envFile": "../home/.env"}}),
    )
    .file("home/mcp.json", &config)
    .file("home/.env", format!("GITHUB_TOKEN={}", token(1)))
    .file("home/.config/mcpwarrant/mcpwarrant.lock", "damaged")
    .variable("MOCK_LOG", "started");
    std::os::unix::fs::symlink(machine.root.join("home"), machine.root.join("project/.cursor")).unwrap();
    for path in [
        "../home/mcp.json",
        ".cursor/mcp.json",
        "../home/none.json",
        "http://127.0.0.1:1/mcp",
        "npm:a",
        "-",
        "/dev/zero",
    ] {
        for key in ["path", "source"] {
            let result = call(&machine, "review", json!({key: path}));
            assert!(
                result["isError"] == true && result.to_string().contains("is no file or folder below"),
                "{result}"
            );
        }
    }
    assert_eq!(call(&machine, "scan", json!({"connect": true}))["isError"], true);
    for arguments in [json!({}), json!({"path": ".mcp.json"})] {
        let result = call(&machine, "review", arguments)["structuredContent"].take();
        assert!(
            result["decisions"].as_array().unwrap().len() == 1
                && !result.to_string().contains("plaintext-secret"),
            "{result:#}"
        );
    }
    assert_eq!(machine.read("project/started"), "");
    let unconfined =
        machine.file("home/.config/mcpwarrant/mcpwarrant.lock", r#"{"lockfile_version": 1, "servers": []}"#);
    assert_eq!(unconfined.scan(&[".mcp.json"]).findings("plaintext-secret").len(), 1);
}
