//! `doctor`, with a server for each cause. Those that are shell scripts need Unix.

use serde_json::{Value, json};

use crate::http::{reply, serve};
use crate::support::{Machine, Scan, entry, mock_path, random};

#[cfg(unix)]
const ANSWER: &str =
    r#"{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{}}}"#;
const DESKTOP: &str = if cfg!(target_os = "macos") {
    "home/Library/Application Support/Claude/claude_desktop_config.json"
} else {
    "home/.config/Claude/claude_desktop_config.json"
};

fn machine() -> Machine {
    let machine = Machine::new();
    let own = machine.root.join("home").join("bin").display().to_string();
    if cfg!(windows) {
        machine.variable("Path", &own)
    } else {
        machine.variable("PATH", &format!("{own}:/usr/bin:/bin"))
    }
}

fn mock(behaviour: &str) -> Value {
    json!({"command": mock_path(), "args": [behaviour]})
}

/// A script, in which `SERVE` starts a healthy server and `ANSWER` is a right answer.
#[cfg(unix)]
fn shell(script: &str) -> Value {
    json!({"command": "/bin/sh", "args": ["-c", script.replace("SERVE", &format!("exec '{}' legacy", mock_path())).replace("ANSWER", ANSWER)]})
}

#[cfg(unix)]
fn failing(log: &str) -> Value {
    json!({"command": "/bin/sh", "args": ["-c", "echo \"$0\" >&2; exit 1", log]})
}

/// Each server is named after its cause, or `ok`, and perhaps a word more.
fn diagnose(machine: Machine, file: &str, servers: Value) -> Scan {
    let names: Vec<_> = servers.as_object().unwrap().keys().cloned().collect();
    let machine = machine.file(file, json!({"mcpServers": servers}).to_string());
    let scan = machine.report("doctor", &["--no-sandbox", "--timeout", "3"]);
    let diagnosed = scan.each("diagnoses", "server").into_iter().zip(scan.each("diagnoses", "cause"));
    let all: Vec<_> =
        diagnosed.chain(scan.each("healthy", "server").into_iter().map(|name| (name, "ok"))).collect();
    let wrong: Vec<_> = all.iter().filter(|(name, cause)| name.split('-').next() != Some(cause)).collect();
    assert!(
        wrong.is_empty() && all.len() == names.len(),
        "{wrong:?}: {:#}{:#}",
        scan.report["diagnoses"],
        scan.report["gaps"]
    );
    scan
}

fn fix_of<'a>(scan: &'a Scan, server: &str) -> &'a str {
    let index = scan.each("diagnoses", "server").iter().position(|name| *name == server).unwrap();
    scan.each("diagnoses", "fix")[index]
}

#[cfg(unix)]
#[test]
fn a_process_that_never_starts() {
    let machine = machine()
        .file("project/plain", "#!/bin/sh\n")
        .program("project/moved", "#!/gone/venv/bin/python\n")
        .program("project/crlf", "#!/usr/bin/env sh\r\n");
    let scan = diagnose(
        machine,
        "project/.mcp.json",
        json!({
            "A1": entry("no-such-program"),
            "A3-line": {"command": "sh -c true"},
            "A3-tilde": entry("~/bin/server"),
            "A4": {"command": "sh", "cwd": "missing"},
            "A5-moved": entry("./moved"),
            "A5-crlf": entry("./crlf"),
            "A6": entry("./plain"),
            "B11-tty": entry("docker run -it --rm image"),
            "B11-closed": entry("docker run --rm -e KEY image -i"),
            "B11-detached": entry("docker run -i -d image"),
            "ok": mock("legacy"),
            "ok-modern": mock("modern"),
        }),
    );
    assert_eq!(scan.code, 1);
}

#[cfg(unix)]
#[test]
fn a_process_that_exits() {
    let only_by_real_path = format!("#!/bin/sh\n[ -L \"$0\" ] || exec '{}' legacy\n", mock_path());
    let machine = machine()
        .program("project/launcher", "#!/usr/bin/env no-such-runtime\n")
        .program("project/bare", "var a = 1;\n")
        .program("project/real", &only_by_real_path);
    std::os::unix::fs::symlink("real", machine.root.join("project/link")).unwrap();
    diagnose(
        machine,
        "project/.mcp.json",
        json!({
            "B0": failing("something odd"),
            "B1": entry("./launcher"),
            "B2": failing("npm error code E404"),
            "B3-log": failing("KeyError: 'NOTES_TOKEN'"),
            "B3-unset": {"command": "sh", "env": {"KEY": "${UNSET}"}},
            "B3-dialect": {"command": "false", "env": {"KEY": "${env:KEY}"}},
            "B5": failing("Error [ERR_MODULE_NOT_FOUND]: Cannot find package '/a/.npm/_npx/0123/node_modules/b'"),
            "B6": failing("ModuleNotFoundError: No module named 'mcp.server.fastmcp'"),
            "B6-absent": failing("Error: Cannot find module 'zod'"),
        "B3-folder": entry("sh ${workspaceFolder}/a.sh"),
        "B8": entry("sh missing.sh"),
        "B8-argument": entry("ls /no/such/folder"),
            "B9": entry("./link"),
            "B10": entry("./bare"),
            "B11": failing("Cannot connect to the Docker daemon"),
            "B13": failing("Error: listen EADDRINUSE"),
            "B13-late": shell("read a; echo 'ANSWER'; echo EADDRINUSE >&2; exit 1"),
            "B14": failing("usage: server [-h] {stdio,http}"),
        }),
    );
}

