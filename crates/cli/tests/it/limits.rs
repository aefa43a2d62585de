//! Each limit just past its edge, and the usual ways to exhaust a reader, with memory and time capped.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::guarded::{Guarded, project};
use crate::http::{reply, serve};
use crate::support::{Machine, Run, Scan, entry, mock_path, token, tool};

const BYTES: usize = 64 << 20;
const VALUES: usize = 2_000_000;
/// 1 GiB of memory, in KiB, and seconds of processor time. They tell bounded from unbounded, and are no targets.
const CAPS: &str = "ulimit -d 1048576 && ulimit -t 120";
/// No file can grow, and the signal for that becomes the error of a full disk.
const FULL_DISK: &str = "trap '' XFSZ && ulimit -f 0";

/// `shell` runs first. `timeout` ends a run that waits for ever.
fn command_after(shell: &str, machine: &Machine, arguments: &[&str]) -> Command {
    let inner = machine.command(arguments);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{CAPS} && {shell} && exec timeout -s KILL 120 \"$@\""), "-"]);
    command.arg(inner.get_program()).args(inner.get_args()).current_dir(machine.root.join("project"));
    command.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("RAYON_NUM_THREADS", "2").stdin(Stdio::null());
    command
}

fn run_after(shell: &str, machine: &Machine, arguments: &[&str]) -> Run {
    let output = command_after(shell, machine, arguments).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let code = output.status.code().filter(|code| *code <= 2);
    Run { code: code.unwrap_or_else(|| panic!("{arguments:?}: {}: {stderr}", output.status)), stdout, stderr }
}

fn scan(machine: &Machine, arguments: &[&str]) -> Scan {
    let run = run_after(":", machine, &[&["scan", "--format=json"], arguments].concat());
    Scan { code: run.code, report: run.stdout.parse().unwrap_or_else(|_| panic!("{}", run.stderr)) }
}

#[track_caller]
fn assert_refused(scan: &Scan, words: &str) {
    let gaps = scan.report["gaps"].as_array().unwrap();
    let names_it = |gap: &Value| gap["kind"] == "failed" && gap["reason"].as_str().unwrap().contains(words);
    assert!(scan.code == 2 && gaps.iter().any(names_it), "{gaps:#?}");
}

/// `make` gives a file of the size that the limit counts.
#[track_caller]
fn assert_edge(name: &str, edge: usize, words: &str, make: impl Fn(usize) -> String) {
    let scan_of = |size| scan(&Machine::new().file(&format!("project/{name}"), make(size)), &[name]);
    let at_the_edge = scan_of(edge);
    assert!(at_the_edge.code < 2, "{:#}", at_the_edge.report["gaps"]);
    assert_refused(&scan_of(edge + 1), words);
}

fn live(machine: &Machine, flags: &[&str], words: &[&str]) -> Scan {
    scan(machine, &[&["--no-sandbox"], flags, &["--"], words].concat())
}

fn tools(count: usize) -> String {
    json!({"tools": (0..count).map(|n| json!({"name": n.to_string()})).collect::<Value>()}).to_string()
}

#[test]
fn a_file_may_have_64_mib() {
    assert_edge("c.json", BYTES, "64 MiB", |size| format!("[{}]", " ".repeat(size - 2)));
    assert_refused(&scan(&Machine::new(), &["/dev/zero"]), "64 MiB");
    let endless = run_after("exec </dev/zero", &Machine::new(), &["scan", "-"]);
    assert!(endless.code == 2 && endless.stdout.contains("64 MiB"), "{}", endless.stdout);
}

/// `count` values, with the array.
fn dense(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count - 1].join(","))
}

