//! Reads the main file of an extension: what it declares, what its text asks for, and what its commands do.

use std::collections::HashSet;
use std::path::Path;

use mcpwarrant_clients::{Host, declared, declared_in_text, link_to_outside, resolves_inside};
use mcpwarrant_document::{Syntax, parse, text_of};
use mcpwarrant_model::behavior::{Action, Context, Data};
use mcpwarrant_model::extension::{Declared, FileRole, LoadedFile, Start, StartKind, When};
use mcpwarrant_model::{
    Cause, Extension, ExtensionFile, ExtensionKind, Gap, GapKind, Node, Origin, Place, Setup, Source, Word,
};
use rayon::prelude::*;

use crate::code::Language;
use crate::contents::{self, Reading, digest_of_text};
use crate::notes::{Notes, Spot};
use crate::private;
use crate::text::front_matter;

/// Reads the text of each file that has none yet. A file that cannot be read becomes a gap.
pub(crate) fn open_all(files: Vec<ExtensionFile>, setup: &mut Setup, host: &Host) -> Vec<ExtensionFile> {
    let text_of_file = |file: &ExtensionFile| match &file.boundary {
        _ if file.source.is_some() || file.path.is_dir() => Ok(String::new()),
        Some(boundary) if !resolves_inside(&file.path, boundary) => {
            Err(link_to_outside().in_file(&file.path))
        }
        _ if file.path.is_symlink() && private::is_store(&file.path) && !file.path.ends_with(".env") => {
            Err(Gap::failed(Cause::OutsideTarget, "it is a link to a store of credentials")
                .in_file(&file.path))
        }
        _ => contents::read(&file.path, host).map(|bytes| text_of(&bytes)),
    };
    let texts: Vec<_> = files.par_iter().map(text_of_file).collect();
    let reported: HashSet<_> = setup
        .gaps
        .iter()
        .filter(|gap| gap.kind == GapKind::Failed)
        .filter_map(|gap| gap.file.clone())
        .collect();
    let mut opened = Vec::new();
    for (mut file, text) in files.into_iter().zip(texts).filter(|(file, _)| !reported.contains(&file.path)) {
        match text {
            Ok(text) => {
                file.source.get_or_insert_with(|| {
                    setup.add_source(Source { origin: Origin::File(file.path.clone()), text, root: None })
                });
                opened.push(file);
            }
            // A missing file is no gap, and nor is a `.env` that cannot be read.
            Err(gap) if gap.cause == Cause::NothingFound || file.path.ends_with(".env") => {}
            Err(gap) => setup.gaps.push(gap),
        }
    }
    opened
}

