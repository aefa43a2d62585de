//! The profile of Goose.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        inheritance: Inheritance::ProbablyEverything,
        off_switch: OffSwitch::EnabledFalse,
        ..client("goose", "Goose")
    },
    locations: &[location(Role::Settings, &[&["extensions"]], &[
        "<APP>/goose/config.yaml",
        "<APP>/Block/goose/config/config.yaml",
    ])],
    own_sections: &[&["extensions"]],
    extensions: &[("", &[(Instructions, ".goosehints")]), ("<APP>/goose", &[SKILLS])],
    url_key: Some("uri"),
    http_type: "streamable_http",
    shown_tools_key: Some("available_tools"),
    empty_list_shows_all: true,
    blanket_approvals: &[(&["GOOSE_MODE"], "auto", Approved::Everything)],
    url_obstacle: |server| {
        let why = "Goose expands variables in a URL and its headers, and not for a command";
        url_and_headers(server).any(|text| text.contains('$')).then(|| why.to_owned())
    },
    ..DEFAULT
};
