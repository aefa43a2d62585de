//! The profile of Amp.

use mcpwarrant_document::text::glob;

use super::*;

const SETTINGS: &[&str] = &[
    ".amp/settings.json|settings.jsonc",
    "<APP>/amp/settings.json|settings.jsonc",
    "/etc|ProgramData/ampcode/managed-settings.json",
    "/Library/Application Support/ampcode/managed-settings.json",
];

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[Braced]),
        tolerance: JsonTolerance::CommentsAndTrailingCommas,
        ..client("amp", "Amp")
    },
    locations: &[
        location(Role::Settings, &[&["amp.mcpServers"]], SETTINGS),
        location(Role::Incidental, &[&["amp.mcpServers"]], &[
            ".vscode/settings.json",
            "<APP>/Code|Code - Insiders|VSCodium/User/settings.json",
        ]),
        location(Role::Servers, WRAPPED_OR_BARE, &[
            ".agents/skills/*/mcp.json",
            "~/.config/agents|amp/skills/*/mcp.json",
        ]),
    ],
    own_sections: &[&["amp.mcpServers"]],
    extensions: &[("<APP>/amp", &[SKILLS])],
    shown_tools_key: Some("includeTools"),
    login_keys: &["amp.apiKey"],
    allow_lists: &[SETTINGS],
    lists_treat_differently: |lists, _, before, after| deciding_rule(before, lists) != deciding_rule(after, lists),
    ..DEFAULT
};

/// Finds the first rule that matches, which is the one that decides.
fn deciding_rule(launch: &WrittenLaunch, root: &Node) -> Option<usize> {
    let fields = match launch {
        WrittenLaunch::Url(url) => vec![("url", url.clone())],
        WrittenLaunch::Command(words) => {
            vec![("command", words.first()?.clone()), ("args", words[1..].join(" "))]
        }
    };
    root.get("amp.mcpPermissions")?.items().iter().position(|rule| {
        rule.members_at("matches").iter().all(|wanted| {
            fields
                .iter()
                .any(|(key, text)| wanted.key == *key && glob(wanted.value.as_str().unwrap_or("*"), text))
        })
    })
}
