//! `login`, `logout`, and how other commands use a stored login.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::http::{reply, serve};
use crate::lab::{Lab, signing_in};
use crate::support::Machine;

const FILE: &str = "home/.config/mcpwarrant/credentials.json";

fn stored(lab: &Lab) -> Value {
    lab.machine.read(FILE).parse().unwrap()
}

fn amend(lab: &Lab, change: impl FnOnce(&mut Value)) {
    let mut file = stored(lab);
    change(&mut file["logins"][0]);
    std::fs::write(lab.machine.root.join(FILE), file.to_string()).unwrap();
}

#[test]
fn each_actor_has_a_login_that_every_command_uses() {
    let lab = Lab::start(&[]);
    assert!(lab.run("scan", &[]).stdout.contains("`mcpwarrant login` gets one"));
    let run = lab.login("alice", &[]);
    assert!(
        run.code == 0 && run.stderr.contains("`tickets:read`") && run.stderr.contains(lab.fact("issuer")),
        "{}",
        run.stderr
    );
    assert_eq!(lab.login("bob", &["--as", "bob"]).code, 0);
    for command in ["scan", "pin", "diff", "doctor"] {
        assert_eq!(lab.run(command, &[]).code, 0, "{command}");
    }
    let sees =
        |actor: &str| ["T-1001", "T-2001"].map(|id| lab.run("inspect", &["--as", actor]).stdout.contains(id));
    assert_eq!(["default", "bob", "carol"].map(sees), [[true, false], [false, true], [false, false]]);
    assert_eq!(lab.probe(&["--only", "token-missing,redirect-exact"]).with("enforced").len(), 2);

    let list = lab.machine.run(&["login", "--list"]).stdout;
    let token = stored(&lab)["logins"][0]["access_token"].as_str().unwrap().to_owned();
    assert!(list.lines().count() == 2 && ![list, run.stdout, run.stderr].concat().contains(&token));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&lab.machine.root.join(FILE).metadata().unwrap()) & 0o777,
        0o600
    );
}

#[test]
fn an_old_or_refused_token_is_renewed_once_even_by_runs_side_by_side() {
    let lab = Lab::start(&[]);
    lab.login("alice", &[]);
    for change in [
        |login: &mut Value| login["expires_at"] = 1.into(),
        |login: &mut Value| login["access_token"] = "stale".into(),
    ] {
        amend(&lab, change);
        let before = stored(&lab)["logins"][0]["refresh_token"].clone();
        let runs = [(); 3].map(|()| {
            lab.machine.command(&["inspect", lab.fact("url")]).stdout(Stdio::null()).spawn().unwrap()
        });
        assert!(runs.map(|mut run| run.wait().unwrap().success()).iter().all(|ok| *ok));
        assert_ne!(stored(&lab)["logins"][0]["refresh_token"], before);
    }
}

#[test]
fn logout_revokes_and_a_dead_login_says_what_to_do() {
    let lab = Lab::start(&[]);
    lab.login("alice", &[]);
    let before = lab.machine.read(FILE);
    assert!(lab.run("logout", &[]).stdout.contains("are revoked"));
    assert_eq!((lab.run("logout", &[]).code, &stored(&lab)["logins"]), (2, &json!([])));
    std::fs::write(lab.machine.root.join(FILE), before).unwrap();
    assert!(lab.run("scan", &[]).stdout.contains("run `mcpwarrant login` again"));
}

#[test]
fn scopes_are_the_users_choice_and_can_be_added_to() {
    let lab = Lab::start(&[]);
    let narrow = lab.login("alice", &["--scope", "tickets:write"]);
    assert!(
        narrow.code == 2 && narrow.stderr.contains("more than --scope allows: tickets:read"),
        "{}",
        narrow.stderr
    );
    assert!(lab.run("scan", &[]).stdout.contains("login --add-scope tickets:read"));
    let client = stored(&lab)["logins"][0]["client"]["id"].clone();
    assert_eq!(lab.login("alice", &["--add-scope", "tickets:read"]).code, 0);
    let login = &stored(&lab)["logins"][0];
    assert_eq!((login["scopes"].as_array().unwrap().len(), &login["client"]["id"]), (2, &client));
}

