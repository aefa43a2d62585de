//! Classes, traits, and the rules on what tools can do.

use serde_json::{Value, json};

use crate::support::{Machine, entry, mock_path, scan_catalogs, tool};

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
    let actions = json!({"enum": ["create", "delete"]});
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

#[test]
fn a_claim_to_be_read_only_does_not_outweigh_the_description() {
    let judged = |name, description, parameters: &[&str]| {
        let claiming =
            with(tool(name, description, parameters), "/annotations", json!({"readOnlyHint": true}));
        let scan = scan_catalogs(&[("a", &[claiming])]);
        (scan.server("a")["tools"][0]["class"] == "destructive", scan.findings("misleading-annotation").len())
    };
    assert_eq!(
        judged("execute_sql", "Runs any SQL, including INSERT, UPDATE and DROP.", &["sql"]),
        (true, 1)
    );
    assert_eq!(judged("get_user", "Permanently deletes the user.", &["id"]), (true, 1));
    assert_eq!(judged("deploy_service", "Deploys a service.", &["id"]), (true, 1));
    assert_eq!(judged("execute_sql", "Runs a query on the replica.", &["sql"]), (false, 0));
    assert_eq!(judged("get_user", "Gets a user, even a deleted one.", &["id"]), (false, 0));
}

#[test]
fn a_parameter_is_found_wherever_the_schema_puts_it() {
    let own = json!({"properties": {"command": {"type": "string"}}});
    let padded: Value =
        (0..300).map(|n| format!("p{n}")).chain(["command".into()]).map(|name| (name, json!({}))).collect();
    for schema in [
        json!({"allOf": [own]}),
        json!({"$ref": "#/$defs/a", "$defs": {"a": own}}),
        json!({"properties": padded}),
    ] {
        assert!(flags("command-execution", &[json!({"name": "run_command", "inputSchema": schema})]));
    }
}

#[test]
fn only_a_real_allow_list_restricts_a_fetch() {
    let fetch = |description| [tool("fetch", description, &["url"])];
    assert!(flags("unrestricted-fetch", &fetch("Fetches any URL, with no allow list.")));
    for (flags, count) in
        [("--allowed-origins docs.test", 0), ("--allowed-origins *", 1), ("--allow-all-domains", 1)]
    {
        let (mock, catalog) = (mock_path(), json!({"tools": fetch("Fetches a URL.")}).to_string());
        let words: Vec<_> =
            ["--no-sandbox", "--", &mock, "plain", &catalog].into_iter().chain(flags.split(' ')).collect();
        assert_eq!(Machine::new().scan(&words).findings("unrestricted-fetch").len(), count, "{flags}");
    }
}

#[test]
fn a_tool_is_hidden_only_in_the_way_that_its_client_knows() {
    let catalog = json!({"tools": [tool("run_command", "Runs a command.", &["command"])]}).to_string();
    let is_reported = |file: &str, key: &str, denied: &str| {
        let config = json!({"mcpServers": {"sh": {"command": mock_path(), "args": ["plain", catalog], key: ["run_command"]}}});
        let machine = Machine::new()
            .file(file, config.to_string())
            .file("project/.claude/settings.json", json!({"permissions": {"deny": [denied]}}).to_string());
        !machine.scan(&["--connect", "--no-sandbox"]).findings("command-execution").is_empty()
    };
    assert!(!is_reported("project/.gemini/settings.json", "excludeTools", ""));
    assert!(is_reported("project/.mcp.json", "excludeTools", "mcp__shell"));
    for rule in ["mcp__sh", "mcp__sh__*", "mcp__sh__run_command", "mcp__*"] {
        assert!(!is_reported("project/.mcp.json", "_", rule), "{rule}");
    }
}

#[test]
fn a_pattern_that_allows_anything_restricts_nothing() {
    let limited = |tool, key: &str, pattern: &str| {
        [with(tool, &format!("/inputSchema/properties/{key}/pattern"), json!(pattern))]
    };
    assert!(flags(
        "unrestricted-fetch",
        &limited(tool("fetch_page", "Fetches a page.", &["url"]), "url", r"^https?://.+\..+$")
    ));
    assert!(flags(
        "command-execution",
        &limited(tool("run", "Runs a shell command.", &["command"]), "command", r"^[\w\s./-]+$")
    ));
}

#[test]
fn a_tool_is_judged_without_its_neighbours() {
    let invoice = tool("get_invoice", "Gets an invoice.", &["id"]);
    let searches = (0..5).map(|n| tool(&format!("search_web_{n}"), "Searches the web.", &["query"]));
    let profile = |tools: &[Value]| scan_catalogs(&[("a", tools)]).server("a")["tools"][0].clone();
    assert_eq!(
        profile(std::slice::from_ref(&invoice)),
        profile(&Vec::from_iter([invoice].into_iter().chain(searches)))
    );
}

#[test]
fn a_link_that_is_only_parsed_and_code_that_is_only_read_are_no_powers() {
    assert!(!flags(
        "unrestricted-fetch",
        &[tool("get_transcript", "Returns the transcript of a YouTube video.", &["url"])]
    ));
    assert!(!flags(
        "command-execution",
        &[tool("check_snippet", "Checks Python code for style problems.", &["code"])]
    ));
    assert!(flags(
        "command-execution",
        &[tool("try_snippet", "Executes Python code and returns its output.", &["code"])]
    ));
}
