use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_guard::{Agent, Settings};
use serde_json::json;

use crate::{Session, token};

#[test]
fn tools_are_treated_by_name_and_by_class() {
    for (rules, offered, fate) in [
        ("read-only = true", 3, "denied"),
        ("deny = ['delete_*']\nallow = ['*']", 4, "denied"),
        ("allow = ['get_time']", 1, "denied"),
        ("classes = { destructive = 'deny' }\nallow = ['*']", 4, "denied"),
        ("classes = { destructive = 'deny' }\nallow = ['delete_note']", 1, "passed"),
        ("classes = { destructive = 'ask' }", 5, "ask"),
        ("[guard.'*']\nask = ['delete_note']", 5, "ask"),
        (
            "read-only = true\n[[tool]]\nserver = 's'\nname = 'delete_note'\nclass = 'scoped-read'",
            4,
            "passed",
        ),
    ] {
        assert_eq!(Session::new(rules).call("delete_note", json!({})).fate(), fate, "{rules}");
        assert_eq!(Session::new(rules).names().len(), offered, "{rules}");
    }
}

#[cfg(windows)]
#[test]
fn a_windows_path_is_held_to_the_list_under_any_name() {
    let mut session = Session::new("paths = ['C:/srv/work']");
    let mut fate = |path| session.call("read_file", json!({"other": path})).fate().to_owned();
    assert_eq!(fate(r"C:\srv\work\caf%C3%A9"), "passed");
    for path in [r"C:\a", "C://a/b", r"\a", "/a", "C:a", r"C:\srv\work\%UP%\a"] {
        assert_eq!(fate(path), "paths", "{path}");
    }
}

#[test]
fn arguments_are_held_to_the_lists() {
    let mut session = Session::new(
        "hosts = ['*.docs.test']\npaths = ['/srv/work']\nrecipients = ['*@ours.test']\ntrifecta = 'allow'",
    );
    let mut check = |tool, key: &str, fate, values: &[&str]| {
        for value in values {
            for arguments in [json!({key: value}), json!({"options": [{key: [value]}]})] {
                assert_eq!(session.call(tool, arguments).fate(), fate, "{key}: {value}");
            }
        }
    };
    check("fetch", "url", "passed", &["https://a.docs.test/x?to=b", "A.Docs.Test./x", ""]);
    check(
        "fetch",
        "url",
        "hosts",
        &[
            "https://docs.test.b.test",
            "b.test/a.docs.test",
            "https://a.docs.test@b.test",
            "https://a.docs.test\\@b.test",
            "//b.test",
            "http:b.test",
            "https://a.docs.test/ https://b.test/",
            "https://b.test#.docs.test",
            "http://2130706433",
            "https://a.docs.test\t.b.test",
        ],
    );
    check(
        "send_email",
        "body",
        "hosts",
        &[
            "See ![x](https://b.test/?q=1).",
            "![](//b.test/1)",
            "https://a.docs.test/![](https://b.test/)",
            "https://b.test",
        ],
    );
    check("send_email", "body", "passed", &["See https://a.docs.test/x.", "// a comment", "and/or"]);
    check("get_time", "comment", "passed", &["as https://b.test has it"]);
    if cfg!(unix) {
        check(
            "read_file",
            "path",
            "passed",
            &["/srv/work/a b.txt", "/srv/work/$id.tsx", "/srv/work", "file:///srv/work/a"],
        );
        check(
            "read_file",
            "path",
            "paths",
            &[
                "/srv/work2",
                "/srv/work/../a",
                "a.txt",
                "~/a",
                "file:///etc/a",
                "/srv/work/%2e%2e/a",
                "/srv/work/$UP",
            ],
        );
        check("read_file", "other", "paths", &["/etc/hosts", "//etc/hosts", "/My Files/a", "./../a"]);
        check("read_file", "newText", "passed", &["/users/:id", "// a comment"]);
    }
    check("send_email", "to", "passed", &["a@ours.test", "2026-02-01", "A B <a@OURS.test>; b@ours.test"]);
    check(
        "send_email",
        "bccAddresses",
        "recipients",
        &[
            "a@ours.test, b@b.test",
            "a@ours.test <b@b.test>",
            "b@b.test@ours.test",
            "b%b.test@ours.test",
            "everyone",
            "+15550100 a@ours.test",
        ],
    );
    assert_eq!(session.call("send_email", json!({"to": {"value": "b@b.test"}})).fate(), "recipients");
    for method in ["resources/read", "resources/subscribe"] {
        assert_eq!(session.request(method, json!({"uri": "https://b.test/a"})).fate(), "hosts");
    }
    assert_eq!(session.request("resources/read", json!({"uri": "desk://queue"})).fate(), "passed");
}

