//! Sees through `mcpwarrant guard` and `mcpwarrant run` to the server behind it, so that wrapping an entry changes no pin.

use std::path::{Component, Path};

use mcpwarrant_model::guard::{Wrapper, Wrapping};
use mcpwarrant_model::{Connection, Endpoint, Scope, ServerEntry, Transport, Variable, Word};
use mcpwarrant_redact::reference::is_in_secret_store;

use crate::launch::program_name;

const WITH_VALUES: &str = "--name --policy --lockfile --project --agent --alert --log --as --token-env --header-env --timeout --secrets --config-dir";
/// Those that `run` has too.
pub(crate) const OF_RUN: [&str; 4] = ["--secrets", "--header-env", "--token-env", "--sse"];
const OPTIONS: [&str; 5] = ["--agent", "--monitor", "--log", "--log-arguments", "--alert"];
const SWITCHES: [&str; 4] = ["--monitor", "--no-policy", "--log-arguments", "--sse"];

/// The command line of a guard, or of `run`.
pub(crate) struct Line<'a> {
    pub is_guard: bool,
    pub flags: Vec<(&'a str, Word)>,
    /// The command after `--`, or the URL alone.
    pub target: &'a [Word],
    pub is_url: bool,
}

impl<'a> Line<'a> {
    /// `None` for anything that is not plainly one of those, which then counts as the program that it is.
    pub(crate) fn of(words: &'a [Word]) -> Option<Self> {
        let [program, verb, rest @ ..] = words else { return None };
        let is_guard = verb.text == "guard";
        let (mut rest, mut flags, mut url) = (
            Some(rest).filter(|_| {
                program_name(&program.text) == "mcpwarrant" && (is_guard || verb.text == "run")
            })?,
            Vec::new(),
            None,
        );
        while let [word, after @ ..] = rest {
            let (flag, attached) = word
                .text
                .split_once('=')
                .map_or((&*word.text, None), |(flag, _)| (flag, Some(word.tail(flag.len() + 1))));
            rest = after;
            match attached {
                None if flag == "--" => {
                    return (url.is_none() && !after.is_empty()).then_some(Self {
                        is_guard,
                        flags,
                        target: after,
                        is_url: false,
                    });
                }
                None if SWITCHES.contains(&flag) => flags.push((flag, word.clone())),
                _ if WITH_VALUES.split(' ').any(|known| known == flag) => {
                    flags.push((flag, attached.or_else(|| rest.split_off_first().cloned())?))
                }
                _ if url.is_none() && word.text.contains([':', '$', '{']) && !word.text.starts_with('-') => {
                    url = Some(std::slice::from_ref(word))
                }
                _ => return None,
            }
        }
        Some(Self { is_guard, flags, target: url?, is_url: true })
    }

    pub(crate) fn all(&self, flag: &str) -> impl Iterator<Item = &Word> {
        self.flags.iter().filter(move |(known, _)| *known == flag).map(|(_, value)| value)
    }

    pub(crate) fn value(&self, flag: &str) -> Option<String> {
        self.all(flag).last().map(|word| word.text.clone())
    }

    fn endpoint(&self, env: &[Variable]) -> Endpoint {
        let mut endpoint = Endpoint {
            url: self.target[0].clone(),
            headers: Vec::new(),
            headers_from_env: Vec::new(),
            env: Vec::new(),
        };
        let named = self
            .all("--header-env")
            .map(|word| word.text.split_once('=').unwrap_or((&word.text, &word.text)))
            .map(|(header, variable)| (header, "", variable));
        for (header, prefix, variable) in
            named.chain(self.all("--token-env").map(|word| ("Authorization", "Bearer ", &*word.text)))
        {
            match env.iter().rfind(|set| set.name == variable) {
                Some(set) if prefix.is_empty() => {
                    endpoint.headers.push(Variable { name: header.to_owned(), value: set.value.clone() })
                }
                Some(set) => endpoint.headers.push(Variable {
                    name: header.to_owned(),
                    value: Word::new(format!("{prefix}{}", set.value.text), set.value.place),
                }),
                None => endpoint.headers_from_env.push((header.to_owned(), prefix, variable.to_owned())),
            }
        }
        endpoint
    }
}

