//! The releases that a project locks, each with its line.

use foldhash::HashSet;
use mcpwarrant_model::{Ecosystem, Package, Place, Word};

use crate::checks::supply::lines;
use crate::{File, Role};

/// A name, a version, and where they are.
type Locked<'a> = (&'a str, &'a str, Place);

fn quoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\'', ',', ':'])
}

/// `name@version`, where the name may start with `@` too.
fn at_sign(spec: &str) -> Option<(&str, &str)> {
    let at = 1 + spec.get(1..)?.find('@')?;
    Some((&spec[..at], &spec[at + 1..]))
}

/// For formats in which a line names a package, and a later one its version.
fn in_blocks<'a>(file: &File<'a>, name: impl Fn(&'a str) -> Option<&'a str>) -> Vec<Locked<'a>> {
    let (mut all, mut current, mut is_in_last) = (Vec::new(), None, false);
    for (line, place) in lines(file) {
        let version = line
            .trim()
            .trim_start_matches('"')
            .strip_prefix("version")
            .map(|rest| quoted(rest.trim_start_matches(['"', ':', ' ', '='])));
        if let Some(name) = name(line) {
            (current, is_in_last) = (Some((name, place)), false);
        } else if let Some((version, (name, place))) = version
            .zip(current.filter(|_| version.is_some_and(|version| version.starts_with(char::is_numeric))))
        {
            all.push((name, version, place));
            (current, is_in_last) = (None, true);
        } else if is_in_last && line.trim().starts_with("\"dev\": true") {
            all.pop();
            is_in_last = false;
        }
    }
    all
}

/// Lockfiles are read line by line.
pub(crate) fn is_squeezed(file: &File<'_>) -> bool {
    file.role == Role::Lockfile
        && file.text.lines().take(3).any(|line| line.starts_with('{') && line.contains("node_modules/"))
}

fn locked<'a>(file: &File<'a>) -> (Ecosystem, Vec<Locked<'a>>) {
    let each = |read: &dyn Fn(&'a str) -> Option<(&'a str, &'a str)>| {
        lines(file)
            .filter_map(|(line, place)| read(line).map(|(name, version)| (name, version, place)))
            .collect()
    };
    match file.path.rsplit('/').next().unwrap_or_default() {
        "package-lock.json" | "npm-shrinkwrap.json" => {
            let is_old = !file.text.contains("\"node_modules/");
            let name = |line: &'a str| {
                let key = quoted(line.strip_suffix('{')?);
                key.rsplit_once("node_modules/").map(|(_, name)| name).or(Some(key).filter(|_| is_old))
            };
            (Ecosystem::Npm, in_blocks(file, name))
        }
        "yarn.lock" => (
            Ecosystem::Npm,
            in_blocks(file, |line| {
                Some(at_sign(quoted(line.strip_suffix(':').filter(|key| !key.starts_with(' '))?))?.0)
            }),
        ),
        "pnpm-lock.yaml" => (
            Ecosystem::Npm,
            each(&|line| {
                at_sign(
                    quoted(
                        line.strip_prefix("  ")
                            .filter(|key| !key.starts_with(' '))?
                            .split(['(', ':'])
                            .next()?,
                    )
                    .trim_start_matches('/'),
                )
            }),
        ),
        "bun.lock" => (Ecosystem::Npm, each(&|line| at_sign(line.split_once(": [\"")?.1.split('"').next()?))),
        "uv.lock" | "poetry.lock" | "pdm.lock" | "pylock.toml" => {
            (Ecosystem::Pypi, in_blocks(file, |line| line.strip_prefix("name = ").map(quoted)))
        }
        "go.mod" => (
            Ecosystem::Go,
            each(&|line| {
                line.trim()
                    .trim_start_matches("require ")
                    .split_once(" v")
                    .filter(|(name, _)| name.contains('.') && !name.contains(' '))
                    .and_then(|(name, rest)| Some((name, rest.split(' ').next()?)))
            }),
        ),
        "package.json" => {
            let manifest: serde_json::Value = file.text.parse().unwrap_or_default();
            let is_needed = |(name, version): &(&str, &str)| {
                manifest["dependencies"][name] == *version
                    && version.split('.').count() == 3
                    && !version.contains(['x', ' '])
            };
            (
                Ecosystem::Npm,
                each(&|line| {
                    line.split_once(": ")
                        .map(|(name, version)| (quoted(name), quoted(version)))
                        .filter(is_needed)
                }),
            )
        }
        // Requirements, `pyproject.toml` and a wheel's metadata spell a pin alike.
        name => {
            let pin = |line: &'a str| {
                let line = if name == "METADATA" {
                    line.strip_prefix("Requires-Dist: ").filter(|line| !line.contains("extra =="))?
                } else {
                    quoted(line)
                };
                let (name, rest) = line.split_once("==")?;
                let name = name.split('[').next()?.trim();
                Some((name, rest.trim().split([' ', ';', '"', ',']).next()?))
                    .filter(|(_, version)| !name.contains([' ', '#']) && !version.contains('*'))
            };
            (Ecosystem::Pypi, each(&pin))
        }
    }
}

pub(crate) fn dependencies(files: &[File<'_>]) -> Vec<Package> {
    let (mut all, mut seen) = (Vec::new(), HashSet::default());
    for role in [Role::Lockfile, Role::Manifest] {
        for (ecosystem, found) in files.iter().filter(|file| file.role == role).map(locked) {
            let new = found.into_iter().filter(|(name, version, _)| {
                version.starts_with(char::is_numeric) && seen.insert((*name, *version))
            });
            all.extend(new.map(|(name, version, place)| Package {
                ecosystem,
                name: name.to_owned(),
                version: Some(version.to_owned()),
                pinned: true,
                extra: true,
                spec: Word::new(format!("{name} {version}"), place),
                ran: None,
                own_copy: None,
            }));
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_its_releases() {
        for (path, text, release) in [
            (
                "package-lock.json",
                "\"node_modules/d\": {\n\"version\": \"2.0.0\",\n\"dev\": true\n},\n\"node_modules/x/node_modules/@a/b\": {\n\"version\": \"1.2.3\"\n}",
                "@a/b 1.2.3",
            ),
            ("yarn.lock", "\"@a/b@^1\", \"@a/b@^1.2\":\n  version \"1.2.3\"\n", "@a/b 1.2.3"),
            ("yarn.lock", "\"@a/b@npm:^1\":\n  version: 1.2.3\n", "@a/b 1.2.3"),
            (
                "pnpm-lock.yaml",
                "packages:\n  '@a/b@1.2.3':\n    engines: x\n  '@a/b@1.2.3(z@4)':\n",
                "@a/b 1.2.3",
            ),
            ("bun.lock", "    \"@a/b\": [\"@a/b@1.2.3\", \"\"],\n", "@a/b 1.2.3"),
            ("uv.lock", "version = 1\n[[package]]\nname = \"mcp\"\nversion = \"1.2.3\"\n", "mcp 1.2.3"),
            ("requirements.txt", "# a==1\nmcp[cli]==1.2.3 ; python_version > '3'\nhttpx>=1\n", "mcp 1.2.3"),
            ("go.mod", "go 1.25\nrequire (\n\ta.test/b v1.2.3 // indirect\n)\n", "a.test/b 1.2.3"),
        ] {
            let file = File {
                path,
                text,
                source: mcpwarrant_model::SourceId(0),
                role: Role::Lockfile,
                is_built: false,
            };
            assert_eq!(
                Vec::from_iter(dependencies(&[file]).iter().map(|package| &*package.spec.text)),
                [release],
                "{path}"
            );
        }
    }
}
