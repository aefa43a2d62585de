//! Configs and launch commands, through the loader and the rules.

use std::path::Path;

use mcpwarrant_clients::{Edit, Editor, Host, Loader, confine_reads, replace, spliced};
use mcpwarrant_document::{encode_like, text_of};
use mcpwarrant_model::{Node, Place, Redactor, Setup};
use mcpwarrant_rules::Advisories;
use serde_json::json;

/// A path decides the syntax, and which client's habits apply.
const PATHS: &[&str] = &[
    ".mcp.json",
    ".claude/agents/a.md",
    ".claude/settings.json",
    ".codex/config.toml",
    ".continue/config.yaml",
    ".gemini/settings.json",
    ".vscode/mcp.json",
    "compose.yaml",
    "manifest.json",
    "opencode.json",
    "server.json",
];

/// A first line that is one of [`PATHS`] names the file. Any other input is read as standard input is.
pub fn config(bytes: &[u8]) {
    let named = PATHS
        .iter()
        .find_map(|path| Some((Some(*path), bytes.strip_prefix(path.as_bytes())?.strip_prefix(b"\n")?)));
    let (path, bytes) = named.unwrap_or((None, bytes));

    let text = text_of(bytes);
    assert!(encode_like(bytes, &text).is_none_or(|saved| saved == bytes), "saving changed the bytes");
    let utf16: Vec<_> = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(text_of(&utf16), text);

    let setup = load(path, bytes);
    for source in &setup.sources {
        source.root.iter().for_each(|root| check_spans(root, &source.text));
    }
    judge(&setup);
    edit(&setup);
}

/// The input is a line for each shell, and also a command whose words end at spaces.
pub fn launcher(bytes: &[u8]) {
    let line = String::from_utf8_lossy(bytes);
    let words: Vec<_> = line.split(' ').collect();
    for shell in [&["sh", "-c", &line][..], &["cmd", "/c", &line], &["pwsh", "-Command", &line], &[&line]] {
        judge(&launch(shell));
    }
    let plain = launch(&words);
    judge(&plain);

    // A shell would expand these, which quoting is not known to prevent.
    let is_literal = line.chars().all(|c| c == ' ' || c.is_ascii_graphic() && !"$`%".contains(c));
    if is_literal && ["npx", "uvx", "docker"].contains(&words[0]) && plain.gaps.is_empty() {
        let quoted = shlex::try_join(words).expect("there is no NUL");
        let wrapped = launch(&["sh", "-c", &quoted]);
        if wrapped.gaps.is_empty() {
            assert_eq!(packages(&wrapped), packages(&plain), "a shell hides a package: {quoted}");
        }
    }
}

pub(crate) fn load(path: Option<&str>, bytes: &[u8]) -> Setup {
    // A config can name scripts and environment files anywhere on this machine.
    confine_reads(Vec::new());
    let cwd = Path::new("/nonexistent/project");
    let path = path.map(|path| cwd.join(path));
    let host = Host {
        cwd: cwd.to_owned(),
        home: Some("/nonexistent/home".into()),
        past: path.iter().map(|path| (path.clone(), Some(bytes.to_vec()))).collect(),
        ..Host::default()
    };
    let mut loader = Loader::new(&host);
    match &path {
        Some(path) => loader.file(path, None),
        None => loader.stdin(bytes, None),
    }
    loader.finish()
}

fn launch(words: &[&str]) -> Setup {
    let config = json!({"mcpServers": {"s": {"command": words[0], "args": words[1..]}}});
    load(None, config.to_string().as_bytes())
}

fn packages(setup: &Setup) -> Vec<&str> {
    setup.servers.iter().flat_map(|server| &server.launch.packages).map(|package| &*package.name).collect()
}

fn check_spans(node: &Node, text: &str) {
    assert!(text.get(node.span.range()).is_some(), "a value is outside the text: {node:?}");
    for member in node.members() {
        assert!(text.get(member.key_span.range()).is_some(), "a key is outside the text: {member:?}");
        check_spans(&member.value, text);
    }
    node.items().iter().for_each(|item| check_spans(item, text));
}

pub(crate) fn judge(setup: &Setup) {
    assert!(packages(setup).iter().all(|name| !name.is_empty()), "a package has no name");
    let is_written = |place: Place| setup.source(place.source).text.get(place.span.range()).is_some();
    let redactor = Redactor::new(&setup.secrets);
    for finding in mcpwarrant_rules::check(setup, &Advisories::built_in(setup)).findings {
        assert!(is_written(finding.place), "a finding points outside its file: {finding:?}");
        for text in [&finding.message, &finding.evidence, &finding.fix] {
            assert!(!redactor.clean(text).contains(mcpwarrant_document::text::is_invisible));
        }
    }
}

/// What `scan --fix` and `guard install` would write must still be a config.
fn edit(setup: &Setup) {
    for server in &setup.servers {
        let source = setup.source(server.place.source);
        let path = source.origin.path().and_then(|path| PATHS.iter().find(|known| path.ends_with(known)));
        let Some(path) = path else { continue };
        let edits = server.leaks().map(|leak| Edit {
            place: leak.place,
            old: leak.value.clone(),
            new: "${SECRET}".to_owned(),
        });
        let editor = Editor::new(source);
        let edits: Vec<_> = edits.filter(|edit| editor.fits(edit)).collect();
        if let Some(text) = replace(source, &edits).filter(|_| !edits.is_empty()) {
            assert!(!load(Some(path), text.as_bytes()).sources.is_empty(), "a fix broke the file: {text}");
        }
        // The caller reads this result again, and drops it if it is wrong.
        let guard = ["mcpwarrant", "guard"].map(str::to_owned);
        let _ = editor.wrap(server, &guard).map(|splices| spliced(&source.text, splices));
    }
}
