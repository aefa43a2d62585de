//! Moves an entry's secrets to a store of its own, so that its server gets them and no other does.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use mcpwarrant_clients::{Edit, Editor, Host, has_own_credential, secret_store, would_expand};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Confidence, Connection, Leak, Scope, SecretLocation, Server, Span, Word};
use mcpwarrant_redact::reference::{self, Style};
use mcpwarrant_redact::secret::is_secret_name;

use super::Plan;
use super::store::{Folder, plain_name};
use crate::rewrite::program;

/// Each secret is compared with each text of its entry, which takes quadratic time, so their number is limited.
const MAX_SECRETS: usize = 100;

/// The plan for moving one entry's secrets.
pub(super) struct Move {
    pub folder: Folder,
    /// The edits that replace each secret with a reference.
    pub edits: Vec<Edit>,
    pub delivery: Delivery,
    /// The variables of `secrets.env` that the entry no longer needs.
    unexported: Vec<String>,
}

/// How the server gets its secrets back.
pub(super) enum Delivery {
    /// The client reads the secret files itself, or the entry already starts through mcpwarrant.
    InPlace,
    /// The client reads these variables from this file.
    EnvFile { file: String, names: Vec<String> },
    /// The entry is changed to start through `mcpwarrant run`, with these words.
    ThroughRun(Vec<String>),
}

/// A secret and its place in the config.
struct FoundSecret {
    /// The edit that will replace the secret. Its new text is chosen later.
    edit: Edit,
    name: String,
    value: String,
    /// The variable of `secrets.env` that the config refers to, if it does not hold the value itself.
    export: Option<String>,
}

pub(super) fn plan(plan: &mut Plan<'_>, server: &Server, editor: &Editor<'_>) -> Option<Move> {
    let connection = &server.connection;
    let texts: Vec<_> =
        connection.words().iter().chain(connection.settings().iter().map(|set| &set.value)).collect();
    let holders: HashSet<_> = texts.iter().map(|word| word.place.span).collect();
    let variables: HashMap<_, _> =
        connection.settings().iter().map(|set| (set.value.place.span, &*set.name)).collect();
    let leaks = || server.leaks().filter(|leak| leak.holder == SecretLocation::Config);
    let accepted: HashSet<_> =
        leaks().filter(|leak| plan.accepted.contains(&leak.place)).map(|leak| &leak.value).collect();
    let written = leaks().filter(|leak| !accepted.contains(&leak.value)).map(|leak| {
        let found = of_leak(leak, variables.get(&leak.place.span).copied());
        let obstacles = [
            (leak.secret.confidence == Confidence::Low, "it may not be a secret"),
            (
                !holders.contains(&leak.place.span) || !editor.fits(&found.edit),
                "its client reads that field itself",
            ),
            (would_expand(server.client, &found.value), "its client takes part of it for a variable"),
        ];
        obstacles.into_iter().find(|(is_so, _)| *is_so).map_or(Ok(found), |(_, why)| Err(why.to_owned()))
    });
    let exported = texts
        .iter()
        .flat_map(|word| of_exports(word, server, plan))
        .filter(|found| found.as_ref().map_or(true, |found| editor.fits(&found.edit)));

    let (mut movable, mut reasons) = (Vec::new(), Vec::new());
    let mut outcomes = written.chain(exported);
    for outcome in outcomes.by_ref().take(MAX_SECRETS) {
        outcome.map(|found| movable.push(found)).unwrap_or_else(|why| reasons.push(why));
    }
    reasons.extend(outcomes.next().map(|_| format!("only {MAX_SECRETS} are moved in one run")));
    let moved = (!movable.is_empty()).then(|| deliver(movable, server, editor, plan));
    let moved = moved.and_then(|moved| moved.map_err(|why| reasons.insert(0, why)).ok());
    plan.notes
        .extend(reasons.first().map(|why| format!("a secret of `{}` is left in place: {why}", server.name)));
    moved
}