#[cfg(unix)]
#[test]
fn what_differs_between_a_terminal_and_a_desktop_app() {
    let (serve, secret) =
        (format!("#!/bin/sh\nexec '{}' legacy\n", mock_path()), random(1, 16).to_lowercase());
    let machine = machine()
        .program("home/bin/mine", &serve)
        .program("home/bin/true", &serve)
        .file("home/server.sh", &serve)
        .variable("NOTES_KEY", &secret)
        .variable("OTHER", "a");
    let scan = diagnose(
        machine,
        DESKTOP,
        json!({
            "A1": entry("mine"),
            "B1": shell("exec mine"),
            "B3": shell("[ -n \"$NOTES_KEY\" ] || exit 1; SERVE"),
            "B7": shell("exec env true"),
            "B8": entry("/bin/sh server.sh"),
            "E3": mock("modern"),
        }),
    );
    assert!(
        fix_of(&scan, "A1").contains("/home/bin/mine` as the `command`")
            && fix_of(&scan, "B8").ends_with("/home/server.sh`")
    );
    assert!(
        fix_of(&scan, "B3").starts_with("give `NOTES_KEY`")
            && scan.report["diagnoses"][2]["widens_permissions"] == true
    );
}

#[cfg(unix)]
#[test]
fn a_process_that_stays_silent() {
    let scan = diagnose(
        machine().variable("MCP_TIMEOUT", "900"),
        "project/.mcp.json",
        json!({
            "C0": mock("hangs"),
            "C1": shell("sleep 1; SERVE"),
            "C2": shell("read a; case $a in Content-Length*) printf 'Content-Length: 83\\r\\n\\r\\n%s' 'ANSWER';; esac; sleep 30"),
            "C3": shell("cat >/dev/null; echo 'ANSWER'"),
            "C6-prompt": shell("printf 'Enter your key: '; sleep 30"),
        "C5": shell("echo Listening on http://localhost:3000 >&2; sleep 30"),
            "C6": shell("echo Please authorize this client in your browser >&2; sleep 30"),
        }),
    );
    assert!(fix_of(&scan, "C1").contains("MCP_TIMEOUT=") && !fix_of(&scan, "C0").contains("MCP_TIMEOUT"));
}

#[cfg(unix)]
#[test]
fn wrong_bytes_and_failed_exchanges() {
    let answering = |script: &str| shell(&format!("read a; {script}; sleep 30"));
    diagnose(
        machine(),
        "project/.mcp.json",
        json!({
            "C4": shell("yes a long log | head -n 20000 >&2; SERVE"),
            "D1": shell("echo '[dotenv@17] injecting'; SERVE"),
            "D1-json": shell("echo '{\"level\":\"info\"}'; SERVE"),
            "D1-glued": shell("printf Ready; SERVE"),
            "D2": answering("printf 'Content-Length: 83\\r\\n\\r\\n%s' 'ANSWER'"),
            "D3": shell("printf '\\357\\273\\277'; SERVE"),
            "D4": answering("echo 'ANSWER' | sed 's/./&@/g' | tr @ '\\000'"),
            "D5-unended": answering("printf %s 'ANSWER'"),
            "D5-pretty": answering("echo 'ANSWER' | sed 's/,/,@/g' | tr @ '\\n'"),
            "E1": mock("one-revision"),
            "E2": mock("exits-on-discover"),
            "E4": mock("answers-notices"),
            "E5": answering("echo 'ANSWER' | sed 's/:1,/:\"1\",/'"),
            "E6": mock("fails-tools"),
        }),
    );
}

#[cfg(windows)]
#[test]
fn processes_on_windows() {
    let machine = machine().file("home/bin/mine.exe", std::fs::read(mock_path()).unwrap());
    diagnose(
        machine.variable("APPDATA", "a").variable("LOCALAPPDATA", "b"),
        "project/.mcp.json",
        json!({
            "A1": entry("no-such-program"),
            "A3-tilde": entry("~/bin/mine"),
            "A4": {"command": "mine", "cwd": "missing"},
            "B0": mock("dies"),
            "B11": entry("docker run -it --rm image"),
            "C0": mock("hangs"),
            "E1": mock("one-revision"),
            "E2": mock("exits-on-discover"),
            "E4": mock("answers-notices"),
            "E6": mock("fails-tools"),
            "ok": entry("mine legacy"),
            "ok-modern": mock("modern"),
        }),
    );
}

