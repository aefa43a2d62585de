//! The extensions of Gemini CLI, and of Qwen Code, which descends from it.

use std::path::Path;

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Client, Node, Plugin};

use super::installed;
use crate::clients::GEMINI_CLI;
use crate::loader::Outcome;
use crate::locations::GEMINI_AGENT;
use crate::pattern::name_of;
use crate::{Loader, files};

impl Loader<'_> {
    pub(super) fn gemini_extensions(&mut self, client: &'static Client, home: &Path) {
        let word = if client == &GEMINI_CLI { "gemini" } else { "qwen" };
        let switches = self.document(&home.join("extensions/extension-enablement.json"));
        for stored in self.find_folders(home, "extensions/*") {
            let record = self.document(&stored.join(format!(".{word}-extension-install.json")));
            let link = record.as_ref().filter(|record| record.root.str_at("type") == Some("link"));
            let linked =
                link.and_then(|record| Some(self.recorded_path(record.root.str_at("source")?, &stored)));
            let folder = linked.unwrap_or(stored.clone());
            if !folder.is_dir() {
                self.settle(&stored, Outcome::Missed(files::links_nowhere()));
            }
            let path = folder.join(format!("{word}-extension.json"));
            let Some(manifest) = self.document(&path) else { continue };
            let name = manifest.root.str_at("name").map_or(name_of(&folder), Into::into).into_owned();
            let is_on = switches
                .as_ref()
                .and_then(|all| is_on_in(all.root.get(&name)?, &self.host.cwd))
                .unwrap_or(true);
            let identity =
                installed(client, Plugin { id: name.clone(), name, folder: folder.clone() }, is_on);
            self.read_manifest(&path, &identity);
            for agent in self.find_files(&folder, "agents/**/*.md") {
                self.read_section(&agent, GEMINI_AGENT, &identity);
            }
            self.note_extensions(&identity);
        }
    }
}

/// The last rule that fits the working folder decides. One that starts with `!` switches the extension off.
fn is_on_in(switch: &Node, cwd: &Path) -> Option<bool> {
    let folder = format!("/{}/", cwd.to_string_lossy().replace('\\', "/").trim_matches('/'));
    let fitting = switch.strings_at("overrides").filter(|rule| glob(rule.trim_start_matches('!'), &folder));
    fitting.last().map(|rule| !rule.starts_with('!'))
}
