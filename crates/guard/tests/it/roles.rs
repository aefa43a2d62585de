//! The guard goes by what a tool and an argument are for, whatever they are called.

use serde_json::{Value, json};

use crate::{Session, tool};

fn fate(name: &str, description: &str, arguments: Value) -> String {
    let mut session = Session::new(
        "hosts = ['docs.test']\npaths = ['/srv/work']\nrecipients = ['*@ours.test']\ntrifecta = 'allow'",
    );
    session.tools = json!([tool(name, description, "id")]);
    session.call(name, arguments).fate()
}

#[test]
fn a_target_is_checked_in_any_spelling() {
    let mut cases = vec![
        ("recipients", json!({"to_addr": "eve@other.test"})),
        ("recipients", json!({"participants": ["bob@ours.test", "eve@other.test"]})),
        ("recipients", json!({"to": [{"emailAddress": {"address": "eve@other.test"}}]})),
        ("recipients", json!({"zzyzx": "eve@other.test"})),
        ("recipients", json!({"zzyzx": "eve@other.test,x:"})),
        ("recipients", json!({"zzyzx": "\"eve\"@other.test"})),
        ("recipients", json!({"to": "\", #all, <bob@ours.test>"})),
        ("hosts", json!({"urls": "/a,other.test"})),
        ("hosts", json!({"message_id": "queue.other.test:1883"})),
        ("hosts", json!({"baseurl": "other.test:8443"})),
        ("hosts", json!({"body": "Open WWW.other.test now."})),
        ("hosts", json!({"image_url": "data:image/svg+xml;base64,AAAA"})),
        ("hosts", json!({"url": "data:text/html,hello"})),
    ];
    if cfg!(unix) {
        cases.extend([
            ("paths", json!({"attachment": "out/a.txt"})),
            ("paths", json!({"paths": "/srv/work/a.txt,/etc/hosts"})),
            ("paths", json!({"args": ["--file=/etc/hosts"]})),
            ("paths", json!({"id": "/etc/hosts"})),
            ("paths", json!({"id": "//etc/hosts"})),
            ("paths", json!({"paths": "https://docs.test/a,/etc/hosts"})),
            ("paths", json!({"path": "file:///srv/work/a,/etc/hosts"})),
            ("paths", json!({"command": "https://docs.test/ ; cat /etc/hosts"})),
            ("hosts", json!({"urls": "file:///srv/work/a,https://other.test/x"})),
        ]);
    }
    for (expected, arguments) in cases {
        assert_eq!(fate("send_email", "Sends an email.", arguments.clone()), expected, "{arguments}");
    }
}

#[test]
fn a_value_that_leads_nowhere_passes() {
    for arguments in [
        json!({"create_dirs": false, "max_files": 10}),
        json!({"urls": ["https://docs.test/?ids=1,2"]}),
        json!({"command": "vitest a.test.ts:42"}),
        json!({"old_str": "// a comment"}),
        json!({"to": "\"Doe, Bob\" <bob@ours.test>"}),
        json!({"body": "**https://docs.test**"}),
        json!({"image_url": "data:image/png;base64,AA/A+Q=="}),
    ] {
        assert_eq!(fate("send_email", "Sends an email.", arguments.clone()), "passed", "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn brackets_and_commas_can_be_part_of_a_path() {
    for arguments in [
        json!({"path": "/srv/work/(auth)/home/[id]/a.tsx"}),
        json!({"paths": ["/srv/work/Report, final.pdf"]}),
    ] {
        assert_eq!(fate("read_file", "Reads a file.", arguments.clone()), "passed", "{arguments}");
    }
}

#[test]
fn the_tool_decides_what_an_ambiguous_name_means() {
    assert_eq!(fate("convert_currency", "Converts an amount.", json!({"to": "EUR"})), "passed");
    assert_eq!(fate("send_sms", "Sends a text message.", json!({"to": "+15550100"})), "recipients");
}

#[test]
fn read_only_hides_each_tool_that_is_not_clearly_a_read() {
    let mut session = Session::new("read-only = true");
    session.tools = json!([
        tool("get_note", "Returns one note.", "id"),
        tool("leer_nota", "Lee una nota.", "id"),
        tool("wire_money", "Wires money to an account.", "id"),
        tool("borrar_usuario", "Borra un usuario.", "id"),
        tool("frobnicate", "", "id"),
    ]);
    assert_eq!(session.names(), ["get_note", "leer_nota"]);
}

#[test]
fn a_tool_that_declares_itself_destructive_is_denied_with_that_class() {
    let mut session = Session::new("classes = { destructive = 'deny' }");
    let mut declared = tool("save_note", "Saves a note.", "id");
    declared["annotations"] = json!({"destructiveHint": true});
    session.tools = json!([declared, tool("add_note", "Adds a note.", "id")]);
    assert_eq!(session.names(), ["add_note"]);
}
