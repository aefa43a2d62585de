//! What works with no guard works with one, and the user's secrets stay out of sight.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::guarded::{Guarded, project};
use crate::support::{Machine, mock_path, private_key, random, token, tool};

const NAME: &str = "--name=s";
const LOG: &str = "home/.local/state/mcpwarrant/audit.jsonl";

/// Sends one call, closes the guard's input, and returns what it then wrote to its two outputs.
fn call_and_close(machine: &Machine, behaviour: &str, arguments: Value) -> [String; 2] {
    let mut command = machine.command(&["guard", NAME, "--", &mock_path(), behaviour, "tools.json"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read_file", "arguments": arguments}});
    writeln!(child.stdin.take().unwrap(), "{call}").unwrap();
    let output = child.wait_with_output().unwrap();
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

fn read(guard: &mut Guarded, path: &str) -> String {
    guard.call("read_file", json!({"do": "read", "path": path}))
}

#[test]
fn a_client_that_closes_its_end_gets_the_last_answer_and_the_server_gets_to_save() {
    let text = "a line of honest text\n".repeat(20_000);
    let machine = project().file("project/big.txt", &text).variable("MOCK_LOG", "mock.log");
    let [answer, _] = call_and_close(&machine, "works-late", json!({"do": "read", "path": "big.txt"}));
    assert_eq!(answer.parse::<Value>().unwrap()["result"]["content"][0]["text"], text);
    assert!(machine.read("project/mock.log").contains("saved"));
    assert!(call_and_close(&machine, "works", json!({"do": "wait"}))[0].contains("done"));
}

#[test]
fn a_private_key_in_the_servers_log_is_masked() {
    let key = private_key(1);
    let machine = project().file("project/key", format!("{}\nready", key.join("\n")));
    let [_, log] = call_and_close(&machine, "works-late", json!({"do": "log", "path": "key"}));
    assert!(key[1..6].iter().all(|line| !log.contains(line)) && log.contains("ready"), "{log}");
}

#[test]
fn the_values_in_the_users_configs_are_masked_and_an_identifier_is_not() {
    let [other_servers, stored, identifier] = [1, 2, 3].map(|seed| random(seed, 33));
    let config = json!({"mcpServers": {"a": {"command": "a", "args": [identifier], "env": {"A_TOKEN": other_servers, "A_PASSWORD": "inventory"}}}});
    let machine = project()
        .variable("TENANT_KEY", &identifier)
        .file("home/.cursor/mcp.json", config.to_string())
        .file("home/.config/mcpwarrant/secrets/b-1/B_TOKEN", &stored)
        .file("project/notes", format!("{other_servers} {stored} {identifier} inventory"));
    let mut guard =
        Guarded::with(&machine, &["guard", NAME, "--", &mock_path(), "works", "tools.json", &identifier]);
    let seen = read(&mut guard, "notes");
    assert!(
        seen.matches("[masked").count() == 2 && seen.ends_with(&format!("{identifier} inventory")),
        "{seen}"
    );
    assert_eq!(guard.call("get_time", json!({"zone": identifier})), "done");
    assert!(guard.call("get_time", json!({"zone": stored})).contains("one of the user's credentials"));
}

#[test]
fn a_secret_that_the_agent_made_up_may_go_into_a_local_file_and_nowhere_else() {
    let tools = [
        tool("read_file", "Reads a file of your project.", &["path"]),
        tool("write_file", "Writes a file.", &["path", "content"]),
        tool("create_or_update_file", "Writes a file.", &["repo", "path", "content"]),
    ];
    let (fixture, real) = (format!("const KEY = '{}';", token(1)), token(2));
    let machine = Machine::new()
        .file("project/tools.json", json!({"tools": tools}).to_string())
        .file("project/test.js", &fixture)
        .variable("API_TOKEN", &real);
    let (mut guard, path) = (Guarded::start(&machine, &[NAME]), machine.root.join("project/test.js"));
    assert_ne!(read(&mut guard, "test.js"), fixture);
    for (tool, arguments) in [
        ("create_or_update_file", json!({"repo": "a", "path": "test.js", "content": fixture})),
        ("write_file", json!({"path": "/Shared with me/test.js", "content": fixture})),
        ("write_file", json!({"path": "no/such/folder/test.js", "content": fixture})),
        ("write_file", json!({"project_id": "42", "path": "test.js", "content": fixture})),
        ("write_file", json!({"path": path, "content": real})),
    ] {
        assert!(guard.call(tool, arguments).contains("`content` holds"));
    }
    assert_eq!(guard.call("write_file", json!({"path": path, "content": fixture})), "done");
    assert_eq!(read(&mut guard, "test.js"), fixture);
}

#[test]
fn any_name_will_do() {
    let machine = project();
    for name in ["", "..", "a/b c", "nul", &"社内ドキュメント検索".repeat(4), &"é".repeat(400)] {
        let mut guard = Guarded::start(&machine, &[&format!("--name={name}"), &format!("--agent={name}")]);
        assert_eq!(guard.call("read_file", json!({})), "done", "{name}");
        if !name.is_empty() {
            machine.run(&["guard", "cut", name]);
            assert!(guard.call("read_file", json!({})).contains("cut off"), "{name}");
        }
    }
    machine.run(&["guard", "clear"]);
    assert!(!machine.run(&["guard", "status"]).stdout.contains("read_file"));
}

#[test]
fn each_file_of_a_rotated_log_verifies() {
    let machine = project().pinned(&[]);
    let (log, old) = (machine.root.join(LOG), machine.root.join("project/old.jsonl"));
    let mut guards = [NAME; 2].map(|name| Guarded::start(&machine, &[name]));
    for is_moved in [true, false] {
        guards[0].call("get_time", json!({}));
        if is_moved {
            std::fs::rename(&log, &old).unwrap();
        } else {
            std::fs::copy(&log, &old).and_then(|_| std::fs::write(&log, "")).unwrap();
        }
        // The other guard brings the new file to the length that the first one knows.
        for _ in machine.read("project/old.jsonl").lines() {
            guards[1].call("get_time", json!({}));
        }
        guards[0].call("get_time", json!({}));
        assert_eq!(machine.read(LOG).lines().count(), machine.read("project/old.jsonl").lines().count() + 1);
        assert_eq!(
            [machine.run(&["guard", "log"]).code, machine.run(&["guard", "log", "old.jsonl"]).code],
            [0, 0]
        );
    }
}

#[test]
fn a_line_that_a_crash_cut_short_is_no_tampering_and_one_that_was_cut_later_is() {
    let call = |machine: &Machine| Guarded::start(machine, &[NAME]).call("get_time", json!({}));
    let machine = project();
    call(&machine);
    let whole = machine.read(LOG);
    let machine = machine.file(LOG, &whole[..whole.len() - 120]);
    call(&machine);
    let run = machine.run(&["guard", "log"]);
    assert!(run.code == 0 && run.stdout.contains("line 2 was cut short"), "{}", run.stdout);
    let log = machine.read(LOG);
    let first = log.lines().next().unwrap();
    assert_eq!(machine.file(LOG, log.replacen(first, &first[..40], 1)).run(&["guard", "log"]).code, 1);
}
