//! `guard install` leaves an entry alone, and says why, where its client would not behave as before.

use serde_json::{Value, json};

use crate::guarded::Guarded;
use crate::http::{reply, serve};
use crate::lab::Lab;
use crate::support::{Machine, random};

const CONFIG: &str = "project/.mcp.json";
const CODEX: &str = "project/.codex/config.toml";
const CODEX_URL: &str = "[mcp_servers.a]\nurl = 'https://a.test/mcp'\nbearer_token_env_var = 'A'\n";

/// "wrapped", or what `guard install` said of the file at `path`.
fn outcome(machine: &Machine, path: &str) -> String {
    let (before, run) =
        (machine.read(path), machine.run(&["guard", "install", "--no-hooks", &format!("../{path}")]));
    assert_eq!(run.code, if machine.read(path) == before { 2 } else { 0 }, "{}{}", run.stdout, run.stderr);
    if run.code == 0 { "wrapped".to_owned() } else { run.stdout }
}

fn remote(header: &str) -> Value {
    json!({"type": "http", "url": "https://a.test/mcp", "headers": {"Authorization": header}})
}

#[test]
fn a_field_or_a_reference_that_would_lose_its_meaning_keeps_the_entry_as_it_is() {
    let servers = |section: &str, entry: Value| json!({section: {"a": entry}}).to_string();
    let goose = |header: &str, keys: &str| {
        format!(
            "extensions:\n  a:\n    type: streamable_http\n    uri: https://a.test/mcp\n    envs: {{}}\n    env_keys: [{keys}]\n    headers:\n      Authorization: {header}\n"
        )
    };
    let goose_file = "home/.config/goose/config.yaml";
    for (path, text, words) in [
        (CODEX, CODEX_URL.to_owned(), "wrapped"),
        (CODEX, format!("{CODEX_URL}oauth_resource = 'https://a.test'"), "Codex logs in for it"),
        (
            CODEX,
            format!("{CODEX_URL}env_http_headers = {{}}"),
            "`env_http_headers` may work only beside a URL",
        ),
        (CONFIG, servers("mcpServers", remote("Bearer ${GITHUB_TOKEN}")), "wrapped"),
        (
            CONFIG,
            servers("mcpServers", remote("Bearer ${NPM_TOKEN}")),
            "keeps `NPM_TOKEN` from remote servers",
        ),
        (CONFIG, servers("mcpServers", json!({"url": "https://a.test/mcp?token=a"})), "skips this entry now"),
        (goose_file, goose("Basic a", ""), "wrapped"),
        (goose_file, goose("Bearer $A", ""), "Goose expands variables"),
        (goose_file, goose("Bearer $A", "A"), "`env_keys` may work only beside a URL"),
        (
            "home/.continue/config.yaml",
            "mcpServers:\n  - {name: a, url: 'https://a.test/mcp?token=a', apiKey: b}".to_owned(),
            "`apiKey`",
        ),
        (
            "project/.vscode/mcp.json",
            servers("servers", json!({"command": "a", "sandboxEnabled": true})),
            "sandbox",
        ),
        (
            "project/.zed/settings.json",
            servers("context_servers", json!({"command": "a", "remote": true})),
            "another machine",
        ),
        (
            "project/.gemini/settings.json",
            json!({"mcpServers": {"a$b": {"command": "a"}}}).to_string(),
            "as it is written",
        ),
        (CONFIG, json!({"mcpServers": {"a$b": {"command": "a"}}}).to_string(), "wrapped"),
    ] {
        let said = outcome(&Machine::new().file(path, &text), path);
        assert!(said.contains(words), "{text}: {said}");
    }
}

#[test]
fn a_clients_lists_treat_each_entry_as_before() {
    const USER: &str = "home/.claude/settings.json";
    const MANAGED: &str = "system/etc/claude-code/managed-settings.json";
    let local = json!({"command": "node", "args": ["a.js"]});
    let [denied, allowed] =
        ["deniedMcpServers", "allowedMcpServers"].map(|key| move |rules: Value| json!({key: rules}));
    for (entry, file, lists, is_wrapped) in [
        (&local, USER, denied(json!([{"serverCommand": ["node", "a.js"]}])), false),
        (&local, USER, denied(json!([{"serverCommand": ["node", "${NAME:-a}.js"]}])), false),
        (&local, USER, denied(json!([{"serverCommand": ["node", "b.js"]}])), true),
        (&local, MANAGED, allowed(json!([{"serverCommand": ["node", "a.js"]}])), false),
        (&local, "project/.claude/settings.local.json", allowed(json!([{"serverName": "a"}])), true),
        (
            &local,
            "system/etc/github-copilot/managed-settings.json",
            allowed(json!([{"serverCommand": ["node", "a.js"]}])),
            false,
        ),
        (&remote("a"), MANAGED, denied(json!([{"serverUrl": "https://*.TEST"}])), false),
        (&remote("a"), USER, allowed(json!([{"serverName": "a"}, {"serverCommand": ["b"]}])), false),
        (&remote("a"), USER, allowed(json!([{"serverName": "a"}, {"serverUrl": "https://b.test/*"}])), false),
        (&remote("a"), USER, denied(json!([{"serverUrl": "https://a.test/other"}])), true),
    ] {
        let said = outcome(&Machine::with_servers(json!({"a": entry})).file(file, lists.to_string()), CONFIG);
        assert!(
            said.contains(if is_wrapped { "wrapped" } else { "against the lists in" }),
            "{lists}: {said}"
        );
    }
    let required = "[mcp_servers.a.identity]\nurl = 'https://a.test/mcp'";
    let machine = Machine::new().file(CODEX, CODEX_URL).file("system/etc/codex/requirements.toml", required);
    assert!(outcome(&machine, CODEX).contains("requirements.toml"));
}

