//! Finds the paths and the hosts that a server's arguments and variables name.

use std::path::{Path, PathBuf};

use mcpwarrant_model::sandbox::HostGrant;
use mcpwarrant_redact::secret::name_words;
use url::Url;

/// The usual ports of services, by the start of a URL's scheme or of a word in a variable's name.
const PORTS: [(&str, u16); 14] = [
    ("postgres", 5432),
    ("pg", 5432),
    ("mysql", 3306),
    ("mariadb", 3306),
    ("redis", 6379),
    ("valkey", 6379),
    ("mongo", 27017),
    ("mssql", 1433),
    ("sqlserver", 1433),
    ("amqps", 5671),
    ("amqp", 5672),
    ("bolt", 7687),
    ("neo4j", 7687),
    ("ssh", 22),
];
/// A value under a name with one of these words is for the launcher, is forbidden, or is where the server listens.
const NOT_USED: &str =
    "registry index proxy exclude deny block blocked ignore redirect callback listen bind from with package";
/// Under a name with one of these words, a value is a path even if nothing is there yet.
const PATH_WORDS: &str = "path paths file dir dirs directory folder root db database output";

/// A value, with the flag or the variable that holds it. The name of a bare argument is empty.
pub(super) struct Setting {
    name: String,
    pub words: Vec<String>,
    pub value: String,
}

