//! Files as each release wrote them. A sample is never edited: a new format gets a new folder.

use crate::support::{Machine, repository};

#[test]
fn version_1_opens_whole() {
    let copy = |machine: Machine, name: &str| {
        machine.file(
            &format!("project/{name}"),
            std::fs::read(repository("crates/cli/tests/stored/v1").join(name)).unwrap(),
        )
    };
    let machine = ["mcpwarrant.lock", "mcpwarrant.toml", "mcp.json", "notes.json"]
        .into_iter()
        .fold(Machine::new(), copy);
    let scan = machine.scan(&["mcp.json", "notes.json"]);
    let findings = scan.report["findings"].as_array().unwrap();
    assert!(
        findings.len() == 3 && findings.iter().all(|finding| finding["accepted"].is_object()),
        "{findings:#?}"
    );
    assert_eq!(
        (scan.code, &scan.report["fail_on"], &scan.report["policy"]["corrected"]),
        (0, &"low".into(), &1.into())
    );

    let before = machine.read("project/mcpwarrant.lock");
    let after = machine.file("project/zz.json", "[]").pinned(&["zz.json"]).read("project/mcpwarrant.lock");
    assert_eq!(after.replace(",\n    {\n      \"name\": \"zz\"\n    }", ""), before);
}

#[test]
fn a_lockfile_of_version_2_holds_its_values_and_one_of_version_1_has_none_to_drift() {
    for (version, expected) in [("v1", 0), ("v2", 2)] {
        let copy = |machine: Machine, name: &str| {
            let folder = repository("crates/cli/tests/stored").join(version);
            machine.file(&format!("project/{name}"), std::fs::read(folder.join(name)).unwrap())
        };
        let machine = ["mcpwarrant.lock", "mcp.json"].into_iter().fold(Machine::new(), copy);
        assert!(machine.scan(&["mcp.json"]).findings("launch-drift").is_empty());
        let machine = machine.replacing("project/mcp.json", "blue", "red");
        assert_eq!(machine.scan(&["mcp.json"]).findings("launch-drift").len(), expected);
    }
}