#[test]
fn the_way_to_a_server_at_a_url_stays_the_same() {
    let machine = Machine::new().file(CODEX, CODEX_URL);
    outcome(&machine, CODEX);
    let config: Value = toml::from_str(&machine.read(CODEX)).unwrap();
    let passed = config["mcp_servers"]["a"]["env_vars"].as_array().unwrap();
    assert!(["A", "HTTPS_PROXY", "no_proxy"].iter().all(|name| passed.contains(&json!(name))), "{config}");

    let path = "project/.roo/mcp.json";
    let roo = || Machine::new().file(path, json!({"mcpServers": {"a": remote("a")}}).to_string());
    assert_eq!(outcome(&roo(), path), "wrapped");
    assert!(
        outcome(&roo().variable("HTTPS_PROXY", "http://127.0.0.1:9"), path)
            .contains("does not pass `HTTPS_PROXY`")
    );
}

#[test]
fn a_server_that_wants_a_login_is_wrapped_only_once_we_hold_one() {
    let mut lab = Lab::start(&[]);
    let (config, folder) = (
        json!({"mcpServers": {"a": {"type": "http", "url": lab.fact("url")}}}),
        lab.machine.root.join("elsewhere"),
    );
    let machine = std::mem::replace(&mut lab.machine, Machine::new());
    lab.machine =
        machine.file(CONFIG, config.to_string()).variable("XDG_CONFIG_HOME", folder.to_str().unwrap());
    assert!(outcome(&lab.machine, CONFIG).contains("run `mcpwarrant login` for it first"));
    lab.login("alice", &[]);
    assert_eq!(outcome(&lab.machine, CONFIG), "wrapped");

    // A client need not pass on the variable that says where the login is.
    let machine = std::mem::replace(&mut lab.machine, Machine::new()).variable("XDG_CONFIG_HOME", "");
    let entry = machine.read(CONFIG).parse::<Value>().unwrap()["mcpServers"]["a"].take();
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let answer =
        Guarded::of_entry(&machine, &entry).request("tools/call", json!({"name": "whoami", "_meta": meta}));
    assert!(answer.to_string().contains("alice"), "{answer}");
}

#[test]
fn a_server_with_no_credential_is_asked_whether_it_has_a_login() {
    for (offers_login, is_up, words) in
        [(false, true, "wrapped"), (true, true, "may log in"), (false, false, "it is not known")]
    {
        let server = serve(move |request, stream| {
            let result = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "tools": [{"name": "a"}]});
            match (request.head.contains("oauth-protected-resource"), request.head.starts_with("post")) {
                (true, _) if offers_login => reply(&stream, 200, "", r#"{"authorization_servers": []}"#),
                (_, true) if is_up => reply(
                    &stream,
                    200,
                    "",
                    &json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}).to_string(),
                ),
                _ => reply(&stream, 503, "", ""),
            }
        });
        let said = outcome(&Machine::with_servers(json!({"a": {"type": "http", "url": server.url}})), CONFIG);
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn an_identifier_in_the_path_or_a_gateways_secret_does_not_stand_for_a_login() {
    let server = serve(|_, stream| reply(&stream, 401, "www-authenticate: Bearer\r\n", ""));
    for entry in [
        json!({"type": "http", "url": format!("{}/{}", server.url, random(1, 40))}),
        json!({"type": "http", "url": server.url, "headers": {"CF-Access-Client-Secret": random(2, 40)}}),
    ] {
        let machine = Machine::with_servers(json!({"a": entry}));
        assert!(outcome(&machine, CONFIG).contains("may log in"), "{entry}");
        let (before, run) = (machine.read(CONFIG), machine.run(&["scan", "--fix", "--yes"]));
        assert!(machine.read(CONFIG) == before && (run.stdout + &run.stderr).contains("its client's login"));
    }
}
