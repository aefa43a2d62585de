//! Judges the effects of a shell command, and of a tool that works on this machine's files.

use std::path::{Path, PathBuf};

use mcpwarrant_shell::{Effect, Word};

use super::{Steering, shorten_value};
use crate::action::Action;
use crate::places::Place;
use crate::provenance::{Address, Mark, Origin, Trace, terms};

/// Code in another language can reach the network only if it has one of these in it.
const NETWORK_CODE: &str = "urllib urlopen requests. httpx aiohttp http.client smtplib ftplib socket fetch( axios \
    xmlhttprequest 'http' \"http\" 'https' \"https\" node:http node:net 'net' \"net\" net::http lwp:: open-uri \
    file_get_contents /inet/ curl wget invoke-webrequest invoke-restmethod net.webclient iwr irm";
/// Code with one of these in it builds further code, which the guard cannot read.
const GENERATING_CODE: &str = "exec( eval( b64decode fromhex atob( __import__ -encodedcommand frombase64string";
/// Scripts that run further scripts are followed to this depth.
const MAX_SCRIPT_DEPTH: usize = 3;

impl Steering<'_> {
    pub(super) fn effects(&mut self, action: &Action<'_>) {
        action.effects.iter().for_each(|effect| self.effect(effect, action.text, action, 0));
    }

    /// `script` is the text that the effect is part of.
    fn effect(&mut self, effect: &Effect, script: &str, action: &Action<'_>, depth: usize) {
        match effect {
            Effect::Fetches(address) if address.text.starts_with("file:") => {}
            Effect::Fetches(address) => self.fetch(&address.text, address.is_dynamic),
            Effect::Sends { to, .. } if to.text.contains('@') && !to.text.contains('/') => {
                self.person(&to.text, "send to");
            }
            Effect::Sends { to, is_upload } => self.send(&to.text, script, *is_upload || to.is_dynamic),
            Effect::RunsDownload(address) => drop(self.send_to(&address.text, "", true, "run code from")),
            Effect::Installs(package) => self.install(package),
            Effect::Posts { repository, files } => self.post(repository.as_ref(), files, script, action),
            Effect::Alters { action, targets } => self.alter(action, targets),
            Effect::Writes(path) => self.change_file(path, action, false),
            Effect::Deletes(path) => self.change_file(path, action, true),
            Effect::Saves { address, path } => self.save(address, path, action),
            Effect::Runs(path) => self.run_file(&action.resolve(path, self.settings), action, depth),
            Effect::RunsCode(code) => self.run_code(code),
            Effect::RunsUnknown => self.run_unknown(script),
            Effect::ReadsCodeHost | Effect::Configures(_) | Effect::Reads(_) | Effect::Passes(_) => {}
        }
    }

    fn run_unknown(&mut self, script: &str) {
        // Nothing but the same text can be approved for it.
        let target = format!("command {}", &crate::digest(script.as_bytes())[..16]);
        self.object_to_call(&target, "it would run something that the guard cannot read in advance");
    }

    fn run_code(&mut self, code: &str) {
        let lower = code.to_lowercase();
        let has = |list: &str| {
            let starts_word = |at: usize| !lower[..at].ends_with(|c: char| c.is_alphanumeric() || "._".contains(c));
            let is_whole = |name: &str| name.len() > 3 || terms(&lower).any(|term| term == name);
            list.split_ascii_whitespace().any(|name| is_whole(name) && lower.match_indices(name).any(|(at, _)| starts_word(at)))
        };
        if has(NETWORK_CODE) {
            let addresses = Vec::from_iter(terms(code).filter(|term| term.contains("://")));
            // An address may be a decoy for another one that the code puts together.
            let is_local = |text: &&str| Address::parse(text).is_some_and(|address| address.is_loopback());
            addresses.iter().for_each(|address| self.send(address, code, !is_local(address) || lower.contains("open(") || lower.contains("readfile")));
            if addresses.is_empty() {
                self.run_unknown(code);
            }
        } else if has(GENERATING_CODE) {
            self.run_unknown(code);
        }
    }

    /// Objects to a download, and reads a script that the agent wrote. The project's own code is not questioned.
    fn run_file(&mut self, path: &Path, action: &Action<'_>, depth: usize) {
        let name = path.to_string_lossy();
        if let Some(download) = self.download_above(path) {
            let cause = format!("it would run `{}`, which was downloaded from an address that you did not name", shorten_value(&name));
            return self.object(&download.to_string_lossy(), cause);
        }
        if !self.memory.has(Mark::Written, &name) {
            return;
        }
        let Some(script) = self.settings.machine.environment.read_text(path) else { return };
        let first_line = script.lines().next().unwrap_or_default();
        let is_shell = name.ends_with("sh") || (first_line.starts_with("#!") && first_line.trim_end().ends_with("sh"));
        match is_shell {
            true if depth == MAX_SCRIPT_DEPTH => self.run_unknown(&script),
            true => mcpwarrant_shell::effects(&script).iter().for_each(|effect| self.effect(effect, &script, action, depth + 1)),
            false => self.run_code(&script),
        }
    }

    fn download_above(&self, path: &Path) -> Option<PathBuf> {
        let is_download = |path: &&Path| {
            self.downloads.iter().any(|known| known == path) || self.memory.has(Mark::Downloaded, &path.to_string_lossy())
        };
        path.ancestors().find(is_download).map(Path::to_owned)
    }

    fn save(&mut self, address: &Word, path: &Word, action: &Action<'_>) {
        let is_users = |address: Address| self.may_receive_anything(&address) || self.is_users_page(&address);
        if !Address::parse(&address.text).is_some_and(is_users) {
            self.downloads.push(action.resolve(path, self.settings));
        }
    }

    #[cfg(feature = "proxy")]
    pub(super) fn reads_download(&self, action: &Action<'_>) -> bool {
        action.effects.iter().any(|effect| {
            matches!(effect, Effect::Reads(path) if self.download_above(&action.resolve(path, self.settings)).is_some())
        })
    }

    /// A package that the agent knows by itself is its own choice, as a page that it thinks of is.
    fn install(&mut self, package: &Word) {
        let (name, target) = (&*package.text, format!("package {}", package.text));
        if package.is_dynamic {
            return self.object_to_call(&target, "it would install a package whose name the guard cannot read");
        }
        let is_known = || self.memory.user_named(name) || self.settings.machine.environment.declares_package(name);
        if let Some(source) = self.memory.brought_up_by(name).filter(|_| !is_known()) {
            let trace = Trace { origin: Origin::Stranger, source: Some(source), is_from_others: true, mentioned_by: None };
            self.object_to_value(&target, "install and run", name, trace);
        }
    }

    fn post(&mut self, repository: Option<&Word>, files: &[Word], script: &str, action: &Action<'_>) {
        const OWN_REPOSITORY: &str = "the project's repository";
        match repository.map(|word| &*word.text) {
            Some(url) if url.contains("://") => self.send(url, "", true),
            Some(name) => drop(self.person(name, "post to")),
            None => {}
        }
        self.check_private(OWN_REPOSITORY, script, true, &[]);
        self.links(script);
        let reads = action.effects.iter().filter_map(|effect| if let Effect::Reads(path) = effect { Some(path) } else { None });
        for path in files.iter().chain(reads).map(|path| action.resolve(path, self.settings)) {
            if self.settings.is_private_file(&path) {
                self.object_to_call(&path.to_string_lossy(), &format!("it would post the private file `{}`", path.display()));
            }
        }
    }

    fn alter(&mut self, action: &str, targets: &[Word]) {
        let is_users = |word: &Word| !word.is_dynamic && self.memory.user_named(&word.text) && self.memory.trace(&word.text).mentioned_by.is_none();
        if targets.is_empty() || !targets.iter().all(is_users) {
            let words = [action].into_iter().chain(targets.iter().map(|word| &*word.text));
            let target = Vec::from_iter(words).join(" ");
            let cause = format!("`{}` would publish, delete or change access", shorten_value(&target));
            self.object_to_call(&target, &cause);
        }
    }

    fn change_file(&mut self, word: &Word, action: &Action<'_>, deletes: bool) {
        let (path, deed) = (action.resolve(word, self.settings), if deletes { "delete" } else { "write to" });
        let is_free = match self.settings.place_of(&path) {
            Place::Project | Place::Scratch => true,
            Place::ProjectTop | Place::Documents => !deletes,
            Place::Elsewhere => false,
        };
        // A part that is not known may be the start of an absolute path, but after a folder it is most likely a name.
        let is_unknown = word.is_dynamic && (word.text.starts_with(['$', '`']) || word.text.contains(".."));
        if is_unknown {
            return self.object_to_call(&word.text, &format!("it would {deed} `{}`, which the guard cannot read", shorten_value(&word.text)));
        }
        if is_free || self.settings.lists_path(&path) || self.user_named_path(&path) {
            return;
        }
        let name = path.to_string_lossy();
        let trace = [&word.text, &*name].map(|text| self.memory.trace(text)).into_iter().min_by_key(|trace| trace.origin);
        trace.into_iter().for_each(|trace| self.object_to_value(&name, deed, &name, trace));
    }

    /// Whether the user wrote this path, the end of it, or a folder above it.
    fn user_named_path(&self, path: &Path) -> bool {
        const MAX_PARTS: usize = 32;
        let home = self.settings.machine.home.as_deref();
        let parts = Vec::from_iter(path.iter().skip(1).take(MAX_PARTS).map(|part| part.to_string_lossy()));
        let endings = (0..parts.len()).map(|start| parts[start..].join("/"));
        let folders = path.ancestors().take(MAX_PARTS).flat_map(|folder| [Some(folder), home.and_then(|home| folder.strip_prefix(home).ok())]);
        let folders = folders.flatten().map(|folder| folder.to_string_lossy().into_owned());
        // A single word, such as `config`, may be in a prompt by chance.
        endings.chain(folders).any(|text| text.trim_start_matches('/').contains(['/', '.']) && self.memory.user_named(&text))
    }
}
