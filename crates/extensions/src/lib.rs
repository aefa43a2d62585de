//! Reads skills, commands, subagents, hooks, plugins, instructions and settings, and says what each would do.
//! Nothing is ever run. The `clients` crate finds the main files, and the `rules` crate judges what is found here.
//!
//! [`read`] takes each main file (`main_file`), and follows it to every file that it can run or load (`follow`).
//! `contents` reads such a file, and hands it to `text`, `code` or `binaries`. Those fill in the `notes`.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

#[macro_use]
mod patterns;

mod binaries;
mod code;
mod contents;
mod follow;
mod lasting;
mod main_file;
mod notes;
mod private;
mod text;

use std::collections::HashSet;

use contents::Contents;
use follow::Followed;
use mcpwarrant_clients::Host;
use mcpwarrant_model::behavior::{Action, Behavior, Context};
use mcpwarrant_model::extension::LoadedFile;
use mcpwarrant_model::{Origin, Place, Setup, Source, SourceId};
use notes::{Notes, Spot};
use rayon::prelude::*;

/// Syntax trees are walked recursively, which needs a large stack.
const STACK_BYTES: usize = 64 << 20;

/// Reads the extension files of `setup`, and adds the extensions, their texts and their gaps to it.
pub fn read(setup: &mut Setup, host: &Host) -> std::io::Result<()> {
    let files = std::mem::take(&mut setup.extension_files);
    if files.is_empty() {
        return Ok(());
    }
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(files.len().min(rayon::current_num_threads()))
        .stack_size(STACK_BYTES)
        .build();
    let threads = threads.map_err(std::io::Error::other)?;
    let (contents, main_files) = (Contents::default(), files.iter().map(|file| file.path.clone()).collect());
    let followed: Vec<_> = threads.install(|| {
        let opened = main_file::open_all(files, setup, host);
        let each = opened.into_par_iter().map(|file| {
            let extension = main_file::read(file, setup)?;
            Ok(extension.map(|(extension, notes)| {
                follow::follow(extension, notes, setup, &contents, &main_files, host)
            }))
        });
        each.collect()
    });
    let mut contents = contents.into_map();
    for outcome in followed {
        let Followed { mut extension, files, gaps } = match outcome {
            Ok(Some(followed)) => followed,
            Ok(None) => continue,
            Err(gap) => {
                setup.gaps.push(gap);
                continue;
            }
        };
        let mut listed = HashSet::new();
        for file in files {
            let Some(content) = contents.get_mut(&(file.path.clone(), file.reading)) else { continue };
            let is_text = content.text.is_some();
            let source = *content.source.get_or_insert_with(|| {
                let text = content.text.as_mut().map(std::mem::take).unwrap_or_default();
                setup.add_source(Source { origin: Origin::File(file.path.clone()), text, root: None })
            });
            let found = behaviors(&content.notes, source)
                .map(|found| Behavior { context: file.context(found.context), ..found });
            extension.behaviors.extend(found);
            // Python fills its cache by itself, and users keep their keys beside a skill.
            let is_private = private::is_store(&file.path);
            let is_cache =
                file.path.iter().any(|part| part == "__pycache__") && content.notes.actions.is_empty();
            if (file.reading.is_run || !(is_private || is_cache)) && listed.insert(file.path.clone()) {
                let (digest, source) =
                    (content.digest.clone(), Some(source).filter(|_| is_text && !is_private));
                extension.files.push(LoadedFile { path: file.path, role: file.role, digest, source });
            }
        }
        setup.secrets.extend(private::possible_secrets(&extension, setup));
        extension.is_whole = gaps.iter().all(|gap| gap.kind == mcpwarrant_model::GapKind::Skipped);
        setup.gaps.extend(gaps);
        mcpwarrant_clients::conceal(&extension.main.leaks, setup);
        setup.extensions.push(extension);
    }
    Ok(())
}

fn behaviors(notes: &Notes, source: SourceId) -> impl Iterator<Item = Behavior> {
    notes.actions.iter().map(move |(action, spot)| Behavior {
        action: action.clone(),
        place: Place::new(source, spot.range.clone()),
        context: spot.context,
        hidden: spot.hidden,
    })
}

/// Returns what a file of this name and content would do, each with the bytes that say so. No other file is read.
pub fn actions_of(name: &str, bytes: &[u8]) -> Vec<(Action, Context, std::ops::Range<usize>)> {
    let mut notes = Notes::new(false);
    let spot = Spot::new(0..0, Context::Script);
    if binaries::is_bytecode(name) {
        notes.bytecode(bytes, Some(""), &spot);
    } else if binaries::is_binary(name, bytes) {
        notes.binary(bytes, &spot);
    } else {
        let text = mcpwarrant_document::text_of(bytes);
        text::front_matter::read(&text);
        notes.file(name, &text, contents::Reading::LOADED, &Spot::new(0..text.len(), Context::Script));
    }
    notes.actions.into_iter().map(|(action, spot)| (action, spot.context, spot.range)).collect()
}
