//! Finds the server behind `mcpwarrant guard` or `mcpwarrant run`, so that wrapping an entry does not change its pin.

use std::path::{Component, Path};

use mcpwarrant_model::guard::{GuardArguments, Wrapper};
use mcpwarrant_model::{Connection, Endpoint, Scope, ServerEntry, Transport, UntypedUrl, Variable, Word};
use mcpwarrant_redact::reference::is_in_secret_store;

use crate::entry;
use crate::launch::program_name;

const VALUE_FLAGS: &str = "--name --policy --lockfile --project --agent --alert --log --as --token-env --header-env --timeout --secrets --config-dir";
/// The flags that `run` shares with `guard`.
pub(crate) const RUN_FLAGS: [&str; 4] = ["--secrets", "--header-env", "--token-env", "--sse"];
const OPTIONS: [&str; 5] = ["--agent", "--monitor", "--log", "--log-arguments", "--alert"];
const SWITCHES: [&str; 5] = ["--monitor", "--no-policy", "--log-arguments", "--sse", "--sandbox"];

/// The command line of a guard, or of `run`.
pub(crate) struct WrapperCommand<'a> {
    pub is_guard: bool,
    pub flags: Vec<(&'a str, Word)>,
    /// The command after `--`, or the URL alone.
    pub target: &'a [Word],
    pub is_url: bool,
}

impl<'a> WrapperCommand<'a> {
    /// Returns `None` unless `words` are clearly such a command. Any other command is analysed as an ordinary program.
    pub(crate) fn of(words: &'a [Word]) -> Option<Self> {
        let [program, verb, rest @ ..] = words else { return None };
        let is_guard = verb.text == "guard";
        if program_name(&program.text) != "mcpwarrant" || !(is_guard || verb.text == "run") {
            return None;
        }
        let (mut rest, mut flags, mut url) = (rest, Vec::new(), None);
        while let [word, after @ ..] = rest {
            let (flag, attached) = word
                .text
                .split_once('=')
                .map_or((&*word.text, None), |(flag, _)| (flag, Some(word.tail(flag.len() + 1))));
            rest = after;
            match attached {
                None if flag == "--" => {
                    let is_complete = url.is_none() && !after.is_empty();
                    return is_complete.then_some(Self { is_guard, flags, target: after, is_url: false });
                }
                None if SWITCHES.contains(&flag) => flags.push((flag, word.clone())),
                _ if VALUE_FLAGS.split(' ').any(|known| known == flag) => {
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

    /// Each header that `--header-env` names, with the variable that holds its value.
    pub(crate) fn header_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.all("--header-env").map(|word| word.text.split_once('=').unwrap_or((&word.text, &word.text)))
    }

    fn endpoint(&self, env: &[Variable]) -> Endpoint {
        let mut endpoint = entry::bare_endpoint(self.target[0].clone());
        let named = self.header_variables().map(|(header, variable)| (header, "", variable));
        for (header, prefix, variable) in
            named.chain(self.all("--token-env").map(|word| ("Authorization", "Bearer ", &*word.text)))
        {
            match env.iter().rfind(|set| set.name == variable) {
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

/// Whether `program` really is mcpwarrant. An untrusted project may bring its own program of that name.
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
            && server.project.as_ref().is_none_or(|project| !crate::resolves_inside(path, project))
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

/// Whether an entry names mcpwarrant by a path that does not exist.
pub(crate) fn is_missing(program: &str) -> bool {
    Path::new(program).is_absolute() && !Path::new(program).exists()
}

/// What the guard itself does on this machine.
pub(crate) struct GuardEffects {
    pub hook: Option<Word>,
    pub log: Option<Word>,
}

/// Gives `server` the connection of the server behind our program, if that starts it.
pub(crate) fn unwrap_connection(server: &mut ServerEntry, home: Option<&Path>) -> Option<GuardEffects> {
    let Connection::Command(command) = &server.connection else { return None };
    let (words, program) = (command.words.clone(), command.words.first()?.clone());
    let line = WrapperCommand::of(&words).filter(|_| is_ours(&program.text, server))?;
    // Secrets from inside the project could fill in any text without a review seeing it.
    let secrets = line.value("--secrets");
    let is_in_project = |folder: &str| {
        server.scope == Scope::Project
            && server.project.as_ref().is_some_and(|project| {
                crate::resolves_inside(&project.join(folder), project)
                    && crate::real_path(project).ok() != home.and_then(|home| crate::real_path(home).ok())
            })
    };
    if secrets.as_deref().is_some_and(|folder| !is_in_secret_store(folder) || is_in_project(folder)) {
        return None;
    }
    let in_variable =
        command.env.iter().rfind(|set| set.name == "MCPWARRANT_AGENT").map(|set| set.value.text.clone());
    if line.is_url {
        let declared = line.value("--sse").map(|_| Transport::Sse);
        server.declared_transport =
            Some(entry::url_transport(&line.target[0].text, declared, UntypedUrl::ByPath));
        server.connection = Connection::Endpoint(line.endpoint(&command.env));
    } else if let Connection::Command(command) = &mut server.connection {
        command.words = line.target.to_vec();
    }
    server.wrapper = Some(Wrapper { words: words.clone(), secrets });
    server.guard = line.is_guard.then(|| GuardArguments {
        name: line.value("--name").unwrap_or_default(),
        policy: line.value("--policy"),
        has_no_policy: line.value("--no-policy").is_some(),
        lockfile: line.value("--lockfile"),
        project: line.value("--project"),
        agent: line.value("--agent").or(in_variable),
        only_records: line.value("--monitor").is_some(),
        requires_sandbox: line.value("--sandbox").is_some(),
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
    Some(GuardEffects { hook: line.all("--alert").last().cloned(), log: line.all("--log").last().cloned() })
}