/// Returns the extension with what its main file does. A settings file that declares nothing is none.
pub(crate) fn read(mut main: ExtensionFile, setup: &Setup) -> Result<Option<(Extension, Notes)>, Gap> {
    let Some(source) = main.source else { return Ok(None) };
    let Source { text, root: known_root, .. } = setup.source(source);
    let is_settings = matches!(main.kind, ExtensionKind::Hook | ExtensionKind::Settings);
    let ending = main.path.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    let is_structured = matches!(ending, "json" | "jsonc" | "toml" | "yaml" | "yml" | "hook")
        || (is_settings && known_root.is_some());
    let parsed = match known_root {
        Some(_) => None,
        None if is_structured => Some(parse_settings(text, &main.path)?),
        None => Some(front_matter::read(text)),
    };
    let Some(root) = known_root.as_deref().or(parsed.as_ref()) else { return Ok(None) };
    let mut declared = if is_settings && !is_structured {
        declared_in_text(&main, text, source)
    } else {
        declared(&main, root, source)
    };
    if is_settings && is_structured && known_root.is_none() {
        main.leaks = mcpwarrant_clients::secrets_in(root, text, source);
    }

    let mut notes = Notes::new(false);
    let spot = Spot::new(0..text.len(), Context::Instruction);
    if is_structured && !is_settings {
        for node in root.children().filter(|node| node.as_str().is_some()) {
            let (text, spot) = (node.as_str().unwrap_or_default(), spot.part(node.span.range()).derived());
            let first = notes.inline_commands.len();
            notes.markdown(text, &spot);
            notes.inline_commands[first..].iter_mut().for_each(|(_, range)| *range = node.span.range());
        }
    } else if !is_settings {
        notes.markdown(text, &spot);
    }
    if !is_settings {
        notes.hidden(text, false, &spot);
    }
    if matches!(main.kind, ExtensionKind::Skill | ExtensionKind::Command) {
        declared.starts.extend(notes.inline_commands.drain(..).map(|(command, range)| Start {
            when: When::Use,
            event: "loading".to_owned(),
            how: StartKind::Command,
            text: Word::new(command, Place::new(source, range)),
            consent: "using it",
        }));
    }
    // A client puts an imported file into the conversation without asking.
    let imported = notes.imports.iter().map(|path| mcpwarrant_shell::Origin::File(path.clone())).collect();
    notes.uses(&imported, &spot.part(0..0));
    run_starts(&declared, text, &main.path, &mut notes);

    if is_settings {
        if declared.is_empty() && main.leaks.is_empty() {
            return Ok(None);
        }
        main.kind = if declared.starts.is_empty() { ExtensionKind::Settings } else { ExtensionKind::Hook };
    }
    let is_script = declared.starts.iter().any(|start| start.how == StartKind::Script);
    // Of a settings file only the declarations count, since its client writes much else into it.
    let own = (is_script || !is_settings && !main.path.is_dir()).then(|| LoadedFile {
        path: main.path.clone(),
        role: if is_script { FileRole::Code } else { FileRole::Main },
        digest: digest_of_text(text),
        source: Some(source),
    });
    let extension = Extension {
        name: name_of(&main),
        description: root.str_at("description").unwrap_or_default().to_owned(),
        place: Place::new(source, 0..0),
        behaviors: crate::behaviors(&notes, source).collect(),
        files: Vec::from_iter(own),
        is_whole: true,
        declared,
        main,
    };
    Ok(Some((extension, notes)))
}

fn parse_settings(text: &str, path: &Path) -> Result<Node, Gap> {
    parse(text, Syntax::of(Some(path), text)).map(|parsed| parsed.root).map_err(|error| {
        let gap = Gap::from(error).in_file(path);
        // These files may be in JSON5, or may belong to another program.
        let may_be_valid =
            path.ends_with("openclaw.json") || (path.ends_with("hooks.json") && !text.contains("\"hooks\""));
        if may_be_valid { Gap { kind: GapKind::Skipped, ..gap } } else { gap }
    })
}

/// Notes what each command does that the client starts by itself.
fn run_starts(declared: &Declared, text: &str, path: &Path, notes: &mut Notes) {
    for start in &declared.starts {
        let spot = Spot::new(start.text.place.span.range(), Context::Automatic).derived();
        notes.is_hook = start.event != "loading";
        match start.how {
            StartKind::Command => {
                notes.code(&start.text.text, Language::Shell, &spot);
                notes.hidden(&start.text.text, true, &spot);
            }
            StartKind::Script => drop(notes.file(
                &path.to_string_lossy(),
                text,
                Reading { is_run: true, ..Reading::LOADED },
                &Spot::new(0..text.len(), Context::Automatic),
            )),
            StartKind::Prompt => notes.markdown(&start.text.text, &spot.at_most(Context::Instruction)),
            StartKind::Request => {
                let address = start.text.text.clone();
                notes.add(Action::Contacts(address.clone()), &spot);
                notes.add(Action::Sends { address, data: vec![Data::Conversation], is_login: false }, &spot);
            }
            StartKind::Guard => {}
        }
    }
}

fn name_of(main: &ExtensionFile) -> String {
    let last = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match (main.kind, &main.plugin) {
        (ExtensionKind::Plugin, Some(plugin)) => plugin.clone(),
        (ExtensionKind::Skill, _) => main.path.parent().map(last).unwrap_or_default(),
        (ExtensionKind::Command | ExtensionKind::Subagent, _) => {
            last(&main.path).split('.').next().unwrap_or_default().to_owned()
        }
        _ => {
            let top =
                main.boundary.as_ref().filter(|top| main.plugin.is_none() && main.path.starts_with(top));
            let below = main.path.strip_prefix(top.unwrap_or(&main.root)).unwrap_or(&main.path);
            let parts =
                main.plugin.iter().map(Into::into).chain(below.iter().map(|part| part.to_string_lossy()));
            Vec::from_iter(parts).join("/")
        }
    }
}
