//! Plans: writing one, recording rules in it, and holding a server to them.

use serde_json::Value;

use crate::lab::Lab;
use crate::support::repository;

const PLAN: &str = "project/mcpwarrant-plan.toml";
const RULES: [&str; 2] = ["--plan=mcpwarrant-plan.toml", "--only=access-rule"];

fn init(lab: &Lab, flags: &[&str]) -> crate::support::Run {
    lab.machine.run(&[&["probe", "init", lab.fact("url")], flags].concat())
}

fn write(lab: &Lab, text: &str) {
    std::fs::write(lab.machine.root.join(PLAN), text).unwrap();
}

fn with_version_1(faults: &[&str]) -> Lab {
    let lab = Lab::start(faults);
    lab.login("bob", &["--as=bob"]);
    write(
        &lab,
        &std::fs::read_to_string(repository("crates/cli/tests/stored/v1/mcpwarrant-plan.toml")).unwrap(),
    );
    lab
}

#[test]
fn a_new_plan_marks_nothing_holds_no_token_and_is_never_overwritten() {
    let lab = Lab::start(&[]);
    assert_eq!(init(&lab, &["--token-env=token", "--other-token-env=other_token"]).code, 0);
    let text = lab.machine.read(PLAN);
    insta::assert_snapshot!(text);
    let run =
        lab.probe(&["--plan=mcpwarrant-plan.toml", "--only=input-validated,session-hijack", "--allow-state"]);
    assert_eq!(
        (run.with("not-tested"), run.with("enforced")),
        (vec!["input-validated"], vec!["session-hijack"])
    );
    assert_eq!((init(&lab, &["--token-env=token"]).code, lab.machine.read(PLAN)), (2, text));
}

#[test]
fn recorded_rules_hold_until_the_server_changes() {
    let lab = Lab::start(&[]);
    init(&lab, &["--token-env=token", "--safe-tool=list_tickets,touch_ticket"]);
    let narrow = "\n[[actor]] # mine\nname = \"narrow\"\ntoken-env = \"narrow_token\"\n";
    write(&lab, &(lab.machine.read(PLAN) + narrow));
    assert_eq!(init(&lab, &["--record"]).code, 0);
    let text = lab.machine.read(PLAN);
    assert!(text.contains("[[actor]] # mine") && !text.contains("T-100"), "{text}");
    init(&lab, &["--record"]);
    assert_eq!(lab.machine.read(PLAN), text);
    assert_eq!(lab.probe(&RULES).with("enforced"), ["access-rule"]);

    let lab = lab.restarted(&["scope-enforced"]);
    let line = text.lines().position(|line| line == "denied-calls = [\"touch_ticket\"]").unwrap() + 1;
    let log: Value = lab.run("probe", &[&RULES[..], &["--format=sarif"]].concat()).stdout.parse().unwrap();
    let [result] = &log["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{log:#}") };
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&"mcpwarrant-plan.toml".into(), &line.into())
    );
}

#[test]
fn a_plan_of_version_1_opens_whole_and_each_rule_can_break() {
    let run = with_version_1(&[]).probe(&[
        "--plan=mcpwarrant-plan.toml",
        "--only=access-rule,identity-crossover,token-expired,scope-enforced",
    ]);
    assert_eq!((run.code, run.with("enforced").len()), (0, 4));
    assert_eq!(run.probe("access-rule")["checks"].as_array().unwrap().len(), 2 * 13);
    for (fault, lines) in [
        ("identity-crossover", &[18][..]),
        ("resource-crossover", &[17]),
        ("token-expired", &[29]),
        ("token-invalid", &[33]),
        ("token-missing", &[38, 39]),
    ] {
        let run = with_version_1(&[fault]).probe(&RULES);
        let found: Vec<_> = run
            .findings("access-rule")
            .iter()
            .map(|finding| finding["location"]["line"].as_u64().unwrap())
            .collect();
        assert_eq!(found, lines, "{fault}");
    }
}

#[test]
fn a_user_whose_token_is_dead_keeps_no_rule() {
    let lab = Lab::start(&[]);
    let actor = |name: &str, variable: &str| {
        format!("[[actor]]\nname = '{name}'\ntoken-env = '{variable}'\ntenant = 'acme'\n")
    };
    write(
        &lab,
        &[actor("alice", "token"), actor("carol", "expired_token"), "hidden-tools = ['whoami']".to_owned()]
            .concat(),
    );
    assert_eq!(lab.probe(&RULES).with("inconclusive"), ["access-rule"]);
}

#[test]
fn a_mistake_is_named_by_its_line() {
    let lab = Lab::start(&[]);
    let token = crate::support::token(1);
    for (text, cause) in [
        ("\nversion = 2", "line 2: it has format version 2"),
        (
            "[[actor]]\nname = 'anonymous'\ndenied-calls = ['close_ticket']",
            "line 3: this rule would call `close_ticket`",
        ),
        (&format!("[[actor]]\nname = 'a'\ntoken-env = '{token}'"), "never holds a token"),
        (&format!("[[actor]]\nname = 'a'\ntoken = '{token}'"), "line 3: unknown field `token`"),
        ("[[actor]]\nname = 'a'\n[[actor]]\nname = 'b'", "line 4: the actor `b` needs either"),
        ("[[actor]]\nname = 'a'\ntoken-env = 'UNSET'", "`UNSET`, which is not set"),
        ("[[actor]]\nname = 'a'\nlogin = 'carol'", "`carol` is not logged in"),
        ("[[tool]]\nname = 'a'\n[[tool]]\nname = 'a'", "line 4: `a` is here twice"),
    ] {
        write(&lab, text);
        let run = lab.run("probe", &RULES);
        assert!(
            run.code == 2 && run.stderr.contains(cause) && !run.stderr.contains(&token),
            "{}",
            run.stderr
        );
    }
}
