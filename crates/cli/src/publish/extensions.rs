//! Converts the extensions to their masked form in a report.

use std::cmp::Reverse;
use std::collections::HashSet;

use mcpwarrant_model::behavior::{Action, Context, Data, host_of};
use mcpwarrant_model::extension::Allows;
use mcpwarrant_model::review::Decision;
use mcpwarrant_model::{Extension, Finding, SafeText, report};

use super::Publisher;

impl Publisher<'_> {
    /// With `reviewed`, each extension gets the decision that these findings lead to.
    pub(super) fn extensions(&self, reviewed: Option<&Vec<Finding>>) -> Vec<report::Extension> {
        let decisions = reviewed.map(|findings| mcpwarrant_policy::decide_extensions(self.setup, findings));
        let decision = |index: usize| decisions.as_ref().and_then(|all| all.get(index).copied());
        self.setup.extensions().map(|(id, extension)| self.extension(extension, decision(id.0))).collect()
    }

    fn extension(&self, extension: &Extension, decision: Option<Decision>) -> report::Extension {
        let clean = |text: &str| self.redactor.clean(text);
        let Extension { main, declared, .. } = extension;
        let mut meant =
            Vec::from_iter(extension.behaviors.iter().filter(|found| found.context >= Context::Instruction));
        meant.sort_by_key(|found| Reverse(found.context));
        let once = |names: &mut dyn Iterator<Item = String>| -> Vec<SafeText> {
            let mut seen = HashSet::new();
            names.filter(|name| seen.insert(name.clone())).map(|name| clean(&name)).collect()
        };
        let data = meant.iter().flat_map(|found| match &found.action {
            Action::Uses(data) | Action::LinksTo(data) => std::slice::from_ref(data),
            Action::Sends { data, .. } => data,
            _ => &[],
        });
        let mut secrets = data.filter_map(|data| match data {
            Data::Store(name) | Data::Key(name) => Some(name.clone()),
            Data::Environment => Some(data.words()),
            _ => None,
        });
        let start = |start: &mcpwarrant_model::extension::Start| report::Start {
            when: start.when,
            event: clean(&start.event),
            runs: clean(start.text.text.trim()),
            consent: start.consent,
        };
        let permissions = declared.permissions.iter();
        report::Extension {
            kind: main.kind,
            name: clean(&extension.name),
            client: main.client.map(|client| client.id),
            file: self.paths.of(&main.path),
            scope: main.scope,
            plugin: main.plugin.as_deref().map(clean),
            starts: declared.starts.iter().map(start).collect(),
            permissions: permissions
                .map(|one| report::Permission {
                    rule: clean(&one.rule.text),
                    is_broad: one.allows >= Allows::PrivateFiles,
                })
                .collect(),
            hosts: once(&mut meant.iter().filter_map(|found| host_of(found.action.address()?))),
            secrets: once(&mut secrets),
            files: extension.files.iter().map(|file| self.paths.of(&file.path)).collect(),
            decision,
        }
    }
}
