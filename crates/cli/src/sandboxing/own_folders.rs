//! Tells which folders in the user's home folder are a server's own, so that confining it does not hide its data.

use std::path::Path;

use mcpwarrant_model::Server;
use mcpwarrant_redact::secret::name_words;
use mcpwarrant_sandbox::guarded::is_protected;

/// These words are in the names of too many servers and folders to tell them apart.
const COMMON: &str =
    "mcp server servers claude modelcontextprotocol node python main index tool tools local config share";
const MIN_WORD_BYTES: usize = 4;

#[derive(Clone)]
pub(crate) struct ServerWords(pub Vec<String>);

impl ServerWords {
    /// Takes the words in the names of the server, and of its package or else its program.
    pub(crate) fn of(server: &Server) -> Self {
        let program = server.connection.words().first().and_then(|word| word.text.rsplit('/').next());
        let source = server.launch.package().map(|package| &*package.name).or(program);
        Self(name_words(&format!("{} {}", server.name, source.unwrap_or_default())))
    }

    /// Whether `path`, which the server has made below its private home folder, is named after it. A server must not
    /// earn someone else's folder just by making one of that name.
    pub(crate) fn owns(&self, path: &str) -> bool {
        let is_telling =
            |word: &String| word.len() >= MIN_WORD_BYTES && !COMMON.split(' ').any(|common| common == word);
        name_words(path).iter().any(|word| is_telling(word) && self.0.contains(word))
            && !is_protected(Path::new(path))
            && !mcpwarrant_clients::holds_credentials(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_owns_only_a_folder_that_is_named_after_it() {
        let words = ServerWords(name_words("desktop-commander-mcp-server gnupg cursor"));
        assert!(words.owns(".claude-server-commander") && words.owns(".config/commander"));
        assert!(["Documents", ".mcp-auth", ".gnupg", ".cursor"].iter().all(|path| !words.owns(path)));
    }
}