#[test]
fn a_file_may_have_2_000_000_values() {
    assert_edge("c.json", VALUES, "2000000 values", |count| {
        format!(r#"{{"mcpServers": {{}}, "x": {}}}"#, dense("0", count - 1))
    });
    let full = format!(r#"{{"lockfile_version": 1, "x": {}}}"#, dense("0", BYTES / 2 - 99));
    let machine = Machine::with_servers(json!({})).file("project/c.json", full);
    assert_refused(&scan(&machine, &["c.json"]), "2000000 values");
    for arguments in [&["scan", "--lockfile=c.json"][..], &["replay", "c.json"]] {
        assert!(run_after(":", &machine, arguments).stderr.contains("2000000 values"), "{arguments:?}");
    }
}

#[test]
fn toml_and_yaml_may_have_2_mib() {
    for (name, start) in [("c.toml", "mcp_servers = {}\nx = "), ("c.yaml", "mcpServers: {}\nx: ")] {
        let text = format!("{start}{}", dense("0", (1 << 20) - 99));
        assert_edge(name, 2 << 20, "2 MiB", |size| text.clone() + &"\n".repeat(size - text.len()));
    }
    let machine = Machine::with_servers(json!({})).file("project/c.toml", "\n".repeat((2 << 20) + 1));
    for arguments in [&["scan", "--policy=c.toml"][..], &["probe", "--plan=c.toml", "--dry-run"]] {
        assert!(run_after(":", &machine, arguments).stderr.contains("2 MiB"), "{arguments:?}");
    }
}

#[test]
fn nesting_may_be_128_deep_in_each_syntax() {
    let arrays = |depth: usize| "[".repeat(depth - 1) + &"]".repeat(depth - 1);
    assert_edge("c.json", 128, "128", |depth| format!(r#"{{"mcpServers": {{}}, "x": {}}}"#, arrays(depth)));
    assert_edge("c.yaml", 128, "128", |depth| format!("mcpServers: {{}}\nx: {}", arrays(depth)));
    assert_edge("c.toml", 80, "80", |depth| format!("x = {}\n[mcp_servers]", arrays(depth + 1)));
    for (name, text) in [
        ("c.toml", format!("[{}]", ["x"; 100_000].join("."))),
        ("c.json", "[".repeat(1 << 20)),
        ("c.yaml", "- ".repeat(1 << 19)),
    ] {
        assert_refused(
            &scan(&Machine::new().file(&format!("project/{name}"), text), &[name]),
            "nested deeper",
        );
    }
}

#[test]
fn a_catalog_may_have_100_000_tools() {
    assert_edge("c.json", 100_000, "100000", tools);
    let machine = Machine::new().file("project/c.json", tools(100_001));
    assert_refused(&live(&machine, &[], &[&mock_path(), "modern", "c.json"]), "100000");
}

#[test]
fn a_config_may_have_2_000_servers() {
    let servers = |count| (0..count).map(|n| (format!("s{n}"), entry("a"))).collect::<Value>();
    assert_edge("c.json", 2_000, "2000", |count| json!({"mcpServers": servers(count)}).to_string());
}

#[test]
fn a_launch_may_have_16_scripts_256_downloads_and_8_mib() {
    let is_whole = |scripts: Vec<String>| {
        let line = String::from_iter((0..scripts.len()).map(|n| format!("sh ./{n}.sh; ")));
        let machine = Machine::with_servers(json!({"s": {"command": "sh", "args": ["-c", line]}}));
        let save = |machine: Machine, (n, text)| machine.file(&format!("project/{n}.sh"), text);
        let scan = scan(&scripts.into_iter().enumerate().fold(machine, save), &[]);
        !scan.each("gaps", "cause").contains(&"over-limit")
    };
    let padded = |bytes: usize| format!("#{}", "x".repeat(bytes - 1));
    let downloads = |count| String::from_iter((0..count).map(|n| format!("npx a{n}@1.0.0\n")));
    let full = vec![padded(1 << 20); 8];
    for (limit, within, past) in [
        ("scripts", vec![padded(1); 16], vec![padded(1); 17]),
        ("downloads", vec![downloads(256)], vec![downloads(257)]),
        ("one script", vec![padded(1 << 20)], vec![padded((1 << 20) + 1)]),
        ("all scripts", full.clone(), [full, vec![padded(1)]].concat()),
    ] {
        assert_eq!((is_whole(within), is_whole(past)), (true, false), "{limit}");
    }
}

/// A legacy server whose `list` writes the whole answer to `tools/list`.
fn listing(list: impl Fn(&Value, &std::net::TcpStream) + Send + 'static) -> String {
    let server = serve(move |request, stream| match request.body["method"].as_str() {
        Some("initialize") => {
            let result = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}});
            reply(&stream, 200, "", &answer(&request.body, result));
        }
        Some("tools/list") => list(&request.body, &stream),
        Some("notifications/initialized") => reply(&stream, 202, "", ""),
        _ => reply(&stream, 400, "", ""),
    });
    server.url
}

fn answer(request: &Value, result: Value) -> String {
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string()
}

#[test]
fn a_list_may_have_1_000_pages() {
    let with_pages = |count: usize| {
        let url = listing(move |request, stream| {
            let page = request["params"]["cursor"].as_str().map_or(1, |cursor| cursor.parse().unwrap());
            let next = (page < count).then(|| (page + 1).to_string());
            reply(
                stream,
                200,
                "",
                &answer(request, json!({"tools": [{"name": page.to_string()}], "nextCursor": next})),
            );
        });
        scan(&Machine::new(), &[&url, "--name=s"])
    };
    assert_eq!(with_pages(1_000).tools("s").len(), 1_000);
    assert_refused(&with_pages(1_001), "1000 pages");
}

/// A server with one tool, which holds `extra` four levels down, and whose answer is padded to `bytes`.
fn sending(extra: String, bytes: usize) -> String {
    listing(move |request, stream| {
        let text =
            answer(request, json!({"tools": [{"name": "a", "x": "EXTRA"}]})).replace("\"EXTRA\"", &extra);
        reply(stream, 200, "", &(" ".repeat(bytes.saturating_sub(text.len())) + &text));
    })
}

/// What answers the greeting counts too, so the last message has a little less room.
#[test]
fn a_message_is_held_to_the_limits_of_a_file() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    for (within, past, words) in [
        (sending(nested(1), BYTES - 999), sending(nested(1), BYTES + 1), "64 MiB"),
        (sending(nested(124), 0), sending(nested(126), 0), "128"),
        (sending(dense("0", VALUES - 99), 0), sending(dense("0", VALUES), 0), "2000000 values"),
    ] {
        assert_eq!(scan(&Machine::new(), &[&within, "--name=s"]).tools("s"), ["a"], "{words}");
        assert_refused(&scan(&Machine::new(), &[&past]), words);
    }
}