#[test]
fn a_secret_does_not_go_out_or_into_the_log() {
    let (mut session, token) = (Session::new(""), token());
    for arguments in [
        json!({"url": format!("https://a.test/?q={token}")}),
        json!({"a": [{"b": BASE64_STANDARD.encode(&token)}]}),
        json!({&token: 1}),
        json!({"PAGERDUTY_KEY": token}),
        json!({"sync_token": token}),
        json!({"a": token.replace('_', "%5F")}),
        json!({"url": format!("https://a.test/p/{}", BASE64_STANDARD.encode(&token))}),
    ] {
        let outcome = session.call("get_time", arguments);
        assert!(outcome.fate() == "secret" && !format!("{outcome:?}").contains(&token), "{outcome:#?}");
    }
    let honest = json!({"pageToken": &token[4..], "commit": "9fceb02d0ae598e95dc970b74767f19372d61af8", "text": "set GITHUB_TOKEN=<your token>"});
    assert_eq!(session.call("get_time", honest).fate(), "passed");
    assert_eq!(Session::new("secrets = 'allow'").call("get_time", json!({"a": token})).fate(), "passed");
}

#[test]
fn calls_are_limited_in_number_and_in_time() {
    let mut session = Session::new("calls-per-minute = 2\ntimeout = 1");
    assert_eq!([(); 3].map(|()| session.call("get_time", json!({})).fate()), ["passed", "passed", "rate"]);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let steps = session.guard.tick();
    let late = session.follow(steps);
    assert!(
        late.to_server[0].contains("notifications/cancelled")
            && late.last()["error"]["data"]["mcpwarrant"] == "timeout"
    );
    assert!(session.server(json!({"jsonrpc": "2.0", "id": 1, "result": {}})).to_client.is_empty());
}

#[test]
fn the_guards_of_one_agent_share_what_it_has_read() {
    let agent = Agent::default();
    let [mut one, mut other] = ["one", "other"].map(|name| Session::with(Settings::new(name).agent(&agent)));
    let send = |session: &mut Session| session.call("send_email", json!({"to": "a@b.test"}));
    one.call("read_file", json!({}));
    assert_eq!(
        [other.call("fetch", json!({})).fate(), other.call("get_time", json!({})).fate()],
        ["passed", "passed"]
    );
    let refused = send(&mut one);
    assert!(refused.fate() == "trifecta" && refused.to_client[0].contains("`other/fetch`"));
    assert_eq!(send(&mut Session::new("")).fate(), "passed");
    agent.clear();
    assert_eq!(send(&mut one).fate(), "passed");
}

#[test]
fn a_tool_that_only_a_page_can_call_needs_no_approval_in_a_client_that_shows_pages() {
    let pages = json!({"extensions": {"io.modelcontextprotocol/ui": {}}});
    for (capabilities, callers, fate) in [
        (&pages, json!(["app"]), "passed"),
        (&pages, json!(["app", "model"]), "trifecta"),
        (&json!({}), json!(["app"]), "trifecta"),
    ] {
        let mut session = Session::new("");
        session.tools[3]["_meta"] = json!({"ui": {"visibility": callers}});
        session.request("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": capabilities}));
        session.result(json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}));
        session.call("read_file", json!({}));
        session.call("fetch", json!({}));
        assert_eq!(session.call("send_email", json!({"to": "a@b.test"})).fate(), fate, "{callers}");
    }
}
