//! The list of rules, in the order that `explain` shows them.

mod auto_approval;
mod blocked_connection;
mod broad_host_access;
mod cloaked_catalog;
mod command_execution;
mod context_harvesting;
mod decoy_read;
mod deprecated_feature;
mod directive_language;
mod exported_secret;
mod hidden_text;
mod ignored_config;
mod inherited_environment;
mod insecure_transport;
mod lethal_trifecta;
mod lookalike_package;
mod malicious_package;
mod misleading_annotation;
mod mixed_powers;
mod outdated_protocol;
mod plaintext_secret;
mod remote_installer;
mod root_above_project;
mod schema_mismatch;
mod secret_in_uri;
mod shared;
mod shared_credential;
mod steerable_write;
mod tenant_argument;
mod tool_name_collision;
mod tool_poisoning;
mod tool_shadowing;
mod tool_steering;
mod unpinned_source;
mod unrestricted_fetch;
mod unrestricted_query;
mod unverified_tls;
mod vulnerable_dependency;
mod vulnerable_package;

pub(crate) use lethal_trifecta::trifecta_path;

pub(crate) static RULES: &[&crate::Rule] = &[
    &tool_poisoning::RULE,
    &hidden_text::RULE,
    &context_harvesting::RULE,
    &tool_steering::RULE,
    &directive_language::RULE,
    &cloaked_catalog::RULE,
    &tool_shadowing::RULE,
    &tool_name_collision::RULE,
    &command_execution::RULE,
    &steerable_write::RULE,
    &unrestricted_fetch::RULE,
    &unrestricted_query::RULE,
    &tenant_argument::RULE,
    &misleading_annotation::RULE,
    &schema_mismatch::RULE,
    &mixed_powers::RULE,
    &broad_host_access::RULE,
    &root_above_project::RULE,
    &auto_approval::RULE,
    &inherited_environment::RULE,
    &lethal_trifecta::RULE,
    &plaintext_secret::RULE,
    &exported_secret::RULE,
    &shared_credential::RULE,
    &secret_in_uri::RULE,
    &malicious_package::RULE,
    &vulnerable_package::RULE,
    &vulnerable_dependency::RULE,
    &lookalike_package::RULE,
    &unpinned_source::RULE,
    &remote_installer::RULE,
    &insecure_transport::RULE,
    &unverified_tls::RULE,
    &decoy_read::RULE,
    &blocked_connection::RULE,
    &ignored_config::RULE,
    &outdated_protocol::RULE,
    &deprecated_feature::RULE,
];