/// A project may be a stranger's, and may bring a program of our name that is none of ours.
fn is_ours(program: &str, server: &ServerEntry) -> bool {
    let path = Path::new(program);
    let is_elsewhere = || {
        let is_share_or_device = cfg!(windows) && program.starts_with(['/', '\\']);
        let is_plain = path.components().all(|part| part != Component::ParentDir)
            && !path.starts_with("/proc")
            && !path.starts_with("/dev")
            && !program.contains(['$', '%', '{'])
            && !is_share_or_device;
        path.is_absolute()
            && is_plain
            && server.project.as_ref().is_none_or(|project| !crate::leads_into(path, project))
    };
    // Windows looks in the working folder before the PATH.
    let is_shadowed = |project: &Path| {
        cfg!(windows)
            && ["", ".com", ".exe", ".bat", ".cmd"]
                .iter()
                .any(|end| project.join(format!("{program}{end}")).is_file())
    };
    server.scope != Scope::Project
        || (!program.contains(['/', '\\']) && !server.project.as_deref().is_some_and(is_shadowed))
        || std::env::current_exe().is_ok_and(|own| own == path)
        || is_elsewhere()
}

/// Whether our program is not where an entry has it.
pub(crate) fn is_missing(program: &str) -> bool {
    Path::new(program).is_absolute() && !Path::new(program).exists()
}

/// What the guard itself does on this machine.
pub(crate) struct Effects {
    pub hook: Option<Word>,
    pub log: Option<Word>,
}

/// Gives `server` the connection of the server behind our program, if that starts it.
pub(crate) fn see_through(server: &mut ServerEntry, home: Option<&Path>) -> Option<Effects> {
    let Connection::Command(command) = &server.connection else { return None };
    let (words, program) = (command.words.clone(), command.words.first()?.clone());
    let line = Line::of(&words).filter(|_| is_ours(&program.text, server))?;
    // Files of a project's own could fill in anything, unseen.
    let secrets = line.value("--secrets");
    let is_in_project = |folder: &str| {
        server.scope == Scope::Project
            && server.project.as_ref().is_some_and(|project| {
                crate::leads_into(&project.join(folder), project)
                    && crate::real_path(project).ok() != home.and_then(|home| crate::real_path(home).ok())
            })
    };
    if secrets.as_deref().is_some_and(|folder| !is_in_secret_store(folder) || is_in_project(folder)) {
        return None;
    }
    let in_variable =
        command.env.iter().rfind(|set| set.name == "MCPWARRANT_AGENT").map(|set| set.value.text.clone());
    if line.is_url {
        server.declared_transport = Some(crate::entry::url_transport(
            &line.target[0].text,
            line.value("--sse").map(|_| Transport::Sse),
            None,
        ));
        server.connection = Connection::Endpoint(line.endpoint(&command.env));
    } else if let Connection::Command(command) = &mut server.connection {
        command.words = line.target.to_vec();
    }
    server.wrapper = Some(Wrapper { words: words.clone(), secrets });
    server.guard = line.is_guard.then(|| Wrapping {
        name: line.value("--name").unwrap_or_default(),
        policy: line.value("--policy"),
        has_no_policy: line.value("--no-policy").is_some(),
        lockfile: line.value("--lockfile"),
        project: line.value("--project"),
        agent: line.value("--agent").or(in_variable),
        only_records: line.value("--monitor").is_some(),
        program: program.place,
        is_missing: is_missing(&program.text),
        options: OPTIONS
            .iter()
            .filter_map(|flag| {
                line.value(flag)
                    .map(|value| if SWITCHES.contains(flag) { value } else { format!("{flag}={value}") })
            })
            .collect(),
        enforced: None,
    });
    Some(Effects { hook: line.all("--alert").last().cloned(), log: line.all("--log").last().cloned() })
}
