//! Servers that look sound at a glance, and earn no pass.

use serde_json::json;

use crate::lab::Lab;
use crate::probing::plain;
use crate::support::{Machine, Scan, random};

fn with_token(url: &str, only: &str) -> Scan {
    Machine::new()
        .variable("TOKEN", "the-right-one")
        .report("probe", &[url, "--token-env=TOKEN", "--only", only])
}

#[test]
fn guarding_initialize_alone_is_no_guard() {
    let (server, _) = plain(|request| {
        (request.contains("\"initialize\"") && !request.contains("the-right-one")).then_some((401, ""))
    });
    assert_eq!(with_token(&server.url, "token-missing,token-invalid").with("violated").len(), 2);
}

#[test]
fn a_gateways_key_does_not_hide_an_unchecked_token() {
    let key = random(3, 24).to_lowercase();
    let headers = json!({"X-API-Key": key, "Authorization": "Bearer the-right-one"});
    let (server, _) = plain(move |request| (!request.contains(&key)).then_some((401, "")));
    let machine =
        Machine::with_servers(json!({"keyed": {"type": "http", "url": server.url, "headers": headers}}));
    assert_eq!(machine.report("probe", &["--only", "token-missing,token-invalid"]).with("violated").len(), 2);
}

#[test]
fn an_era_that_is_down_is_a_gap() {
    let (server, _) = plain(|request| request.contains("server/discover").then_some((503, "")));
    let run = with_token(&server.url, "cors-policy");
    assert!(run.code == 2 && run.report["gaps"].to_string().contains("not probed in 2026-07-28"));
}

#[test]
fn a_token_that_is_wrong_in_two_ways_proves_nothing() {
    let (lab, other) = (Lab::start(&["token-expired", "token-audience"]), Lab::start(&[]));
    let machine = Machine::new()
        .variable("OWN", lab.fact("token"))
        .variable("EXPIRED", other.fact("expired_token"))
        .variable("OTHER", "garbage");
    let flags = "--token-env=OWN --expired-token-env=EXPIRED --other-audience-token-env=OTHER --only=token-expired,token-audience";
    let run = machine.report("probe", &flags.split(' ').chain([lab.fact("url")]).collect::<Vec<_>>());
    assert_eq!(run.with("inconclusive").len(), 2);
}

#[test]
fn a_second_client_that_does_not_exist_proves_nothing() {
    let lab = Lab::start(&["refresh-binding"]);
    let run = lab.probe(&["--allow-state", "--other-client-id=typo", "--only=refresh-binding"]);
    assert_eq!(run.with("inconclusive"), ["refresh-binding"]);
}

#[test]
fn a_probe_that_no_longer_applies_is_not_fixed() {
    let lab = Lab::start(&["token-invalid"]);
    lab.probe(&["--token-env=token", "--only=token-invalid", "--evidence=e.json"]);
    let run = lab.machine.report("replay", &["e.json", "--public"]);
    assert_eq!((run.code, run.each("probes", "replay")), (2, vec!["not-retested"]));
}

#[test]
fn a_server_that_is_down_or_not_public_after_all_does_not_pass() {
    let lab = Lab::start(&[]);
    assert_eq!(lab.probe(&["--public", "--only=token-missing"]).code, 2);
    let url = lab.fact("url").replace("/mcp", "/elsewhere");
    assert_eq!(
        Machine::new().report("probe", &[&url, "--only=https-only"]).with("inconclusive"),
        ["https-only"]
    );
}
