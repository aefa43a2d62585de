//! What only Windows has: `.cmd` scripts, names in any case, the profile folder and job objects.

use serde_json::json;

use crate::support::{Machine, entry, mock_path};

const CONNECT: &[&str] = &["--connect", "--no-sandbox"];

#[test]
fn a_script_is_found_by_its_bare_name_with_or_without_pathext() {
    for endings in ["", ".COM;.EXE;.BAT;.CMD"] {
        // npm installs a script for Unix shells beside each of its own.
        let machine = Machine::with_servers(json!({"a": entry("serve modern")}))
            .file("home/my bin/serve", "#!/bin/sh\n")
            .file("home/my bin/serve.cmd", format!("@\"{}\" %*\r\n", mock_path()));
        let path = machine.root.join(r"home\my bin").display().to_string();
        assert_eq!(
            machine.variable("Path", &path).variable("PATHEXT", endings).scan(CONNECT).tools("a"),
            ["echo"]
        );
    }
}

#[test]
fn the_path_of_an_entry_wins_in_any_case() {
    let folder = std::path::Path::new(&mock_path()).parent().unwrap().to_owned();
    let server = json!({"command": "mock-server", "args": ["modern"], "env": {"Path": folder}});
    let machine = Machine::with_servers(json!({"a": server})).variable("PATH", r"C:\none");
    assert_eq!(machine.scan(CONNECT).tools("a"), ["echo"]);
}

#[test]
fn the_profile_is_the_home_folder() {
    let config = |name: &str| json!({"mcpServers": {name: entry("a")}}).to_string();
    let machine = Machine::new()
        .file("home/.cursor/mcp.json", config("shell"))
        .file("profile/.cursor/mcp.json", config("client"));
    let profile = machine.root.join("profile").display().to_string();
    assert_eq!(machine.variable("USERPROFILE", &profile).scan(&[]).each("servers", "name"), ["client"]);
}

#[test]
fn a_guard_that_the_project_brings_is_not_seen_through() {
    let machine = Machine::with_servers(json!({"a": entry("mcpwarrant guard --name a -- npx a")}));
    let is_guarded = |machine: &Machine| machine.scan(&[]).server("a")["guard"].is_object();
    assert!(is_guarded(&machine));
    assert!(!is_guarded(&machine.file("project/mcpwarrant.cmd", "")));
}

#[test]
fn the_process_tree_ends_with_the_scan() {
    let machine = Machine::with_servers(json!({"a": entry("./server.exe lingers")}))
        .file("project/server.exe", std::fs::read(mock_path()).unwrap());
    assert_eq!(machine.scan(CONNECT).tools("a"), ["echo"]);
    // A program cannot be written to while it runs, and ending it takes a moment.
    let has_ended = |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        std::fs::File::options().write(true).open(machine.root.join("project/server.exe")).is_ok()
    };
    assert!((0..100).any(has_ended));
}
