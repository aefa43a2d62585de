//! Reads the exact package versions that a project's lockfiles and manifests pin.

use foldhash::{HashMap, HashSet};
use mcpwarrant_document::{Member, Node, Span, Syntax, limits, parse};
use mcpwarrant_model::Ecosystem::{Cargo, Go, Maven, Npm, Nuget, Pypi};
use mcpwarrant_model::{Ecosystem, Package, Place, Word};

use crate::files::{File, Role};

/// Receives the name, the version and the location of each package that a reader finds.
type Emit<'e> = &'e mut dyn FnMut(&str, &str, Span);

type Element<'x> = roxmltree::Node<'x, 'x>;

/// The longest name or version that a project file can share among its dependencies.
const MAX_SHARED_BYTES: usize = 256;

/// Returns each pinned package once, from lockfiles first. A lockfile that does not parse is added to `gaps`.
pub(crate) fn dependencies(files: &[File<'_>], gaps: &mut Vec<(Place, &'static str)>) -> Vec<Package> {
    let (mut all, mut seen) = (Vec::new(), HashSet::default());
    let with_role = |role| files.iter().filter(move |file| file.role == role);
    for file in with_role(Role::Lockfile).chain(with_role(Role::Manifest)) {
        let (ecosystem, format) = format_of(file);
        let first = all.len();
        let is_complete = format.read(file, &mut |name, version, span| {
            if version.starts_with(char::is_numeric) {
                all.push(Package {
                    ecosystem,
                    name: name.to_owned(),
                    version: Some(version.to_owned()),
                    pinned: true,
                    extra: true,
                    spec: Word::new(format!("{name} {version}"), line_or_span(file, span)),
                    ran: None,
                    own_copy: None,
                });
            }
        });
        all[first..].sort_by_key(|package| package.spec.place.span);
        if !is_complete && file.role == Role::Lockfile {
            gaps.push((file.start(), "does not parse"));
        }
    }
    all.retain(|package| seen.insert((package.ecosystem, package.spec.text.clone())));
    all
}

