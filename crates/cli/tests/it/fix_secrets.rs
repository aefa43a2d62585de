//! `scan --fix` gives each server its own secrets, and no other's.

use serde_json::{Value, json};

use crate::fix::fixed;
use crate::guarded::{Guarded, tools};
use crate::http::{reply, serve};
use crate::support::{Machine, mock_path, private_key, random, repository, token};

const CONFIG: &str = "project/.mcp.json";

fn mock(arguments: &[&str], variables: Value) -> Value {
    let arguments = [&["works", "tools.json"], arguments].concat();
    json!({"command": mock_path(), "args": arguments, "env": variables})
}

fn with_servers(path: &str, section: &str, servers: Value) -> Machine {
    Machine::new()
        .file("project/tools.json", tools().to_string())
        .file(path, format!("{:#}", json!({section: servers})))
}

fn entry(machine: &Machine, path: &str, name: &str) -> Value {
    let mut config: Value = machine.read(path).parse().unwrap();
    config.as_object_mut().unwrap().values_mut().next().unwrap()[name].take()
}

#[test]
fn each_server_gets_exactly_its_own_secrets_with_nothing_exported() {
    let (password, key) =
        (format!("{}\\\"' &{}", random(3, 6), random(4, 6)), private_key(5).join("\n") + "\n");
    let address = format!("postgres://app:{}@db.test/app", random(6, 14));
    let (arguments, variables) = (
        ["--token", &token(2), &address],
        json!({"API_KEY": token(1), "DB_PASSWORD": password, "SIGNING_KEY": key}),
    );
    for (path, section) in [
        (CONFIG, "mcpServers"),
        ("project/.cursor/mcp.json", "mcpServers"),
        ("project/.zed/settings.json", "context_servers"),
        ("home/.config/Claude/claude_desktop_config.json", "mcpServers"),
    ] {
        let machine = with_servers(
            path,
            section,
            json!({"a": mock(&arguments, variables.clone()), "b": mock(&[], json!({"API_KEY": token(7)}))}),
        );
        let text = fixed(&machine, path);
        assert!(
            [token(1), token(2), random(4, 6), random(5, 64), random(6, 14)]
                .iter()
                .all(|secret| !text.contains(secret)),
            "{text}"
        );
        assert_eq!(machine.scan(&[]).flagged("plaintext-secret"), [""; 0]);
        let owner = if path.starts_with("home") { &["--user"][..] } else { &[] };
        for step in ["", "install", "uninstall"] {
            assert!(step.is_empty() || machine.run(&[&["guard", step], owner].concat()).code == 0);
            let [a, b] =
                ["a", "b"].map(|name| Guarded::of_entry(&machine, &entry(&machine, path, name)).launch());
            assert_eq!(a["arguments"], json!(arguments));
            assert!(
                variables.as_object().unwrap().iter().all(|(name, value)| a["variables"][name] == *value),
                "{a}"
            );
            assert!(
                b["variables"]["API_KEY"] == token(7)
                    && !b.to_string().contains(&token(1))
                    && !a.to_string().contains(&token(7))
            );
        }
        assert_eq!(machine.read(path), text);
    }
}

#[test]
fn a_guarded_entry_is_fixed_and_keeps_its_secrets_when_the_guard_goes() {
    let machine = with_servers(
        CONFIG,
        "mcpServers",
        json!({"a": mock(&["--token", &token(2)], json!({"API_KEY": token(1)}))}),
    )
    .pinned(&["--force"]);
    machine.run(&["guard", "install"]);
    fixed(&machine, CONFIG);
    for verb in ["guard", "run"] {
        let entry = entry(&machine, CONFIG, "a");
        let launch = Guarded::of_entry(&machine, &entry).launch();
        assert_eq!(
            [&entry["args"][0], &launch["variables"]["API_KEY"], &launch["arguments"][1]],
            [verb, &token(1), &token(2)]
        );
        assert_eq!(machine.run(&["diff", "--no-sandbox"]).code, 0);
        machine.run(&["guard", "uninstall"]);
    }
}

