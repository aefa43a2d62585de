//! Puts each flag of the real `uv` and `npm` before a package, and checks that we still find the package.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::listing::json_from;
use crate::peers::UV;
use crate::shell::{ending_with, in_scratch};

/// Prints each of npm's flags and shorthands, with `=` after one that takes a value.
const NPM_FLAGS: &str = r#"
const { definitions, shorthands } = require(require.resolve("@npmcli/config/lib/definitions", { paths: [process.argv[1]] }));
const mark = (name) => (definitions[name] && ![definitions[name].type].flat().includes(Boolean) ? "=" : "");
for (const name in definitions) console.log(`--${name}${mark(name)}`);
for (const [name, [long, value]] of Object.entries(shorthands)) console.log(`-${name}${value ? "" : mark(long.slice(2))}`);
"#;

pub(super) fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let home = scratch.path();
    let npm = ending_with(0, in_scratch("sh", home).args(["-c", r#"realpath "$(command -v npm)""#]))?;
    let of_npm = ending_with(0, in_scratch("node", home).args(["-e", NPM_FLAGS, npm.trim()]))?;
    // These name the package or a command themselves.
    let is_plain =
        |flag: &String| !["--from=", "--package=", "--call=", "-c=", "-p", "-?"].contains(&&**flag);
    for (program, flags) in
        [("uvx", flags_of_uv(home)?), ("npx", of_npm.lines().map(str::to_owned).collect())]
    {
        let entry = |flag: String| {
            let words = flag.strip_suffix('=').map_or(vec![&*flag], |name| vec![name, "value"]);
            (
                flag.clone(),
                json!({"command": program, "args": ([words, vec!["wanted@1.0.0", "other"]].concat())}),
            )
        };
        let entries: Map<_, _> = flags.into_iter().filter(is_plain).map(entry).collect();
        let servers: Value =
            entries.iter().map(|(flag, entry)| (format!("flag {flag}"), entry.clone())).collect();
        std::fs::write(home.join("mcp.json"), json!({"mcpServers": servers}).to_string())?;
        let report = json_from(in_scratch(crate::shell::binary(), home).args([
            "scan",
            "mcp.json",
            "--format=json",
            "--fail-on=none",
        ]))?;
        let each = |list: &str| report[list].as_array().into_iter().flatten();
        let misread = each("servers")
            .filter(|server| server["package"]["name"] != "wanted")
            .map(|server| &server["name"]);
        let unknown = each("gaps").filter(|gap| gap["cause"] == "unknown-flag").map(|gap| &gap["server"]);
        let wrong: Vec<_> = misread.chain(unknown).collect();
        ensure!(
            entries.len() > 50 && wrong.is_empty(),
            "{program}: of {} flags, these are misread: {wrong:?}",
            entries.len()
        );
        println!("ok  the package is found after each of {} flags of {program}", entries.len());
    }
    Ok(())
}

/// The completions have the hidden flags too. Aliases are in neither, so the likely ones are tried.
fn flags_of_uv(home: &Path) -> Result<Vec<String>> {
    let completions =
        ending_with(0, in_scratch(UV.program("uvx"), home).args(["--generate-shell-completion", "bash"]))?;
    let words = completions
        .split([' ', '"'])
        .filter(|word| word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
    let spellings =
        words.flat_map(|word| [word.to_owned(), word.trim_end_matches('s').to_owned(), format!("{word}s")]);
    let mut flags = Vec::new();
    for flag in spellings.filter(|flag| flag.ends_with(char::is_alphabetic)).collect::<BTreeSet<_>>() {
        let output = in_scratch(UV.program("uv"), home).args(["tool", "run", &flag]).output()?;
        let answer = String::from_utf8_lossy(&output.stderr);
        if !answer.contains("unexpected argument") && (flag.starts_with("--") || flag.len() == 2) {
            flags.push(if answer.contains("a value is required") { flag + "=" } else { flag });
        }
    }
    Ok(flags)
}
