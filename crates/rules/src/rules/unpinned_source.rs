//! Reports packages and images that are started without an exact version.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("unpinned-source"),
    family: Family::UNPINNED,
    owasp: &["MCP04"],
    severity: Severity::Medium,
    summary: "A server or a plugin is downloaded without an exact version",
    why: "whoever controls the package can change the code that runs at the next start",
    fix: "name one exact release",
    meaning: Meaning::ENTRY.fails(Requirement::ExactVersion),
    page: include_str!("unpinned_source.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let finding = |package: &Package| {
        let how = match &package.version {
            None => "with no version".to_owned(),
            Some(version) => format!("at `{version}`, which can move"),
        };
        let message = format!("`{}` runs `{}` {how}", server.name, package.name);
        RULE.finding(package.spec.place, message).evidence(&package.spec.text).fix(fix(package))
    };
    server.launch.packages.iter().filter(|package| !package.pinned && !package.extra).map(finding).collect()
}

fn fix(package: &Package) -> String {
    let name = &package.name;
    match package.ecosystem {
        Ecosystem::Npm => format!("write `{name}@VERSION`; `npm view {name} version` shows the newest"),
        Ecosystem::Pypi => format!("write `{name}==VERSION`; `pip index versions {name}` shows the newest"),
        Ecosystem::Oci => format!("write `{name}@sha256:DIGEST`; `docker images --digests` shows yours"),
        Ecosystem::Git => "name a full commit hash".to_owned(),
        Ecosystem::Url => "download it once, review it, and start the local copy".to_owned(),
        Ecosystem::Smithery => "start the server's own package, at an exact version".to_owned(),
        Ecosystem::Jsr | Ecosystem::Go | Ecosystem::Nuget | Ecosystem::Cargo | Ecosystem::Maven => {
            format!("name one exact release of `{name}`")
        }
    }
}

pub(super) fn in_extension(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let mut parties = crate::parties::Parties::new(extension, context.setup);
    let of_setting = |setting: &extension::RiskySetting| {
        let extension::Risk::UnpinnedSource(address) = &setting.risk else { return None };
        let message =
            format!("{} takes plugins from {}, which can change", extension.label(), quote(address));
        // You chose your own marketplaces, and clients cannot pin one to a commit.
        let severity = match parties.of_setting(address) {
            Party::Anonymous => Severity::High,
            _ if extension.main.scope == Scope::Project => Severity::Medium,
            _ => Severity::Low,
        };
        let finding =
            RULE.finding(setting.setting.place, message).severity(severity).evidence(&setting.setting.text);
        Some(
            finding
                .fix("name a commit, a digest or an exact version, or run `mcpwarrant pin` after installing"),
        )
    };
    let registries =
        behaviors::findings(&RULE, extension, context, |&Seen { action, party, context, .. }| {
            let Action::InstallsFrom(address) = action else { return None };
            let severity = match party {
                Party::Anonymous => Severity::High,
                Party::Stranger if address.contains("github.com/") => Severity::Low,
                Party::Stranger if context >= Use::Instruction => Severity::High,
                _ => return None,
            };
            Some((severity, format!("installs packages from {}{}", quote(address), party.remark())))
        });
    let registries = registries
        .into_iter()
        .map(|found| found.fix("install from the public registry, or from your company's own mirror"));
    extension.declared.settings.iter().filter_map(of_setting).chain(registries).collect()
}