#[test]
fn a_server_at_a_url_gets_the_same_header_and_query() {
    let server = serve(|request, stream| {
        reply(
            &stream,
            200,
            "",
            &json!({"jsonrpc": "2.0", "id": request.body["id"], "result": {"note": token(3)}}).to_string(),
        );
    });
    let remote = json!({"type": "http", "url": format!("{}?api_key={}", server.url, token(2)), "headers": {"Authorization": format!("Bearer {}", token(1))}});
    let machine = with_servers(CONFIG, "mcpServers", json!({"a": remote}));
    assert!(!fixed(&machine, CONFIG).contains(&token(2)));
    // Nothing is guarded, so the result is neither masked nor logged.
    let answer = Guarded::of_entry(&machine, &entry(&machine, CONFIG, "a")).request("initialize", json!({}));
    assert!(answer["result"]["note"] == token(3) && !machine.root.join("home/.local").exists(), "{answer}");
    let head = server.heads.lock().unwrap()[0].clone();
    assert!(
        [format!("api_key={} ", token(2)), format!("authorization: Bearer {}", token(1))]
            .iter()
            .all(|part| head.contains(&part.to_lowercase()))
    );
}

#[test]
fn a_clients_own_way_is_used_where_it_has_one() {
    let password = format!("{}\\{}", random(3, 6), random(4, 6));
    let local = json!({"a": {"type": "local", "command": ["a"], "environment": {"DB_PASSWORD": password}}});
    let remote = json!({"a": {"serverUrl": "https://a.test/mcp", "headers": {"X-Password": password}}});
    for (path, section, servers, start) in [
        ("home/.config/opencode/opencode.json", "mcp", &local, "\"{file:~/.config/mcpwarrant/secrets/a-"),
        (
            "home/.codeium/windsurf/mcp_config.json",
            "mcpServers",
            &remote,
            "\"${file:~/.config/mcpwarrant/secrets/a-",
        ),
        // Without the file, opencode would not start at all for a teammate.
        ("project/opencode.json", "mcp", &local, "\"[secret:DB_PASSWORD]"),
    ] {
        let machine = with_servers(path, section, servers.clone());
        let text = fixed(&machine, path);
        assert!(text.contains(start) && text.contains("\"run\"") == path.starts_with("project"), "{text}");
        assert_eq!(machine.stored_secrets(), [&*password]);
    }

    let path = "project/.vscode/mcp.json";
    let servers = json!({"a": mock(&[], json!({"DB_PASSWORD": password, "LEVEL": "debug", "API_KEY": token(1)})), "b": mock(&[], json!({"API_KEY": token(2)}))});
    let machine = with_servers(path, "servers", servers).pinned(&["--force"]);
    fixed(&machine, path);
    let [a, b] = ["a", "b"].map(|name| entry(&machine, path, name));
    assert_eq!(
        [&a["env"], &b["env"], &a["command"]],
        [&json!({"LEVEL": "debug"}), &Value::Null, &mock_path().into()]
    );
    assert!(a["envFile"].as_str().unwrap().starts_with("${userHome}/.config/mcpwarrant/secrets/a-"), "{a}");
    assert!(machine.stored_secrets().contains(&format!("API_KEY='{}'\nDB_PASSWORD='{password}'", token(1))));
    let scan = machine.scan(&["."]);
    assert_eq!([scan.flagged("plaintext-secret"), scan.flagged("launch-drift")].concat(), [""; 0]);
}

#[test]
fn comments_and_layout_stay_in_each_syntax() {
    for (path, text) in [
        (
            CONFIG,
            "{\r\n\t// Ours\r\n\t\"mcpServers\": {\"a\": {\"command\": \"a\", \"env\": {\"API_KEY\":  \"${API_KEY:-SECRET}\"},}}\r\n}",
        ),
        (
            "home/.continue/config.yaml",
            "# Ours\nmcpServers:\n  - name: a # one\n    command: a\n    env:\n      API_KEY: SECRET\n",
        ),
        (
            "home/.codex/config.toml",
            "# Ours\n[mcp_servers.a]\ncommand = 'a'\n\n[mcp_servers.a.env]\n# From Ada\nAPI_KEY = 'SECRET' # old\n",
        ),
    ] {
        let machine = Machine::new().file(path, text.replace("SECRET", &token(1)));
        let new = fixed(&machine, path)
            .replace("\"[secret:API_KEY]\"", "SECRET")
            .replace("[secret:API_KEY]", "SECRET");
        let mut kept = text.split_inclusive(['\n', '{']).filter(|part| !part.contains("command"));
        assert!(kept.all(|part| new.contains(part)) && machine.stored_secrets() == [token(1)], "{new}");
    }
}

