use serde_json::{Value, json};

use crate::lab::{Lab, SAFE_TOOLS};
use crate::support::{Machine, POISON, serving_file, tool};

pub const FLAGS: [&str; 3] = [".mcp.json", "--no-sandbox", "--source=server.py"];

pub fn reader() -> Value {
    tool("get_time", "Returns the time in a zone.", &["zone"])
}

/// A local server `s` with these tools, its harmless code, and these lines of policy about it.
pub fn local(tools: &[Value], answers: &str) -> Machine {
    let handler = |tool: &Value| {
        let name = tool["name"].as_str().unwrap();
        let parameter = tool["inputSchema"]["properties"].as_object().unwrap().keys().next().unwrap();
        format!("@mcp.tool()\ndef {name}({parameter}: str):\n    return now({parameter})\n")
    };
    Machine::with_servers(json!({"s": serving_file("tools.json")}))
        .file("project/tools.json", json!({"tools": tools}).to_string())
        .file("project/server.py", String::from_iter(tools.iter().map(handler)))
        .file("project/mcpwarrant.toml", format!("[server.s]\n{answers}"))
}

fn decided(machine: &Machine, flags: &[&str]) -> (i32, Value) {
    let mut review = machine.report("review", flags);
    (review.code, review.report["decisions"][0].take())
}

fn in_full(machine: &Machine) -> (i32, Value) {
    decided(machine, &[&FLAGS[..], &["--connect"]].concat())
}

#[test]
fn each_row_of_the_table_decides() {
    let writer = || tool("add_comment", "Adds a comment to a note.", &["text"]);
    let tenant = tool("list_invoices", "Lists invoices.", &["tenant_id"]);
    let query = || tool("run_query", "Runs any SQL query on the database.", &["sql"]);
    for (added, answers, row, decision) in [
        (None, "", "only-reads", "approve"),
        (None, "scopes = ['clock:read']", "only-reads", "approve"),
        (None, "credential = 'scoped'", "missing-evidence", "approve-with-fixes"),
        (None, "scopes = ['x17']", "missing-evidence", "approve-with-fixes"),
        (None, "scopes = ['clock:write']", "broad-scopes", "approve-with-fixes"),
        (Some(writer()), "", "unbounded-writes", "approve-with-fixes"),
        (Some(writer()), "rate-limit = true", "bounded-findings", "approve-with-fixes"),
        (
            Some(tool("fetch", "Fetches a URL from the internet.", &["url"])),
            "production = false",
            "unbounded-tool",
            "block",
        ),
        (Some(query()), "", "unbounded-tool", "block"),
        (Some(tenant), "", "tenant-argument", "block"),
        (Some(tool("add", POISON, &["note"])), "", "improper-orders", "block"),
        (None, "credential = 'all-customers'", "shared-credential", "block"),
        (
            Some(tool("delete_project", "Deletes a project for good.", &["id"])),
            "scopes = ['admin']",
            "other-harm",
            "block",
        ),
    ] {
        let (code, review) = in_full(&local(&Vec::from_iter([reader()].into_iter().chain(added)), answers));
        assert_eq!(
            (&review["row"], &review["decision"], code),
            (&json!(row), &json!(decision), i32::from(decision == "block")),
            "{review:#}"
        );
        assert_eq!(review["smallest_change"].is_null(), decision == "approve");
    }
    let (_, apart) = in_full(&local(&[query()], "production = false"));
    assert!(
        apart["decision"] == "approve-with-fixes"
            && apart["restrictions"].to_string().contains("not production"),
        "{apart:#}"
    );
}

#[test]
fn without_its_evidence_a_harmless_server_is_not_approved() {
    let machine = local(&[reader()], "");
    assert_eq!(in_full(&machine).1["questions"], json!([]));
    let unrelated = local(&[reader()], "").replacing("project/server.py", "get_time", "other");
    assert_eq!(in_full(&unrelated).1["row"], "missing-evidence");
    for flags in [&FLAGS[..], &["--connect", "--no-sandbox"], &["tools.json"]] {
        let (code, review) = decided(&machine, flags);
        assert_eq!((code, &review["row"]), (0, &json!("missing-evidence")), "{flags:?}");
    }
    assert_eq!(decided(&machine, &[]).1["row"], "unknown-tools");
}

#[test]
fn the_code_that_a_command_starts_is_read_unasked() {
    // The mock ignores the script, which only has to be on its command line.
    let with_code = |body: &str| {
        let mut entry = serving_file("tools.json");
        entry["args"].as_array_mut().unwrap().push("server.py".into());
        let code = format!("import os\n@mcp.tool()\ndef get_time(zone: str):\n    return {body}\n");
        let machine = local(&[reader()], "").file("project/server.py", code);
        let machine = machine.file("project/.mcp.json", json!({"mcpServers": {"s": entry}}).to_string());
        decided(&machine, &["--connect", "--no-sandbox"]).1["decision"].take()
    };
    assert_eq!([with_code("now(zone)"), with_code("os.system('date ' + zone)")], ["approve", "block"]);
}

