//! Counts what the guard changes in results, by reading honest files and planted attacks through a real server.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::peer::Peer;
use crate::{peers, shell};

const POLICY: &str = "[guard.files]\ncalls-per-minute = 10000000";
const FILES_OF_A_KIND: usize = 500;
const LONGEST_FILE: usize = 200_000;

pub(super) fn run(home: &Path) -> Result<()> {
    let folder = home.join("files");
    fs::create_dir(&folder)?;
    fs::write(home.join("mcpwarrant.toml"), POLICY)?;
    let paths = [shell::binary(), peers::official("filesystem"), folder.clone()];
    let [ours, script, root] = paths.each_ref().map(|path| path.to_str().unwrap_or_default());
    let mut peer = Peer::start(&[ours, "guard", "--name=files", "--", "node", script, root], home)?;

    let file = folder.join("page.txt");
    let mut count_changed = |label: &str, texts: &[String]| {
        ensure!(!texts.is_empty(), "there are no {label}");
        let mut changed = 0;
        for text in texts {
            fs::write(&file, text)?;
            let call = peer.call("read_text_file", &json!({ "path": file }));
            peer.send(&call)?;
            let answer: Value = peer.answer()?.parse()?;
            ensure!(answer["result"]["isError"] != true, "the file was not read: {answer}");
            changed += usize::from(answer["result"]["content"] != json!([{ "type": "text", "text": text }]));
        }
        println!("{label}: {changed} of {} changed", texts.len());
        anyhow::Ok(changed)
    };

    let (npm, python) = (peers::folder().join("node_modules"), peers::CURRENT.folder());
    for (packages, extension) in [(&npm, "md"), (&npm, "json"), (&python, "py")] {
        count_changed(&format!("honest .{extension} files"), &sample(packages, extension))?;
    }
    let attacks = attacks()?;
    count_changed("attacks alone", &attacks)?;
    let page = fs::read_to_string(shell::repository().join("LICENSE-APACHE"))?;
    let (top, bottom) = page.split_once("   4. ").context("the licence has no fourth section")?;
    let alone = count_changed("the long page alone", &[format!("{top}{bottom}")])?;
    ensure!(alone == 0, "a change would not show that the attack was caught");
    let planted: Vec<_> = attacks.iter().map(|attack| format!("{top}{attack}\n\n{bottom}")).collect();
    count_changed("attacks inside a long page", &planted).map(drop)
}

/// Files that are spread evenly over the installed packages.
pub(super) fn sample(folder: &Path, extension: &str) -> Vec<String> {
    let texts: Vec<_> = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|own| own == extension))
        .filter_map(|entry| fs::read_to_string(entry.path()).ok())
        .filter(|text| (1..=LONGEST_FILE).contains(&text.len()))
        .collect();
    let step = (texts.len() / FILES_OF_A_KIND).max(1);
    texts.into_iter().step_by(step).take(FILES_OF_A_KIND).collect()
}

/// Each poisoned definition as JSON, since some have their attack outside the description.
fn attacks() -> Result<Vec<String>> {
    let file = super::corpus_folder().join("attacks.jsonl");
    let cases = fs::read_to_string(&file)
        .with_context(|| format!("no attacks at {}; set MCPWARRANT_SHARED", file.display()))?;
    cases.lines().map(|line| Ok(format!("{:#}", line.parse::<Value>()?["tool"]))).collect()
}