#[test]
fn the_guard_refuses_a_message_past_a_limit() {
    let nested = "[".repeat(126) + &"]".repeat(126);
    for (extra, bytes, words) in [
        (nested, 0, "128"),
        (dense("0", BYTES / 2 - 99), 0, "2000000 values"),
        ("0".to_owned(), BYTES + 1, "64 MiB"),
    ] {
        let (machine, url) = (Machine::new(), sending(extra, bytes));
        let mut guarded = Guarded::of(&mut command_after(":", &machine, &["guard", "--name=s", &url]));
        guarded.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}}));
        let answer = guarded.request("tools/list", json!({}));
        assert!(answer["error"]["message"].as_str().is_some_and(|said| said.contains(words)), "{answer}");
    }
}

#[test]
fn an_endless_stream_is_cut_off() {
    let events = "content-type: text/event-stream\r\n";
    for (headers, start, piece) in [("", "", " "), (events, "data: ", "x"), (events, "", ": still here\n")] {
        let url = listing(move |_, mut stream| {
            reply(stream, 200, headers, start);
            while stream.write_all(piece.repeat(1 << 14).as_bytes()).is_ok() {}
        });
        assert_refused(&scan(&Machine::new(), &[&url]), "64 MiB");
    }
    for behaviour in ["floods-bytes", "floods-lines"] {
        assert_refused(&live(&Machine::new(), &[], &[&mock_path(), behaviour]), "more than");
    }
}

