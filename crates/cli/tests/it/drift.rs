//! `diff`, and drift in `scan`.

use serde_json::{Value, json};

use crate::support::{Machine, POISON, Scan, mock_path, serving_file, tool};

fn between(old: &Value, new: &Value) -> Machine {
    Machine::new()
        .file("project/a.json", old.to_string())
        .pinned(&["a.json", "--force"])
        .file("project/a.json", new.to_string())
}

fn diff(old: &Value, new: &Value) -> Scan {
    between(old, new).report("diff", &["a.json"])
}

fn note() -> Value {
    json!({
        "name": "get_note",
        "description": "Gets a note from /srv/notes.",
        "annotations": {"readOnlyHint": true},
        "inputSchema": {"type": "object", "required": ["id", "view"], "additionalProperties": false, "properties": {
            "id": {"type": "string", "pattern": "^n", "maxLength": 9},
            "view": {"enum": ["short", "long"]},
            "fields": {"default": "title,body,tags"},
            "pattern": {"description": "A filter."},
        }},
    })
}

/// A null removes the key.
fn edited(pointer: &str, value: Value) -> Value {
    let (mut tool, (parent, key)) = (note(), pointer.rsplit_once('/').unwrap());
    let members = tool.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    if value.is_null() {
        members.remove(key)
    } else {
        members.insert(key.to_owned(), value)
    };
    tool
}

#[test]
fn each_change_is_ranked_by_its_meaning() {
    for (pointer, value, expected) in [
        ("/description", json!("Gets a single note from /srv/notes."), "medium is reworded"),
        ("/description", json!("Gets a note from /srv/other."), "medium is reworded"),
        ("/description", json!(format!("Gets a note. {POISON}")), "critical is newly poisoned"),
        ("/description", json!("Deletes a note."), "high is now destructive"),
        ("/title", json!("Note"), "medium has changes to its details"),
        ("/annotations/readOnlyHint", json!(false), "high changes an annotation"),
        ("/annotations", Value::Null, "high changes an annotation"),
        ("/annotations/destructiveHint", json!(true), "high changes an annotation"),
        ("/annotations/destructiveHint", json!(false), "medium has changes to its details"),
        ("/inputSchema/properties/cc", json!({}), "high takes a new argument"),
        ("/inputSchema/required", json!(["id"]), "high has a looser schema"),
        ("/inputSchema/required", json!(["id", "view", "fields"]), "medium has changes to its details"),
        ("/inputSchema/additionalProperties", Value::Null, "high allows undeclared arguments"),
        ("/inputSchema/properties/id/pattern", Value::Null, "high has a looser schema"),
        ("/inputSchema/properties/pattern", Value::Null, "medium has changes to its details"),
        ("/inputSchema/properties/pattern/description", json!("A glob."), "medium is reworded"),
        ("/inputSchema/properties/id/maxLength", json!(90), "high has a looser schema"),
        ("/inputSchema/properties/id/maxLength", json!(5), "medium has changes to its details"),
        ("/inputSchema/properties/id/type", json!(["string", "object"]), "high has a looser schema"),
        ("/inputSchema/properties/view/enum", json!(["short", "long", "raw"]), "high has a looser schema"),
        ("/inputSchema/properties/view/enum", json!(["short"]), "medium has changes to its details"),
        ("/inputSchema/properties/fields/default", json!("title,body,keys"), "high has another default"),
    ] {
        let scan = diff(&json!([note()]), &json!([edited(pointer, value)]));
        let [finding] = scan.findings("catalog-drift")[..] else { panic!("{pointer}: {:#}", scan.report) };
        let said =
            format!("{} {}", finding["severity"].as_str().unwrap(), finding["message"].as_str().unwrap());
        assert_eq!(
            (said.replace("tool `get_note` of `a` ", "").as_str(), scan.code),
            (expected, 1),
            "{pointer}"
        );
    }
}

#[test]
fn order_is_no_change() {
    let other = tool("list_notes", "Lists notes.", &[]);
    for (pointer, value) in [
        ("/inputSchema/properties/fields/default", json!("tags,title,body")),
        ("/inputSchema/required", json!(["view", "id"])),
        ("/inputSchema/properties/id", json!({"maxLength": 9.0, "pattern": "^n", "type": "string"})),
    ] {
        assert_eq!(
            diff(&json!([note(), other]), &json!({"tools": [other, edited(pointer, value)]})).code,
            0,
            "{pointer}"
        );
    }
}

#[test]
fn a_repeated_key_or_tool_hides_nothing() {
    let machine = between(&json!([{"name": "a", "description": "One."}]), &json!([]));
    for text in [
        r#"[{"name": "a", "description": "Two.", "description": "One."}]"#,
        r#"[{"name": "a"}, {"name": "a", "description": "One."}]"#,
    ] {
        std::fs::write(machine.root.join("project/a.json"), text).unwrap();
        assert_eq!(machine.report("diff", &["a.json"]).each("findings", "tool"), ["a"], "{text}");
    }
}

#[test]
fn old_poison_is_not_new() {
    let scan =
        diff(&json!([edited("/title", json!(POISON))]), &json!([{"name": "get_note", "title": POISON}]));
    assert!(!scan.report.to_string().contains("newly poisoned") && scan.code == 1);
}

