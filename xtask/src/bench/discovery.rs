//! Times the search for configs beside an earlier build.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::measure::{Run, costs};
use crate::shell;

const FILES: usize = 200_000;
/// The files of each folder. Those whose names say nothing have to be opened.
const ENDINGS: [&str; 20] = [
    ".ts", ".ts", ".ts", ".ts", ".tsx", ".js", ".js", ".py", ".py", ".go", ".rs", ".css", ".png", ".svg",
    ".json", ".json", ".md", ".yaml", ".txt", "",
];

pub(super) fn run(earlier: &Path, home: &Path) -> Result<()> {
    fs::copy(shell::repository().join("examples/eight-servers.json"), home.join(".mcp.json"))?;
    let text = format!("{{\"lines\": [{}0]}}", "\"a line of ordinary text\", ".repeat(75));
    for (name, endings) in [("mixed", &ENDINGS), ("json", &[".json"; 20])] {
        for index in 0..FILES / endings.len() {
            let folder = home.join(format!("{name}/part-{}/module-{index}", index / 100));
            fs::create_dir_all(&folder)?;
            for (number, ending) in endings.iter().enumerate() {
                fs::write(folder.join(format!("file-{number}{ending}")), &text)?;
            }
        }
        fs::copy(home.join(".mcp.json"), home.join(name).join(".mcp.json"))?;
    }
    let programs = [&*shell::binary(), earlier];
    for (what, arguments) in [
        ("8-server config", &["scan", ".mcp.json"][..]),
        ("the same, found with no target", &["scan"]),
        ("200,000 files of a project", &["scan", "mixed"]),
        ("200,000 files of JSON", &["scan", "json"]),
    ] {
        let [now, before] =
            costs(programs.map(|program| Run { program, arguments, prints: "8 servers" }), home)?;
        println!(
            "{what}: {now}; the earlier build: {before}; {:.2} times as long",
            now.time.div_duration_f64(before.time)
        );
    }
    Ok(())
}