#[cfg(unix)]
#[test]
fn an_approval_of_version_1_holds_once_its_pin_gains_values() {
    let folder = repository("crates/cli/tests/stored/v1/settings");
    let copy = |machine: Machine, name: &str| {
        machine.file(&format!("project/{name}"), std::fs::read(folder.join(name)).unwrap())
    };
    let machine = ["mcpwarrant.lock", "mcp.json", "t.json"].into_iter().fold(Machine::new(), copy);
    std::os::unix::fs::symlink(crate::support::mock_path(), machine.root.join("project/clock")).unwrap();
    let note =
        |machine: &Machine| machine.report("inventory", &["mcp.json"]).report["inventory"][0]["note"].take();
    let machine = machine.pinned(&["mcp.json"]);
    assert!(machine.read("project/mcpwarrant.lock").contains(r#""READ_ONLY": "true""#));
    assert_ne!(note(&machine), "a change was pinned after it");
    let machine = machine.replacing("project/mcp.json", "true", "false").pinned(&["mcp.json"]);
    assert_eq!(note(&machine), "a change was pinned after it");
}

#[test]
fn an_approval_answers_and_an_inventory_of_version_1_open_whole() {
    let sample =
        |name: &str| std::fs::read(repository("crates/cli/tests/stored/v1/approved").join(name)).unwrap();
    let machine = ["mcpwarrant.lock", "mcpwarrant.toml", "inventory.json"]
        .into_iter()
        .fold(Machine::new().file("project/.mcp.json", sample("mcp.json")), |machine, name| {
            machine.file(&format!("project/{name}"), sample(name))
        });
    for flags in [&[][..], &["--merge", "inventory.json"]] {
        let line = &machine.report("inventory", flags).report["inventory"][0];
        assert_eq!(
            [&line["reviewer"], &line["vendor"], &line["approved"]],
            ["Security team", "Example Ltd", "2026-12-25"]
        );
        assert_ne!(line["note"], "a change was pinned after it");
    }
    assert_eq!(machine.report("review", &[]).report["decisions"][0]["claims"].as_array().unwrap().len(), 6);
}

#[test]
fn evidence_of_version_1_replays() {
    let (lab, sample) = (crate::lab::Lab::start(&[]), repository("crates/cli/tests/stored/v1/evidence.json"));
    let flags =
        [sample.to_str().unwrap(), lab.fact("url"), "--token-env=token", "--expired-token-env=expired_token"];
    assert_eq!(lab.machine.report("replay", &flags).each("probes", "replay"), ["not-failing", "fixed"]);
}

#[test]
fn credentials_of_version_1_are_used_and_kept_whole() {
    const FILE: &str = "home/.config/mcpwarrant/credentials.json";
    let (lab, sample) =
        (crate::lab::Lab::start(&[]), repository("crates/cli/tests/stored/v1/credentials.json"));
    let text = std::fs::read_to_string(sample)
        .unwrap()
        .replace("http://127.0.0.1:18080/mcp", lab.fact("url"))
        .replace("sample-access", lab.fact("token"));
    let machine = Machine::new().file(FILE, &text);
    assert_eq!(machine.run(&["inspect", lab.fact("url"), "--as=bob"]).code, 0);
    machine.run(&["login", lab.fact("url"), "--login-command", &crate::lab::signing_in("alice")]);
    let [before, after] = [text, machine.read(FILE)]
        .map(|text| text.parse::<serde_json::Value>().unwrap()["logins"].as_array().unwrap().clone());
    assert!(after.len() == 4 && after.starts_with(&before));
}

#[test]
fn credentials_of_version_2_are_listed_and_kept_whole_without_their_keychain() {
    const FILE: &str = "home/.config/mcpwarrant/credentials.json";
    let text = std::fs::read_to_string(repository("crates/cli/tests/stored/v2/credentials.json")).unwrap();
    let lab = crate::lab::Lab::start(&[]);
    let text = text.replace("http://127.0.0.1:18080/mcp", lab.fact("url"));
    let machine = Machine::new().file(FILE, &text);
    let list = machine.run(&["login", "--list"]).stdout;
    assert_eq!(Vec::from_iter(list.lines().map(|line| line.ends_with("in the keychain"))), [true, false]);
    let run = machine.run(&["inspect", lab.fact("url"), "--as=bob"]);
    let output = run.stdout + &run.stderr;
    assert!(run.code == 2 && output.contains("the keychain is switched off"), "{output}");

    machine.run(&["login", lab.fact("url"), "--login-command", &crate::lab::signing_in("alice")]);
    let [before, after] = [text, machine.read(FILE)].map(|text| text.parse::<serde_json::Value>().unwrap());
    assert_eq!(after["credentials_version"], 2);
    let [before, after] = [&before, &after].map(|file| file["logins"].as_array().unwrap());
    assert!(after.len() == 3 && after.starts_with(before));
}

#[test]
fn a_keychain_record_that_cannot_be_used_is_named_and_starts_nothing() {
    let sample =
        std::fs::read_to_string(repository("crates/cli/tests/stored/v2/secrets/API_KEY.keychain")).unwrap();
    for (text, cause) in [
        (&*sample, "the keychain is switched off"),
        (r#"{"keychain_version": 2}"#, "format version 2"),
        ("", "damaged at line 1"),
    ] {
        let machine = Machine::new().file("project/secrets/API_KEY.keychain", text);
        let run = machine.run(&["run", "--secrets=secrets", "--", "no-such-server", "[secret:API_KEY]"]);
        assert!(run.code == 2 && run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn exceptions_of_version_1_cover_findings_that_are_now_stated_differently() {
    let folder = repository("crates/cli/tests/stored/v1/reworded");
    let copy = |machine: Machine, name: &str| {
        machine.file(&format!("project/{name}"), std::fs::read(folder.join(name)).unwrap())
    };
    let machine = ["mcpwarrant.toml", "shop.json"].into_iter().fold(Machine::new(), copy);
    let open = |machine: &Machine| {
        let findings = machine.scan(&["shop.json"]).report["findings"].take();
        let open = findings.as_array().unwrap().iter().filter(|finding| !finding["accepted"].is_object());
        Vec::from_iter(open.map(|finding| finding["rule"].as_str().unwrap().to_owned()))
    };
    assert_eq!(open(&machine), [""; 0]);

    let added = crate::support::tool("execute_ddl_sql", "Executes any SQL statement.", &["query"]);
    let machine = machine.replacing("project/shop.json", "[\n", &format!("[\n{added},"));
    assert!(open(&machine).contains(&"unrestricted-query".to_owned()), "a new tool is not covered");
}
