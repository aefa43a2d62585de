//! The list of rules, in the order that `explain` shows them.

mod auto_approval;
mod broad_host_access;
mod deprecated_feature;
mod hidden_text;
mod ignored_config;
mod inherited_environment;
mod insecure_transport;
mod lookalike_package;
mod malicious_package;
mod outdated_protocol;
mod plaintext_secret;
mod remote_installer;
mod secret_in_uri;
mod shared_credential;
mod tool_poisoning;
mod unpinned_source;
mod unverified_tls;
mod vulnerable_package;

pub(crate) static RULES: &[&crate::Rule] = &[
    &tool_poisoning::RULE,
    &hidden_text::RULE,
    &broad_host_access::RULE,
    &auto_approval::RULE,
    &inherited_environment::RULE,
    &plaintext_secret::RULE,
    &shared_credential::RULE,
    &secret_in_uri::RULE,
    &malicious_package::RULE,
    &vulnerable_package::RULE,
    &lookalike_package::RULE,
    &unpinned_source::RULE,
    &remote_installer::RULE,
    &insecure_transport::RULE,
    &unverified_tls::RULE,
    &ignored_config::RULE,
    &outdated_protocol::RULE,
    &deprecated_feature::RULE,
];
