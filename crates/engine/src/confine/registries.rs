//! The registries that the user has configured for npm, uv or pip. A project's settings have no say.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use mcpwarrant_model::{Redactor, reference};
use mcpwarrant_sandbox::HostPattern;
use url::Url;

use crate::Host;

struct Sources {
    /// From the home folder.
    files: &'static [&'static str],
    variables: &'static [&'static str],
    defaults: &'static [&'static str],
}

const NPM: Sources = Sources {
    files: &[".npmrc"],
    variables: &["npm_config_registry", "NPM_CONFIG_REGISTRY"],
    defaults: &["https://registry.npmjs.org"],
};
const PYPI: Sources = Sources {
    files: &[".config/uv/uv.toml", ".config/pip/pip.conf", ".pip/pip.conf"],
    variables: &[
        "UV_DEFAULT_INDEX",
        "UV_INDEX",
        "UV_INDEX_URL",
        "UV_EXTRA_INDEX_URL",
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
    ],
    defaults: &["https://pypi.org", "https://files.pythonhosted.org"],
};
/// The ends of the keys that say where packages come from. Any other may hold a login.
const ADDRESS_KEYS: [&str; 6] = ["registry", "url", "name", "default", "explicit", "index-strategy"];
/// Settings that name a place or a proxy, which are others in a cell.
const LOCAL_KEYS: [&str; 6] = ["cache", "prefix", "proxy", "https-proxy", "noproxy", "find-links"];

pub(crate) struct Registries {
    pub hosts: Vec<HostPattern>,
    files: Vec<(&'static str, String)>,
    variables: Vec<(&'static str, String)>,
}

impl Registries {
    pub(crate) fn of_user(is_npm: bool, host: &Host) -> Self {
        let sources = if is_npm { NPM } else { PYPI };
        let read = |name: &&'static str| {
            let text = mcpwarrant_config::text_of(
                &mcpwarrant_config::read_regular(&host.home.as_ref()?.join(name)).ok()?,
            );
            let kept = text.lines().filter(|line| {
                !line.trim_start().starts_with(['#', ';'])
                    && !LOCAL_KEYS.iter().any(|key| line.trim_start().starts_with(key))
            });
            Some((*name, kept.map(|line| expand(line, host) + "\n").collect::<String>()))
        };
        let files: Vec<_> = sources.files.iter().filter_map(read).collect();
        let variables: Vec<_> = sources
            .variables
            .iter()
            .filter_map(|name| Some((*name, host.variable(name)?.to_owned())))
            .collect();
        let configured =
            files.iter().chain(&variables).flat_map(|(_, text)| text.split([' ', '\n', '=', '"', '\'', ',']));
        let hosts = configured
            .chain(sources.defaults.iter().copied())
            .filter(|word| word.starts_with("http"))
            .filter_map(HostPattern::of_url)
            .collect();
        Self { hosts, files, variables }
    }

    fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs =
            self.files.iter().flat_map(|(_, text)| text.lines()).filter_map(|line| line.split_once('='));
        pairs.map(|(key, value)| (key.trim(), value.trim().trim_matches(['"', '\''])))
    }

    /// Where `package` is listed, with a `/` at its end.
    pub(crate) fn index_for(&self, package: &str, is_npm: bool) -> Option<Url> {
        let setting = |wanted: &str| self.settings().find(|(key, _)| *key == wanted).map(|(_, value)| value);
        let of_scope = package.split_once('/').and_then(|(scope, _)| setting(&format!("{scope}:registry")));
        let variable = self
            .variables
            .iter()
            .find(|(name, _)| !name.contains("EXTRA"))
            .and_then(|(_, value)| value.split(' ').next());
        let usual = if is_npm { NPM.defaults[0].to_owned() } else { format!("{}/simple", PYPI.defaults[0]) };
        let address =
            of_scope.or(variable).or(["registry", "index-url", "url"].into_iter().find_map(setting));
        format!("{}/", address.unwrap_or(&usual).trim_end_matches('/')).parse().ok()
    }

    /// That of `.npmrc`, for the addresses that it is given for.
    pub(crate) fn token_for(&self, url: &Url) -> Option<&str> {
        let address = &url[url::Position::BeforeHost..];
        let covers = |key: &str| {
            key.strip_prefix("//")
                .and_then(|key| key.strip_suffix(":_authToken"))
                .is_some_and(|start| address.starts_with(&format!("{}/", start.trim_end_matches('/'))))
        };
        self.settings().find(|(key, _)| covers(key)).map(|(_, token)| token)
    }

    /// For the server's own cell: an offline launcher still has to know where its cache came from.
    pub(super) fn without_logins(&self) -> Self {
        let strip = |(name, text): &(&'static str, String)| {
            let lines = text.split_inclusive('\n').filter(|line| {
                let key = line.split_once('=').map(|(key, _)| key.trim()).filter(|key| !key.contains("://"));
                key.is_none_or(|key| {
                    ADDRESS_KEYS.iter().any(|end| key.ends_with(end)) && !key.ends_with("username")
                })
            });
            let bare = |piece: &'_ str| {
                piece
                    .split('/')
                    .next()
                    .and_then(|authority| authority.rfind('@'))
                    .map_or(piece, |at| &piece[at + 1..])
                    .to_owned()
            };
            let line = |line: &str| {
                line.split("://")
                    .enumerate()
                    .map(|(index, piece)| if index == 0 { piece.to_owned() } else { bare(piece) })
                    .collect::<Vec<_>>()
                    .join("://")
            };
            (*name, lines.map(line).collect())
        };
        Self {
            hosts: Vec::new(),
            files: self.files.iter().map(strip).collect(),
            variables: self.variables.iter().map(strip).collect(),
        }
    }

    pub(super) fn install(&self, home: &Path, env: &mut BTreeMap<String, String>) -> io::Result<()> {
        env.extend(self.variables.iter().map(|(name, value)| ((*name).to_owned(), value.clone())));
        self.files.iter().try_for_each(|(name, text)| {
            home.join(name).parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(home.join(name), text)
        })
    }

    /// An installer may repeat a login in its error.
    pub(crate) fn mask(&self, text: &str) -> String {
        let all = self.files.iter().chain(&self.variables).flat_map(|(_, text)| text.lines());
        let secrets = all.flat_map(|line| {
            mcpwarrant_model::secret::find(line, mcpwarrant_model::secret::Context::Setting(""))
                .into_iter()
                .map(|secret| line[secret.range].to_owned())
        });
        Redactor::new(&secrets.collect::<Vec<_>>()).mask(text)
    }
}

/// npm fills in `${NPM_TOKEN}`, and a cell has none of the user's variables.
fn expand(line: &str, host: &Host) -> String {
    let mut line = line.to_owned();
    for found in reference::find(&line.clone())
        .into_iter()
        .rev()
        .filter(|found| found.style == reference::Style::Braced)
    {
        line.replace_range(found.range, host.variable(found.name).unwrap_or_default());
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_gets_the_addresses_and_no_login() {
        let text = "@a:registry=https://me:pw@npm.test/a@b\n//npm.test/:_authToken=abc\nkey=abc\n".to_owned();
        let own = Registries { hosts: Vec::new(), files: vec![(".npmrc", text)], variables: Vec::new() };
        assert_eq!(own.without_logins().files[0].1, "@a:registry=https://npm.test/a@b\n");
    }
}
