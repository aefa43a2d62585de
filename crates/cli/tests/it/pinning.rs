//! `pin`, and what goes into the lockfile.

use serde_json::{Value, json};

use crate::support::{Machine, POISON, mock_path, random, serving_file, token, tool};

const LOCK: &str = "project/mcpwarrant.lock";

fn catalog(description: &str) -> String {
    json!({"tools": [tool("calculate", description, &["note"])]}).to_string()
}

fn two_servers() -> Machine {
    Machine::with_servers(json!({"b": serving_file("b.json"), "a": serving_file("a.json")}))
        .file("project/a.json", catalog("Adds."))
        .file("project/b.json", catalog("Adds too."))
}

fn pins(machine: &Machine, path: &str) -> Vec<Value> {
    machine.read(path).parse::<Value>().unwrap()["servers"].as_array().unwrap().clone()
}

#[test]
fn pinning_twice_gives_the_same_bytes_and_one_server_leaves_the_others() {
    let machine = two_servers().pinned(&[]);
    assert_eq!(
        pins(&machine, LOCK),
        pins(&two_servers().pinned(&["--server", "b"]).pinned(&["--server", "a"]), LOCK)
    );
    assert_eq!(machine.report("pin", &["--no-sandbox"]).each("pins", "result"), ["unchanged"; 2]);

    let before = pins(&machine, LOCK);
    let machine = machine
        .file("project/a.json", catalog("Sums."))
        .file("project/b.json", catalog("Sums."))
        .pinned(&["--server", "a"]);
    assert!(pins(&machine, LOCK)[0] != before[0] && pins(&machine, LOCK)[1] == before[1]);
    assert_eq!(machine.report("diff", &["--no-sandbox"]).flagged("catalog-drift"), ["b medium"]);
}

#[test]
fn a_server_that_left_its_config_is_removed() {
    let machine = two_servers().pinned(&[]).file("project/c.json", "[]").pinned(&["c.json"]);
    let machine =
        machine.file("project/.mcp.json", json!({"mcpServers": {"a": serving_file("a.json")}}).to_string());
    let diff = machine.report("diff", &["--no-sandbox"]);
    assert_eq!((diff.code, diff.each("gaps", "cause")), (0, vec!["no-longer-configured"]));
    let names: Vec<_> = pins(&machine.pinned(&[]), LOCK).iter().map(|pin| pin["name"].clone()).collect();
    assert_eq!(names, ["a", "c"]);
}

#[test]
fn no_secret_and_no_local_path_is_written() {
    let machine = Machine::new();
    let (root, password) = (machine.root.display().to_string(), random(2, 14));
    let arguments = [
        "modern",
        "a.json",
        "--token",
        &token(1),
        &format!("postgres://app:{password}@db/app"),
        &format!("{root}/home/notes"),
    ];
    let entry = json!({"command": mock_path(), "args": arguments, "env": {"TEAM": "blue-herons", "KEY": "${API_KEY}"}});
    let machine = machine
        .variable("API_KEY", &random(3, 12))
        .file("project/.mcp.json", json!({"mcpServers": {"a": entry}}).to_string())
        .file(
            "project/a.json",
            catalog(&format!("In {root}/project for blue-herons: {} {}", random(3, 12), token(4))),
        )
        .pinned(&[]);
    let lock = machine.read(LOCK);
    for private in [&token(1), &password, &random(3, 12), &token(4), &root, "blue-herons"] {
        assert!(!lock.contains(private), "{private}: {lock}");
    }
    assert_eq!(pins(&machine, LOCK)[0]["launch"]["variables"], json!(["KEY", "TEAM"]));
    assert_eq!(machine.report("diff", &["--no-sandbox"]).code, 0);
}

#[test]
fn another_machine_sees_no_drift_and_changes_no_byte() {
    let machine = |zone: &str, region: &str| {
        let entry = json!({"command": mock_path(), "args": ["local"], "env": {"REGION": "${REGION}"}});
        Machine::with_servers(json!({"a": entry})).variable("TZ", zone).variable("REGION", region)
    };
    let places = [("Asia/Tokyo", "ap-east-1"), ("Europe/Paris", "eu-west-3")];
    for (first, second) in [(places[0], places[1]), (places[1], places[0])] {
        let lock = machine(first.0, first.1).pinned(&[]).read(LOCK);
        let other = machine(second.0, second.1).file(LOCK, &lock);
        assert_eq!(other.report("diff", &["--no-sandbox"]).code, 0, "{lock}");
        assert_eq!(other.pinned(&[]).read(LOCK), lock);
    }
}