#[cfg(windows)]
#[test]
fn a_script_that_the_client_cannot_start() {
    diagnose(
        machine().file("home/bin/npx.cmd", ""),
        "project/.gemini/settings.json",
        json!({"A2": entry("npx a")}),
    );
}

#[test]
fn a_config_that_never_loads() {
    let config = |line: &str| json!({"mcpServers": {"a": entry(line)}}).to_string();
    let (own, mine) = ("project/.mcp.json", config("one"));
    let store = "home/AppData/Local/Packages/Claude_x/LocalCache/Roaming/Claude/claude_desktop_config.json";
    for (cause, machine, flags) in [
        ("F1", machine().file(DESKTOP, format!("\u{FEFF}{mine}")), &[][..]),
        ("F2", machine().file(own, format!("// ours\n{mine}")), &[]),
        ("F3", machine().file(own, mine.replace("one", r"C:\one")), &[]),
        ("F4", machine().file("project/.vscode/mcp.json", &mine), &[]),
        ("F5", machine().file(own, r#"{"mcpServers": {"a": {"url": "https://a.invalid"}}}"#), &[]),
        ("F6", machine().file(DESKTOP, &mine).file(store, "{}"), &[]),
        (
            "F7",
            machine()
                .file(own, &mine)
                .file("project/.claude/settings.json", r#"{"disabledMcpjsonServers": ["a"]}"#),
            &["--server", "a"],
        ),
        (
            "F7",
            machine()
                .file("project/.codex/config.toml", "[mcp_servers.a]\ncommand = 'one'")
                .file("home/.codex/config.toml", "[mcp_servers]"),
            &[],
        ),
        ("F8", machine().file(own, config("two")).file("home/.claude.json", &mine), &[]),
        (
            "F9",
            machine()
                .file(own, &mine)
                .file("system/etc/claude-code/managed-mcp.json", config("two").replace("\"a\"", "\"b\"")),
            &[],
        ),
    ] {
        let scan = machine.report("doctor", flags);
        assert!(
            scan.code == 1 && scan.each("diagnoses", "cause").contains(&cause),
            "{cause}: {:#}",
            scan.report
        );
    }
}

#[test]
fn a_url_that_does_not_connect() {
    let site = serve(|request, stream| {
        let answer =
            |result: Value| json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}).to_string();
        let revision = if request.head.contains(" /future ") { "2031-01-01" } else { "2025-11-25" };
        match request.head.split(' ').take(2).collect::<Vec<_>>()[..] {
            ["post", "/mcp" | "/future"] => reply(
                &stream,
                200,
                "content-type: application/json\r\n",
                &answer(json!({"protocolVersion": revision, "tools": []})),
            ),
            [_, "/private"] => reply(&stream, 401, "", ""),
            [_, "/silent"] => std::mem::forget(stream),
            _ => reply(&stream, 404, "", ""),
        }
    });
    let plain = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let secure = format!("https://{}/mcp", plain.local_addr().unwrap());
    std::thread::spawn(move || {
        plain.incoming().flatten().for_each(|stream| {
            let _ = std::io::Read::read(&mut &stream, &mut [0; 4096]);
            reply(&stream, 400, "", "");
        })
    });
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let at = |path: &str| json!({"type": "http", "url": site.url.replace("/mcp", path)});
    let scan = diagnose(
        machine(),
        "project/.mcp.json",
        json!({
            "ok": at("/mcp"),
            "U2": {"type": "http", "url": format!("http://{closed}/mcp")},
            "U3": {"type": "http", "url": secure},
            "U4": at("/api"),
            "U5": {"type": "sse", "url": site.url},
            "U6": at("/private"),
            "U7": at("/future"),
            "U8": at("/silent"),
        }),
    );
    assert_eq!(fix_of(&scan, "U4"), "change the path to `/mcp`");
}

#[test]
fn it_asks_first_and_masks_what_a_server_logs() {
    let secret = random(2, 20).to_lowercase();
    let machine = machine()
        .variable("API_TOKEN", &secret)
        .file("project/.mcp.json", json!({"mcpServers": {"a": mock("dies")}}).to_string());
    assert_eq!(machine.report("doctor", &[]).gap("a"), "failed no-consent");
    let shown = machine.run(&["doctor", "--no-sandbox"]).stdout;
    assert!(shown.contains("stderr: Error: rejected [masked]") && !shown.contains(&secret), "{shown}");
    assert!(
        machine.scan(&["--connect", "--no-sandbox"]).each("gaps", "reason")[0]
            .ends_with("`mcpwarrant doctor` looks for the cause")
    );
}