enum Format {
    /// The file is parsed, and the function finds the packages in the tree.
    Tree(Syntax, fn(&Node, Emit<'_>)),
    /// The function takes a name and a version from one line.
    Lines(fn(&str) -> Option<(&str, &str)>),
    /// The function finds the packages below the root element.
    Xml(fn(Element<'_>, Emit<'_>)),
    YarnV1,
}

fn format_of(file: &File<'_>) -> (Ecosystem, Format) {
    match file.path.rsplit('/').next().unwrap_or_default() {
        "package.json" => (Npm, Format::Tree(Syntax::Json, package_json)),
        "package-lock.json" | "npm-shrinkwrap.json" => (Npm, Format::Tree(Syntax::Json, npm_lock)),
        "bun.lock" => (Npm, Format::Tree(Syntax::Json, bun_lock)),
        "pnpm-lock.yaml" => (Npm, Format::Tree(Syntax::Yaml, pnpm_lock)),
        "yarn.lock" if file.text.contains("__metadata:") => (Npm, Format::Tree(Syntax::Yaml, yarn_lock)),
        "yarn.lock" => (Npm, Format::YarnV1),
        "uv.lock" | "poetry.lock" | "pdm.lock" | "pylock.toml" => {
            (Pypi, Format::Tree(Syntax::Toml, python_lock))
        }
        "pyproject.toml" => (Pypi, Format::Tree(Syntax::Toml, pyproject)),
        "METADATA" => (Pypi, Format::Lines(wheel_requirement)),
        "go.mod" => (Go, Format::Lines(go_requirement)),
        "Cargo.lock" => (Cargo, Format::Tree(Syntax::Toml, cargo_lock)),
        "packages.lock.json" => (Nuget, Format::Tree(Syntax::Json, nuget_lock)),
        "gradle.lockfile" => (Maven, Format::Lines(gradle_dependency)),
        "pom.xml" => (Maven, Format::Xml(maven_project)),
        name if name == "Directory.Packages.props" || name.ends_with(".csproj") => {
            (Nuget, Format::Xml(dotnet_project))
        }
        _ => (Pypi, Format::Lines(python_requirement)),
    }
}

impl Format {
    /// Returns false if some part of the file does not parse.
    fn read(self, file: &File<'_>, emit: Emit<'_>) -> bool {
        match self {
            Self::Tree(syntax, find) => {
                return cut_points(file.text, syntax).windows(2).all(|ends| {
                    let Ok(parsed) = parse(&file.text[ends[0]..ends[1]], syntax) else { return false };
                    let in_file = |span: Span| (ends[0] + span.start()..ends[0] + span.end()).into();
                    find(&parsed.root, &mut |name, version, span| emit(name, version, in_file(span)));
                    true
                });
            }
            Self::Lines(find) => {
                let found = file.lines().filter_map(|(line, place)| Some((find(line)?, place)));
                found.for_each(|((name, version), place)| emit(name, version, place.span));
            }
            Self::Xml(find) => match roxmltree::Document::parse(file.text) {
                Ok(document) => find(document.root_element(), emit),
                Err(_) => return false,
            },
            Self::YarnV1 => yarn_v1_lock(file, emit),
        }
        true
    }
}

/// Returns the boundaries of the pieces to parse. Real lockfiles can exceed the size limit for TOML and YAML,
/// so such a file is cut between its entries, each of which is a valid document.
fn cut_points(text: &str, syntax: Syntax) -> Vec<usize> {
    if syntax == Syntax::Json || limits::check_toml_or_yaml(text).is_ok() {
        return vec![0, text.len()];
    }
    // Yarn's entries are at the top level. Those of pnpm are indented below the name of their section.
    let indent = if text.contains("__metadata:") { "" } else { "  " };
    let starts_entry = |at: &usize| match (syntax, &text[*at..]) {
        (Syntax::Toml, rest) => rest.starts_with("[[package]]") || rest.starts_with("[[packages]]"),
        (_, rest) => !rest.strip_prefix(indent).unwrap_or(rest).starts_with([' ', '\r', '\n', '-', ':']),
    };
    let cuts = text.match_indices('\n').map(|(at, _)| at + 1).filter(starts_entry);
    [0].into_iter().chain(cuts).chain([text.len()]).collect()
}

/// Widens `span` to its whole line if it starts one. In a minified file it stays as it is.
fn line_or_span(file: &File<'_>, span: Span) -> Place {
    let (before, rest) = file.text.split_at_checked(span.start()).unwrap_or_default();
    let starts_line = before.trim_end_matches([' ', '\t']).ends_with('\n');
    let line = if starts_line { rest.lines().next() } else { None };
    Place::new(
        file.source,
        span.start()..line.map_or(span.end(), |line| span.start() + line.trim_end().len()),
    )
}

fn members_at<'n>(node: &'n Node, key: &str) -> &'n [Member] {
    node.get(key).map_or(&[], Node::members)
}

/// Splits `name@version`. The name of a scoped package also starts with `@`.
fn split_npm_spec(spec: &str) -> Option<(&str, &str)> {
    let at = 1 + spec.get(1..)?.find('@')?;
    Some((&spec[..at], &spec[at + 1..]))
}

fn package_json(root: &Node, emit: Emit<'_>) {
    for entry in root.get("dependencies").into_iter().flat_map(Node::effective_members) {
        let version = entry.value.as_str().unwrap_or_default();
        if version.split('.').count() == 3 && !version.contains(['x', ' ']) {
            emit(&entry.key, version, entry.key_span);
        }
    }
}

/// Since version 2 the file lists `packages` by their paths. Version 1 nests `dependencies` by their names.
fn npm_lock(node: &Node, emit: Emit<'_>) {
    let is_flat = node.get("packages").is_some();
    for Member { key, key_span, value } in members_at(node, if is_flat { "packages" } else { "dependencies" })
    {
        let name =
            if is_flat { key.rsplit_once("node_modules/").map(|(_, name)| name) } else { Some(&**key) };
        let is_dev = value.get("dev").and_then(Node::as_bool) == Some(true);
        if let (Some(name), Some(version), false) = (name, value.str_at("version"), is_dev) {
            emit(name, version, *key_span);
        }
        npm_lock(value, emit);
    }
}