#[test]
fn each_kind_of_client_logs_in() {
    let lab = Lab::start(&[]);
    let [public, confidential, document] =
        ["client_id", "confidential_client_id", "client_metadata_url"].map(|name| lab.fact(name));
    let with_secret = ["--client-id", confidential, "--client-secret-env", "client_secret"];
    for (id, flags) in [
        (public, &["--client-id", public][..]),
        (document, &["--client-metadata-url", document]),
        (confidential, &with_secret),
        (confidential, &[&with_secret[..], &["--client-credentials"]].concat()),
    ] {
        let run = lab.login("alice", flags);
        assert!(
            run.code == 0 && stored(&lab)["logins"][0]["client"]["id"] == id,
            "{flags:?}: {}",
            run.stderr
        );
        amend(&lab, |login| login["expires_at"] = 1.into());
        assert_eq!(lab.run("inspect", &[]).code, 0, "{flags:?}");
    }
    let moved = lab.restarted(&[]);
    let run = moved.login(
        "alice",
        &["--client-id", moved.fact("confidential_client_id"), "--client-secret-env", "client_secret"],
    );
    assert!(run.code == 2 && run.stderr.contains("pass --issuer"), "{}", run.stderr);
}

#[test]
fn an_issuer_that_cannot_be_trusted_ends_the_login() {
    for (fault, cause) in [
        ("prm-resource-match", "another resource"),
        ("as-metadata-valid", "another issuer"),
        ("pkce-advertised", "PKCE"),
        ("iss-returned", "`iss`"),
        ("open", "asks for no login"),
    ] {
        let lab = Lab::start(&[fault]);
        let run = lab.login("alice", &[]);
        assert!(
            run.code == 2 && run.stderr.contains(cause) && lab.machine.read(FILE).is_empty(),
            "{fault}: {}",
            run.stderr
        );
    }
}

#[test]
fn a_server_cannot_send_the_login_to_a_script_or_a_file() {
    for address in ["javascript:void(0)", "file:///made-up"] {
        let server = serve(move |request, stream| {
            let origin = format!("http://{}", stream.local_addr().unwrap());
            let document = json!({
                "resource": origin, "authorization_servers": [origin], "issuer": origin, "authorization_endpoint": address,
                "token_endpoint": origin, "code_challenge_methods_supported": ["S256"],
            });
            reply(
                &stream,
                if request.head.starts_with("get") { 200 } else { 401 },
                "",
                &document.to_string(),
            );
        });
        let run = Machine::new().run(&[
            "login",
            &server.url,
            "--client-id",
            "a",
            "--login-command",
            &signing_in("alice"),
        ]);
        assert!(run.code == 2 && run.stderr.contains("URL was not followed"), "{}", run.stderr);
    }
}

#[test]
fn with_no_browser_the_url_is_printed_and_a_forged_answer_is_refused() {
    for is_forged in [false, true] {
        let lab = Lab::start(&[]);
        let mut login = lab
            .machine
            .command(&["login", lab.fact("url"), "--no-browser"])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
        let url: url::Url = lines.find(|line| line.starts_with("  http")).unwrap().trim().parse().unwrap();
        let (_, back) = url.query_pairs().find(|(name, _)| name == "redirect_uri").unwrap();
        let end: url::Url = mcpwarrant_lab::sign_in("alice", url.as_str(), &back).unwrap().parse().unwrap();
        let connect = || TcpStream::connect(("127.0.0.1", end.port().unwrap())).unwrap();
        let (_idle, mut visit) = (connect(), connect());
        let query = end.query().unwrap().replace("state=", if is_forged { "state=x" } else { "state=" });
        write!(visit, "GET /callback?{query} HTTP/1.1\r\n\r\n").unwrap();
        visit.read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(
            (lines.any(|line| line.contains("`state`")), login.wait().unwrap().success()),
            (is_forged, !is_forged)
        );
    }
}

#[test]
fn a_damaged_or_newer_file_is_named_and_left_alone() {
    for (text, cause) in [
        (r#"{"credentials_version": 1, "logins": "hunter22"}"#, "damaged at line 1"),
        (r#"{"credentials_version": 3}"#, "format version 3"),
    ] {
        let machine = Machine::new().file(FILE, text);
        let run = machine.run(&["logout", "--all"]);
        assert!(
            run.code == 2 && run.stderr.contains(cause) && !run.stderr.contains("hunter22"),
            "{}",
            run.stderr
        );
        assert_eq!(machine.read(FILE), text);
    }
}

#[test]
fn an_entry_that_names_another_host_gets_no_stored_login() {
    let lab = Lab::start(&["host-validated"]);
    lab.login("alice", &[]);
    for (header, is_listed) in [("X-Trace", true), ("Host", false), ("X-Forwarded-Host", false)] {
        let entry =
            serde_json::json!({"type": "http", "url": lab.fact("url"), "headers": {header: "other.invalid"}});
        let config = serde_json::json!({"mcpServers": {"desk": entry}});
        std::fs::write(lab.machine.root.join("project/.mcp.json"), config.to_string()).unwrap();
        assert_eq!(lab.machine.run(&["inspect", "--yes"]).stdout.contains("T-1001"), is_listed, "{header}");
    }
}
