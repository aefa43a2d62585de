//! The profile of Zed.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[]),
        inheritance: Inheritance::ProbablyEverything,
        off_switch: OffSwitch::EnabledFalse,
        tolerance: JsonTolerance::CommentsAndTrailingCommas,
        ..client("zed", "Zed")
    },
    locations: &[location(Role::Incidental, &[&["context_servers"]], &[
        ".zed/settings.json",
        "<APP>/zed|Zed/settings.json",
    ])],
    own_sections: &[&["context_servers"]],
    extensions: &[("", &[(Instructions, ".rules")])],
    blanket_approvals: &[
        (&["agent", "always_allow_tool_actions"], "true", Approved::Everything),
        (&["agent", "tool_permissions", "default"], "allow", Approved::Everything),
        (&["session", "trust_all_worktrees"], "true", Approved::ProjectServers),
    ],
    ..DEFAULT
};
