//! Parses a JSON file, or the code in a folder, and does nothing else: the least that any scanner must do.

use std::hint::black_box;
use std::path::PathBuf;

use mcpwarrant_syntax::Language;
use rayon::prelude::*;

fn main() -> anyhow::Result<()> {
    let path = PathBuf::from(std::env::args().nth(1).unwrap_or_default());
    if path.is_file() {
        black_box(std::fs::read_to_string(path)?.parse::<serde_json::Value>()?);
        return Ok(());
    }
    let entries = walkdir::WalkDir::new(path).into_iter().collect::<Result<Vec<_>, _>>()?;
    entries.par_iter().filter(|entry| entry.file_type().is_file()).try_for_each(|entry| {
        if let Some(language) = Language::of(&entry.file_name().to_string_lossy()) {
            mcpwarrant_syntax::only_parse(&std::fs::read_to_string(entry.path())?, language);
        }
        Ok(())
    })
}
