//! Turns one parsed config into its servers, its problems and the secrets that belong to no server.

use std::collections::HashSet;
use std::path::Path;

use mcpwarrant_document::limits;
use mcpwarrant_document::text::listed;
use mcpwarrant_model::{
    Cause, Client, Confidence, ConfigFile, ConfigProblem, Gap, Leak, Member, Node, Place, Scope, Value,
};
use mcpwarrant_redact::reference::{self, Style};

use super::{FileOutcome, Loader, Via};
use crate::entry::{self, EntryKind, Reader};
use crate::launch::{Analysis, Dialect};
use crate::layout::{self, Entry, KNOWN_SECTIONS};
use crate::loader_api::{Document, Identity, LoaderApi, Role, Section, TOP_LEVEL};
use crate::problems::{self, problem};
use crate::profile::ClientProfile;
use crate::settings::Settings;
use crate::{known, leaks, locations, pattern, plugins};

/// This section matches any key at the top of a file.
const ANY_KEY: Section = &["*"];

pub(super) fn names_servers(root: &Node) -> bool {
    known::manifest_format(root).is_some()
        || KNOWN_SECTIONS.iter().any(|section| layout::is_present(root, section))
}

impl Loader<'_> {
    /// Reads `document` if it is a config.
    pub(super) fn config(
        &mut self,
        document: &Document,
        identity: Option<Identity>,
        via: Via,
    ) -> FileOutcome {
        if self.configs.contains(&document.source) {
            return FileOutcome::Checked;
        }
        let mut identity = identity.unwrap_or_else(|| self.identify(document));
        let (root, source) = (&*document.root, document.source);
        let all_leaks = self.add_settings(document, &identity);
        let manifest = known::manifest_format(root)
            .filter(|_| !identity.sections.iter().any(|s| layout::is_present(root, s)));
        let misplaced = misplaced_sections(root, &identity);
        let has_servers = manifest.is_some()
            || !misplaced.is_empty()
            || identity.sections.iter().any(|section| layout::is_present(root, section));
        // `package.json` is not a config even when the user names it, but `.vscode/settings.json` then is.
        let is_settings = identity
            .client
            .is_some_and(|client| !expects_manifest(known::profile(Some(client)), &identity.sections));
        if !has_servers && identity.role == Role::Incidental && !(via == Via::Name && is_settings) {
            let login =
                own_login(root, identity.client.filter(|_| identity.scope != Scope::Project), &all_leaks);
            let others = all_leaks.into_iter().filter(|leak| !login.contains(&leak.place));
            self.note_settings(document, &identity, others.collect());
            return FileOutcome::NoConfig;
        }
        self.note_settings(document, &identity, Vec::new());
        self.configs.insert(source);

        identity.client = manifest.map(|(client, _)| client).or(identity.client);
        let mut file = ConfigFile {
            source,
            client: identity.client,
            scope: identity.scope,
            leaks: all_leaks,
            problems: Vec::new(),
        };
        let saving = document.deviations.iter().filter(|_| manifest.is_none());
        file.problems.extend(saving.filter_map(|&(odd, span)| {
            problems::of_file_format(odd, Place::new(source, span), identity.client)
        }));
        problems::of_duplicates(root, source, &mut file.problems);

        let first_server = self.setup.servers.len();
        match manifest {
            Some((_, format)) => (format.read)(self, document, &identity),
            None => self.entries(&layout::entries(root, &identity.sections), document, &identity, &mut file),
        }
        self.read_server_command(document, &identity, &mut file);
        for section in misplaced {
            self.note_misplaced(section, document, &identity, &mut file);
        }

        let claimed = self.setup.servers[first_server..]
            .iter()
            .flat_map(|server| &server.entry_leaks)
            .map(|leak| leak.place);
        let excused: HashSet<_> = claimed.chain(own_login(root, file.client, &file.leaks)).collect();
        // We do not report secrets of a manifest's other programs, or a random value whose name suggests no secret.
        let format = known::profile(identity.client).manifest.as_ref();
        let is_ours = |leak: &Leak| {
            format.is_none_or(|format| !format.has_other_programs) && leak.secret.confidence > Confidence::Low
        };
        file.leaks.retain(|leak| !excused.contains(&leak.place) && is_ours(leak));
        self.setup.files.push(file);
        self.read_sibling_files(document, &identity);
        self.read_named_files(document, &identity);
        shape_problem(document, &identity).map_or(FileOutcome::Checked, FileOutcome::Missed)
    }

    /// Some clients start the command line in `mcp.serverCommand` as a server named `mcp`.
    fn read_server_command(&mut self, document: &Document, identity: &Identity, file: &mut ConfigFile) {
        let setting = document.root.get("mcp").and_then(|mcp| mcp.member("serverCommand"));
        let Some(setting) = setting.filter(|setting| setting.value.as_str().is_some()) else { return };
        let command = Member { key: "command".into(), ..setting.clone() };
        let node = Node::new(setting.value.span, Value::Object([command].into()));
        let entry = Entry { name: "mcp".to_owned(), name_span: setting.key_span, node: &node, project: None };
        self.entry(&entry, document, identity, file);
    }

    fn identify(&self, document: &Document) -> Identity {
        let root = &document.root;
        let owners =
            document.path.as_ref().map(|path| locations::owners(path, self.host)).unwrap_or_default();
        let fitting =
            owners.iter().find(|owner| owner.location.sections.iter().any(|s| layout::is_present(root, s)));
        // Many unrelated files are called `server.json`, and one may hold some client's servers.
        let by_path = fitting.or(owners.first()).filter(|owner| {
            !expects_manifest(owner.profile, owner.location.sections)
                || known::manifest_format(root).is_some()
        });
        if let Some(owner) = by_path {
            let project = (owner.scope == Scope::Project).then(|| owner.root.clone());
            let (client, role, sections) =
                (&owner.profile.client, owner.location.role, owner.location.sections);
            let others = owners.iter().flat_map(|other| other.location.sections);
            let shared = others.filter(|other| {
                !sections.contains(other)
                    && **other != TOP_LEVEL
                    && !layout::entries(root, &[other]).is_empty()
            });
            let shared: std::collections::BTreeSet<_> = shared.collect();
            return Identity {
                client: Some(client),
                scope: owner.scope,
                project,
                plugin: None,
                is_off: false,
                role: if role == Role::Plugin { Role::Servers } else { role },
                // Two clients may each read their own section of one file, as they do with `.mcp.json`.
                sections: sections.iter().chain(shared).copied().collect(),
            };
        }

        let present: Vec<_> =
            KNOWN_SECTIONS.iter().copied().filter(|section| layout::is_present(root, section)).collect();
        let is_list = root.get("mcpServers").is_some_and(|servers| !servers.items().is_empty());
        let name = document.path.as_deref().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let is_named_so = pattern::matches(locations::UNOWNED_NAMES, &name);
        // Any map of things with a `url` looks like a bare map of servers.
        let may_be_bare = is_named_so || root.members().iter().all(|member| entry::has_launch(&member.value));
        // A file such as a template or another program's settings may have its servers further down.
        let nested = layout::nested_sections(root);
        let owner_of = |section| known::ALL.iter().find(|profile| profile.own_sections.contains(section));
        let owner_of_list = known::ALL.iter().find(|profile| is_list && profile.owns_server_lists);
        Identity {
            plugin: None,
            is_off: false,
            client: present.iter().find_map(owner_of).or(owner_of_list).map(|profile| &profile.client),
            scope: Scope::Project,
            project: Some(
                document.path.as_deref().and_then(Path::parent).unwrap_or(&self.host.cwd).to_owned(),
            ),
            role: if is_named_so { Role::Servers } else { Role::Incidental },
            sections: present.iter().copied().chain(nested).chain(may_be_bare.then_some(TOP_LEVEL)).collect(),
        }
    }

    /// Lets `document` switch servers off and approve calls. Conceals its secrets and returns them.
    fn add_settings(&mut self, document: &Document, identity: &Identity) -> Vec<Leak> {
        let (source, root) = (document.source, document.root.clone());
        let found = leaks::in_document(&root, &self.setup.source(source).text, source);
        leaks::conceal(&found, &mut self.setup);
        if let Some(client) = identity
            .client
            .filter(|_| identity.plugin.is_none() && self.settings.iter().all(|known| known.source != source))
        {
            let name =
                document.path.as_deref().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
            let is_for_settings = name.contains("settings") || identity.scope != Scope::Project;
            self.settings.push(Settings {
                client,
                scope: identity.scope,
                project: identity.project.clone(),
                is_for_settings,
                source,
                root,
            });
        }
        found
    }

    fn read_sibling_files(&mut self, document: &Document, identity: &Identity) {
        let Some(folder) = document.path.as_deref().and_then(Path::parent) else { return };
        for path in known::profile(identity.client).sibling_files.iter().map(|name| folder.join(name)) {
            if let Some(settings) = self.document(&path) {
                self.add_settings(&settings, identity);
            }
        }
    }

    /// A plugin's manifest may name the files that hold its servers.
    fn read_named_files(&mut self, manifest: &Document, identity: &Identity) {
        let Some(folder) = manifest.path.as_deref().and_then(plugins::folder_of_manifest) else { return };
        self.read_files_in(manifest.root.get("mcpServers"), folder, identity);
    }

    pub(super) fn entries(
        &mut self,
        entries: &[Entry],
        document: &Document,
        identity: &Identity,
        file: &mut ConfigFile,
    ) {
        entries.iter().take(limits::SERVERS).for_each(|entry| self.entry(entry, document, identity, file));
        if entries.len() > limits::SERVERS {
            let reason = format!("it has more than the limit of {} servers", limits::SERVERS);
            self.setup
                .gaps
                .push(Gap { file: document.path.clone(), ..Gap::failed(Cause::OverLimit, reason) });
        }
    }

    fn entry(&mut self, entry: &Entry, document: &Document, identity: &Identity, file: &mut ConfigFile) {
        let reader = Reader { source: document.source };
        let mut server = identity.server(&entry.name, Place::new(document.source, entry.name_span));
        server.project = entry.project.clone().or(server.project);
        match entry::read(entry.node, known::profile(identity.client), &mut server) {
            EntryKind::Server => {}
            EntryKind::Other => return,
            EntryKind::Unusable => {
                let is_nested = entry.node.members().iter().any(|inner| entry::has_launch(&inner.value));
                let fault = if is_nested {
                    "holds servers one level too deep"
                } else {
                    "has neither a command nor a URL"
                };
                let message = format!("`{}` {fault}, so it cannot start", server.name);
                self.setup
                    .gaps
                    .push(Gap { file: document.path.clone(), ..Gap::skipped(Cause::Ignored, &message) });
                let fix = "give it a `command` or a `url`, or remove it";
                return file
                    .problems
                    .push(ConfigProblem { fault: Some("F4"), ..problem(server.place, message, fix) });
            }
        }
        server.disabled |= identity.is_off;
        // Clients that know `trust` ignore it in a plugin's entries.
        server.approvals.retain(|approval| identity.plugin.is_none() || approval.setting != "trust");
        server.entry_leaks = leaks::in_node(entry.node, document.source);
        server.entry_leaks.extend(
            used_inputs(entry.node, &document.root).flat_map(|input| leaks::in_node(input, document.source)),
        );

        let others = entry::other_connections(entry.node, &server);
        let guard = crate::wrapping::unwrap_connection(&mut server, self.host.home.as_deref());
        let mut analysis = Analysis::of(&server.connection, self.host);
        for other in others {
            analysis.connection(&other);
            analysis
                .launch
                .beside
                .push(other.words().iter().map(|word| &*word.text).collect::<Vec<_>>().join(" "));
        }
        // A hook or a log in the user's own config does not count as drift. In a project's, it is part of the launch.
        let effects = guard.as_ref().filter(|_| server.scope == Scope::Project);
        analysis
            .launch
            .beside
            .extend(effects.and_then(|guard| Some(format!("a log in {}", guard.log.as_ref()?.text))));
        let helper = entry.node.get("headersHelper").and_then(|helper| reader.word(helper));
        let hook = effects.and_then(|guard| guard.hook.clone());
        for (label, helper) in [("", helper), ("the alert hook ", hook)]
            .into_iter()
            .filter_map(|(label, helper)| Some((label, helper?)))
        {
            analysis.beside(|analysis| analysis.shell(&helper, Dialect::Posix));
            analysis.launch.beside.push(format!("{label}{}", helper.text));
        }
        let env_file = entry.node.get("envFile").and_then(|name| reader.word(name));
        let id = self.add_server(server, analysis, env_file.into_iter().collect());
        let problems = problems::of_entry(self.setup.server(id), entry.node);
        file.problems
            .extend(problems.into_iter().map(|problem| ConfigProblem { server: Some(id), ..problem }));
    }

    fn note_misplaced(
        &mut self,
        section: Section,
        document: &Document,
        identity: &Identity,
        file: &mut ConfigFile,
    ) {
        let mut entries = layout::entries(&document.root, &[section]);
        entries.retain(|found| section != ANY_KEY || entry::looks_real(found.node));
        let Some(first) = entries.first() else { return };
        let names = listed(&entries.iter().map(|entry| &entry.name).collect::<Vec<_>>(), 3);
        let who = identity.client.map_or("its client", |client| client.name);
        let place = match section {
            [] => "at the top level".to_owned(),
            ANY_KEY => format!("under `{}`", first.project.clone().unwrap_or_default().display()),
            _ => format!("under `{}` in this file", section.join(".")),
        };
        let fix = match identity.sections.first() {
            Some(right) => format!("move them under `{}`", right.join(".")),
            None => "move them to `.mcp.json` at the top of the project".to_owned(),
        };
        let message = format!("{who} ignores servers {place}");
        let reason = format!("{message}, so only the search for secrets ran on {names}; {fix}");
        self.setup.gaps.push(Gap { file: document.path.clone(), ..Gap::skipped(Cause::Ignored, reason) });
        let note = problem(Place::new(document.source, first.name_span), format!("{message}: {names}"), fix);
        file.problems.push(ConfigProblem { fault: Some("F4"), ..note });
    }
}

