//! Adds a server that is named on the command line, and has no config.

use mcpwarrant_model::{
    Command, Connection, Endpoint, Origin, Place, Scope, ServerEntry, Source, Transport, UntypedUrl, Word,
};

use super::Loader;
use crate::launch::Analysis;
use crate::loader_api::LoaderApi;
use crate::{entry, leaks};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Direct {
    /// A server at a URL. `token_variable` names the variable that holds its bearer token.
    Url { url: String, token_variable: Option<String> },
    /// A server that a command starts. `forwarded` names the variables to pass on to it.
    /// A package is started in the home folder, where no project's files can stand in for it.
    Command { words: Vec<String>, forwarded: Vec<String>, is_package: bool },
}

impl Loader<'_> {
    pub fn direct(&mut self, target: &Direct, name: Option<&str>) {
        let texts = match target {
            Direct::Url { url, .. } => std::slice::from_ref(url),
            Direct::Command { words, .. } => words,
        };
        let source =
            self.setup.add_source(Source { origin: Origin::Arguments, text: texts.join(" "), root: None });
        let mut at = 0;
        let word = |text: &String| {
            let start = at;
            at += text.len() + 1;
            Word::new(text, Place::new(source, start..start + text.len()))
        };
        let words: Vec<_> = texts.iter().map(word).collect();
        let Some(first) = words.first().cloned() else { return };

        let mut server = ServerEntry::new("", first.place, Scope::Direct);
        server.entry_leaks = leaks::in_words(&words);
        leaks::conceal(&server.entry_leaks, &mut self.setup);
        let fallback = match target {
            Direct::Url { url, token_variable } => {
                let bearer =
                    token_variable.iter().map(|name| ("Authorization".to_owned(), "Bearer ", name.clone()));
                let endpoint = Endpoint { headers_from_env: bearer.collect(), ..entry::bare_endpoint(first) };
                server.declared_transport = Some(entry::url_transport(url, None, UntypedUrl::ByPath));
                server.connection = Connection::Endpoint(endpoint);
                url.split('/')
                    .nth(2)
                    .and_then(|authority| authority.split(['?', '#']).next()?.rsplit('@').next())
            }
            Direct::Command { words: texts, forwarded, is_package } => {
                server.project = self.host.home.clone().filter(|_| *is_package);
                server.declared_transport = Some(Transport::Stdio);
                server.connection = Connection::Command(Command {
                    words,
                    forwarded: forwarded.clone(),
                    ..Command::default()
                });
                let is_script = |text: &&String| {
                    [".js", ".mjs", ".ts", ".py", ".jar"].iter().any(|end| text.ends_with(end))
                };
                texts
                    .iter()
                    .find(is_script)
                    .or(texts.first())
                    .and_then(|path| path.rsplit(['/', '\\']).next())
            }
        };
        let analysis = Analysis::of(&server.connection, self.host);
        let package = analysis.launch.package().map(|package| package.name.as_str());
        let own = package.or(fallback).filter(|name| !name.is_empty());
        server.name = ServerEntry::name_of(name.or(own).unwrap_or("server")).to_owned();
        self.add_server(server, analysis, Vec::new());
    }
}
