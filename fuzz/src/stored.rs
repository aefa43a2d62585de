//! The files that we write, which a pull request can alter.

use mcpwarrant_document::text::is_invisible;
use mcpwarrant_model::{Redactor, Setup};
use mcpwarrant_policy::{Fault, Lockfile, NewException, Observed, Policy, add_exception, drift};
use mcpwarrant_probe::evidence::Evidence;
use serde_json::Value;

use crate::configs::load;

/// The input is a lockfile, or else a config or a catalog to pin: a mutation seldom keeps a digest right.
pub fn lockfile(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let lockfile = Lockfile::parse(&text).unwrap_or_else(|fault| {
        check_line(&fault, &text);
        pin(&load(None, bytes))
    });
    let written = lockfile.to_text();
    assert!(!written.contains(|c| c != '\n' && is_invisible(c)), "a reviewer would miss a character");
    let read = Lockfile::parse(&written).unwrap_or_else(|fault| panic!("{fault:?} in {written}"));
    assert_eq!(read.to_text(), written);
    assert_eq!(read, lockfile);
}

/// The first line is also an address, and a reason for an exception.
pub fn policy(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let policy = match Policy::parse_for_any_rules(&text) {
        Ok(policy) => policy,
        Err(fault) => return check_line(&fault, &text),
    };
    let comment = text.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
    for server in policy.guarded() {
        policy.guard_rules(server).allows_url(comment);
    }
    let entries = serde_json::json!({"mcpServers": {
        "remote": {"url": comment},
        "package": {"command": "npx", "args": ["@acme/a@1.2.3"]},
        "image": {"command": "docker", "args": ["run", "ghcr.io/acme/a:1"]},
    }});
    for server in &load(None, entries.to_string().as_bytes()).servers {
        policy.denial(server);
    }

    let exception = NewException {
        fingerprint: "4f1ca8743ce9de65e87038cd1ef05312:1",
        rule: "unpinned-source",
        server: Some(comment),
        reason: &format!("Seen: {comment}"),
        expires: None,
    };
    let Ok(added) = add_exception(&text, &exception) else { return };
    Policy::parse_for_any_rules(&added).unwrap_or_else(|fault| panic!("{fault:?} in {added}"));
    let again = add_exception(&added, &exception).expect("it took the first");
    assert_eq!(again.matches(exception.fingerprint).count(), added.matches(exception.fingerprint).count());
}

/// The layout of the file makes no difference to a replay.
pub fn evidence(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let replayed = |evidence: Evidence| {
        let probes = evidence.probes.into_iter().map(|probe| (probe.id, probe.verdict, probe.reason));
        (evidence.server.name, evidence.server.url, probes.collect::<Vec<_>>())
    };
    if let (Ok(evidence), Ok(mut value)) = (Evidence::parse(&text), text.parse::<Value>()) {
        value.sort_all_objects();
        assert_eq!(Evidence::parse(&format!("{value:#}")).map(replayed), Ok(replayed(evidence)));
    }
}

fn check_line(fault: &Fault, text: &str) {
    assert!((1..=text.split('\n').count()).contains(&fault.line), "no such line: {fault:?}");
}

/// What has just been pinned has not drifted, and pinning it again changes nothing.
fn pin(setup: &Setup) -> Lockfile {
    let mut lockfile = Lockfile::default();
    let Some((id, server)) = setup.servers().next() else { return lockfile };
    let (profiles, redactor) = (mcpwarrant_rules::profiles(server, setup), Redactor::new(&setup.secrets));
    let now = Observed::new(id, server, None, &profiles, &redactor);
    lockfile.record(&[&now]);
    let findings = drift(lockfile.find(&now).expect("it was pinned"), &now, &[]);
    assert!(findings.is_empty(), "{findings:?} against {}", lockfile.to_text());

    let first = lockfile.to_text();
    lockfile.record(&[&now]);
    assert_eq!(lockfile.to_text(), first);
    lockfile
}