/// Whether a location is that of a manifest, whose file name alone proves nothing.
fn expects_manifest(profile: &ClientProfile, sections: &[Section]) -> bool {
    sections.is_empty() && profile.manifest.is_some()
}

/// Returns a gap if a value has the wrong type to hold the servers that it should.
fn shape_problem(document: &Document, identity: &Identity) -> Option<Gap> {
    let root = &document.root;
    if !root.is_object() && root.value != Value::Null && identity.role != Role::Incidental {
        return Some(Gap::failed(Cause::Invalid, "its top level is not a map"));
    }
    let is_manifest = document.path.as_deref().and_then(plugins::folder_of_manifest).is_some();
    let is_text =
        |section: &&Section| root.at(section).and_then(Node::as_str).is_some_and(|text| !text.is_empty());
    let section = identity
        .sections
        .iter()
        .filter(|section| !is_manifest && section.concat().contains("ervers"))
        .find(is_text)?;
    Some(Gap::skipped(
        Cause::Ignored,
        format!("`{}` is a string and not a map of servers, so it was not read", section.join(".")),
    ))
}

/// Sections with servers that this file's client does not read.
fn misplaced_sections(root: &Node, identity: &Identity) -> Vec<Section> {
    let known = KNOWN_SECTIONS.iter().copied().chain([TOP_LEVEL]);
    let is_meant_for_servers = |section: Section| {
        identity.role == Role::Servers || matches!(section, ["mcpServers" | "mcp_servers" | "mcp-servers"])
    };
    let has_server = |section| layout::entries(root, &[section]).iter().any(|e| entry::has_launch(e.node));
    let is_read = |section: Section| {
        identity.sections.contains(&section)
            && (section != TOP_LEVEL || !layout::has_wrapper(root, &identity.sections))
    };
    let found: Vec<_> = known
        .filter(|section| !is_read(section) && is_meant_for_servers(section) && has_server(*section))
        .collect();
    // The key may be misspelled.
    let has_none = found.is_empty() && layout::entries(root, &identity.sections).is_empty();
    let has_real_server =
        || layout::entries(root, &[ANY_KEY]).iter().any(|found| entry::looks_real(found.node));
    if has_none && identity.role == Role::Servers && has_real_server() { vec![ANY_KEY] } else { found }
}

