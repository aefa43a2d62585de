//! Classes, traits, and the rules on what tools can do.

use serde_json::{Value, json};

use crate::support::{Machine, entry, scan_catalogs, tool};

fn flags(rule: &str, tools: &[Value]) -> bool {
    !scan_catalogs(&[("a", tools)]).findings(rule).is_empty()
}

fn with(mut tool: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    tool.pointer_mut(parent).unwrap()[key] = value;
    tool
}

#[test]
fn each_tool_gets_a_class_and_traits() {
    let actions = json!({"enum": ["list", "delete"]});
    let cases = [
        (tool("get_invoice", "Gets an invoice.", &["id"]), "scoped-read private-data"),
        (tool("list_issue_comments", "Lists comments.", &["id"]), "scoped-read untrusted-input private-data"),
        (tool("calculate_area", "Calculates an area.", &["shape"]), "scoped-read"),
        (tool("search_invoices", "Searches invoices.", &["query"]), "broad-read private-data"),
        (tool("fetch", "Fetches a URL.", &["url"]), "broad-read untrusted-input way-out"),
        (tool("updateInvoice", "Updates an invoice.", &["id"]), "write"),
        (tool("send_email", "Sends mail.", &["to", "body"]), "write way-out"),
        (tool("invoice-remove", "Removes an invoice.", &["id"]), "destructive"),
        (tool("create_api_key", "Creates a key.", &["name"]), "destructive"),
        (
            with(tool("invoices", "Works with invoices.", &[]), "/inputSchema/properties/action", actions),
            "destructive",
        ),
        (with(tool("delete_all", "", &[]), "/annotations", json!({"readOnlyHint": true})), "destructive"),
        (with(tool("frobnicate", "", &[]), "/annotations", json!({"destructiveHint": true})), "destructive"),
    ];
    let scan = scan_catalogs(&[("a", &cases.each_ref().map(|(tool, _)| tool.clone()))]);
    for (found, (_, expected)) in scan.server("a")["tools"].as_array().unwrap().iter().zip(&cases) {
        let words: Vec<_> = [&found["class"]]
            .into_iter()
            .chain(found["traits"].as_array().unwrap())
            .flat_map(Value::as_str)
            .collect();
        assert_eq!(words.join(" "), *expected, "{}", found["name"]);
    }
}

#[test]
fn inspect_gives_the_reason() {
    let machine =
        Machine::new().file("project/a.json", json!([tool("query", "Runs SQL.", &["sql"])]).to_string());
    let output = machine.run(&["inspect", "a.json"]).stdout;
    assert!(
        output.contains("destructive, private-data: it runs whatever `sql` holds, writes included"),
        "{output}"
    );
}

#[test]
fn command_execution() {
    let run = tool("run_task", "Runs a shell command.", &["command"]);
    assert!(flags("command-execution", std::slice::from_ref(&run)));
    assert!(!flags(
        "command-execution",
        &[with(run, "/inputSchema/properties/command/enum", json!(["build"]))]
    ));
    assert!(!flags("command-execution", &[tool("lint_code", "Lints code.", &["code"])]));
}

#[test]
fn steerable_write_needs_a_source_in_the_same_agent() {
    let (write, read) = (
        [tool("write_file", "Writes a file.", &["path", "content"])],
        [tool("read_email", "Reads mail.", &["id"])],
    );
    assert_eq!(
        scan_catalogs(&[("files", &write), ("mail", &read)]).flagged("steerable-write"),
        ["files medium"]
    );
    assert!(!flags("steerable-write", &write));
}

#[test]
fn unrestricted_fetch_and_query() {
    let fetch = tool("fetch_page", "Fetches a web page.", &["url"]);
    assert!(flags("unrestricted-fetch", std::slice::from_ref(&fetch)));
    assert!(!flags(
        "unrestricted-fetch",
        &[with(fetch, "/inputSchema/properties/url/pattern", json!(r"^https://docs\.test/"))]
    ));
    assert!(!flags("unrestricted-fetch", &[tool("add_bookmark", "Saves a link.", &["url"])]));
    assert!(flags("unrestricted-query", &[tool("execute", "Runs a SQL statement.", &["query"])]));
    assert!(!flags("unrestricted-query", &[tool("search", "Searches the notes.", &["query"])]));
}

#[test]
fn tenant_argument() {
    let get = tool("get_invoice", "", &["tenant_id", "id"]);
    assert!(flags("tenant-argument", std::slice::from_ref(&get)));
    assert!(!flags("tenant-argument", &[get, tool("list_tenants", "Lists your tenants.", &[])]));
    assert!(!flags("tenant-argument", &[tool("get_issue", "", &["project_id", "id"])]));
}

#[test]
fn misleading_annotation() {
    let harmless =
        |name: &str| [with(tool(name, "", &["id"]), "/annotations", json!({"readOnlyHint": true}))];
    assert!(flags("misleading-annotation", &harmless("delete_user")));
    assert!(!flags("misleading-annotation", &harmless("list_deleted_users")));
}

#[test]
fn schema_mismatch() {
    let description =
        "Removes old rows.\nArgs:\n  table: which one\n  dry_run: only count\nReturns:\n  count: how many";
    assert!(flags("schema-mismatch", &[tool("prune", description, &["table"])]));
    assert!(!flags("schema-mismatch", &[tool("prune", description, &["table", "dry_run"])]));
}

#[test]
fn mixed_powers() {
    let tools =
        [tool("run_command", "", &["command"]), tool("fetch", "", &["url"]), tool("run_sql", "", &["sql"])];
    assert!(flags("mixed-powers", &tools) && !flags("mixed-powers", &tools[..2]));
}

#[test]
fn root_above_project() {
    let servers = json!({"up": entry("files .."), "beside": entry("files ../shared"), "code": entry("uv --directory .. run a")});
    assert_eq!(Machine::with_servers(servers).scan(&[]).flagged("root-above-project"), ["up medium"]);
}