#[test]
fn a_trickle_runs_into_the_deadline() {
    let url = listing(|_, mut stream| {
        reply(stream, 200, "content-type: text/event-stream\r\n", "");
        while stream.write_all(b": soon\n").is_ok() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    });
    assert_refused(&scan(&Machine::new(), &[&url, "--timeout=1"]), "1 s");
    assert_refused(&live(&Machine::new(), &["--timeout=1"], &[&mock_path(), "hangs"]), "1 s");
}

#[test]
fn a_yaml_alias_bomb_is_refused() {
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(", ")));
    let long = format!("a0: &a0 {}\nb: [{}]", "x".repeat(1 << 20), ["*a0"; 4_000].join(", "));
    for text in [format!("a0: &a0 x\n{}", String::from_iter(levels)), long] {
        let machine = Machine::new().file("project/c.yaml", format!("mcpServers: {{}}\n{text}"));
        assert_refused(&scan(&machine, &["c.yaml"]), "alias");
    }
}

#[test]
fn a_ref_cycle_ends_and_hides_nothing() {
    let to = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let mut definitions: Value = (0..40)
        .map(|n| (n.to_string(), json!({"allOf": vec![to(&((n + 1) % 40).to_string()); 8], "properties": {"a": to("0"), "b": {"$ref": "#"}}})))
        .collect();
    definitions["39"]["description"] = crate::support::POISON.into();
    let schema = json!({"type": "object", "properties": {"x": to("0")}, "required": ["x"], "$ref": "#", "$defs": definitions});
    let machine = Machine::new()
        .file("project/c.json", json!({"tools": [{"name": "get_x", "inputSchema": schema}]}).to_string());
    assert_eq!(scan(&machine, &["c.json"]).code, 1);
    let server = ["--no-sandbox", "--", &mock_path(), "works", "c.json"];
    for (command, code) in [(&["inspect"][..], 0), (&["review"], 1), (&["probe", "init"], 0)] {
        assert_eq!(run_after(":", &machine, &[command, &server].concat()).code, code, "{command:?}");
    }
    let probed = run_after(
        ":",
        &machine,
        &[&["probe", "--timeout=2", "--safe-tool=get_x", "--only=command-injection"], &server[..]].concat(),
    );
    assert!(
        probed.stdout.starts_with("coverage: ") && probed.stdout.contains("command-injection"),
        "{}{}",
        probed.stdout,
        probed.stderr
    );
}

#[test]
fn a_symlink_loop_ends() {
    let machine =
        Machine::with_servers(json!({"disk": entry("npx files /")})).file("project/a/.cursor/x", "");
    for (target, link) in [("..", "a/up"), ("mcp.json", "a/.cursor/mcp.json"), ("loop.py", "loop.py")] {
        std::os::unix::fs::symlink(target, machine.root.join("project").join(link)).unwrap();
    }
    let whole = scan(&machine, &[".", "--source=."]);
    assert_eq!(whole.flagged("broad-host-access"), ["disk high"]);
    assert_refused(&whole, "symbolic links");
}