/// `holder` is the variable or header that holds the secret. Line breaks around a private key stay in the config.
fn of_leak(leak: &Leak, holder: Option<&str>) -> FoundSecret {
    let (value, lead) = (leak.value.trim(), leak.value.len() - leak.value.trim_start().len());
    let start = leak.place.part.map_or(0, Span::start) + lead;
    let place = mcpwarrant_model::Place { part: Some((start..start + value.len()).into()), ..leak.place };
    let usual = if leak.secret.kind.contains("password") { "password" } else { "token" };
    let is_telling = |name: &&str| is_secret_name(name) && !name.eq_ignore_ascii_case("authorization");
    let name = leak.secret.name.as_deref().into_iter().chain(holder).find(is_telling).unwrap_or(usual);
    FoundSecret {
        edit: Edit { place, old: value.to_owned(), new: String::new() },
        name: plain_name(name),
        value: value.to_owned(),
        export: None,
    }
}

/// Finds the references in `word` to variables of `secrets.env`.
fn of_exports(word: &Word, server: &Server, plan: &Plan<'_>) -> Vec<Result<FoundSecret, String>> {
    let styles = server.client.and_then(|client| client.references).unwrap_or_default();
    let references = reference::find(&word.text).into_iter();
    let from_environment = references.filter(|found| {
        found.is_plain_variable() && styles.contains(&found.style) && found.style != Style::Secrets
    });
    let each = |found: reference::Reference<'_>| {
        let (name, value) = plan.exported.get_key_value(found.name)?;
        // The fix must not give a server a secret that it does not get already.
        if plan.facts.host.variable(name) != Some(value) {
            return Some(Err(format!(
                "load `secrets.env` in this shell and run again, to give the server its own copy of `{name}`"
            )));
        }
        let edit = Edit {
            place: word.place.part(found.range.clone()),
            old: word.text[found.range].to_owned(),
            new: String::new(),
        };
        Some(Ok(FoundSecret {
            edit,
            name: plain_name(name),
            value: value.clone(),
            export: Some(name.clone()),
        }))
    };
    from_environment.filter_map(each).collect()
}

/// Chooses the client's own way to give one server a secret, where there is one.
fn deliver(
    found: Vec<FoundSecret>,
    server: &Server,
    editor: &Editor<'_>,
    plan: &Plan<'_>,
) -> Result<Move, String> {
    let (host, profile) = (plan.facts.host, mcpwarrant_clients::profile(server.client));
    let config = plan.facts.setup.source(server.source()).origin.path().unwrap_or(Path::new(""));
    let is_shipped =
        ["manifest.json", "plugin.json", "gemini-extension.json"].iter().any(|name| config.ends_with(name));
    if server.client.is_some_and(|client| !client.is_agent) || (is_shipped && server.scope == Scope::Project)
    {
        return Err("the file describes the server for others, so have it ask them for the value".to_owned());
    }
    let mut folder =
        Folder::of(server, &plan.facts.setup, host).ok_or("there is no folder of your own to keep it in")?;
    let unexported = found.iter().filter_map(|found| found.export.clone()).collect();

    if let Some((names, text)) =
        env_file(&found, server).filter(|_| profile.has_env_file_key && editor.has_room_for_env_file(server))
    {
        folder.is_read_by_client = true;
        let name = folder.add("ENV", &text);
        let file = from_home(&folder.path.join(name), "${userHome}", host);
        return Ok(Move {
            folder,
            edits: Vec::new(),
            delivery: Delivery::EnvFile { file, names },
            unexported,
        });
    }
    // A client may refuse its whole config if the file is missing, as it would be for others who share a project's config.
    let opening = profile.file_reference.filter(|_| server.scope == Scope::User);
    let opening = opening.filter(|_| found.iter().all(|found| found.value.trim() == found.value));
    folder.is_read_by_client = opening.is_some();
    let delivery = if opening.is_some() || server.secret_folder().is_some() {
        Delivery::InPlace
    } else {
        let start = match &server.wrapper {
            Some(wrapper) => wrapper.words[..2].iter().map(|word| word.text.clone()).collect(),
            None => vec![plan.program.clone(), "run".to_owned()],
        };
        let words = [start, vec![format!("--secrets={}", folder.path.display())]].concat();
        obstacle_to_run(server)
            .or_else(|| editor.obstacle(server, &words, false, host))
            .map_or(Ok(Delivery::ThroughRun(words)), Err)?
    };
    let edits = found.into_iter().map(|found| {
        let name = folder.add(&found.name, &found.value);
        let new = match opening {
            Some(opening) => format!("{opening}{}}}", from_home(&folder.path.join(name), "~", host)),
            None => Style::Stored.spell(&name).unwrap_or_default(),
        };
        Edit { new, ..found.edit }
    });
    Ok(Move { edits: edits.collect(), folder, delivery, unexported })
}

