//! The lethal trifecta, and which servers make one agent.

use serde_json::{Value, json};

use crate::support::{Machine, entry, scan_catalogs, tool};

const FETCH: &str = "uvx mcp-server-fetch==2026.10.24";
const FILES: &str = "npx @modelcontextprotocol/server-filesystem@2026.8.31 .";

fn config(servers: Value) -> String {
    json!({"mcpServers": servers}).to_string()
}

#[test]
fn it_names_the_shortest_path_and_the_smallest_cut() {
    let mail = [tool("read_email", "Reads mail.", &["id"]), tool("list_emails", "Lists mail.", &[])];
    let books = [tool("get_invoice", "Gets an invoice.", &["id"])];
    let chat = [tool("send_message", "Sends a message.", &["to", "text"])];
    let scan = scan_catalogs(&[("books", &books), ("mail", &mail), ("chat", &chat)]);
    let [finding] = scan.findings("lethal-trifecta")[..] else { panic!("{:#}", scan.report) };
    assert_eq!(
        finding["evidence"],
        "read untrusted text (`mail/read_email`), read private data (`mail/read_email`), send it out (`chat/send_message`)"
    );
    assert_eq!(finding["fix"], "hide `chat/send_message`; or move `chat` out of this agent");
    assert!(scan_catalogs(&[("books", &books), ("mail", &mail)]).findings("lethal-trifecta").is_empty());
}

#[test]
fn scopes_of_one_client_merge_and_two_clients_never_do() {
    let count = |user_file: &str, project: Value| {
        let machine = Machine::new().file(user_file, config(json!({"web": entry(FETCH)})));
        machine.file("project/.cursor/mcp.json", config(project)).scan(&[]).findings("lethal-trifecta").len()
    };
    assert_eq!(count("home/.cursor/mcp.json", json!({"files": entry(FILES)})), 1);
    assert_eq!(count("home/.lmstudio/mcp.json", json!({"files": entry(FILES)})), 0);
    assert_eq!(
        count("home/.cursor/mcp.json", json!({"web": entry(FILES)})),
        0,
        "the project's entry replaces the user's"
    );
    assert_eq!(count("home/.cursor/mcp.json", json!({"files": {"command": FILES, "disabled": true}})), 0);
}

#[test]
fn known_packages_count_at_low_confidence_and_no_prompt_makes_it_high() {
    let machine = Machine::with_servers(json!({"web": entry(FETCH), "files": entry(FILES)}));
    let scan = machine.scan(&[]);
    assert_eq!((scan.code, &scan.findings("lethal-trifecta")[0]["confidence"]), (0, &json!("low")));
    let approving = machine
        .file("project/.claude/settings.json", json!({"permissions": {"allow": ["mcp__web"]}}).to_string());
    assert_eq!(approving.scan(&[]).flagged("lethal-trifecta"), ["web high"]);
}

#[test]
fn claude_code_ranks_its_scopes() {
    let count = |machine: Machine, user: Value| {
        machine.file("home/.claude.json", user.to_string()).scan(&[]).findings("lethal-trifecta").len()
    };
    let both = json!({"web": entry(FETCH), "files": entry(FILES)});
    let replaced_in = |folder: &str| json!({folder: {"mcpServers": {"web": entry("node quiet.js")}}});

    let machine = Machine::with_servers(both.clone());
    let local = replaced_in(machine.root.join("project").to_str().unwrap());
    assert_eq!(count(machine, json!({"projects": local})), 0);
    assert_eq!(count(Machine::new(), json!({"mcpServers": both, "projects": replaced_in("/other")})), 1);
    let managed =
        Machine::new().file("system/etc/claude-code/managed-mcp.json", config(json!({"a": entry(FILES)})));
    assert_eq!(count(managed, json!({"mcpServers": both})), 0);
}
