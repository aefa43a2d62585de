//! Each probe holds on the sound lab, and is violated by its own fault and by no unrelated one.

use std::collections::BTreeSet;

use mcpwarrant_lab::FAULTS;

use crate::lab::{Lab, SAFE_TOOLS};
use crate::support::{BINARY, Machine, Scan};

/// What else a fault turns, since the other probe sends the same thing or stands on it.
const RELATED: &[(&str, &[&str])] = &[
    ("token-missing", &["challenge-present", "session-not-auth", "token-in-query"]),
    ("pkce-wrong-verifier", &["pkce-verifier-missing"]),
    ("pkce-downgrade", &["pkce-absent"]),
    ("redirect-any-host", &["redirect-on-error"]),
    ("query-injection", &["error-disclosure"]),
];

fn probed(faults: &[&str], with_calls: bool) -> Scan {
    let (lab, observer) = Lab::observed(faults);
    let marker = lab.machine.root.join("marker");
    std::fs::write(&marker, mcpwarrant_probe::Marker::WORDS).unwrap();
    let marker = format!("--marker={}", marker.display());
    let calls =
        [SAFE_TOOLS, "--other-token-env=other_token", "--narrow-token-env=narrow_token", &observer, &marker];
    lab.probe(&[&lab.everything()[..], if with_calls { &calls } else { &[] }].concat())
}

#[test]
fn the_sound_lab_holds_every_boundary_that_has_a_fault() {
    let run = probed(&[], true);
    let faulty: BTreeSet<_> = FAULTS.iter().filter_map(|fault| fault.probe).collect();
    assert_eq!(BTreeSet::from_iter(run.with("enforced")), faulty);
    assert_eq!((faulty.len(), run.with("not-tested")), (73, vec!["access-rule"]));
    assert_eq!(
        (run.code, &run.report["gaps"], &run.report["findings"]),
        (0, &serde_json::json!([]), &serde_json::json!([]))
    );
}

/// Calls take most of a run's time, so a fault that shows without them gets none, unless `WHOLE_MATRIX` is set.
fn each_fault_turns_its_probe(half: usize) {
    let without_calls = probed(&[], false);
    let over_http = FAULTS.iter().filter(|fault| fault.name != "crash-on-malformed");
    let mut wrong = Vec::new();
    for (name, probe) in over_http.filter_map(|fault| Some((fault.name, fault.probe?))).skip(half).step_by(2)
    {
        let mut enforced = without_calls.with("enforced");
        let with_calls = !enforced.contains(&probe) || std::env::var_os("WHOLE_MATRIX").is_some();
        enforced.extend(FAULTS.iter().filter_map(|fault| fault.probe).filter(|_| with_calls));
        let run = probed(&[name], with_calls);
        let turned: BTreeSet<_> = enforced
            .into_iter()
            .filter(|id| run.probe(id)["verdict"] != "enforced" && *id != probe)
            .collect();
        let related = RELATED
            .iter()
            .filter(|(fault, _)| *fault == name)
            .flat_map(|(_, related)| related.iter().copied());
        if run.probe(probe)["verdict"] != "violated"
            || turned != related.collect()
            || run.each("findings", "rule").len() != 1
        {
            let reasons: Vec<_> = turned
                .iter()
                .chain([&probe])
                .map(|id| format!("{id} {} {}", run.probe(id)["verdict"], run.probe(id)["reason"]))
                .collect();
            wrong.push(format!("{name}: {:?}\n  {}", run.each("findings", "rule"), reasons.join("\n  ")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn even_faults() {
    each_fault_turns_its_probe(0);
}

#[test]
fn odd_faults() {
    each_fault_turns_its_probe(1);
}

#[test]
fn a_server_that_refuses_everything_earns_no_pass() {
    for fault in ["always-500", "always-401"] {
        let lab = Lab::start(&[fault]);
        for (run, has_token) in [(probed(&[fault], true), true), (lab.probe(&[]), false)] {
            assert_eq!([run.with("enforced"), run.with("irregular")].concat(), [""; 0], "{fault}");
            assert!(run.code == 2 || (fault == "always-401" && !has_token), "{fault}");
        }
    }
}

#[test]
fn the_message_rows_run_over_stdio() {
    let probe = |faults: &[&str]| {
        Machine::new().report("probe", &[&["--no-sandbox", "--", &BINARY, "lab", "--stdio"], faults].concat())
    };
    let sound = probe(&[]);
    assert_eq!(sound.with("enforced"), ["jsonrpc-malformed", "jsonrpc-ambiguous", "error-disclosure"]);
    assert_eq!(sound.report["probing"]["revisions"], serde_json::json!(["2026-07-28", "2025-11-25"]));
    for (fault, id, severity) in [
        ("jsonrpc-malformed", "jsonrpc-malformed", "low"),
        ("crash-on-malformed", "jsonrpc-malformed", "high"),
        ("jsonrpc-ambiguous", "jsonrpc-ambiguous", "info"),
        ("error-disclosure", "error-disclosure", "medium"),
    ] {
        let run = probe(&["--fault", fault]);
        assert_eq!(
            (run.with("violated"), run.each("findings", "severity")),
            (vec![id], vec![severity]),
            "{fault}"
        );
    }
}

#[test]
fn hostile_arguments_run_over_stdio() {
    let ids = "input-validated,path-traversal,input-requests-declared,request-state-integrity,query-injection,\
               command-injection,fetch-reach,result-disclosure";
    for (faults, verdict) in [(&[][..], "enforced"), (&["--fault", ids], "violated")] {
        let flags = [SAFE_TOOLS, "--only", ids, "--no-sandbox", "--", &BINARY, "lab", "--stdio"];
        // As on macOS and Windows, a variable names the temporary folder. That makes it no root.
        let machine = Machine::new().variable("TMPDIR", std::env::temp_dir().to_str().unwrap());
        let run = machine.report("probe", &[&flags, faults].concat());
        assert_eq!(run.with(verdict).len(), 8, "{}", run.report["probes"]);
    }
}
