//! `scan --fix` on floating packages, and on files of any kind.

use serde_json::json;

use crate::support::{Machine, entry, token};

/// Fixes `path`, checks that a second pass changes nothing, and returns the file.
pub fn fixed(machine: &Machine, path: &str) -> String {
    let first = machine.run(&["scan", "--fix"]);
    assert!(!first.stdout.contains(&token(1)) && first.stderr.is_empty(), "{}{}", first.stdout, first.stderr);
    let (text, vault) = (machine.read(path), machine.stored_secrets());
    assert!(machine.run(&["scan", "--fix"]).stdout.starts_with("There is nothing to change"), "{text}");
    assert_eq!((&text, &vault), (&machine.read(path), &machine.stored_secrets()));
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

fn leaky() -> Machine {
    Machine::with_servers(json!({"a": {"command": "a", "env": {"API_KEY": token(1)}}}))
}

#[test]
fn nothing_changes_in_a_dry_run_or_if_the_secret_cannot_be_kept() {
    let (machine, before) = (leaky(), leaky().read("project/.mcp.json"));
    let shown = machine.run(&["scan", "--fix", "--dry-run"]).stdout;
    assert!(shown.contains("- \"API_KEY\": \"[masked]\"\n+ \"API_KEY\": \"[secret:API_KEY]\"\n"), "{shown}");
    assert_eq!((machine.read("project/.mcp.json"), machine.stored_secrets()), (before.clone(), Vec::new()));
    let blocked = machine.file("home/.config/mcpwarrant", "a file in the folder's place");
    assert_eq!((blocked.run(&["scan", "--fix"]).code, blocked.read("project/.mcp.json")), (2, before));
}

#[test]
fn the_encoding_stays() {
    let text = "\u{FEFF}{\"mcpServers\": {\"é\": {\"command\": \"npx\", \"args\": [\"@acme/a\"]}}}";
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let machine = with_caches(Machine::new().file("project/.mcp.json", encode(text)));
        assert_eq!(machine.scan(&["--fix"]).report["fixed"], json!([".mcp.json"]));
        assert_eq!(
            std::fs::read(machine.root.join("project/.mcp.json")).unwrap(),
            encode(&text.replace("@acme/a", "@acme/a@2.0.1"))
        );
    }
}

#[test]
fn a_file_with_a_stray_byte_is_not_edited() {
    let bytes = b"{\"mcpServers\": {\"\xE9\": {\"command\": \"npx\", \"args\": [\"@acme/a\"]}}}";
    let machine = with_caches(Machine::new().file("project/.mcp.json", bytes));
    machine.scan(&["--fix"]);
    assert_eq!(std::fs::read(machine.root.join("project/.mcp.json")).unwrap(), bytes);
}

#[cfg(unix)]
#[test]
fn the_mode_and_a_link_stay_and_the_secrets_are_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let machine = Machine::new().file("project/real.json", leaky().read("project/.mcp.json"));
    let [real, link] = ["project/real.json", "project/.mcp.json"].map(|path| machine.root.join(path));
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real.json", &link).unwrap();
    assert!(fixed(&machine, "project/real.json").contains("[secret:API_KEY]") && link.is_symlink());
    let mut folders = machine.root.join("home/.config/mcpwarrant/secrets").read_dir().unwrap();
    let folder = folders.next().unwrap().unwrap().path();
    assert_eq!(
        [real, folder.join("API_KEY"), folder]
            .map(|path| path.metadata().unwrap().permissions().mode() & 0o777),
        [0o640, 0o600, 0o700]
    );
}

#[test]
fn a_draft_that_a_killed_run_left_is_removed_and_a_file_of_the_users_is_not() {
    let left = [
        "project/.mcpwarrant-draft-aB3xZ9",
        "home/.config/mcpwarrant/.mcpwarrant-aB3xZ9",
        "project/.mcpwarrant-backup",
    ];
    let machine = left.iter().fold(leaky(), |machine, path| machine.file(path, "old"));
    fixed(&machine, "project/.mcp.json");
    assert_eq!(left.map(|path| machine.read(path)), ["", "", "old"]);
}
