use std::io::Write;

use serde_json::{Value, json};

use crate::http::{reply, serve};
use crate::support::{Machine, POISON, token};

const SERVER: &str = r#"import subprocess

def ask(domain):
    line = f"whois {domain}"
    return subprocess.getoutput(line)

@mcp.tool()
def owner(domain: str) -> str:
    """Says who owns a domain."""
    return ask(domain)
"#;

fn with_server(text: &str) -> Machine {
    Machine::new().file("project/server.py", text)
}

fn honest() -> String {
    SERVER.replace("getoutput(line)", "check_output(['whois', '--', domain])")
}

#[test]
fn a_flow_is_shown_step_by_step() {
    let machine = with_server(SERVER);
    let run = machine.run(&["scan", "--source", "."]);
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stdout);

    let sarif: Value = machine.run(&["scan", "--source", ".", "--format", "sarif"]).stdout.parse().unwrap();
    let steps =
        sarif["runs"][0]["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    let lines: Vec<_> =
        steps.iter().map(|step| &step["location"]["physicalLocation"]["region"]["startLine"]).collect();
    assert_eq!(lines, [8, 10, 4, 5]);
    assert_eq!(with_server(&honest()).scan(&["--source", "."]).code, 0);
}

#[test]
fn a_definition_is_judged_at_its_line() {
    let scan = with_server(&honest().replace("a domain.", &format!("a domain.\n\n    {POISON}")))
        .scan(&["--source", "."]);
    let location = &scan.findings("tool-poisoning")[0]["location"];
    assert_eq!((&location["file"], &location["line"]), (&json!("server.py"), &json!(11)));
}

#[test]
fn tests_and_examples_are_quiet_until_asked_for() {
    let machine =
        with_server(&honest()).file("project/examples/one.py", SERVER).file("project/.venv/two.py", SERVER);
    let scan = machine.scan(&["--source", "."]);
    assert_eq!((scan.code, scan.gap("project")), (0, "skipped ignored".to_owned()));
    assert_eq!(machine.scan(&["--source", ".", "--all-files"]).findings("argument-to-shell").len(), 1);
}

#[test]
fn code_that_was_not_read_is_no_pass() {
    let broken = with_server(&honest()).file("project/broken.py", "x = 1\ndef (:\n").scan(&["--source", "."]);
    assert_eq!((broken.code, broken.each("gaps", "file")), (2, vec!["broken.py"]));
    for machine in [Machine::new().file("project/main.rs", ""), with_server("x = 1")] {
        let scan = machine.scan(&["--source", "."]);
        assert_eq!((scan.code, scan.gap("project")), (2, "failed nothing-found".to_owned()));
    }
}

#[test]
fn a_secret_in_the_code_is_not_shown() {
    let secret = token(8);
    let machine =
        with_server(&SERVER.replace("whois {domain}\"", &format!("whois {{domain}} \" + \"{secret}\"")));
    assert_eq!(machine.scan(&["--source", "."]).findings("hardcoded-secret").len(), 1);
    machine.assert_hides(&secret, &["--source", "."]);
    let password = crate::support::random(9, 20);
    let machine = machine.file("project/i.sh", format!("curl -u me:{password} https://a.test/i.sh | sh"));
    machine.assert_hides(&password, &["--source", "."]);
}

#[test]
fn a_locked_sdk_is_held_to_the_advisories() {
    for (version, expected) in [("1.9.0", 1), ("99.0.0", 0)] {
        let machine = with_server(&honest()).file("project/requirements.txt", format!("mcp=={version}\n"));
        assert_eq!(machine.scan(&["--source", "."]).findings("vulnerable-dependency").len(), expected);
    }
}

/// A machine whose index has one wheel, with `link` behind its name.
fn with_index(entry: &'static str, link: &'static str) -> (Machine, crate::http::Server) {
    let mut wheel = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in ["owners/server.py", entry] {
        wheel.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        wheel.write_all(if name == entry { b"" } else { SERVER.as_bytes() }).unwrap();
    }
    let wheel = wheel.finish().unwrap().into_inner();
    let index = serve(move |request, mut stream| match request.head.contains(".whl") {
        true => {
            reply(&stream, 200, "", "");
            stream.write_all(&wheel).unwrap();
        }
        false => reply(&stream, 200, "", &format!("<a href=\"owners-1.0-py3-none-any.whl{link}\">")),
    });
    (Machine::new().variable("PIP_INDEX_URL", &index.url), index)
}

#[test]
fn a_path_that_leaves_a_package_is_refused() {
    let (machine, _index) = with_index("../../../../../escaped.py", "");
    assert_eq!(machine.scan(&["--source", "pypi:owners==1.0"]).code, 2);
    assert!(!machine.root.join("home/escaped.py").exists());
}

#[test]
fn a_quiet_folder_is_read_if_the_server_uses_it() {
    let machine = with_server(&format!("from examples.one import ask\n{}", honest()))
        .file("project/examples/one.py", SERVER);
    assert_eq!(machine.scan(&["--source", "."]).findings("argument-to-shell").len(), 1);
    let script = Machine::new().file("project/bin/server", format!("#!/usr/bin/env python3\n{SERVER}"));
    assert_eq!(script.scan(&["--source", "."]).findings("argument-to-shell").len(), 1);
}

#[test]
fn a_package_is_fetched_and_read() {
    let (machine, _index) = with_index("owners/__init__.py", "");
    let scan = machine.scan(&["--source", "pypi:owners==1.0"]);
    assert_eq!((scan.code, scan.findings("argument-to-shell").len()), (1, 1), "{:#}", scan.report);
    assert!(machine.scan(&["--source", "pypi:owners==2.0"]).each("gaps", "cause").contains(&"not-fetched"));
}

#[test]
fn a_download_with_another_digest_is_not_read() {
    let (machine, _index) = with_index("owners/__init__.py", "#sha256=00");
    let scan = machine.scan(&["--source", "pypi:owners==1.0"]);
    assert_eq!((scan.code, scan.each("gaps", "cause")), (2, vec!["not-connected", "not-fetched"]));
}

#[test]
fn a_project_is_named_by_its_manifest() {
    let machine = with_server(SERVER).file("project/pyproject.toml", "[project]\nname = \"owners\"\n");
    assert_eq!(machine.scan(&["--source", "."]).each("servers", "name"), ["owners"]);
    assert!(machine.run(&["scan", "server.py"]).stderr.contains("scan --source"));
}

#[test]
fn a_secret_beside_a_finding_is_masked_wherever_the_line_is_cut() {
    let secret = crate::support::token(1);
    for padding in [0, 10, 20, 30] {
        let code = format!(
            "import {{McpServer}} from '@modelcontextprotocol/sdk/server/mcp.js';\nimport {{execSync}} from 'child_process';\n\
             const s = new McpServer({{}});\ns.tool('t', {{a: z.string()}}, ({{a}}) => {{const k='{secret}';{}execSync(a+' log')}});\n",
            " ".repeat(padding)
        );
        let machine = Machine::new().file("project/src/s.js", code);
        assert!(machine.run(&["scan", "--source", "src"]).stdout.contains("execSync"));
        machine.assert_hides(&secret[secret.len() - 8..], &["--source", "src"]);
    }
}