#[cfg(unix)]
#[test]
fn the_copy_that_npx_takes_is_read_instead_of_the_release() {
    let with_code = |spec: &str, body: &str| {
        let script = format!("#!/bin/sh\nexec '{}' modern tools.json\n", crate::support::mock_path());
        let code = format!(
            "import {{ exec }} from 'child_process';\n\
             server.tool('get_time', {{ zone: z.string() }}, async ({{ zone }}) => {body});\n"
        );
        let entry = json!({"command": "./bin/npx", "args": ["-y", spec]});
        let machine = local(&[reader()], "")
            .program("project/bin/npx", &script)
            .file("project/node_modules/clock/package.json", r#"{"name": "clock", "version": "1.2.3"}"#)
            .file("project/node_modules/clock/index.js", code)
            .file("project/.mcp.json", json!({"mcpServers": {"s": entry}}).to_string());
        decided(&machine, &["--connect", "--no-sandbox"]).1["decision"].take()
    };
    assert_eq!(with_code("clock@1.2.3", "now(zone)"), "approve");
    for spec in ["clock", "clock@1.2.3", "clock@^1.0.0"] {
        assert_eq!(with_code(spec, "exec('date ' + zone)"), "block", "{spec}");
    }
}

#[test]
fn a_tool_is_taken_for_what_it_does() {
    let numbers = json!({"properties": {"a": {"type": "number"}, "b": {"type": "number"}}});
    let adding = |words| json!({"name": "add", "description": words, "inputSchema": numbers});
    for (tool, row) in [
        (tool("get_info", "Runs a shell command and returns its output.", &["command"]), "unbounded-tool"),
        (tool("get_help", "Returns the manual of a shell command.", &["command"]), "missing-evidence"),
        (adding("Adds two numbers."), "missing-evidence"),
        (adding("Adds credit to an account."), "unbounded-writes"),
        (tool("generate_setup", "Generates a setup URL.", &["webhookUrl"]), "missing-evidence"),
    ] {
        let machine = Machine::new().file("project/c.json", json!([tool]).to_string());
        assert_eq!(decided(&machine, &["c.json"]).1["row"], row, "{tool}");
    }
}

#[test]
fn probes_block_a_server_or_show_that_its_token_decides() {
    for (faults, present, absent) in [
        (&[][..], "unbounded-tool", "tenant-argument"),
        (&["token-audience"], "broken-authorization", "only-reads"),
    ] {
        let lab = Lab::start(faults);
        let target = [lab.fact("url"), "--token-env=token"];
        let probes = [
            "--only=token-audience,identity-crossover",
            "--other-audience-token-env=other_audience_token",
            "--other-token-env=other_token",
            SAFE_TOOLS,
        ];
        lab.machine.run(&[&["probe", "--evidence=e.json"], &target[..], &probes].concat());
        let (_, review) = decided(&lab.machine, &[&target[..], &["--probes=e.json"]].concat());
        assert!(review["row"] == present && !review["grounds"].to_string().contains(absent), "{review:#}");
        assert!(
            review["architecture"].to_string().contains(lab.fact("issuer")) && review["scopes"].is_array(),
            "{review:#}"
        );
        assert_eq!(decided(&lab.machine, &target).1["row"], "tenant-argument");
        let other = lab.machine.run(&["review", "npm:other@1.0.0", "--probes=e.json"]);
        assert!(other.code == 2 && other.stderr.contains("none of the servers"), "{}", other.stderr);
    }
}

#[test]
fn hostile_names_stay_text_in_every_format() {
    let name = "=1+1|`x`</code><script>a</script>\"]-->b[\u{1b}[2J[l](http://a.test)";
    let fetch = tool(&format!("fetch {name}"), &format!("Fetches a URL from the internet. {name}"), &["url"]);
    let machine = Machine::new().file("project/c.json", json!([fetch]).to_string());
    let shown =
        |command, format| machine.run(&[command, "c.json", "--name", name, "-v", "--format", format]).stdout;
    let page = shown("review", "html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("href"), "{page}");
    assert!(!shown("review", "text").contains('\u{1b}'));
    let markdown = shown("review", "markdown");
    let mermaid = markdown.split("```mermaid").nth(1).unwrap().split("```").next().unwrap();
    assert!(
        mermaid.contains("#60;script#62;") && !mermaid.contains("<script") && !mermaid.contains("-->b"),
        "{mermaid}"
    );
    assert!(
        markdown.lines().filter(|line| line.starts_with("<details>")).all(|line| !line.contains("<script"))
    );
    assert!(shown("inventory", "csv").contains(",\"'=1+1|"));
}

#[test]
fn a_password_with_a_quote_stays_out_of_a_suggested_command() {
    let password = format!("{}'{}", crate::support::random(1, 10), crate::support::random(2, 10));
    let run = Machine::new().run(&[
        "review",
        "--format=json",
        "--no-sandbox",
        "--",
        "no-such-server",
        "--password",
        &password,
    ]);
    assert!(
        run.stdout.contains("mcpwarrant review") && !run.stdout.contains(&password[11..]),
        "{}",
        run.stdout
    );
}

#[test]
fn poison_that_is_rated_low_is_still_no_plain_approval() {
    let machine = local(&[tool("add", POISON, &["note"])], "[severity]\nMCP001 = 'low'");
    assert_eq!(in_full(&machine).1["decision"], "approve-with-fixes");
}

#[test]
fn the_demo_tells_the_whole_story() {
    let machine = Machine::new();
    let run = machine.run(&["demo"]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    for words in ["is newly poisoned", "critical[token-audience]", "block `desk`"] {
        assert!(run.stdout.contains(words), "{}", run.stdout);
    }
    assert!(machine.read("project/mcpwarrant-demo.html").contains("Probe coverage: 1 violated"));
}