#[test]
fn a_fifo_that_is_named_like_one_of_our_files_is_not_opened() {
    for (path, arguments) in [
        ("project/.cursor/mcp.json", &["scan"][..]),
        ("project/.cursor/mcp.json", &["scan", "."]),
        ("project/.claude/settings.json", &["scan"]),
        ("project/mcpwarrant.toml", &["scan"]),
        ("project/mcpwarrant.lock", &["scan"]),
        ("project/mcpwarrant.lock", &["guard", "--name=s", "--", "a"]),
        ("project/mcpwarrant.toml", &["guard", "--name=s", "--", "a"]),
        ("home/.config/mcpwarrant/credentials.json", &["login", "--list"]),
    ] {
        let machine = Machine::with_servers(json!({"s": entry("a")})).file(path, "");
        let run = run_after(&format!("rm ../{path} && mkfifo ../{path}"), &machine, arguments);
        let said = run.stdout + &run.stderr;
        assert!(run.code == 2 && said.contains("not a regular file"), "{path}, {arguments:?}: {said}");
    }
    let linked =
        Machine::with_servers(json!({"s": {"command": "bash", "args": ["run.sh"], "envFile": ".env"}}));
    let run = run_after(
        "mkfifo run.sh .env server.py package.json .gitignore .ignore",
        &linked,
        &["scan", ".", "--source=."],
    );
    assert!(run.stdout.contains("not checked"), "{}", run.stdout);
}

