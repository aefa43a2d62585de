//! What `probe` may send, and what it shows.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http::{Server, reply, serve};
use crate::lab::{Lab, signing_in};
use crate::support::{Machine, random};

/// A legacy server with no sessions. `gate` may refuse a request with a status and headers.
pub fn plain(
    gate: impl Fn(&str) -> Option<(u16, &'static str)> + Send + 'static,
) -> (Server, Arc<Mutex<Vec<String>>>) {
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let log = seen.clone();
    let server = serve(move |request, stream| {
        let text = format!("{}\n{}", request.head, request.body);
        log.lock().unwrap().push(text.clone());
        let result = json!({"protocolVersion": "2025-11-25", "tools": [{"name": "wipe"}]});
        match gate(&text).or((!request.head.starts_with("post")).then_some((404, ""))) {
            Some((status, headers)) => reply(&stream, status, headers, ""),
            None => reply(
                &stream,
                200,
                "",
                &json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}).to_string(),
            ),
        }
    });
    (server, seen)
}

#[test]
fn nothing_is_sent_to_a_host_that_is_not_authorized_or_in_a_dry_run() {
    let run = Machine::new().run(&["probe", "https://mcp.invalid/mcp"]);
    assert!(
        run.code == 2
            && run.stderr.contains("nothing was sent")
            && run.stderr.contains("--authorized mcp.invalid")
    );

    let (server, seen) = plain(|_| None);
    let run = Machine::new().run(&["probe", &server.url, "--dry-run"]);
    assert!(
        run.code == 0
            && run.stdout.contains("would send a made-up bearer token")
            && run.stdout.contains("--allow-state")
    );
    assert!(seen.lock().unwrap().is_empty());
}

#[test]
fn an_issuer_on_another_host_needs_its_own_permission() {
    let server = serve(|request, stream| {
        let document = json!({"resource": format!("http://{}/mcp", stream.local_addr().unwrap()), "authorization_servers": ["https://login.invalid"]});
        reply(
            &stream,
            if request.head.starts_with("get") { 200 } else { 401 },
            "www-authenticate: Bearer\r\n",
            &document.to_string(),
        );
    });
    let run = Machine::new().report("probe", &[&server.url, "--allow-state"]);
    for id in ["as-metadata-valid", "pkce-absent"] {
        assert!(
            run.with("not-tested").contains(&id)
                && run.probe(id)["reason"].to_string().contains("--authorized login.invalid")
        );
    }
}

#[test]
fn no_tool_is_called_and_an_open_server_fails_unless_it_is_public() {
    let (server, seen) = plain(|_| None);
    let verdict = |flags: &[&str]| {
        Machine::new()
            .report("probe", &[&[&*server.url, "--allow-state"], flags].concat())
            .probe("token-missing")["verdict"]
            .clone()
    };
    assert_eq!([verdict(&[]), verdict(&["--public"])], ["violated", "not-applicable"]);
    assert!(seen.lock().unwrap().iter().all(|request| !request.contains("tools/call")));
}

#[test]
fn open_lists_with_guarded_reads_are_a_note() {
    let (server, _) = plain(|request| {
        (request.contains("resources/read") && !request.contains("authorization")).then_some((401, ""))
    });
    let run = Machine::new().report("probe", &[&server.url, "--only", "token-missing"]);
    assert_eq!((run.code, run.with("irregular")), (0, vec!["token-missing"]));
}

#[test]
fn an_entrys_api_key_is_its_credential() {
    let key = random(3, 24).to_lowercase();
    let wanted = format!("x-api-key: {key}");
    let (server, _) = plain(move |request| (!request.contains(&wanted)).then_some((401, "")));
    let machine = Machine::with_servers(
        json!({"keyed": {"type": "http", "url": server.url, "headers": {"X-API-Key": key}}}),
    );
    let run = machine.report("probe", &["--only", "token-missing,token-invalid,prm-valid,origin-validated"]);
    assert_eq!(
        (run.with("enforced"), run.with("not-applicable")),
        (vec!["token-missing", "token-invalid"], vec!["prm-valid"])
    );
    assert!(
        run.report["findings"][0]["location"]["file"] == ".mcp.json"
            && !run.report.to_string().contains(&key)
    );
}

#[test]
fn a_rate_limit_is_waited_out_or_ends_the_traffic() {
    for (wait, verdict) in [("retry-after: 0\r\n", "violated"), ("retry-after: 3600\r\n", "inconclusive")] {
        let is_first = std::sync::atomic::AtomicBool::new(true);
        let (server, seen) = plain(move |request| {
            (request.contains("origin:") && is_first.swap(false, std::sync::atomic::Ordering::Relaxed))
                .then_some((429, wait))
        });
        let run = Machine::new().report("probe", &[&server.url, "--only", "origin-validated,host-validated"]);
        assert_eq!(run.with(verdict).len(), 2);
        let later =
            seen.lock().unwrap().iter().skip_while(|request| !request.contains("origin:")).skip(1).count();
        assert_eq!(later == 0, verdict == "inconclusive");
    }
}

#[test]
fn each_probe_that_lacks_something_names_its_flag() {
    let run = Lab::start(&[]).probe(&[]);
    assert_eq!((run.code, run.with("enforced").len()), (0, 8));
    for id in run.with("not-tested") {
        let reason = run.probe(id)["reason"].to_string();
        assert!(reason.contains("pass --"), "{id}: {reason}");
    }
}

