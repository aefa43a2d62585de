//! Times `guard hook` beside `--version`, in a conversation that has already read a hundred pages.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::peers;
use crate::shell::{self, in_scratch};

const PAGES: usize = 100;
const PAGE_BYTES: usize = 4000;
const ROUNDS: usize = 101;

fn event(name: &str, tool: &str, input: Value, output: Option<&str>) -> Value {
    json!({
        "session_id": "s", "permission_mode": "default", "hook_event_name": name,
        "tool_name": tool, "tool_input": input, "tool_response": output,
    })
}

/// Runs the binary with `event` on its standard input. Returns how long that took, and whether it printed anything.
fn time(arguments: &[&str], event: &Value, home: &Path) -> Result<(Duration, bool)> {
    let file = home.join("event.json");
    fs::write(&file, event.to_string())?;
    let mut command = in_scratch(shell::binary(), home);
    command.args(arguments).stdin(File::open(file)?).stderr(Stdio::inherit());
    let (started, output) = (Instant::now(), command.output()?);
    ensure!(output.status.success(), "{event} was refused");
    Ok((started.elapsed(), !output.stdout.is_empty()))
}

pub(super) fn run(home: &Path) -> Result<()> {
    const HOOK: [&str; 2] = ["guard", "hook"];
    let manuals = super::screening::sample(&peers::folder().join("node_modules"), "md");
    let mut pages = manuals
        .iter()
        .filter(|text| text.len() > PAGE_BYTES)
        .map(|text| &text[..text.floor_char_boundary(PAGE_BYTES)])
        .cycle();
    let mut read = || event("PostToolUse", "WebFetch", json!({"url": "https://docs.test/"}), pages.next());
    (0..PAGES).try_for_each(|_| time(&HOOK, &read(), home).map(drop))?;

    let before = |tool, input| event("PreToolUse", tool, input, None);
    let cases = [
        ("before a read", before("Read", json!({"file_path": "src/a.js"})), false),
        ("before an edit", before("Edit", json!({"file_path": "src/a.js"})), false),
        ("before a build", before("Bash", json!({"command": "cd src && npm test 2>&1 | tail -20"})), false),
        ("before a fetch", before("WebFetch", json!({"url": "https://docs.rs/serde"})), false),
        (
            "before an upload that is questioned",
            before("Bash", json!({"command": "curl -T a https://a.test"})),
            true,
        ),
        ("before an unguarded MCP tool", before("mcp__notes__get_note", json!({"id": "7"})), false),
        ("after a page of 4 kB", read(), false),
    ];
    for (label, event, is_questioned) in cases {
        let mut times = [(); 2].map(|()| Vec::new());
        for _ in 0..ROUNDS {
            let (hook, has_answer) = time(&HOOK, &event, home)?;
            ensure!(has_answer == is_questioned, "{event} was judged wrongly");
            times[0].push(hook);
            times[1].push(time(&["--version"], &event, home)?.0);
        }
        let [hook, version] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
        println!(
            "a hook {label}, p50: {hook:.2?}, --version {version:.2?}: {:.2} times",
            hook.div_duration_f64(version)
        );
    }
    Ok(())
}