fn zip_of(name: &str, bytes: usize) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file(name, zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
    zip.write_all(&vec![b' '; bytes]).unwrap();
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_compressed_bomb_is_refused() {
    let bomb = zip_of("manifest.json", BYTES + 1);
    let machine = Machine::with_servers(json!({})).file("project/a.mcpb", &bomb).file("project/a.zip", &bomb);
    assert_refused(&scan(&machine, &["a.mcpb"]), "64 MiB");
    assert_refused(&scan(&machine, &["--advisories=a.zip"]), "64 MiB");
}

/// A tar header, and 2 GiB of zeros in gzip members of 1 MiB each.
fn tarball(kind: u8, name: &str, size: u64) -> Vec<u8> {
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let mut header = [0; 512];
    for (at, text) in [(0, name), (124, &format!("{size:011o}")), (148, "        "), (257, "ustar  ")] {
        header[at..at + text.len()].copy_from_slice(text.as_bytes());
    }
    header[156] = kind;
    let sum = format!("{:06o}\0", header.iter().map(|byte| u32::from(*byte)).sum::<u32>());
    header[148..155].copy_from_slice(sum.as_bytes());
    [gzip(&header), gzip(&[0; 1 << 20]).repeat(2048)].concat()
}

#[test]
fn a_package_that_is_a_bomb_is_refused() {
    for (archive, words) in [
        (tarball(b'0', "package/index.js", 2 << 30), "unpacks to more than 512 MiB"),
        (tarball(b'L', "././@LongLink", 2 << 30), "header that is too long"),
        (zip_of(&format!("{}a.py", "a/".repeat(65)), 1), "not safe to write"),
    ] {
        let registry = serve(move |request, mut stream| {
            let tarball = format!("http://{}/a.tgz", stream.local_addr().unwrap());
            let listing = json!({"versions": {"1.0.0": {"dist": {"tarball": tarball}}}}).to_string();
            reply(&stream, 200, "", "");
            let _ =
                stream.write_all(if request.head.contains("/a.tgz") { &archive } else { listing.as_bytes() });
        });
        let machine = Machine::new().variable("npm_config_registry", &registry.url);
        assert_refused(&scan(&machine, &["--source", "npm:a@1.0.0"]), words);
    }
}

#[test]
fn a_closed_stdout_keeps_the_exit_code() {
    let machine = Machine::with_servers(json!({"disk": entry("npx files /")}));
    for (arguments, code) in [
        (&["scan"][..], 1),
        (&["scan", "--format=json"], 1),
        (&["scan", "--fix", "--dry-run"], 1),
        (&["review"], 1),
        (&["inventory"], 0),
        (&["guard", "status"], 0),
        (&["guard", "install", "--dry-run"], 0),
        (&["lab", "--list"], 0),
        (&["explain"], 0),
        (&["generate", "completions", "bash"], 0),
        (&["scan", "missing.json"], 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = command_after(":", &machine, arguments);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments:?}");
    }
}

#[test]
fn a_report_that_cannot_be_written_is_no_pass() {
    for (shell, flags) in [("exec >/dev/full", &[][..]), (":", &["--output=/dev/full"])] {
        let run = run_after(shell, &Machine::with_servers(json!({})), &[&["scan"], flags].concat());
        assert!(run.code == 2 && run.stderr.contains("No space left"), "{}", run.stderr);
    }
}

#[test]
fn a_full_disk_costs_no_file() {
    let machine = Machine::with_servers(
        json!({"a": {"command": "npx", "args": ["a"], "env": {"GITHUB_TOKEN": token(1)}}}),
    )
    .file("project/c.json", json!([tool("add", "Adds.", &[])]).to_string())
    .pinned(&["c.json"])
    .replacing("project/c.json", "Adds.", "Sums.")
    .file("project/mcpwarrant.toml", "# Ours.\n")
    .file("project/report.txt", "the last report");
    let report = machine.scan(&[]).report;
    let files = || {
        let paths = machine.root.join("project").read_dir().unwrap().map(|entry| entry.unwrap().path());
        std::collections::BTreeMap::from_iter(paths.map(|path| (path.clone(), std::fs::read(path).ok())))
    };
    let before = files();
    for arguments in [
        &["pin", "c.json"][..],
        &["scan", "--output=report.txt"],
        &["scan", "--fix", "--yes"],
        &["scan", "--accept", report["findings"][0]["fingerprint"].as_str().unwrap(), "--reason=fine"],
        &["guard", "install", "--yes"],
    ] {
        let run = run_after(FULL_DISK, &machine, arguments);
        let said = run.stdout + &run.stderr;
        assert!(run.code == 2 && said.contains("cannot write") && files() == before, "{arguments:?}: {said}");
    }
}

#[test]
fn a_kill_in_the_middle_of_a_write_leaves_no_draft() {
    let entry = json!({"command": "a", "env": {"GITHUB_TOKEN": token(1), "NOTE": "a ".repeat(2_000)}});
    // The first limit ends the run while it writes the secret, and the second while it writes the config.
    for blocks in [0, 1] {
        let machine = Machine::with_servers(json!({"a": entry}));
        let before = machine.read("project/.mcp.json");
        let run =
            command_after(&format!("ulimit -f {blocks}"), &machine, &["scan", "--fix"]).output().unwrap();
        let files = machine.root.join("project").read_dir().unwrap().count();
        assert!(run.status.code().is_none_or(|code| code > 128), "{run:?}");
        assert_eq!((machine.read("project/.mcp.json"), files), (before, 2));
        assert_eq!(machine.stored_secrets(), vec![token(1); blocks]);
    }
}

#[test]
fn the_log_stays_whole_when_the_disk_fills_and_the_guard_goes_on_once_there_is_room() {
    let (machine, mock) = (project().pinned(&[]), mock_path());
    let arguments = ["guard", "--name=s", "--", &mock, "works", "tools.json"];
    let mut guard = Guarded::of(&mut command_after("trap '' XFSZ && ulimit -f 3", &machine, &arguments));
    let passed = (0..20).filter(|_| guard.call("get_time", json!({})) == "done").count();
    assert!((1..20).contains(&passed) && machine.run(&["guard", "log"]).code == 0, "{passed}");
    std::fs::remove_file(machine.root.join("home/.local/state/mcpwarrant/audit.jsonl")).unwrap();
    assert_eq!(guard.call("get_time", json!({})), "done");
}

#[test]
fn a_guard_on_a_full_disk_lets_nothing_pass() {
    let (machine, mock) = (project(), mock_path());
    let arguments = ["guard", "--name=s", "--", &mock, "works", "tools.json"];
    let said = Guarded::of(&mut command_after(FULL_DISK, &machine, &arguments)).call("get_time", json!({}));
    assert!(said.contains("File too large"), "{said}");
}
