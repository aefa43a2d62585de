//! What must hold for any input, tried on generated configs and catalogs.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::support::{Machine, mock_path, random, token};

const LOCK: &str = "project/mcpwarrant.lock";
/// Characters that some syntax or some output format has to escape.
const AWKWARD: &str = "([a-z é😀\"'\\\\<>&|`#:,{}\n\t\x1b\u{202e}]|\\]\\(|\\$\\{A\\}){0,12}";

/// A config's path and its text.
type Config = (&'static str, String);

/// An entry that has `SECRET` somewhere.
fn leaky_entry() -> impl Strategy<Value = Value> {
    (AWKWARD, select(vec!["a", "a@latest", "a@^1", "a@1.0.0"]), 0..8_usize).prop_map(|(noise, spec, way)| {
        let url = "http://example.com/mcp";
        match way {
            0 => json!({"command": "npx", "args": [spec, noise], "env": {"API_TOKEN": "SECRET"}}),
            1 => json!({"command": "npx", "args": [spec, "--api-key", "SECRET", noise]}),
            2 => json!({"command": "npx", "args": [spec, "--token=SECRET"], "env": {"NOTE": noise}}),
            3 => json!({"command": "sh", "args": ["-c", format!("API_KEY=SECRET npx {spec} {noise}")]}),
            4 => json!({"command": "docker", "args": ["run", "-e", "PASSWORD=SECRET", "acme/a", noise]}),
            5 => json!({"command": "npx", "args": [spec, "postgres://al:SECRET@example.com/db", noise]}),
            6 => json!({"url": url, "headers": {"Authorization": "Bearer SECRET", "X-Note": noise}}),
            _ => json!({"url": format!("{url}?api_key=SECRET"), "headers": {"X-Note": noise}}),
        }
    })
}

/// A config in any syntax, and the secret of each of its entries.
fn leaky_config() -> impl Strategy<Value = (Config, Vec<String>)> {
    let entries = prop::collection::vec((leaky_entry(), any::<u64>(), any::<bool>()), 1..6);
    (entries, 0..5_usize).prop_map(|(entries, syntax)| {
        let (mut servers, mut secrets) = (json!({}), Vec::new());
        for (index, (entry, seed, is_token)) in entries.into_iter().enumerate() {
            let secret = if is_token { token(seed) } else { format!("k7{}", random(seed, 24)) };
            servers[format!("s{index}")] = entry.to_string().replace("SECRET", &secret).parse().unwrap();
            secrets.push(secret);
        }
        (config(syntax, &servers), secrets)
    })
}

/// Each is a secret of another shape. Its last twelve characters are letters and digits.
fn shaped_secret() -> impl Strategy<Value = String> {
    (any::<u64>(), "[ -#%-z|~]{1,3}", 0..5_usize).prop_map(|(seed, marks, shape)| match shape {
        0 => token(seed),
        1 => format!("k7{}{marks}{}", random(seed, 6), random(seed ^ 1, 12)),
        2 => format!("k7{}123456{}", random(seed, 5), random(seed ^ 1, 12)),
        3 => format!("k7{}é {}", random(seed, 4), random(seed ^ 1, 12)),
        _ => format!("k7{}", random(seed, 24)),
    })
}

/// The arguments of a command that has `secret` as a password.
fn arguments_with(secret: &str, place: usize) -> Vec<String> {
    let quoted = format!("'{}'", secret.replace('\'', r"'\''"));
    let arguments = match place {
        0 => vec!["--password".to_owned(), secret.to_owned()],
        1 => vec![format!("--db-password={secret}")],
        2 => vec!["-e".to_owned(), format!("DB_PASSWORD={secret}")],
        3 => vec![format!(
            "Driver={{SQL}};Server=db.test;UID=sa;PWD={{{}}};Encrypt=yes",
            secret.replace('}', "}}")
        )],
        4 => {
            vec![format!("jdbc:sqlserver://db.test:1433;user=sa;password={{{}}}", secret.replace('}', "}}"))]
        }
        5 => vec![json!({"db": {"password": secret}}).to_string()],
        6 => vec!["-c".to_owned(), format!("DB_PASSWORD={quoted} serve")],
        _ => vec![format!("-Ddb.password={secret}")],
    };
    // Reports cut a long command, and the cut may fall anywhere.
    [vec!["word ".repeat(secret.len() % 7 + 48)], arguments].concat()
}

fn config(syntax: usize, servers: &Value) -> Config {
    match syntax {
        0 => ("project/.mcp.json", json!({"mcpServers": servers}).to_string()),
        1 => (
            "project/.cursor/mcp.json",
            format!("{:#}", json!({"mcpServers": servers})).replace('\n', "\r\n"),
        ),
        2 => ("project/.vscode/mcp.json", format!("\u{FEFF}// é\n{:#}", json!({"servers": servers}))),
        3 => {
            let text = toml::to_string(&json!({"mcp_servers": servers})).unwrap();
            ("home/.codex/config.toml", text.replace(".headers]", ".http_headers]"))
        }
        _ => {
            let item = |(name, entry): (&String, &Value)| {
                let fields =
                    entry.as_object().unwrap().iter().map(|(key, value)| format!("    {key}: {value}\n"));
                format!("  - name: {name}\n{}", String::from_iter(fields))
            };
            let items = String::from_iter(servers.as_object().unwrap().iter().map(item));
            ("home/.continue/config.yaml", format!("mcpServers:\n{items}"))
        }
    }
}

fn schema() -> impl Strategy<Value = Value> {
    let number = prop_oneof![any::<i64>().prop_map(Value::from), any::<f64>().prop_map(Value::from)];
    let leaf =
        prop_oneof![any::<Option<bool>>().prop_map(Value::from), number, AWKWARD.prop_map(Value::from)];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let key = prop_oneof![AWKWARD, "enum|required|type|default|properties"];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn with_keys_reversed(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(with_keys_reversed).collect(),
        Value::Object(members) => {
            members.iter().rev().map(|(key, one)| (key, with_keys_reversed(one))).collect()
        }
        other => other.clone(),
    }
}

proptest! {
    // Each case starts the binary several times.
    #![proptest_config(ProptestConfig { cases: 10, max_shrink_iters: 50, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_config_gives_a_report(
        ((path, text), _) in leaky_config(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = text.into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        let scan = Machine::new().file(path, bytes).scan(&[]);
        prop_assert!(scan.code <= 2 && scan.report["findings"].is_array());
    }

    #[test]
    fn no_format_shows_a_planted_secret(((path, text), secrets) in leaky_config()) {
        let machine = Machine::new().file(path, text);
        let scans = ["text", "json", "sarif", "markdown", "html"].map(|format| ["scan", "-v", "--format", format].to_vec());
        let inventories = ["csv", "cyclonedx"].map(|format| ["inventory", "--format", format].to_vec());
        let install = if path.starts_with("home") { "guard install --dry-run --user" } else { "guard install --dry-run" };
        let others = ["review -v", "doctor", "scan --fix --dry-run", install].map(|line| line.split(' ').collect());
        for arguments in scans.iter().chain(&inventories).chain(&others) {
            let run = machine.run(arguments);
            prop_assert!(others.contains(arguments) || (run.code <= 1 && run.stdout.contains("s0")), "{:?}: {}", arguments, run.stderr);
            prop_assert!(!run.stdout.is_empty(), "{:?}: {}", arguments, run.stderr);
            // The end alone, so that a secret which was cut or wrapped counts too.
            let shown = run.stdout + &run.stderr;
            let is_shown = |secret: &String| shown.contains(&secret[secret.len() - 12..]);
            prop_assert!(!secrets.iter().any(is_shown), "{:?}: {}", arguments, shown);
        }
    }

    #[test]
    fn no_shape_of_secret_in_an_argument_is_shown_or_pinned(
        secrets in prop::collection::vec(shaped_secret(), 8),
        syntax in 0..5_usize,
    ) {
        let entry = |(place, secret): (usize, &String)| {
            let arguments = [vec!["works".to_owned(), r#"{"tools":[{"name":"a"}]}"#.to_owned()], arguments_with(secret, place)];
            (format!("s{place}"), json!({"command": mock_path(), "args": arguments.concat()}))
        };
        let (path, text) = config(syntax, &secrets.iter().enumerate().map(entry).collect());
        let machine = Machine::new().file(path, text).pinned(&[&format!("../{path}"), "--force", "--lockfile=mcpwarrant.lock"]);
        let reports = ["text", "json", "sarif", "markdown", "html"].into_iter().flat_map(|format| {
            ["scan", "review"].map(|command| machine.run(&[command, "-v", "--format", format]).stdout)
        });
        for shown in reports.chain([machine.read(LOCK)]) {
            let is_shown = |secret: &&String| shown.contains(&secret[secret.len() - 12..]) || shown.contains(&secret[..6]);
            prop_assert!(shown.contains("s7"), "{}", shown);
            prop_assert_eq!(secrets.iter().find(is_shown), None, "{}", shown);
        }
    }

    #[test]
    fn a_fix_settles_and_keeps_every_server(((path, text), secrets) in leaky_config()) {
        let cached = "home/.npm/_npx/x/node_modules/a/package.json";
        let machine = Machine::new().file(path, text).file(cached, r#"{"version": "1.2.3"}"#);
        let fix = || {
            let run = machine.run(&["scan", "--fix"]);
            assert!(run.code <= 1, "{}{}", run.stdout, run.stderr);
            (machine.read(path), machine.stored_secrets().concat())
        };
        let (text, vault) = fix();
        prop_assert!(secrets.iter().all(|secret| text.contains(secret) || vault.contains(secret)), "a secret was lost");
        // Such a variable can always be moved, so a fix that does nothing does not count as settled.
        let is_movable = |secret: &&String| path == "project/.mcp.json" && text.contains(&format!(r#""API_TOKEN":"{secret}""#));
        prop_assert_eq!(secrets.iter().find(is_movable), None);
        prop_assert_eq!(fix(), (text, vault));
        let scan = machine.scan(&[]);
        prop_assert_eq!(scan.each("servers", "name").len(), secrets.len());
    }

    #[test]
    fn the_lockfile_has_one_spelling(schemas in prop::collection::vec(schema(), 1..6)) {
        let tool = |(index, schema)| json!({"name": format!("t{index}"), "inputSchema": {"properties": {"p": schema}}});
        let tools: Vec<_> = schemas.iter().enumerate().map(tool).collect();
        let lock = |catalog: String| Machine::new().file("project/c.json", catalog).pinned(&["c.json", "--force"]).read(LOCK);
        let written = lock(json!({"tools": tools}).to_string());
        let reordered: Vec<_> = tools.iter().rev().map(with_keys_reversed).collect();
        prop_assert_eq!(&lock(format!("{:#}", json!({"tools": reordered}))), &written);
        prop_assert_eq!(mcpwarrant_policy::Lockfile::parse(&written).unwrap().to_text(), written);
    }
}
