//! Evidence, and running it again.

use serde_json::Value;

use crate::http::serve;
use crate::lab::Lab;
use crate::support::Scan;

const TOKENS: [&str; 3] = [
    "--token-env=token",
    "--expired-token-env=expired_token",
    "--other-audience-token-env=other_audience_token",
];

fn recorded() -> Lab {
    let lab = Lab::start(&["token-expired", "token-audience"]);
    let only = "--only=token-expired,token-audience,token-in-query,code-reuse";
    assert_eq!(lab.probe(&[&TOKENS[..], &[only, "--evidence=e.json"]].concat()).with("violated").len(), 2);
    lab
}

fn replay(lab: &Lab, flags: &[&str]) -> Scan {
    lab.machine.report("replay", &[&["e.json"], flags].concat())
}

#[test]
fn a_replay_tells_fixed_from_still_failing() {
    let lab = recorded().restarted(&["token-audience", "token-in-query"]);
    let run = replay(&lab, &TOKENS);
    assert_eq!(
        (run.code, run.each("probes", "replay")),
        (1, vec!["fixed", "still-failing", "newly-failing"])
    );
    let lab = lab.restarted(&[]);
    assert_eq!(replay(&lab, &TOKENS).code, 0);
    let unproved = replay(&lab, &TOKENS[..2]);
    assert_eq!((unproved.code, &unproved.probe("token-audience")["replay"]), (2, &"not-retested".into()));
}

#[test]
fn the_file_cannot_choose_the_host() {
    let (lab, elsewhere) = (recorded(), serve(|_, _| {}));
    let text = lab.machine.read("project/e.json").replace(lab.fact("url"), &elsewhere.url);
    std::fs::write(lab.machine.root.join("project/e.json"), text).unwrap();
    let run = lab.machine.run(&[&["replay", "e.json"], &TOKENS[..]].concat());
    assert!(run.code == 2 && run.stderr.contains("add the server as a target"), "{}", run.stderr);
    assert_eq!(replay(&lab, &[&TOKENS[..], &[lab.fact("url")]].concat()).code, 1);
    assert!(elsewhere.heads.lock().unwrap().is_empty());
}

#[test]
fn a_file_that_is_not_ours_is_refused_by_name() {
    let lab = recorded();
    let text = lab.machine.read("project/e.json");
    let roles = &text.parse::<Value>().unwrap()["probes"][0]["checks"][0]["exchanges"];
    assert_eq!([&roles[0]["role"], &roles[1]["role"]], ["control", "attempt"]);
    for (text, cause) in [
        (text.replace("\"evidence_version\": 1", "\"evidence_version\": 2"), "format version 2"),
        (text.replace("\"token-expired\"", "\"token-novel\""), "`token-novel`"),
        (text[..text.len() / 2].to_owned(), "no evidence file"),
    ] {
        std::fs::write(lab.machine.root.join("project/e.json"), text).unwrap();
        let run = lab.machine.run(&["replay", "e.json", lab.fact("url")]);
        assert!(run.code == 2 && run.stderr.contains(cause), "{}", run.stderr);
    }
}