impl Setting {
    pub(super) fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_lowercase(), words: name_words(name), value: value.trim().to_owned() }
    }

    pub(super) fn of_arguments(arguments: &[String]) -> Vec<Self> {
        // The words of a shell's script count as arguments.
        let split = |(index, word): (usize, &String)| {
            let is_script = index > 0 && ["-c", "-lc"].contains(&&*arguments[index - 1]);
            is_script
                .then(|| crate::command_line::split_line(word))
                .flatten()
                .unwrap_or_else(|| vec![word.clone()])
        };
        let (mut all, mut flag) = (Vec::new(), String::new());
        for word in arguments.iter().enumerate().flat_map(split) {
            let name = std::mem::take(&mut flag);
            match word
                .split_once('=')
                .filter(|(name, _)| !name.contains(['/', ' ', ':']) && !word.contains(' '))
            {
                Some((name, value)) => all.push(Self::new(name, value)),
                None if word.starts_with('-') => flag = word,
                None => all.push(Self::new(&name, &word)),
            }
        }
        all
    }

    /// Whether its name has one of the words in `list`.
    pub(super) fn is_named(&self, list: &str) -> bool {
        list.split(' ').any(|known| self.words.iter().any(|word| word == known))
    }

    fn items(&self) -> Vec<&str> {
        let is_list_of_paths = self.value.starts_with('/') && self.value.contains(":/");
        let is_list = self.value.contains([',', ';']) && !Path::new(&self.value).exists();
        let items =
            self.value.split(|c| (c == ':' && is_list_of_paths) || (is_list && matches!(c, ',' | ';')));
        let items = items.map(|item| if is_list { item.trim_matches(['[', ']', '"', ' ']) } else { item });
        items.filter(|item| !item.is_empty() && !item.contains("${") && !self.is_named(NOT_USED)).collect()
    }

    /// Returns each path as it is written, with only `~` expanded.
    pub(super) fn paths(&self, cwd: &Path, home: Option<&Path>) -> Vec<PathBuf> {
        let path_of = |item: &str| {
            let of_url =
                ["sqlite://", "duckdb://", "file://"].iter().find_map(|start| item.strip_prefix(start));
            // Some programs take `sqlite:///a/b.db` for an absolute path, and others for a relative one.
            let is_absolute = |path: &str| {
                Path::new(path).parent().is_some_and(|folder| folder.parent().is_some() && folder.exists())
            };
            let of_url =
                of_url.map(|path| path.strip_prefix('/').filter(|_| !is_absolute(path)).unwrap_or(path));
            let text = of_url.unwrap_or(item);
            let path = Path::new(text)
                .strip_prefix("~")
                .ok()
                .zip(home)
                .map_or(text.into(), |(rest, home)| home.join(rest));
            let is_spelled_as_one = path.is_absolute() || text.starts_with("./") || text.starts_with("../");
            let is_meant = is_spelled_as_one
                || of_url.is_some()
                || (self.is_named(PATH_WORDS) && text.contains(['.', '/']));
            // A value such as `/mcp` is part of an address.
            let has_place =
                cwd.join(&path).ancestors().any(|above| above.parent().is_some() && above.exists());
            (cwd.join(&path).exists() || (is_meant && has_place && !text.contains([':', '*'])))
                .then_some(path)
        };
        self.items().into_iter().filter_map(path_of).collect()
    }

    /// `all` has the other settings, of which one may be its port.
    pub(super) fn hosts(&self, all: &[Self]) -> Vec<HostGrant> {
        let usual_port =
            |word: &str| PORTS.iter().find(|(start, _)| word.starts_with(start)).map(|(_, port)| *port);
        let host_of = |item: &str| {
            if item.contains("://") {
                let url = Url::parse(item.trim_start_matches("jdbc:")).ok()?;
                return HostGrant::of(
                    url.host_str()?,
                    url.port_or_known_default().or(usual_port(url.scheme()))?,
                );
            }
            // Postgres also takes `host=db port=5432`.
            let field = |key: &str| item.split(' ').find_map(|pair| pair.strip_prefix(key));
            if let Some(host) = field("host=") {
                return HostGrant::of(
                    host,
                    field("port=").and_then(|port| port.parse().ok()).or(usual_port("pg"))?,
                );
            }
            let start = ["hostname", "host", "address", "addr", "domain", "endpoint"]
                .iter()
                .find_map(|end| self.name.strip_suffix(end))?;
            let own_port = item.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
            let port = || all.iter().find(|other| other.name == format!("{start}port"))?.value.parse().ok();
            let (host, port) = own_port.unwrap_or_else(|| {
                (item, port().or(self.words.iter().find_map(|word| usual_port(word))).unwrap_or(443))
            });
            HostGrant::of(host, port).filter(|_| host != "0.0.0.0")
        };
        self.items().into_iter().filter_map(host_of).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(arguments: &[&str]) -> Vec<String> {
        let all = Setting::of_arguments(&Vec::from_iter(arguments.iter().map(|word| (*word).to_owned())));
        all.iter().flat_map(|setting| setting.hosts(&all)).map(|host| host.to_string()).collect()
    }

    #[cfg(unix)]
    #[test]
    fn a_database_address_is_the_path_that_exists() {
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        for address in ["sqlite:///src/a.db".to_owned(), format!("sqlite://{}/src/a.db", here.display())] {
            assert_eq!(
                here.join(&Setting::new("--dsn", &address).paths(here, None)[0]),
                here.join("src/a.db")
            );
        }
    }

    #[test]
    fn a_service_is_granted_with_its_port_and_a_registry_is_not() {
        assert_eq!(
            hosts(&["postgresql://me@127.0.0.1/shop", "--url=https://a.test/v1"]),
            ["localhost:5432", "a.test"]
        );
        assert_eq!(
            hosts(&["PGHOST=db.test", "PGPORT=6543", "REDIS_HOST=cache"]),
            ["db.test:6543", "cache:6379"]
        );
        assert_eq!(
            hosts(&["--host", "db.test", "--port", "81", "host=b.test user=me"]),
            ["db.test:81", "b.test:5432"]
        );
        assert_eq!(hosts(&["-c", "serve --api http://localhost:81"]), ["localhost:81"]);
        assert!(
            hosts(&["--registry", "https://a.test", "--host=0.0.0.0", "a.test", "HTTPS_PROXY=http://p.test"])
                .is_empty()
        );
    }
}