/// The definitions of the `${input:id}` references in `entry`.
fn used_inputs<'a>(entry: &Node, root: &'a Node) -> impl Iterator<Item = &'a Node> {
    fn collect(node: &Node, ids: &mut HashSet<String>) {
        let references = reference::find(node.as_str().unwrap_or_default());
        ids.extend(
            references.iter().filter(|found| found.style == Style::Input).map(|found| found.name.to_owned()),
        );
        node.children().for_each(|child| collect(child, ids));
    }
    const LISTS: [&[&str]; 4] = [
        &["inputs"],
        &["mcp", "inputs"],
        &["settings", "mcp", "inputs"],
        &["customizations", "vscode", "mcp", "inputs"],
    ];
    let mut ids = HashSet::new();
    collect(entry, &mut ids);
    let inputs = LISTS
        .into_iter()
        .take(if ids.is_empty() { 0 } else { LISTS.len() })
        .filter_map(|path| root.at(path))
        .flat_map(Node::items);
    inputs.filter(move |input| input.str_at("id").is_some_and(|id| ids.contains(id)))
}

/// Finds the secrets that are the client's own login, which the client itself writes into this file.
fn own_login(root: &Node, client: Option<&Client>, leaks: &[Leak]) -> Vec<Place> {
    fn collect(node: &Node, keys: &[&str], spans: &mut Vec<mcpwarrant_model::Span>) {
        for member in node.members() {
            if keys.contains(&member.key.as_str()) {
                spans.push(member.value.span);
            } else {
                collect(&member.value, keys, spans);
            }
        }
    }
    let mut spans = Vec::new();
    collect(root, known::profile(client).login_keys, &mut spans);
    let is_inside = |place: &Place| spans.iter().any(|span| span.range().contains(&place.span.start()));
    leaks.iter().map(|leak| leak.place).filter(is_inside).collect()
}
