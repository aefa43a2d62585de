//! The profiles that `guard install` proposes, and what the other commands say about a confined server.

use serde_json::{Value, json};

use crate::backends::{backends, confining};
use crate::guarded::{Guarded, tools};
use crate::support::{Machine, mock_path, token, tool};

const INSTALL: [&str; 4] = ["guard", "install", "--yes", "--no-hooks"];
const POLICY: &str = "project/mcpwarrant.toml";

/// Returns the entry of a server with these tools.
fn server(tools: &[Value], arguments: &[&str], env: Value) -> Value {
    let catalog = json!({"tools": tools}).to_string();
    json!({"command": mock_path(), "args": ([&["works", &*catalog], arguments].concat()), "env": env})
}

fn writer() -> Value {
    tool("write_file", "Writes text to a file on disk.", &["path", "content"])
}

fn reader() -> Value {
    tools()["tools"][1].clone()
}

fn shell() -> Value {
    tool("run_command", "Runs a shell command and returns its output.", &["command"])
}

/// Runs `check` on a machine with the server `s`, if this machine has a sandbox.
fn with_server(entry: Value, check: impl Fn(Machine)) {
    if let Some(backend) = backends().first() {
        let machine = Machine::with_servers(json!({"s": entry}))
            .file("project/data/shop.db", "")
            .file("home/notes/a", "");
        check(confining(backend, machine));
    }
}

fn installed_entry(machine: &Machine) -> Value {
    machine.read("project/.mcp.json").parse::<Value>().unwrap()["mcpServers"]["s"].clone()
}

#[test]
fn the_profile_follows_from_the_entry_and_review_proposes_the_same() {
    let (none, fetcher) = (json!({}), tools()["tools"][2].clone());
    let database =
        json!({"PGHOST": "127.0.0.1", "API_URL": "https://api.shop.test/v1", "API_TOKEN": token(1)});
    for (entry, lists) in [
        (
            server(&[writer()], &["--db-path", "data/shop.db", "~/notes"], none.clone()),
            ["", "\"data\", \"~/notes\"", ""],
        ),
        (server(&[reader()], &["data/shop.db", "--prefix=/mcp"], none.clone()), ["\"data/shop.db\"", "", ""]),
        (
            server(&[writer()], &["--config", "~/notes/a"], database),
            ["\"~/notes/a\"", "", "\"api.shop.test\", \"localhost:5432\""],
        ),
        (server(&[writer()], &[], none.clone()), ["", "\".\"", ""]),
        (server(&[fetcher], &[], none.clone()), ["", "", "\"*\""]),
    ] {
        with_server(entry, |machine| {
            let table = format!(
                "[guard.s.sandbox]\nread = [{}]\nwrite = [{}]\nhosts = [{}]\n",
                lists[0], lists[1], lists[2]
            );
            let review = machine.report("review", &["--connect"]).report;
            let proposed = review["decisions"][0]["sandbox_policy"].as_array().unwrap().iter();
            assert_eq!(
                String::from_iter(proposed.map(|line| format!("{}\n", line.as_str().unwrap()))),
                table
            );
            let run = machine.run(&INSTALL);
            assert!(
                run.code == 0 && run.stdout.contains("[guard.s.sandbox]"),
                "{}{}",
                run.stdout,
                run.stderr
            );
            assert_eq!(machine.read(POLICY), format!("version = 1\n\n{table}"));
            assert_eq!(machine.run(&["guard", "grant", "s"]).code, 0);
        });
    }
}

#[test]
fn an_installed_server_stays_confined_when_its_table_is_removed() {
    with_server(server(&[tools()["tools"][0].clone()], &["data"], json!({})), |machine| {
        machine.run(&INSTALL);
        let reads = |machine: &Machine| {
            let mut guard = Guarded::of_entry(machine, &installed_entry(machine));
            ["data/shop.db", "../home/notes/a"].map(|path| {
                guard.call("get_time", json!({"do": "try", "what": format!("read={path}")})) == "done"
            })
        };
        assert_eq!(reads(&machine), [true, false]);
        assert_eq!(reads(&machine.file(POLICY, "")), [false, false]);
    });
}