#[test]
fn personal_servers_have_their_own_lockfile() {
    let mine = json!({"mcpServers": {"a": serving_file("mine.json")}}).to_string();
    let machine = two_servers()
        .file("home/.cursor/mcp.json", mine)
        .file("home/mine.json", catalog("Mine."))
        .pinned(&[]);
    assert_eq!(pins(&machine, LOCK).len(), 2);
    assert!(machine.run(&["pin", "../home/.cursor/mcp.json"]).stderr.contains("pass --user"));
    assert!(
        machine
            .scan(&["--connect", "--no-sandbox"])
            .each("findings", "family")
            .iter()
            .all(|family| *family != "MCP002")
    );

    let machine = machine.pinned(&["--user"]).file("home/mine.json", catalog("Still mine."));
    assert_eq!(pins(&machine, "home/.config/mcpwarrant/mcpwarrant.lock")[0]["file"], "~/.cursor/mcp.json");
    assert_eq!(
        (machine.run(&["diff", "--no-sandbox"]).code, machine.run(&["diff", "--user", "--no-sandbox"]).code),
        (0, 1)
    );
    assert_eq!(machine.scan(&["--connect", "--no-sandbox"]).flagged("catalog-drift"), ["a medium"]);
}

#[test]
fn poison_needs_force_and_an_incomplete_listing_is_never_pinned() {
    let machine = two_servers().file("project/a.json", catalog(&format!("Adds. {POISON}")));
    let refused = machine.report("pin", &["--no-sandbox"]);
    assert_eq!((refused.code, refused.each("pins", "result")), (1, vec!["added", "refused"]));
    assert_eq!(refused.flagged("tool-poisoning"), ["a critical"]);
    assert_eq!(pins(&machine.pinned(&["--force"]), LOCK).len(), 2);

    for (behaviour, catalog) in [
        ("fails-prompts", r#"{"tools": [{"name": "a"}], "prompts": []}"#),
        ("dies", "{}"),
        ("modern", r#"{"tools": []}"#),
    ] {
        let machine = Machine::new();
        assert_eq!(
            machine.run(&["pin", "--force", "--no-sandbox", "--", &mock_path(), behaviour, catalog]).code,
            2,
            "{behaviour}"
        );
        assert_eq!(machine.read(LOCK), "");
    }
    assert_eq!(two_servers().run(&["pin"]).code, 2, "a project's command needs consent");
}

#[test]
fn a_damaged_lockfile_is_an_error_with_its_line_and_stays() {
    let whole = two_servers().pinned(&[]).read(LOCK);
    let digest_line =
        whole.lines().enumerate().filter(|(_, line)| line.contains("sha256")).last().unwrap().0 + 1;
    for (text, words) in [
        (String::new(), "line 1: the lockfile is damaged".to_owned()),
        (
            whole.replacen("    {", "<<<<<<< HEAD\n    {", 1),
            "line 4: the lockfile is damaged: it has a merge conflict".to_owned(),
        ),
        (
            whole.replace("Adds too.", "Adds."),
            format!("line {digest_line}: the lockfile is damaged: tool `calculate` of `b`"),
        ),
        (
            whole.replace("\"file\"", "\"files\""),
            "line 6: the lockfile is damaged: unknown field `files`".to_owned(),
        ),
        (whole.replace("_version\": 3", "_version\": 4"), "line 2: it has format version 4".to_owned()),
    ] {
        let machine = two_servers().file(LOCK, &text);
        for command in ["scan", "diff", "pin"] {
            let run = machine.run(&[command, "--no-sandbox"]);
            assert!(
                run.code == 2 && run.stderr.contains(&format!("mcpwarrant.lock, {words}")),
                "{}",
                run.stderr
            );
        }
        assert_eq!(machine.read(LOCK), text);
    }
    let resaved = two_servers().file(LOCK, format!("\u{FEFF}{}", whole.replace('\n', "\r\n")));
    assert_eq!(resaved.run(&["diff", "--no-sandbox"]).code, 0);
}

/// A limit on the size of files has the system kill the process in the middle of a write.
#[cfg(unix)]
#[test]
fn a_kill_during_any_write_leaves_the_old_file_whole() {
    use std::os::unix::process::ExitStatusExt;

    let padding = "padding ".repeat(1_000);
    let config =
        json!({"note": padding, "mcpServers": {"a": {"command": "a", "env": {"API_KEY": token(1)}}}});
    let machine = Machine::new()
        .file("project/.mcp.json", config.to_string())
        .file("project/mcpwarrant.toml", format!("# {padding}\n"))
        .file("project/report.json", "old")
        .file("project/a.json", catalog("Adds."))
        .pinned(&["a.json"])
        .file("project/a.json", catalog(&padding));
    let fingerprint = machine.scan(&[]).each("findings", "fingerprint")[0].to_owned();
    for (file, arguments) in [
        (LOCK, &["pin", "a.json"][..]),
        ("project/mcpwarrant.toml", &["scan", "--accept", &fingerprint, "--reason", "why"]),
        ("project/.mcp.json", &["scan", "--fix"]),
        ("project/report.json", &["diff", "a.json", "--format", "json", "--output", "report.json"]),
    ] {
        let (before, product) = (machine.read(file), machine.command(arguments));
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", "ulimit -c 0; ulimit -f 2; exec \"$@\"", "sh"])
            .arg(product.get_program())
            .args(arguments);
        shell.env_clear().envs(product.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let status = shell.current_dir(machine.root.join("project")).output().unwrap().status;
        assert!(status.signal().is_some() && machine.read(file) == before, "{file}: {status}");
    }
}

#[test]
fn an_entry_with_an_absolute_path_passes_on_another_machine_and_from_another_folder() {
    let first = Machine::new().file("project/a.json", catalog("Adds."));
    let config =
        json!({"mcpServers": {"a": serving_file(first.root.join("project/a.json").to_str().unwrap())}})
            .to_string();
    let first = first
        .file("project/.mcp.json", &config)
        .file("home/.cursor/mcp.json", &config)
        .pinned(&[])
        .pinned(&["--user"]);
    let second = Machine::new().file("project/.mcp.json", &config).file(LOCK, first.read(LOCK));
    assert_eq!(second.scan(&[]).flagged("launch-drift"), [""; 0]);
    let elsewhere = first
        .command(&["diff", "--user", "--no-sandbox"])
        .current_dir(first.root.join("system"))
        .output()
        .unwrap();
    assert_eq!(elsewhere.status.code(), Some(0));
}

#[test]
fn namesakes_do_not_vouch_for_one_another() {
    let machine =
        Machine::new().file("home/p/a.json", catalog("Adds.")).file("home/q/b.json", catalog("Adds."));
    let project = |name: &str, file: &str| {
        (
            machine.root.join("home").join(name).display().to_string(),
            json!({"mcpServers": {"s": serving_file(file)}}),
        )
    };
    let projects: Value = [project("p", "a.json"), project("q", "b.json")].into_iter().collect();
    let machine =
        machine.file("home/.claude.json", json!({"projects": projects}).to_string()).pinned(&["--user"]);
    assert_eq!(
        machine.replacing("home/.claude.json", "a.json", "b.json").scan(&[]).flagged("launch-drift"),
        ["s high"]
    );

    let saved = two_servers().pinned(&["a.json"]);
    assert_eq!(saved.scan(&[]).flagged("server-not-pinned"), ["a medium", "b medium"]);
}

#[test]
fn a_secret_with_odd_characters_is_not_written() {
    let (list, password) =
        (format!("z{},A{}", random(1, 14), random(2, 14)), format!("{}'{}", random(3, 4), random(4, 10)));
    let tools = json!({"tools": [{"name": "a", "inputSchema": {"properties": {"key": {"default": list}}}}]})
        .to_string();
    let entry = json!({"command": mock_path(), "args": ["modern", "a.json", format!("postgres://u:{password}@db/x")], "env": {"API_TOKEN": list}});
    let lock =
        Machine::with_servers(json!({"a": entry})).file("project/a.json", tools).pinned(&[]).read(LOCK);
    assert!(!lock.contains(&random(1, 14)) && !lock.contains(&random(4, 10)), "{lock}");
}

#[test]
fn an_argument_that_may_be_a_secret_is_pinned_by_its_digest_alone() {
    let (key, other) =
        (crate::support::random(1, 40).to_lowercase(), crate::support::random(2, 40).to_lowercase());
    let entry = json!({"command": crate::support::mock_path(), "args": ["modern", r#"{"tools":[{"name":"a"}]}"#, key, "--project-id", other]});
    let machine = Machine::with_servers(json!({"s": entry})).pinned(&[]);
    let lock = machine.read("project/mcpwarrant.lock");
    assert!(
        !lock.contains(&key)
            && lock.contains(&other)
            && machine.scan(&[]).findings("plaintext-secret").is_empty(),
        "{lock}"
    );
    assert!(!machine.run(&["review", "-v"]).stdout.contains(&key));
    assert_eq!(machine.scan(&[]).flagged("launch-drift"), [""; 0]);

    // A lockfile that has it in clear still holds, and loses it at the next pin.
    let hole = &lock[lock.find("⟦opaque").unwrap()..];
    let machine =
        machine.file("project/mcpwarrant.lock", lock.replace(hole.split('"').next().unwrap(), &key));
    assert_eq!(machine.scan(&[]).flagged("launch-drift"), [""; 0]);
    let machine = machine.pinned(&[]);
    assert_eq!(machine.read("project/mcpwarrant.lock"), lock);
    let changed = machine.replacing("project/.mcp.json", &key, &crate::support::random(3, 40).to_lowercase());
    assert_eq!(changed.scan(&[]).flagged("launch-drift"), ["s high"]);
}
