//! `scan --fix`.

use serde_json::json;

use crate::support::{Machine, entry, random, token};

const VAULT: &str = "home/.config/mcpwarrant/secrets.env";

/// Fixes `path`, checks that a second pass changes nothing, and returns the file.
fn fixed(machine: &Machine, path: &str) -> String {
    let first = machine.run(&["scan", "--fix"]);
    assert!(!first.stdout.contains(&token(1)) && first.stderr.is_empty(), "{}{}", first.stdout, first.stderr);
    let (text, vault) = (machine.read(path), machine.read(VAULT));
    assert!(machine.run(&["scan", "--fix"]).stdout.starts_with("There is nothing to change"), "{text}");
    assert_eq!((&text, &vault), (&machine.read(path), &machine.read(VAULT)));
    text
}

fn with_caches(machine: Machine) -> Machine {
    let npm = |machine: Machine, (folder, version): (&str, &str)| {
        machine.file(
            &format!("home/.npm/_npx/{folder}/node_modules/@acme/a/package.json"),
            json!({"version": version}).to_string(),
        )
    };
    [("x", "1.9.0"), ("y", "1.10.0"), ("z", "2.0.1")]
        .into_iter()
        .fold(machine, npm)
        .file("home/.cache/uv/archive-v0/x/my_tool-0.9.dist-info/METADATA", "")
        .file("home/.cache/uv/archive-v0/y/lib/python3.12/site-packages/my_tool-1.4.dist-info/METADATA", "")
}