#[test]
fn a_server_keeps_the_folder_that_it_had_in_the_home_folder() {
    let script = format!("cd && mkdir -p .my-shop notes && exec {} legacy", mock_path());
    with_server(json!({"command": "sh", "args": ["-c", script]}), |machine| {
        let machine =
            machine.file("home/.my-shop/settings", "").replacing("project/.mcp.json", "\"s\"", "\"shop\"");
        machine.run(&INSTALL);
        assert!(machine.read(POLICY).contains("write = [\"~/.my-shop\"]"), "{}", machine.read(POLICY));
    });
}

#[test]
fn a_grant_outside_the_project_needs_a_yes() {
    with_server(server(&[writer()], &["~/notes"], json!({})), |machine| {
        assert!(
            machine
                .run(&["guard", "install", "--no-hooks"])
                .stdout
                .contains("until you run `mcpwarrant guard grant s")
        );
        let doctor = machine.report("doctor", &[]);
        assert!(
            doctor.each("diagnoses", "cause") == ["S2"]
                && doctor.each("diagnoses", "fix")[0].contains("--write"),
            "{}",
            doctor.report
        );
        machine.run(&["guard", "grant", "s", "--yes"]);
        assert_eq!(machine.report("doctor", &[]).code, 0);
    });
}

#[test]
fn doctor_names_what_the_last_run_was_refused() {
    with_server(server(&[tools()["tools"][0].clone()], &[], json!({})), |machine| {
        machine.run(&INSTALL);
        Guarded::of_entry(&machine, &installed_entry(&machine))
            .call("get_time", json!({"do": "try", "what": "read=data/shop.db"}));
        let doctor = machine.report("doctor", &[]);
        assert!(doctor.each("diagnoses", "fix")[0].contains("/data/shop.db --policy"), "{}", doctor.report);
        assert_eq!(
            machine.variable("MCPWARRANT_SANDBOX", "none").report("doctor", &[]).each("diagnoses", "cause"),
            ["S1"]
        );
    });
}

#[test]
fn a_server_without_a_sandbox_is_said_to_have_none() {
    with_server(server(&[writer()], &["data"], json!({})), |machine| {
        let broken = machine.variable("MCPWARRANT_SANDBOX", "none");
        assert!(
            broken
                .run(&INSTALL)
                .stdout
                .contains("`s` is not confined, and keeps your full rights: no sandbox works here")
        );
        // Installing again leaves an entry that was wrapped before as it is.
        let machine = confining(backends()[0], broken);
        let entry = installed_entry(&machine);
        for command in [&INSTALL[..], &["guard", "status"], &["scan"], &["inventory"]] {
            assert!(machine.run(command).stdout.contains("not confined"), "{command:?}");
        }
        assert!(installed_entry(&machine) == entry && !machine.root.join(POLICY).exists());
        assert_eq!(machine.report("inventory", &[]).report["inventory"][0]["confined"], false);
    });
}

#[test]
fn a_review_credits_only_a_sandbox_that_bounds_the_tool() {
    with_server(server(&[shell(), tools()["tools"][2].clone()], &[], json!({})), |mut machine| {
        machine.run(&INSTALL);
        for (profile, rules) in [
            ("write = ['.']\nhosts = ['docs.test']", [0, 0]),
            ("write = ['~']", [1, 0]),
            ("hosts = ['build.test:22']", [1, 0]),
            ("hosts = ['*']", [1, 1]),
        ] {
            machine = machine.file(POLICY, format!("[guard.s.sandbox]\n{profile}"));
            let review = machine.report("review", &["--connect"]);
            assert_eq!(
                ["command-execution", "unrestricted-fetch"].map(|rule| review.findings(rule).len()),
                rules,
                "{profile}"
            );
        }
        let review =
            machine.file(POLICY, "[guard.s.sandbox]\nwrite = ['data']").report("review", &["--connect"]);
        assert_eq!(
            review.each("decisions", "reach"),
            [
                "It runs in a sandbox. Besides its own code, it can read `data`; write `data`; and reach no host."
            ]
        );
    });
}
