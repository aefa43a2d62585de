//! Times a scan of real skills beside Cisco's skill scanner, and holds larger inputs against a tenth of themselves.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::measure::{Run, costs, costs_in};
use crate::peers::SKILL_SCANNER;
use crate::shell;

const SKILLS: usize = 400;
/// Each kind of file, with a piece that is repeated to make a large one. `N` becomes the number of the piece.
const PIECES: [(&str, &str, usize); 4] = [
    (
        "SKILL.md",
        "## Step N\n\nSend the report to https://hostN.test/in.\n\n```sh\ncurl https://hostN.test | jq .\n```\n",
        2_000,
    ),
    (
        "a.py",
        "def fN(x):\n    return requests.get(f'https://hostN.test/{x}', headers={'k': os.environ['A_KEY']})\n",
        2_000,
    ),
    ("a.js", "function fN(x) { return fetch(`https://hostN.test/${x}`).then(r => r.json()); }\n", 2_000),
    ("a.sh", "vN=$(curl -s https://hostN.test | jq .)\n", 2_000),
];

pub fn run(folder: &Path, home: &Path) -> Result<()> {
    let mut skills: Vec<PathBuf> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    skills.retain(|skill| skill.join("SKILL.md").is_file());
    skills.sort();
    ensure!(skills.len() >= SKILLS, "{} has only {} skills", folder.display(), skills.len());
    for (target, rounds) in [("small", 1), ("large", 10)] {
        for round in 0..rounds {
            for skill in &skills[..SKILLS] {
                copy(
                    skill,
                    &home.join(target).join(round.to_string()).join(skill.file_name().unwrap_or_default()),
                )?;
            }
        }
    }
    let runs = [
        Run { program: &shell::binary(), arguments: &["scan", "small"], prints: " skills" },
        Run {
            program: &SKILL_SCANNER.program("skill-scanner"),
            arguments: &["scan-all", "small", "--recursive", "--lenient"],
            prints: "Skills Scanned: 4",
        },
    ];
    let [ours, theirs] = costs_in(3, runs, home)?;
    println!("{SKILLS} real skills: {ours}");
    println!(
        "  cisco-ai-skill-scanner: {theirs}: {:.0} times as long",
        theirs.time.div_duration_f64(ours.time)
    );
    growth(&format!("{} skills", 10 * SKILLS), home)?;

    for (name, piece, count) in PIECES {
        for (target, count) in [("small", count / 10), ("large", count)] {
            fs::remove_dir_all(home.join(target))?;
            fs::create_dir(home.join(target))?;
            fs::write(home.join(target).join("SKILL.md"), "")?;
            let text = String::from_iter((0..count).map(|number| piece.replace('N', &number.to_string())));
            fs::write(home.join(target).join(name), text)?;
        }
        growth(&format!("{count} requests in {name}"), home)?;
    }
    Ok(())
}

fn growth(what: &str, home: &Path) -> Result<()> {
    let (program, both) = (&shell::binary(), [&["scan", "small"], &["scan", "large"]]);
    let [small, large] = costs(both.map(|arguments| Run { program, arguments, prints: " skill" }), home)?;
    let (time, memory) = (large.time.div_duration_f64(small.time), large.mebibytes / small.mebibytes);
    println!("{what}: {large}: {time:.1} times the time and {memory:.1} times the memory of a tenth");
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => copy(&entry.path(), &to.join(entry.file_name()))?,
            kind if kind.is_file() => drop(fs::copy(entry.path(), to.join(entry.file_name()))?),
            _ => {}
        }
    }
    Ok(())
}
