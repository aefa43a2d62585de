//! Docker Compose files. A service that runs an MCP server is read like the equivalent `docker run`.

use mcpwarrant_model::{Cause, Connection, Gap, Member, Place, Transport, Word};
use mcpwarrant_redact::secret::name_words;

use super::*;
use crate::entry::{Reader, flag};
use crate::launch::{self, Analysis};
use crate::leaks;

pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client { is_agent: false, references: Some(&[Braced, Bare]), ..client("compose", "Compose") },
    locations: &[location(
        Role::Incidental,
        &[],
        &["compose.yaml|compose.yml|compose.*.yaml|compose.*.yml|docker-compose*.yaml|docker-compose*.yml"],
    )],
    manifest: Some(ManifestFormat { has_shape, read, lists_tools: false, has_other_programs: true }),
    ..DEFAULT
};

/// Each row has a key of a service, and the flag of `docker run` that means the same.
const FLAGS: &[(&str, &str)] = &[
    ("privileged", "--privileged"),
    ("use_api_socket", "--use-api-socket"),
    ("network_mode", "--network"),
    ("pid", "--pid"),
    ("ipc", "--ipc"),
    ("userns_mode", "--userns"),
    ("cap_add", "--cap-add"),
    ("security_opt", "--security-opt"),
    ("volumes", "--volume"),
    ("env_file", "--env-file"),
];

fn has_shape(root: &Node) -> bool {
    mcp_services(root).next().is_some()
}

fn read(loader: &mut dyn LoaderApi, document: &Document, identity: &Identity) {
    let reader = Reader { source: document.source };
    let overrides = document
        .path
        .iter()
        .flat_map(|path| ["override.yaml", "override.yml"].map(|end| path.with_extension(end)));
    for path in overrides.filter(|path| path.exists()) {
        let reason = "not merged: scan the output of `docker compose config` to include it";
        loader.setup().gaps.push(Gap::skipped(Cause::Unsupported, reason).in_file(path));
    }
    for member in mcp_services(&document.root) {
        let service = &member.value;
        let mut server = identity.server(&member.key, Place::new(document.source, member.key_span));
        let mut analysis = Analysis::new(loader.host());
        // With `build`, `image` only names the result.
        let image = service.get("image").filter(|_| service.get("build").is_none());
        analysis.launch.packages.extend(image.and_then(|image| launch::image(&reader.word(image)?)));
        analysis.launch.in_container = true;
        for (key, flag) in FLAGS {
            let Some(value) = service.get(key) else { continue };
            for item in value.one_or_many() {
                // The long forms of a volume and of an environment file are maps.
                if let Some(word) = reader.word(item.first_of(&["source", "path"]).unwrap_or(item)) {
                    let shown =
                        if item.as_bool().is_some() { Word::new(*key, word.place) } else { word.clone() };
                    analysis.container_option(flag, &shown, Some(&word));
                }
            }
        }
        let command =
            [reader.words(service.get("entrypoint")), reader.words(service.get("command"))].concat();
        analysis.in_container(|inner| {
            inner.environment(&reader.variables(service.get("environment")));
            inner.command(&command);
        });

        server.declared_transport = Some(transport(service, &command));
        server.connection =
            Connection::Described("Compose starts it; name its URL as the target once it runs");
        server.entry_leaks = leaks::in_node(service, document.source);
        loader.add_server(server, analysis, Vec::new());
    }
}

fn mcp_services(root: &Node) -> impl Iterator<Item = &Member> {
    let names_mcp = |node: &Node| {
        let mut words = node.one_or_many().filter_map(Node::as_str).flat_map(name_words);
        words.any(|word| {
            word.starts_with("mcp")
                || word.ends_with("mcp")
                || matches!(word.as_str(), "modelcontextprotocol" | "supergateway")
        })
    };
    let services = root.get("services").into_iter().flat_map(Node::effective_members);
    services.filter(move |service| {
        // A service that is built locally can only be recognised by its name.
        let is_built =
            service.value.get("build").is_some() && name_words(&service.key).iter().any(|word| word == "mcp");
        is_built
            || ["image", "command", "entrypoint"]
                .iter()
                .filter_map(|key| service.value.get(key))
                .any(names_mcp)
    })
}

fn transport(service: &Node, command: &[Word]) -> Transport {
    let says = |name: &str| command.iter().any(|word| word.text.rsplit(['=', '-']).next() == Some(name));
    let listens =
        service.first_of(&["ports", "expose"]).is_some() && flag(service, "stdin_open") != Some(true);
    if says("sse") {
        Transport::Sse
    } else if says("http") || listens {
        Transport::Http
    } else {
        Transport::Stdio
    }
}
