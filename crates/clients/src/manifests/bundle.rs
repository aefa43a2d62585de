//! The `manifest.json` of an `.mcpb` bundle, and the settings of an installed one.

use std::path::Path;

use mcpwarrant_model::{Command, Connection, Node, Place, Transport};

use crate::entry::{self, Reader, Reading, flag};
use crate::launch::Analysis;
use crate::loader::{Document, Identity};
use crate::{Loader, leaks};

pub(crate) fn is_bundle(root: &Node) -> bool {
    // Browser extensions have a `manifest_version` too, and no `server`.
    root.first_of(&["manifest_version", "dxt_version", "mcpb_version"]).is_some()
        && root.get("server").is_some_and(Node::is_object)
}

pub(super) fn read(loader: &mut Loader<'_>, document: &Document, identity: &Identity) {
    let (root, source) = (&*document.root, document.source);
    let reader = Reader { source };
    let name = root.get("name").unwrap_or(root);
    let mut server = identity.server(name.as_text().unwrap_or("bundle"), Place::new(source, name.span));
    let config = root.at(&["server", "mcp_config"]);
    if !config.is_some_and(|config| matches!(entry::read(config, &mut server), Reading::Server)) {
        (server.declared_transport, server.connection) =
            (Some(Transport::Stdio), Connection::Described("its client works out the command"));
    }
    let parts = ["server", "user_config"].into_iter().filter_map(|key| root.get(key));
    server.entry_leaks = parts.flat_map(|part| leaks::in_node(part, source)).collect();

    let mut analysis = Analysis::of(&server.connection, loader.host);
    let overrides = config.and_then(|config| config.get("platform_overrides")).map_or(&[][..], Node::members);
    for platform in overrides.iter().map(|member| &member.value) {
        let field = |key| reader.words(platform.get(key).or(config.and_then(|config| config.get(key))));
        let words = [field("command"), field("args")].concat();
        analysis.connection(&Connection::Command(Command { words, ..Command::default() }));
    }

    let installed = document.path.as_deref().and_then(settings_path).and_then(|path| loader.document(&path));
    let chosen =
        installed.as_ref().and_then(|settings| Some((settings.root.get("userConfig")?, settings.source)));
    if let Some((values, source)) = chosen {
        let found = leaks::in_node(values, source);
        leaks::conceal(&found, &mut loader.setup);
        server.entry_leaks.extend(found);
    }
    for option in root.get("user_config").map_or(&[][..], Node::members) {
        let value = chosen.and_then(|(values, source)| Some((values.get(&option.key)?, Reader { source })));
        let value = value.or(option.value.get("default").map(|default| (default, reader)));
        if let Some((value, reader)) = value.filter(|_| option.value.str_at("type") == Some("directory")) {
            let folders: Vec<_> =
                value.items().iter().chain([value]).filter_map(|node| reader.word(node)).collect();
            analysis.server_arguments(&folders);
        }
    }
    server.disabled = installed.is_some_and(|settings| flag(&settings.root, "isEnabled") == Some(false));
    if document
        .path
        .as_ref()
        .is_some_and(|path| path.extension().is_some_and(|extension| extension != "json"))
    {
        server.connection = Connection::Described("the bundle is not unpacked");
    }
    loader.add_server(server, analysis, Vec::new());
}

fn settings_path(manifest: &Path) -> Option<std::path::PathBuf> {
    let (bundle, extensions) = (manifest.parent()?, manifest.parent()?.parent()?);
    let name = format!("{}.json", bundle.file_name()?.to_str()?);
    extensions
        .ends_with("Claude Extensions")
        .then(|| extensions.with_file_name("Claude Extensions Settings").join(name))
}