#[test]
fn a_floating_package_gets_the_cached_release_that_its_range_allows() {
    for (line, spec) in [
        ("npx -y @acme/a", "\"@acme/a@2.0.1\""),
        ("npx -y @acme/a@latest", "\"@acme/a@2.0.1\""),
        ("npx @acme/a@^1.2", "\"@acme/a@1.10.0\""),
        ("npx --package=@acme/a@1.9 a", "\"--package=@acme/a@1.9.0\""),
        ("npx @acme/a@next", "\"@acme/a@next\""),
        ("uvx my-tool", "\"my-tool==1.4\""),
        ("uvx my-tool@latest", "\"my-tool@1.4\""),
        ("uvx --from my-tool[all]<1 tool", "\"my-tool[all]==0.9\""),
        ("npx unknown", "\"unknown\""),
    ] {
        let text = fixed(&with_caches(Machine::with_servers(json!({"a": entry(line)}))), "project/.mcp.json");
        assert!(text.contains(spec), "{line}: {text}");
    }
    let shell = with_caches(Machine::with_servers(
        json!({"a": {"command": "sh", "args": ["-c", "cd \"x\" && npx @acme/a b"]}}),
    ));
    assert!(fixed(&shell, "project/.mcp.json").contains(r#"cd \"x\" && npx @acme/a@2.0.1 b"#));
}

#[test]
fn the_lockfile_comes_before_the_cache_and_the_fix_is_no_drift() {
    let locked = |resolved: &str| {
        let packages =
            json!([{"ecosystem": "npm", "name": "@acme/a", "spec": "@acme/a", "resolved": resolved}]);
        let pin = json!({"name": "a", "file": ".mcp.json", "launch": {"command": ["npx", "@acme/a"], "packages": packages}});
        let machine = with_caches(Machine::with_servers(json!({"a": entry("npx @acme/a")})));
        machine.file("project/mcpwarrant.lock", json!({"lockfile_version": 1, "servers": [pin]}).to_string())
    };
    let machine = locked("1.2.3");
    assert!(fixed(&machine, "project/.mcp.json").contains("@acme/a@1.2.3"));
    assert_eq!(machine.scan(&[]).flagged("launch-drift"), [""; 0]);
    assert_eq!(
        machine.replacing("project/.mcp.json", "1.2.3", "1.2.4").scan(&[]).flagged("launch-drift"),
        ["a high"]
    );
    let upgraded = locked("1.2.3").replacing("project/.mcp.json", "@acme/a", "@acme/a@^2");
    assert!(fixed(&upgraded, "project/.mcp.json").contains("@acme/a@2.0.1"));
    assert!(fixed(&locked("1.2.3; id"), "project/.mcp.json").contains("@acme/a@2.0.1"));
}

#[test]
fn a_secret_becomes_a_reference_in_its_clients_dialect_and_nothing_else_changes() {
    let json = |section: &str| {
        format!(
            "{{\r\n\t// Ours\r\n\t\"{section}\": {{\"a\": {{\"command\": \"a\", \"env\": {{\"API_KEY\":  \"SECRET\"}},}}}}\r\n}}"
        )
    };
    let yaml =
        |env: &str| format!("# Ours\nmcpServers:\n  - name: a # one\n    command: a\n    env: {env}\n");
    for (path, text, reference) in [
        ("project/.mcp.json", json("mcpServers"), "${API_KEY}"),
        ("project/.vscode/mcp.json", json("servers"), "${env:API_KEY}"),
        ("project/opencode.json", json("mcp"), "{env:API_KEY}"),
        ("home/.continue/config.yaml", yaml("\n      API_KEY: SECRET"), "${{ secrets.API_KEY }}"),
        ("home/.continue/config.yaml", yaml("{API_KEY: SECRET}"), "\"${{ secrets.API_KEY }}\""),
    ] {
        let machine = Machine::new().file(path, text.replace("SECRET", &token(1)));
        assert_eq!(fixed(&machine, path), text.replace("SECRET", reference));
        assert!(machine.read(VAULT).contains(&format!("export API_KEY='{}'", token(1))));
        assert_eq!(machine.scan(&[]).flagged("plaintext-secret"), [""; 0]);
    }
}

#[test]
fn codex_names_a_variable_in_a_key_of_its_own() {
    let (path, secret) = ("home/.codex/config.toml", token(1));
    let text = format!(
        "# Ours\n[mcp_servers.a]\ncommand = 'a'\n\n[mcp_servers.a.env]\n# From Ada\nAPI_KEY = '{secret}' # old\nLEVEL = 'debug'\n\n\
         [mcp_servers.b]\nurl = 'https://b.test'\nhttp_headers = {{ Authorization = 'Bearer {secret}' }}\n"
    );
    insta::assert_snapshot!(fixed(&Machine::new().file(path, text), path));
}

#[test]
fn a_client_with_no_dialect_gets_advice() {
    let path = "home/.config/Claude/claude_desktop_config.json";
    let text = json!({"mcpServers": {"a": {"command": "a", "env": {"API_KEY": token(1)}}}}).to_string();
    let machine = Machine::new().file(path, &text);
    let run = machine.run(&["scan", "--fix"]);
    assert!(
        run.code == 1
            && run.stdout.contains("left in place: Claude Desktop is not known to expand variables"),
        "{}",
        run.stdout
    );
    assert_eq!((machine.read(path), machine.read(VAULT)), (text, String::new()));
}

#[test]
fn each_secret_gets_a_name_that_means_nothing_else() {
    let password = format!("{}'x", random(3, 12));
    let machine = Machine::with_servers(json!({
        "a": {"command": "a", "env": {"API_KEY": token(1)}},
        "b": {"command": "b", "env": {"API_KEY": token(2), "LD_PRELOAD": token(4), "DB_PASSWORD": password, "OPENAI_API_KEY": token(6), "PAY_SECRET": format!("${{PAY_SECRET:-{}}}", token(7))}},
        "c": {"type": "http", "url": "https://c.test", "headers": {"Authorization": format!("Bearer {}", token(5))}},
    }))
    .variable("API_KEY", "the user's own");
    let text = fixed(&machine, "project/.mcp.json");
    for (reference, name, value) in [
        ("\"${API_KEY_2}\"", "API_KEY_2", token(1)),
        ("\"${API_KEY_3}\"", "API_KEY_3", token(2)),
        ("\"LD_PRELOAD\": \"${B_TOKEN}\"", "B_TOKEN", token(4)),
        ("\"${DB_PASSWORD}\"", "DB_PASSWORD", password.replace('\'', r"'\''")),
        ("\"${MCP_OPENAI_API_KEY}\"", "MCP_OPENAI_API_KEY", token(6)),
        ("\"${PAY_SECRET}\"", "PAY_SECRET", token(7)),
        ("\"Bearer ${C_TOKEN}\"", "C_TOKEN", token(5)),
    ] {
        assert!(
            text.contains(reference) && machine.read(VAULT).contains(&format!("{name}='{value}'")),
            "{name}: {text}"
        );
    }
}

fn leaky() -> Machine {
    Machine::with_servers(json!({"a": {"command": "a", "env": {"API_KEY": token(1)}}}))
}

#[test]
fn nothing_changes_in_a_dry_run_or_if_the_secret_cannot_be_kept() {
    let (machine, before) = (leaky(), leaky().read("project/.mcp.json"));
    let shown = machine.run(&["scan", "--fix", "--dry-run"]).stdout;
    assert!(
        shown.starts_with("--> .mcp.json:6\n- \"API_KEY\": \"[masked]\"\n+ \"API_KEY\": \"${API_KEY}\"\n"),
        "{shown}"
    );
    assert_eq!((machine.read("project/.mcp.json"), machine.read(VAULT)), (before.clone(), String::new()));
    let blocked = machine.file("home/.config/mcpwarrant", "a file in the folder's place");
    assert_eq!((blocked.run(&["scan", "--fix"]).code, blocked.read("project/.mcp.json")), (2, before));
}

#[test]
fn the_encoding_stays() {
    let text = format!("\u{FEFF}{}", leaky().read("project/.mcp.json").replace("\"a\":", "\"é\":"));
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.chars().skip(1).map(|c| c as u8).collect(),
    ];
    for encode in encodings {
        let machine = Machine::new().file("project/.mcp.json", encode(&text));
        assert_eq!(machine.scan(&["--fix"]).report["fixed"], json!([".mcp.json"]));
        assert_eq!(
            std::fs::read(machine.root.join("project/.mcp.json")).unwrap(),
            encode(&text.replace(&token(1), "${API_KEY}"))
        );
    }
}

#[cfg(unix)]
#[test]
fn the_mode_and_a_link_stay_and_the_secrets_are_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let machine = Machine::new().file("project/real.json", leaky().read("project/.mcp.json"));
    let [real, link, vault] =
        ["project/real.json", "project/.mcp.json", VAULT].map(|path| machine.root.join(path));
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real.json", &link).unwrap();
    assert!(fixed(&machine, "project/real.json").contains("${API_KEY}") && link.is_symlink());
    assert_eq!(
        [real, vault].map(|path| path.metadata().unwrap().permissions().mode() & 0o777),
        [0o640, 0o600]
    );
}