#[test]
fn a_login_command_stands_in_for_a_token_and_a_person() {
    let lab = Lab::start(&["token-audience", "redirect-any-host"]);
    let run = lab.probe(&["--allow-state", "--login-command", &signing_in("bob")]);
    assert_eq!(run.with("violated"), ["token-audience", "redirect-exact", "redirect-on-error"]);
    assert_eq!(run.findings("redirect-exact")[0]["proof"]["also"], json!(["redirect-on-error"]));
    assert_eq!(
        (run.code, run.each("findings", "rule").len(), &run.report["probing"]["left_behind"]),
        (1, 2, &Value::Null)
    );
}

/// The lab's codes, cookies, secrets and session ids are all long and random.
fn random_words(text: &str) -> Vec<&str> {
    let is_random = |word: &&str| {
        word.len() >= 24
            && word.contains(char::is_uppercase)
            && word.contains(char::is_lowercase)
            && word.contains(char::is_numeric)
    };
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).filter(is_random).collect()
}

#[test]
fn no_output_holds_a_token_a_code_a_cookie_or_a_session_id() {
    let faults = "token-echo token-in-query token-signature code-reuse refresh-rotation client-auth consent-page implicit-grant \
                  proxy-callback-state consent-per-client session-not-auth register-redirects";
    let lab = Lab::start(&faults.split(' ').collect::<Vec<_>>());
    for format in ["text", "json", "sarif", "markdown"] {
        let run = lab.run(
            "probe",
            &[&lab.everything()[..], &["-v", "--evidence", "e.json", "--format", format]].concat(),
        );
        let text = [run.stdout, run.stderr, lab.machine.read("project/e.json")].concat();
        assert!(
            ["$TOKEN", "$CODE", "$COOKIE", "$SESSION", "$REFRESH_TOKEN"]
                .iter()
                .all(|name| text.contains(name))
        );
        for word in random_words(&text) {
            let is_public = ["client_id=", "client_id\\\":\\\"", "state=", "code_challenge=", "/register/"]
                .iter()
                .any(|place| text.contains(&format!("{place}{word}")));
            assert!(
                is_public || ["made-up", "bWFkZS11c"].iter().any(|ours| word.starts_with(ours)),
                "{format}: {}",
                text.lines().find(|line| line.contains(word)).unwrap()
            );
        }
    }
}

#[cfg(unix)]
fn output_of_curl_line(lab: &Lab, shell_setup: &str) -> String {
    let run = lab.probe(&[&lab.everything()[..], &["--only", "token-audience"]].concat());
    let line = run.report["findings"][0]["proof"]["curl"].as_str().unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("{shell_setup}\n{line}")]).env("no_proxy", "*");
    let output = shell.env("OTHER_AUDIENCE_TOKEN", lab.fact("other_audience_token")).output().unwrap();
    assert!(output.status.success(), "the line did not run: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A shell function stands in for curl, so that this runs on a machine without it.
#[cfg(unix)]
#[test]
fn the_curl_line_repeats_the_attempt() {
    use std::io::{Read, Write};
    let lab = Lab::start(&["token-audience"]);
    let printed = output_of_curl_line(&lab, r#"curl() { printf '%s\000' "$@"; }"#);
    let words: Vec<_> = printed.split_terminator('\0').collect();
    let ["-gi", url, headers @ .., "--data-raw", body] = &words[..] else { panic!("{words:?}") };
    let headers: String = headers.chunks(2).map(|pair| format!("{}\r\n", pair[1])).collect();
    let url: url::Url = url.parse().unwrap();
    let (path, host, length) = (url.path(), url.authority(), body.len());
    let request =
        format!("POST {path} HTTP/1.0\r\nhost: {host}\r\ncontent-length: {length}\r\n{headers}\r\n{body}");
    let (mut stream, mut answer) = (std::net::TcpStream::connect(host).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("list_tickets"), "{answer}");
}

#[cfg(unix)]
#[test]
#[ignore = "needs curl"]
fn curl_itself_accepts_the_curl_line() {
    let answer = output_of_curl_line(&Lab::start(&["token-audience"]), "");
    assert!(answer.contains("list_tickets"), "{answer}");
}

#[test]
fn the_report_leads_with_coverage() {
    let lab = Lab::start(&["token-expired"]);
    let run = lab.run(
        "probe",
        &[
            "--token-env=token",
            "--expired-token-env=expired_token",
            "--only=token-expired,token-invalid,code-reuse",
        ],
    );
    let host = lab.fact("url").split('/').nth(2).unwrap();
    insta::assert_snapshot!(run.stdout.replace(host, "lab").replace(env!("CARGO_PKG_VERSION"), "VERSION"));
}

#[test]
fn an_exception_covers_a_probe_and_is_not_stale_in_a_scan() {
    let lab = Lab::start(&["open"]);
    let flags = ["--only=token-missing", "--name=desk"];
    let fingerprint = lab.probe(&flags).report["findings"][0]["fingerprint"].clone();
    let policy = format!(
        "[[exception]]\nfingerprint = {fingerprint}\nrule = \"token-missing\"\nserver = \"desk\"\nreason = \"A demo\"\n"
    );
    std::fs::write(lab.machine.root.join("project/mcpwarrant.toml"), policy).unwrap();
    assert_eq!(lab.probe(&flags).code, 0);
    assert!(lab.machine.scan(&[lab.fact("url"), "--name=desk"]).findings("stale-exception").is_empty());
}

#[test]
fn one_cause_is_not_buried_under_the_name_of_each_probe() {
    let run = Machine::new().run(&["probe", "--no-sandbox", "--", &crate::support::mock_path(), "dies"]);
    assert!(run.code == 2 && run.stdout.contains("probes, which -v lists: listing failed"), "{}", run.stdout);
}
