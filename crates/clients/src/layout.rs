//! Finds the entries of servers in a parsed config.

use std::path::PathBuf;
use std::sync::LazyLock;

use mcpwarrant_model::{Node, Span};

use crate::loader_api::{Section, TOP_LEVEL};
use crate::{entry, known};

/// Every section that some client reads. A file of no known client is searched in this order.
pub(crate) static KNOWN_SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| {
    let mut sections: Vec<Section> = vec![
        &["mcpServers"],
        &["projects", "*", "mcpServers"],
        &["powers", "mcpServers"],
        &["servers"],
        &["mcp_servers"],
        &["mcp-servers"],
        &["context_servers"],
        &["amp.mcpServers"],
        &["extensions"],
        &["mcp"],
        &["mcp", "servers"],
        &["mcp.servers"],
        &["settings", "mcp", "servers"],
        &["customizations", "vscode", "mcp", "servers"],
        &["experimental", "modelContextProtocolServers"],
    ];
    let own = known::ALL.iter().flat_map(|profile| profile.own_sections);
    let further: Vec<Section> = own.filter(|section| !sections.contains(section)).copied().collect();
    sections.extend(further);
    sections
});

/// These keys can only mean MCP servers, in any file and at any depth.
pub(crate) const MCP_ONLY_KEYS: [&str; 4] = ["mcpServers", "mcp_servers", "mcp-servers", "context_servers"];
static NESTED_SECTIONS: [Section; 4] = [
    &["**", MCP_ONLY_KEYS[0]],
    &["**", MCP_ONLY_KEYS[1]],
    &["**", MCP_ONLY_KEYS[2]],
    &["**", MCP_ONLY_KEYS[3]],
];

/// One server's definition, not yet read.
pub(crate) struct Entry<'a> {
    pub name: String,
    pub name_span: Span,
    pub node: &'a Node,
    /// The key that `*` matched, which is a project's folder.
    pub project: Option<PathBuf>,
}

/// The entries in `sections`. The top level is a section only in a file that has no other.
pub(crate) fn entries<'a>(root: &'a Node, sections: &[Section]) -> Vec<Entry<'a>> {
    let mut found = Vec::new();
    for &section in sections {
        if section == TOP_LEVEL && has_wrapper(root, sections) {
            continue;
        }
        for (container, project) in containers(root, section) {
            let mut entries = in_container(container);
            // These sections hold other things as well as servers.
            if matches!(section, [] | ["mcp"] | ["**", _]) {
                entries.retain(|entry| entry::has_launch(entry.node));
            }
            found.extend(
                entries.into_iter().map(|entry| Entry { project: project.map(PathBuf::from), ..entry }),
            );
        }
    }
    // A `**` section finds the entries of the other sections again.
    let mut seen = std::collections::HashSet::new();
    found.retain(|entry| seen.insert(std::ptr::from_ref(entry.node)));
    if sections.contains(&&["mcp", "servers"][..]) {
        // An entry under `mcp.servers` replaces one of the same name that is right under `mcp`.
        let newer = root.at(&["mcp", "servers"]);
        let is_older =
            |entry: &Entry| root.at(&["mcp", &entry.name]).is_some_and(|node| std::ptr::eq(node, entry.node));
        found.retain(|entry| {
            !(newer.is_some_and(|newer| newer.get(&entry.name).is_some()) && is_older(entry))
        });
    }
    found
}

/// The sections with servers that a file of no known client has somewhere below its top.
pub(crate) fn nested_sections(root: &Node) -> impl Iterator<Item = Section> {
    let has_server =
        |section: &Section| entries(root, &[section]).iter().any(|found| entry::looks_real(found.node));
    NESTED_SECTIONS.into_iter().filter(has_server)
}

/// Whether a file is a config by its content alone. Under a common key such as `servers`, an entry must mention MCP.
pub(crate) fn holds_servers(root: &Node) -> bool {
    let is_bare = root.members().iter().all(|member| entry::has_launch(&member.value));
    let sections = KNOWN_SECTIONS.iter().copied().chain(is_bare.then_some(TOP_LEVEL));
    let has_server = |section: Section| {
        let names_mcp = section.iter().any(|key| key.to_lowercase().contains("mcp"));
        let is_server =
            |found: &Entry| entry::looks_real(found.node) && (names_mcp || entry::mentions_mcp(found.node));
        is_present(root, section) && entries(root, &[section]).iter().any(is_server)
    };
    sections.into_iter().any(has_server) || nested_sections(root).next().is_some()
}

pub(crate) fn has_wrapper(root: &Node, sections: &[Section]) -> bool {
    sections.iter().any(|section| *section != TOP_LEVEL && is_present(root, section))
}

/// Whether the document has servers under `section`, or at least a key that can mean nothing else.
pub(crate) fn is_present(root: &Node, section: Section) -> bool {
    let is_common_word = matches!(section, [] | ["servers" | "extensions" | "mcp"]);
    containers(root, section).into_iter().any(|(container, _)| {
        let has_server = || container.members().iter().any(|member| entry::has_launch(&member.value));
        let is_empty_map = container.is_object() && container.members().is_empty();
        !is_common_word || has_server() || (section == ["servers"] && is_empty_map)
    })
}

pub(crate) fn containers<'a>(root: &'a Node, section: Section) -> Vec<(&'a Node, Option<&'a str>)> {
    section.iter().fold(vec![(root, None)], |nodes, &key| {
        let step = |(node, project): (&'a Node, Option<&'a str>)| match key {
            "*" => {
                node.effective_members().map(|member| (&member.value, Some(member.key.as_str()))).collect()
            }
            "**" => descendants(node).into_iter().map(|inner| (inner, project)).collect(),
            _ => Vec::from_iter(node.get(key).map(|child| (child, project))),
        };
        nodes.into_iter().flat_map(step).collect()
    })
}

/// `root`, and each map and list below it.
fn descendants(root: &Node) -> Vec<&Node> {
    let (mut nodes, mut next) = (vec![root], 0);
    while let Some(node) = nodes.get(next).copied() {
        nodes.extend(node.children().filter(|child| child.is_object() || child.is_array()));
        next += 1;
    }
    nodes
}

pub(crate) fn in_container(container: &Node) -> Vec<Entry<'_>> {
    let entry = |name: &str, name_span, node| Entry { name: name.to_owned(), name_span, node, project: None };
    let mut entries: Vec<_> =
        container.effective_members().map(|m| entry(&m.key, m.key_span, &m.value)).collect();
    for (index, item) in container.items().iter().enumerate() {
        match (item.first_of(&["name", "uses"]), item.members()) {
            (Some(name), _) => entries.push(entry(name.as_text().unwrap_or_default(), name.span, item)),
            (None, [only]) if only.key != "transport" && only.value.is_object() => {
                entries.push(entry(&only.key, only.key_span, &only.value));
            }
            (None, members @ [_, _, ..]) if members.iter().all(|member| entry::has_launch(&member.value)) => {
                entries
                    .extend(members.iter().map(|member| entry(&member.key, member.key_span, &member.value)));
            }
            // A bare name refers to a server that is defined elsewhere.
            (None, []) => {}
            (None, _) => entries.push(entry(&format!("server-{}", index + 1), item.span, item)),
        }
    }
    entries
}