fn bun_lock(root: &Node, emit: Emit<'_>) {
    for entry in members_at(root, "packages") {
        if let Some((name, version)) =
            entry.value.items().first().and_then(Node::as_str).and_then(split_npm_spec)
        {
            emit(name, version, entry.key_span);
        }
    }
}

/// Packages are the keys of a section, such as `name@1.2.3(peer@4.5.6)`. In a piece that was cut from a large
/// file, they are the top-level keys.
fn pnpm_lock(root: &Node, emit: Emit<'_>) {
    for entry in root.members().iter().flat_map(|section| section.value.members()).chain(root.members()) {
        let spec = entry.key.split(['(', ':']).next().unwrap_or_default();
        if let Some((name, version)) = split_npm_spec(spec.trim_start_matches('/')) {
            emit(name, version, entry.key_span);
        }
    }
}

fn yarn_lock(root: &Node, emit: Emit<'_>) {
    for entry in root.members() {
        if let (Some((name, _)), Some(version)) = (split_npm_spec(&entry.key), entry.value.str_at("version"))
        {
            emit(name, version, entry.key_span);
        }
    }
}

/// An unindented line names a package, and an indented line below it gives the version.
fn yarn_v1_lock(file: &File<'_>, emit: Emit<'_>) {
    let mut package = None;
    for (line, place) in file.lines() {
        if line.ends_with(':') && !line.starts_with(' ') {
            package = split_npm_spec(line.trim_start_matches('"')).map(|(name, _)| (name, place.span));
        } else if let Some(version) = line.trim_start().strip_prefix("version ")
            && let Some((name, span)) = package.take()
        {
            emit(name, version.trim_matches('"'), span);
        }
    }
}

fn python_lock(root: &Node, emit: Emit<'_>) {
    for package in root.first_of(&["package", "packages"]).into_iter().flat_map(Node::items) {
        if let (Some(name), Some(version)) = (package.member("name"), package.str_at("version")) {
            emit(name.value.as_str().unwrap_or_default(), version, name.key_span);
        }
    }
}

/// Each build tool has its own lists of requirements, so every list in the file is searched.
fn pyproject(node: &Node, emit: Emit<'_>) {
    for item in node.items() {
        if let Some((name, version)) = item.as_str().and_then(python_requirement) {
            emit(name, version, item.span);
        }
    }
    let children = node.items().iter().chain(node.members().iter().map(|member| &member.value));
    children.for_each(|child| pyproject(child, emit));
}

/// Reads an exact pin, such as `mcp[cli]==1.2.3 ; python_version > '3'`.
fn python_requirement(requirement: &str) -> Option<(&str, &str)> {
    let (name, rest) = requirement.split_once("==")?;
    let (name, version) = (name.split('[').next()?.trim(), rest.trim().split([' ', ';', '"', ',']).next()?);
    (!name.contains([' ', '#']) && !version.contains('*')).then_some((name, version))
}

fn wheel_requirement(line: &str) -> Option<(&str, &str)> {
    python_requirement(line.strip_prefix("Requires-Dist: ").filter(|line| !line.contains("extra =="))?)
}

fn go_requirement(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.trim().trim_start_matches("require ").split_once(" v")?;
    (name.contains('.') && !name.contains(' ')).then_some((name, rest.split(' ').next()?))
}

/// A crate from a path, a repository or a private registry only shares its name with the one on crates.io.
fn cargo_lock(root: &Node, emit: Emit<'_>) {
    const CRATES_IO: [&str; 2] =
        ["registry+https://github.com/rust-lang/crates.io-index", "sparse+https://index.crates.io/"];
    for package in root.get("package").into_iter().flat_map(Node::items) {
        if let (Some(name), Some(version)) = (package.member("name"), package.str_at("version"))
            && package.str_at("source").is_some_and(|source| CRATES_IO.contains(&source))
        {
            emit(name.value.as_str().unwrap_or_default(), version, name.key_span);
        }
    }
}

