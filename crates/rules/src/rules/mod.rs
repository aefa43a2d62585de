//! The registry of the static rules, in the order that `explain` shows them within each family.

mod common;
pub(crate) mod model_opinion;

/// The names that most rules need.
mod prelude {
    pub(super) use mcpwarrant_analysis::{Powers, Tool};
    pub(super) use mcpwarrant_document::text::{counted, listed, shorten};
    pub(super) use mcpwarrant_model::behavior::{Action, Context as Use};
    pub(super) use mcpwarrant_model::*;
    pub(super) use mcpwarrant_redact::secret::{is_secret_name, name_words};

    pub(super) use super::common::{self, place_of, tool_names};
    pub(super) use crate::behaviors::{self, Seen, quote};
    pub(super) use crate::context::Context;
    pub(super) use crate::parties::Party;
    pub(super) use crate::{exposure, known};
}

use crate::input::{Check, Rule};
pub(crate) use lethal_trifecta::trifecta_path;

/// Each line names a module and the variant of [`Check`] that it reads. The module defines `RULE` and `check`.
/// After a `+` comes the function by which the same rule also reads extensions.
macro_rules! rules {
    ($($name:ident: $kind:ident $(+ $also:ident)?,)*) => {
        $(mod $name;)*
        pub(crate) static RULES: &[Rule] = &[$(
            Rule { info: &$name::RULE, check: Check::$kind($name::check) },
            $(Rule { info: &$name::RULE, check: Check::Extension($name::$also) },)?
        )*];
    };
}

rules! {
    tool_poisoning: Catalog,
    hidden_text: Catalog + in_extension,
    context_harvesting: Catalog,
    tool_steering: Catalog,
    directive_language: Catalog,
    cloaked_catalog: Catalog,
    tool_shadowing: Catalog,
    tool_name_collision: AllCatalogs,
    command_execution: Catalog,
    steerable_write: AllCatalogs,
    unrestricted_fetch: Catalog,
    unrestricted_query: Catalog,
    tenant_argument: Catalog,
    misleading_annotation: Catalog,
    schema_mismatch: Catalog,
    mixed_powers: Catalog,
    broad_host_access: Server,
    root_above_project: Server,
    auto_approval: AllServers + in_extension,
    inherited_environment: AllServers,
    lethal_trifecta: Agent + in_extension,
    plaintext_secret: AllServers + in_extension,
    exported_secret: AllServers,
    shared_credential: AllServers,
    secret_in_uri: Server,
    malicious_package: Server,
    vulnerable_package: Server,
    vulnerable_dependency: Code,
    lookalike_package: Server,
    unpinned_source: Server + in_extension,
    remote_installer: Server + in_extension,
    insecure_transport: Server,
    unverified_tls: Server,
    decoy_read: Sandbox,
    blocked_connection: Sandbox,
    ignored_config: Config,
    outdated_protocol: Server,
    deprecated_feature: Server,
    false_prerequisite: Extension,
    remote_instructions: Extension,
    obfuscated_command: Extension,
    data_exfiltration: Extension,
    credential_access: Extension,
    remote_shell: Extension,
    persistent_change: Extension,
    unsafe_project_setting: Extension,
    self_granted_shell: Extension,
    secrecy_order: Extension,
    unreadable_code: Extension,
}

#[cfg(test)]
mod tests {
    use mcpwarrant_analysis::Intent::{Directive, Harvesting, Hidden, Poisoning, Shadowing, Steering};
    use mcpwarrant_analysis::Technique;
    use mcpwarrant_model::Needs;

    use super::*;

    #[test]
    fn each_rule_needs_the_input_that_it_reads() {
        for rule in RULES.chunk_by(|left, right| left.info.id == right.info.id).map(|same| &same[0]) {
            let needs = match rule.check {
                Check::Config(_) | Check::Server(_) | Check::Extension(_) | Check::AllServers(_) => {
                    Needs::Entry
                }
                Check::Catalog(_) | Check::Sandbox(_) | Check::Agent(_) | Check::AllCatalogs(_) => {
                    Needs::Catalog
                }
                Check::Code(_) => Needs::Code,
            };
            assert_eq!(rule.info.meaning.needs, needs, "{}", rule.info.id);
        }
    }

    #[test]
    fn the_guard_and_the_rules_agree_on_what_an_attack_is() {
        for intent in [Poisoning, Shadowing, Harvesting, Steering, Hidden(Technique::Hex), Directive] {
            let rule = crate::all().find(|rule| rule.id == intent.rule()).unwrap();
            assert_eq!(rule.meaning.poisons_from, intent.attack_threshold(), "{}", rule.id);
        }
    }
}
