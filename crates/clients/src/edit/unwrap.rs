//! Takes a guard out of an entry, going by the entry alone. The result means what the entry did before it was
//! wrapped, and may be spelled otherwise.

use mcpwarrant_model::{Member, Node, ServerEntry, Transport};

use super::fields::{Fields, HEADERS, TYPES, VARIABLES, quoted};
use super::obstacles::PROXY_VARIABLES;
use super::{CANNOT_EDIT, Editor, Splices};
use crate::wrapping::{RUN_FLAGS, WrapperCommand};
use crate::{entry, known};
use mcpwarrant_document::Syntax;

#[derive(Default)]
pub struct Unwrapped {
    pub splices: Splices,
    /// The variables that were only for the guard's process, and have no place beside a URL.
    pub dropped: Vec<String>,
}

impl Editor<'_> {
    /// Whether the entry has only the fields that wrapping its URL gave it. This is always true for a command.
    pub fn is_as_wrapped(&self, server: &ServerEntry) -> bool {
        let has_cwd = self.fields_of(server).is_ok_and(|fields| fields.object.member("cwd").is_some());
        let is_command = matches!(server.connection, mcpwarrant_model::Connection::Command(_));
        is_command || (!has_cwd && self.unwrap(server).is_ok_and(|unwrapped| unwrapped.dropped.is_empty()))
    }

    pub fn unwrap(&self, server: &ServerEntry) -> Result<Unwrapped, &'static str> {
        let (fields, words) = (self.fields_of(server)?, &server.wrapper.as_ref().ok_or(CANNOT_EDIT)?.words);
        let (line, list) =
            (WrapperCommand::of(words).ok_or(CANNOT_EDIT)?, fields.arguments().ok_or(CANNOT_EDIT)?);
        let position = |span| list.items().iter().position(|item| item.span == span).ok_or(CANNOT_EDIT);
        let at = position(line.target[0].place.span)?;
        let (value, first, target) = (&fields.launch.value, list.items()[0].span.start(), &list.items()[at]);
        let splices = if server.secret_folder().is_some() {
            // It still needs its secrets filled in.
            let verb = &list.items()[position(words[1].place.span)?];
            let flags =
                line.flags.iter().filter(|(flag, _)| RUN_FLAGS.contains(flag)).map(|(flag, value)| {
                    if value.text == *flag { value.text.clone() } else { format!("{flag}={}", value.text) }
                });
            let words =
                ["run".to_owned()].into_iter().chain(flags).chain((!line.is_url).then(|| "--".to_owned()));
            let between = fields.between_items(verb);
            vec![(
                verb.span.start()..target.span.start(),
                words.map(|word| quoted(&word) + &between).collect(),
            )]
        } else if line.is_url {
            return unwrap_url(&fields, server, &line, target);
        } else if value.is_array() {
            vec![(first..target.span.start(), String::new())]
        } else {
            let arguments = match list.items().get(at + 1) {
                Some(next) => vec![(first..next.span.start(), String::new())],
                None => fields.remove(fields.object, |member| member.key == "args"),
            };
            [vec![(value.span.range(), fields.written(target).to_owned())], arguments].concat()
        };
        Ok(Unwrapped { splices, dropped: Vec::new() })
    }
}

fn unwrap_url(
    fields: &Fields<'_>,
    server: &ServerEntry,
    line: &WrapperCommand<'_>,
    url: &Node,
) -> Result<Unwrapped, &'static str> {
    let is_sse = server.declared_transport == Some(Transport::Sse);
    let profile = known::profile(server.client);
    let key = entry::url_keys(profile).find(|key| !is_sse || *key != "httpUrl").unwrap_or("url");
    let launch = fields.launch.key_span.start()..fields.launch.value.span.end();
    let mut splices = vec![(launch, fields.key(key) + fields.written(url))];
    splices.extend(fields.first_of(&TYPES).map(|kind| {
        let name = match kind.value.as_str() {
            Some("local") if profile.has_remote_type => "remote",
            _ if is_sse => "sse",
            _ => profile.http_type,
        };
        (kind.value.span.range(), quoted(name))
    }));

    let pairs: Vec<_> = line.header_variables().collect();
    let header_for =
        |variable: &Member| pairs.iter().find(|(_, name)| variable.key == *name).map(|(header, _)| *header);
    let env = fields.first_of(&VARIABLES);
    let variables = env.map_or(&[][..], |env| env.value.members());
    let (headers, others): (Vec<_>, Vec<_>) =
        variables.iter().partition(|variable| header_for(variable).is_some());
    if others.iter().any(|other| server.entry_leaks.iter().any(|leak| leak.place.span == other.value.span)) {
        return Err(
            "one of its variables holds a secret, which has no place beside a URL; take that out first",
        );
    }
    if let Some(env) = env.filter(|_| !headers.is_empty()) {
        splices
            .push((env.key_span.range(), fields.name(HEADERS[usize::from(fields.syntax == Syntax::Toml)])));
        splices.extend(fields.remove(&env.value, |variable| header_for(variable).is_none()));
        let renamed = headers.iter().filter_map(|variable| {
            Some((variable, header_for(variable).filter(|header| variable.key != *header)?))
        });
        splices.extend(renamed.map(|(variable, header)| (variable.key_span.range(), fields.name(header))));
    }

    let (forwarded, bearer) = (fields.object.member("env_vars"), line.value("--token-env"));
    splices.extend(forwarded.zip(bearer.as_ref()).map(|(member, variable)| {
        (
            member.key_span.start()..member.value.span.end(),
            fields.key("bearer_token_env_var") + &quoted(variable),
        )
    }));
    splices.extend(fields.remove(fields.object, |member| match &*member.key {
        "args" | "cwd" => true,
        "env_vars" => bearer.is_none(),
        key => VARIABLES.contains(&key) && headers.is_empty(),
    }));
    let is_users = |name: &&str| !PROXY_VARIABLES.contains(name) && Some(*name) != bearer.as_deref();
    let dropped =
        others.iter().map(|other| &*other.key).chain(fields.object.strings_at("env_vars").filter(is_users));
    Ok(Unwrapped { splices, dropped: dropped.map(str::to_owned).collect() })
}