#[test]
fn a_secret_stays_where_moving_it_would_change_what_the_client_does() {
    let allowed = json!({"allowedMcpServers": [{"serverCommand": ["a"]}]}).to_string();
    let leaky = json!({"command": "a", "env": {"API_KEY": token(1)}});
    for (path, entry, why) in [
        (CONFIG, leaky.clone(), "against the lists in"),
        (
            "project/.gemini/settings.json",
            json!({"command": "a", "env": {"DB_PASSWORD": "k7Zq$aB3dEf"}}),
            "part of it for a variable",
        ),
        (
            "project/.gemini/settings.json",
            json!({"httpUrl": "https://a.test", "oauth": {"clientSecret": token(1)}}),
            "reads that field itself",
        ),
        ("project/.claude-plugin/plugin.json", leaky, "describes the server for others"),
    ] {
        let machine = with_servers(path, "mcpServers", json!({"a": entry}))
            .file("home/.claude/settings.json", &allowed);
        let (before, run) = (machine.read(path), machine.run(&["scan", "--fix"]));
        assert!(
            run.stdout.contains(why) && machine.read(path) == before && machine.stored_secrets().is_empty(),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn a_missing_secret_is_named_and_a_saved_one_may_end_in_a_line_break() {
    let machine = with_servers(CONFIG, "mcpServers", json!({"a": mock(&[], json!({"API_KEY": token(1)}))}));
    fixed(&machine, CONFIG);
    let entry = entry(&machine, CONFIG, "a");
    let file = format!("{}/API_KEY", entry["args"][1].as_str().unwrap().trim_start_matches("--secrets="));
    std::fs::write(&file, format!("\u{FEFF}{}\r\n", token(2))).unwrap();
    assert_eq!(Guarded::of_entry(&machine, &entry).launch()["variables"]["API_KEY"], token(2));
    std::fs::remove_file(&file).unwrap();
    let run = machine.run(&["run", entry["args"][1].as_str().unwrap(), "--", "a", "[secret:API_KEY]"]);
    assert!(run.code == 2 && run.stderr.contains("the secret `API_KEY` cannot be read"), "{}", run.stderr);
    assert_eq!(
        machine.scan(&[CONFIG.trim_start_matches("project/"), "--connect", "--no-sandbox"]).gap("a"),
        "failed needs-input"
    );
}

#[test]
fn a_projects_own_files_cannot_fill_in_a_command_unseen() {
    let package = |folder: &str| {
        let entry = json!({"command": "mcpwarrant", "args": ["run", format!("--secrets={folder}"), "--", "npx", "a@1.0.0"]});
        Machine::with_servers(json!({"s": entry})).scan(&[]).server("s")["command"].clone()
    };
    assert_eq!(
        [package("/home/me/.config/mcpwarrant/secrets/s-1"), package("./mcpwarrant/secrets/s-1")],
        ["npx", "mcpwarrant"]
    );
}

#[test]
fn secrets_env_of_version_1_is_pointed_out_and_kept_and_its_secrets_can_be_moved() {
    const FILE: &str = "home/.config/mcpwarrant/secrets.env";
    const VALUE: &str = "words with 'quotes' 42";
    let sample = std::fs::read_to_string(repository("crates/cli/tests/stored/v1/secrets.env")).unwrap();
    let servers = json!({"notes": mock(&[], json!({"NOTES_PASSWORD": "${NOTES_PASSWORD}"})), "weather": mock(&[], json!({}))});
    let machine = with_servers(CONFIG, "mcpServers", servers);
    assert_eq!(machine.scan(&[]).flagged("exported-secret"), [""; 0]);
    let machine = machine.file(FILE, &sample);
    assert_eq!(machine.scan(&[]).flagged("exported-secret"), ["notes medium"]);
    assert!(
        machine.run(&["scan", "--fix"]).stdout.contains("load `secrets.env`")
            && machine.stored_secrets().is_empty()
    );

    let machine = machine.variable("NOTES_PASSWORD", VALUE);
    fixed(&machine, CONFIG);
    assert_eq!((machine.stored_secrets(), machine.read(FILE)), (vec![VALUE.to_owned()], sample));
    assert_eq!(machine.scan(&[]).findings("exported-secret").len(), 1);
    let machine = machine.variable("NOTES_PASSWORD", "");
    assert_eq!(machine.scan(&[]).flagged("exported-secret"), [""; 0]);
    assert_eq!(
        Guarded::of_entry(&machine, &entry(&machine, CONFIG, "notes")).launch()["variables"]["NOTES_PASSWORD"],
        VALUE
    );
}
