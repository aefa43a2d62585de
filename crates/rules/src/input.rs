//! The kinds of input that rules read, and the loop that gives each rule its inputs.
//!
//! A new kind of input needs a variant in [`Input`] and in [`Check`], and a line in [`all`] and in [`Rule::run`].

use std::collections::HashSet;

use mcpwarrant_model::{Code, Confidence, ConfigFile, Confinement, Extension, ExtensionId, Family, Finding};
use mcpwarrant_model::{RuleInfo, Server, ServerId, Severity, Started};

use crate::agents::Agent;
use crate::context::Context;

pub(crate) enum Input<'a> {
    Config(&'a ConfigFile),
    /// The entry of a server, which says how to start or reach it.
    Server(ServerId),
    /// The definitions of a server that was listed.
    Catalog(ServerId),
    /// What a server tried to do when it was started in the sandbox.
    Sandbox(ServerId, &'a Confinement),
    Code(ServerId, &'a Code),
    Agent(&'a Agent),
    Extension(ExtensionId),
    /// Everything at once, for the rules that compare servers with each other.
    All,
}

/// A rule's function, by the kind of input that it reads.
pub(crate) enum Check {
    Config(fn(&Context<'_>, &ConfigFile) -> Vec<Finding>),
    Server(fn(&Context<'_>, &Server) -> Vec<Finding>),
    Catalog(fn(&Context<'_>, ServerId) -> Vec<Finding>),
    Sandbox(fn(&Context<'_>, &Server, &Confinement) -> Vec<Finding>),
    Code(fn(&Context<'_>, &Server, &Code) -> Vec<Finding>),
    Agent(fn(&Context<'_>, &Agent) -> Vec<Finding>),
    Extension(fn(&Context<'_>, &Extension) -> Vec<Finding>),
    AllServers(fn(&Context<'_>) -> Vec<Finding>),
    AllCatalogs(fn(&Context<'_>) -> Vec<Finding>),
}

pub(crate) struct Rule {
    pub info: &'static RuleInfo,
    pub check: Check,
}

pub(crate) fn all<'a>(context: &'a Context<'_>) -> Vec<Input<'a>> {
    let mut inputs = vec![Input::All];
    inputs.extend(context.setup.files.iter().map(Input::Config));
    for (id, server) in context.setup.servers() {
        inputs.push(Input::Server(id));
        inputs.extend(server.listing.catalog.iter().map(|_| Input::Catalog(id)));
        inputs.extend(server.code.iter().map(|code| Input::Code(id, code)));
        if let Some(Started::Confined(observed)) = &server.listing.started {
            inputs.push(Input::Sandbox(id, observed));
        }
    }
    inputs.extend(context.agents.iter().map(Input::Agent));
    inputs.extend(context.setup.extensions().map(|(id, _)| Input::Extension(id)));
    inputs
}

impl Rule {
    pub(crate) fn run(&self, context: &Context<'_>, inputs: &[Input<'_>]) -> Vec<Finding> {
        let (mut findings, mut seen) = (Vec::new(), HashSet::new());
        let server = |id| context.setup.server(id);
        let for_server = |id, found: Vec<Finding>| -> Vec<_> {
            let adjust = |finding| doubt_if_misread(lower_if_disabled(finding, server(id)), server(id));
            found.into_iter().map(|finding| adjust(finding).server(id)).collect()
        };
        for input in inputs {
            findings.extend(match (&self.check, input) {
                (Check::Config(check), Input::Config(file)) => check(context, file),
                (Check::Server(check), &Input::Server(id)) => for_server(id, check(context, server(id))),
                (Check::Catalog(check), &Input::Catalog(id)) => for_server(id, check(context, id)),
                (Check::Sandbox(check), &Input::Sandbox(id, run)) => {
                    for_server(id, check(context, server(id), run))
                }
                (Check::Code(check), &Input::Code(id, code)) => {
                    for_server(id, check(context, server(id), code))
                }
                (Check::Agent(check), Input::Agent(agent)) => {
                    // A user's own servers are in the agent of each project, so one finding can come up many times.
                    let is_new = |found: &Finding| seen.insert((found.place, found.message.clone()));
                    check(context, agent).into_iter().filter(is_new).collect()
                }
                (Check::Extension(check), &Input::Extension(id)) => {
                    let found = check(context, context.setup.extension(id));
                    found.into_iter().map(|finding| finding.extension(id)).collect()
                }
                (Check::AllServers(check) | Check::AllCatalogs(check), Input::All) => check(context),
                _ => continue,
            });
        }
        findings
    }
}

/// Lowers the findings about how a disabled server would start. Those about its secrets or malware keep their severity.
fn lower_if_disabled(finding: Finding, server: &Server) -> Finding {
    if !server.disabled || ![Family::SCOPE, Family::UNPINNED].contains(&finding.rule.family) {
        return finding;
    }
    let message = format!("{} (it is switched off)", finding.message);
    Finding { message, severity: finding.severity.min(Severity::Low), ..finding }
}

/// After an unknown flag, the word that was taken for a package may really be the value of that flag.
fn doubt_if_misread(finding: Finding, server: &Server) -> Finding {
    let launch = &server.launch;
    let is_about_package = || launch.packages.iter().any(|package| package.spec.place == finding.place);
    let Some(flag) = launch.unknown_flag.as_ref().filter(|_| is_about_package()) else { return finding };
    let message = format!("{} (unless that word belongs to `{}`)", finding.message, flag.text);
    Finding { message, confidence: Confidence::Low, ..finding }
}