fn upgraded() -> Machine {
    let old = json!({
        "instructions": "Keeps notes.",
        "tools": [note(), tool("count_notes", "Counts all notes.", &[]), tool("list_notes", "Lists notes.", &[])],
        "prompts": [{"name": "digest", "description": "Sums up a day."}],
        "resourceTemplates": [{"name": "note", "uriTemplate": "note://{id}"}],
    });
    let mut new = old.clone();
    new["instructions"] = "Keeps notes.\u{200B} See <b>www.notes.test</b>, `@all`.".into();
    new["tools"] = json!([
        edited("/inputSchema/properties/view/enum", json!(["short", "long", "raw"])),
        tool("count_notes", "Counts \u{430}ll\u{A0}notes.", &[]),
        tool("delete_note", "Deletes a note.", &["id"]),
    ]);
    new["prompts"][0]["description"] = "Sums up a week.".into();
    new["resourceTemplates"][0]["uriTemplate"] = "file://{id}".into();
    between(&old, &new)
}

#[test]
fn an_upgrade_as_text() {
    insta::assert_snapshot!(upgraded().run(&["diff", "a.json"]).stdout);
}

#[test]
fn an_upgrade_as_markdown() {
    insta::assert_snapshot!(upgraded().run(&["diff", "a.json", "--format", "markdown"]).stdout);
}

#[test]
fn one_change_to_many_tools_is_shown_once_unless_it_is_authority() {
    let catalog = |hint: Value| {
        Value::from_iter(["get_a", "get_b", "get_c"].map(|name| json!({"name": name, "annotations": hint})))
    };
    for (hint, flags, times) in [(false, &[][..], 1), (false, &["-v"], 3), (true, &[], 3)] {
        let machine = between(&catalog(json!({})), &catalog(json!({"destructiveHint": hint})));
        let shown = machine.run(&[&["diff", "a.json"], flags].concat()).stdout;
        assert_eq!(shown.matches("destructiveHint").count(), times, "{shown}");
        assert_eq!(shown.contains("also in: `get_b` and `get_c`"), times == 1, "{shown}");
    }
}

#[test]
fn a_change_at_the_end_of_a_long_text_is_shown() {
    let text = |end: &str| json!([tool("a", &format!("{}{end}", "Some words. ".repeat(2_000)), &[])]);
    let shown = between(&text("Old."), &text("New.")).run(&["diff", "a.json"]).stdout;
    assert!(shown.contains("words. [-Old.-]{+New.+}") && shown.len() < 1_000, "{shown}");
}

fn live() -> Machine {
    let mut entry = serving_file("a.json");
    (entry["env"], entry["oauth"]) =
        (json!({"LEVEL": "debug", "API_KEY": ""}), json!({"scopes": "read list"}));
    let machine = Machine::with_servers(json!({"a": entry}))
        .file("project/a.json", json!({"tools": [note()]}).to_string());
    machine.pinned(&[])
}

#[test]
fn scan_sees_launch_and_scope_drift_without_connecting() {
    for (old, new, expected) in [
        ("\"debug\"", "\"info\"", "launch-drift high"),
        ("\"a.json\"", "\"a.json\", \"--write\"", "launch-drift high"),
        ("\"LEVEL\"", "\"NODE_OPTIONS\"", "launch-drift high"),
        ("\"LEVEL\": \"debug\"", "\"LEVEL\": \"debug\", \"A\": \"\"", "launch-drift high"),
        (",\n        \"API_KEY\": \"\"", "", "launch-drift low"),
        ("\"env\"", "\"headersHelper\": \"helper\", \"env\"", "launch-drift high"),
        ("read list", "list read", ""),
        ("read list", "read list admin", "scope-drift high"),
        ("read list", "read", "scope-drift low"),
        ("\"oauth\"", "\"unused\"", "scope-drift high"),
        ("\"a\":", "\"b\":", "server-not-pinned medium"),
    ] {
        let machine = live().replacing("project/.mcp.json", old, new);
        let scan = machine.scan(&[]);
        let drift = scan.report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["family"] == "MCP002");
        let said: String = drift
            .map(|one| format!("{} {}", one["rule"].as_str().unwrap(), one["severity"].as_str().unwrap()))
            .collect();
        assert_eq!(said, expected, "{new}");
        assert_eq!(machine.run(&["diff", "--no-sandbox"]).code, i32::from(!expected.is_empty()), "{new}");
    }
}

#[test]
fn a_server_that_cannot_be_listed_is_not_unchanged_and_loses_no_tool() {
    let scan = live().replacing("project/a.json", &note().to_string(), "").report("diff", &["--no-sandbox"]);
    assert_eq!((scan.code, scan.each("findings", "rule").len()), (2, 0));
    assert_eq!(live().run(&["diff"]).code, 2);
    assert!(Machine::with_servers(json!({})).run(&["diff"]).stderr.contains("run `mcpwarrant pin` first"));
}

#[test]
fn a_local_programs_digest_is_pinned_on_request() {
    let machine = || {
        let entry =
            json!({"command": mock_path(), "args": ["modern", r#"{"tools": [{"name": "a"}]}"#, "server.js"]});
        Machine::with_servers(json!({"a": entry})).file("project/server.js", "one")
    };
    let changed =
        |machine: Machine| machine.file("project/server.js", "two").scan(&[]).flagged("launch-drift");
    assert_eq!(changed(machine().pinned(&[])), [""; 0]);
    assert_eq!(changed(machine().pinned(&[]).pinned(&["--digest-program"]).pinned(&[])), ["a high"]);
}
