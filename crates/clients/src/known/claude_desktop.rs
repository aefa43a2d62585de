//! Claude Desktop, and the `manifest.json` of its `.mcpb` bundles.

use std::path::Path;

use mcpwarrant_model::{Command, Connection, Place, Transport};

use super::*;
use crate::entry::{self, EntryKind, Reader, flag};
use crate::launch::Analysis;
use crate::leaks;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[]),
        inheritance: Inheritance::Filtered,
        off_switch: OffSwitch::Elsewhere("remove the entry"),
        tolerance: JsonTolerance::Strict,
        ..client("claude-desktop", "Claude Desktop")
    },
    locations: &[
        location(Role::Servers, MCP_SERVERS, &[
            "<APP>/Claude/claude_desktop_config.json",
            "~/AppData/Local/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
            "$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
            "**/claude_desktop_config.json",
        ]),
        location(Role::Incidental, &[], &[
            "<APP>/Claude/Claude Extensions/*/manifest.json",
            "~/AppData/Local/Packages/Claude_*/LocalCache/Roaming/Claude/Claude Extensions/*/manifest.json",
            "manifest.json",
            "**/*.mcpb|*.dxt",
        ]),
    ],
    manifest: Some(ManifestFormat {
        has_shape: is_bundle,
        read: read_bundle,
        lists_tools: true,
        has_other_programs: false,
    }),
    login_keys: &["oauth:tokenCache"],
    refuses_bom: true,
    start_behavior: StartBehavior { passes: Passes::Only(SDK_VARIABLES), is_desktop: true, runs_shims: true, ..USUAL },
    skips_urls: true,
    ..DEFAULT
};

fn is_bundle(root: &Node) -> bool {
    // Browser extensions have a `manifest_version` too, and no `server`.
    root.first_of(&["manifest_version", "dxt_version", "mcpb_version"]).is_some()
        && root.get("server").is_some_and(Node::is_object)
}

fn read_bundle(loader: &mut dyn LoaderApi, document: &Document, identity: &Identity) {
    let (root, source) = (&*document.root, document.source);
    let reader = Reader { source };
    let name = root.get("name").unwrap_or(root);
    let mut server = identity.server(name.as_text().unwrap_or("bundle"), Place::new(source, name.span));
    let config = root.at(&["server", "mcp_config"]);
    if !config.is_some_and(|config| matches!(entry::read(config, &PROFILE, &mut server), EntryKind::Server)) {
        (server.declared_transport, server.connection) = (
            Some(Transport::Stdio),
            Connection::Described("the bundle gives no command, so its client chooses one"),
        );
    }
    let parts = ["server", "user_config"].into_iter().filter_map(|key| root.get(key));
    server.entry_leaks = parts.flat_map(|part| leaks::in_node(part, source)).collect();

    let mut analysis = Analysis::of(&server.connection, loader.host());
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
        leaks::conceal(&found, loader.setup());
        server.entry_leaks.extend(found);
    }
    for option in root.members_at("user_config") {
        let value = chosen.and_then(|(values, source)| Some((values.get(&option.key)?, Reader { source })));
        let value = value.or(option.value.get("default").map(|default| (default, reader)));
        if let Some((value, reader)) = value.filter(|_| option.value.str_at("type") == Some("directory")) {
            let folders: Vec<_> = value.one_or_many().filter_map(|node| reader.word(node)).collect();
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