/// Each target framework has its own packages. A reference to another project has no resolved version.
fn nuget_lock(root: &Node, emit: Emit<'_>) {
    for entry in members_at(root, "dependencies").iter().flat_map(|framework| framework.value.members()) {
        if let Some(version) = entry.value.str_at("resolved") {
            emit(&entry.key, version, entry.key_span);
        }
    }
}

/// Reads `group:artifact:version=configurations`, unless only tests use it.
fn gradle_dependency(line: &str) -> Option<(&str, &str)> {
    let (coordinates, configurations) = line.trim().split_once('=').filter(|_| !line.starts_with('#'))?;
    let is_for_tests = |name: &str| name.starts_with("test") || name.contains("Test");
    coordinates.rsplit_once(':').filter(|_| !configurations.split(',').all(is_for_tests))
}

/// The properties that a project file defines.
struct Properties<'x>(HashMap<&'x str, &'x str>);

impl<'x> Properties<'x> {
    fn of(root: Element<'x>, group: &'static str) -> Self {
        let all = elements(root, group).flat_map(|group| group.children());
        Self(all.filter_map(|one| Some((one.tag_name().name(), one.text()?.trim()))).collect())
    }

    /// Returns what `${name}` or `$(name)` stands for. Any other text is returned as it is.
    fn resolve(&self, text: &'x str) -> Option<&'x str> {
        let name = text.strip_prefix('$').map(|rest| rest.trim_matches(['{', '}', '(', ')']));
        let value = name.map_or(Some(text), |name| self.0.get(name).copied())?;
        (value.len() <= MAX_SHARED_BYTES && !value.contains('$')).then_some(value)
    }

    /// Returns the version that `1.2.3` or `[1.2.3]` asks for, and `None` for a range.
    fn exact_version(&self, text: &'x str) -> Option<&'x str> {
        let version = self.resolve(text)?;
        let version = version.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(version);
        (!version.contains([',', '*', ' '])).then_some(version)
    }
}

fn elements<'x>(parent: Element<'x>, name: &'static str) -> impl Iterator<Item = Element<'x>> {
    parent.children().filter(move |child| child.tag_name().name() == name)
}

fn text_at<'x>(parent: Element<'x>, name: &'static str) -> Option<&'x str> {
    Some(elements(parent, name).next()?.text()?.trim())
}

fn dotnet_project(root: Element<'_>, emit: Emit<'_>) {
    let properties = Properties::of(root, "PropertyGroup");
    let is_package = |item: &Element<'_>| {
        matches!(item.tag_name().name(), "PackageReference" | "PackageVersion" | "GlobalPackageReference")
    };
    for item in root.descendants().filter(is_package) {
        let setting = |name| item.attribute(name).or_else(|| text_at(item, name));
        let version = ["VersionOverride", "Version", "version"].into_iter().find_map(setting);
        if let Some(name) = item.attribute("Include").or(item.attribute("Update"))
            && let Some(version) = version.and_then(|version| properties.exact_version(version))
        {
            emit(name, version, item.range().into());
        }
    }
}

/// A dependency can leave its version and its scope to the `dependencyManagement` of the same file.
fn maven_project(root: Element<'_>, emit: Emit<'_>) {
    let properties = Properties::of(root, "properties");
    let listed = |parent| elements(parent, "dependencies").flat_map(|list| elements(list, "dependency"));
    let name_of = |dependency| {
        let part = |name| properties.resolve(text_at(dependency, name)?);
        Some(format!("{}:{}", part("groupId")?, part("artifactId")?))
    };
    let settings = |dependency| (text_at(dependency, "version"), text_at(dependency, "scope"));
    let managed = elements(root, "dependencyManagement").flat_map(listed);
    let managed: HashMap<_, _> = managed.filter_map(|one| Some((name_of(one)?, settings(one)))).collect();
    for dependency in listed(root) {
        let Some(name) = name_of(dependency) else { continue };
        let (own, shared) = (settings(dependency), managed.get(&name).copied().unwrap_or_default());
        if let Some(version) = own.0.or(shared.0).and_then(|version| properties.exact_version(version))
            && own.1.or(shared.1) != Some("test")
        {
            emit(
                &name,
                version,
                elements(dependency, "artifactId").next().unwrap_or(dependency).range().into(),
            );
        }
    }
}
