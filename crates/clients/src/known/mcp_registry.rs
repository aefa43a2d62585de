//! A publisher's `server.json` for the MCP registry. It describes one server, offered as packages, remotes or both.

use mcpwarrant_model::{Connection, Ecosystem, Package, Place, Transport, Word};

use super::*;
use crate::entry::{self, Reader};
use crate::launch::{self, Analysis};
use crate::leaks;

pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client { is_agent: false, ..client("mcp-registry", "MCP registry") },
    locations: &[location(Role::Incidental, &[], &["server.json"])],
    manifest: Some(ManifestFormat { has_shape, read, lists_tools: false, has_other_programs: false }),
    ..DEFAULT
};

fn has_shape(root: &Node) -> bool {
    let is_package =
        |package: &Node| package.first_of(&["registryType", "registry_type", "registry_name"]).is_some();
    let is_remote = |remote: &Node| remote.get("url").is_some() && transport(remote).is_some();
    let has_schema = root.str_at("$schema").is_some_and(|schema| schema.ends_with("server.schema.json"));
    root.get("name").is_some()
        && (has_schema
            || list(root, &["packages"]).iter().any(is_package)
            || list(root, &["remotes"]).iter().any(is_remote))
}

fn read(loader: &mut dyn LoaderApi, document: &Document, identity: &Identity) {
    let (root, source) = (&*document.root, document.source);
    let reader = Reader { source };
    let name = root.get("name").unwrap_or(root);
    let mut server = identity.server(name.as_text().unwrap_or("server"), Place::new(source, name.span));
    let (packages, remotes) = (list(root, &["packages"]), list(root, &["remotes"]));

    let mut analysis = Analysis::new(loader.host());
    for package in packages {
        analysis.launch.packages.extend(read_package(package, reader));
        let runtime = arguments(list(package, &["runtimeArguments", "runtime_arguments"]), reader);
        analysis.container_options(&runtime);
        if ecosystem(package) != Some(Ecosystem::Oci) {
            analysis.server_arguments(&arguments(
                list(package, &["packageArguments", "package_arguments"]),
                reader,
            ));
        }
    }
    analysis.launch.endpoints.extend(remotes.iter().filter_map(|remote| reader.word(remote.get("url")?)));

    let first = packages.first().map(|package| package.get("transport")).unwrap_or(remotes.first());
    server.declared_transport = Some(first.and_then(transport).unwrap_or(Transport::Stdio));
    server.connection = match analysis
        .launch
        .endpoints
        .first()
        .filter(|url| packages.is_empty() && !url.text.contains('{'))
    {
        Some(url) => Connection::Endpoint(entry::bare_endpoint(url.clone())),
        None => Connection::Described(
            "a registry entry does not say how to start the server; name its package or URL as the target",
        ),
    };
    server.entry_leaks = leaks::in_node(root, source);
    loader.add_server(server, analysis, Vec::new());
}

fn read_package(package: &Node, reader: Reader) -> Option<Package> {
    let (ecosystem, spec) = (ecosystem(package)?, reader.word(package.first_of(&["identifier", "name"])?)?);
    let version = package.get("version").and_then(Node::as_text).filter(|version| !version.is_empty());
    if let Some(image) =
        launch::image(&spec).filter(|image| ecosystem == Ecosystem::Oci && image.version.is_some())
    {
        return Some(image);
    }
    let pinned = match ecosystem {
        Ecosystem::Url => package.first_of(&["fileSha256", "file_sha256"]).is_some(),
        _ => version.is_some_and(|version| launch::is_exact(ecosystem, version)),
    };
    Some(Package {
        ecosystem,
        name: spec.text.clone(),
        version: version.map(Into::into),
        pinned,
        extra: false,
        ran: None,
        own_copy: None,
        spec,
    })
}

/// Turns the declared arguments into the words of a command line.
fn arguments(declared: &[Node], reader: Reader) -> Vec<Word> {
    let parts = declared.iter().flat_map(|argument| {
        let name = argument.get("name").filter(|_| argument.str_at("type") == Some("named"));
        [name, argument.first_of(&["value", "default"])]
    });
    parts.flatten().filter_map(|node| reader.word(node)).collect()
}

fn ecosystem(package: &Node) -> Option<Ecosystem> {
    Ecosystem::from_name(package.first_of(&["registryType", "registry_type", "registry_name"])?.as_str()?)
}

fn transport(node: &Node) -> Option<Transport> {
    entry::transport_named(node.first_of(&["type", "transport_type"])?.as_str()?)
}

fn list<'a>(node: &'a Node, keys: &[&str]) -> &'a [Node] {
    node.first_of(keys).map_or(&[], Node::items)
}