/// Returns why the server would stop working if mcpwarrant filled in its secrets.
fn obstacle_to_run(server: &Server) -> Option<String> {
    let connection = &server.connection;
    let mut texts = connection.words().iter().chain(connection.settings().iter().map(|set| &set.value));
    let is_url = matches!(connection, Connection::Endpoint(_)) && server.wrapper.is_none();
    if texts.any(|word| reference::stored(&word.text).next().is_some()) {
        Some("part of its entry would be taken for the name of a secret".to_owned())
    } else if is_url && !has_own_credential(server) && server.listing.catalog.is_none() {
        Some("it may also need its client's login; pass --connect to find out".to_owned())
    } else {
        None
    }
}

/// Returns the variables that hold the secrets, and the text of a VS Code `envFile` that sets them. It is `None`
/// if a secret is not in a variable, or if the file would not give a value back exactly.
fn env_file(found: &[FoundSecret], server: &Server) -> Option<(Vec<String>, String)> {
    let Connection::Command(command) = &server.connection else { return None };
    let variables = found.iter().map(|found| {
        let holder = command.env.iter().find(|set| set.value.place.span == found.edit.place.span)?;
        let value = if found.export.is_some() && holder.value.text == found.edit.old {
            &found.value
        } else {
            &holder.value.text
        };
        let is_plain_name = holder.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_exact = !value.contains(['\'', '\n', '\r'])
            && !would_expand(server.client, value)
            && !value.contains("${");
        (is_plain_name && is_exact && server.wrapper.is_none())
            .then(|| (holder.name.clone(), format!("{}='{value}'", holder.name)))
    });
    let (names, lines): (Vec<_>, Vec<_>) = variables.collect::<Option<BTreeSet<_>>>()?.into_iter().unzip();
    Some((names, lines.join("\n")))
}

/// Writes `path` with forward slashes, and with `home` in place of the home folder.
fn from_home(path: &Path, home: &str, host: &Host) -> String {
    let below = host.home.as_ref().and_then(|folder| path.strip_prefix(folder).ok());
    below
        .map_or(path.display().to_string(), |below| format!("{home}/{}", below.display()))
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// Returns what the user needs to know about `moves`.
pub(super) fn notes(moves: &[&Move], has_keychain: bool, plan: &Plan<'_>) -> Vec<String> {
    let host = plan.facts.host;
    let Some(root) = secret_store::root(host).filter(|_| !moves.is_empty()) else { return Vec::new() };
    let unexported =
        Vec::from_iter(moves.iter().flat_map(|moved| &moved.unexported).collect::<BTreeSet<_>>());
    let goes_through_us = moves.iter().any(|moved| matches!(moved.delivery, Delivery::ThroughRun(_)));
    let folder = format!("{}, which only you can read", from_home(&root, "~", host));
    let place = match moves.iter().filter(|moved| has_keychain && !moved.folder.is_read_by_client).count() {
        0 => folder,
        count if count == moves.len() => "your system's keychain".to_owned(),
        _ => format!("your system's keychain, and those that a client reads itself go to {folder}"),
    };
    let mut notes = vec![format!(
        "the secrets go to {place}. Each server gets its own from there, so there is nothing to export. \
         Replace any that was ever committed or shared"
    )];
    if goes_through_us {
        notes.push(
            "an entry that starts through mcpwarrant has this machine's paths, so it is for you alone".into(),
        );
        notes.extend(program::warning(&plan.program));
    }
    if !unexported.is_empty() {
        let names = listed(&unexported, 12);
        notes.push(format!(
            "delete {names} from `secrets.env` once no other project needs it, and restart your shell"
        ));
    }
    notes
}
