//! Makes an entry start through our program, or take its secrets from a file, by changing as few bytes as will do.

use mcpwarrant_model::{Connection, Member, ServerEntry, Transport};

use super::fields::{Fields, HEADERS, TYPES, VARIABLES, quoted};
use super::obstacles::PROXY_VARIABLES;
use super::{CANNOT_EDIT, Editor, Splices};
use crate::known;

impl Editor<'_> {
    /// `words` are our program, `guard` or `run`, and flags. If our program starts the server already,
    /// they take the place of the first two words, and its flags stay.
    pub fn wrap(&self, server: &ServerEntry, words: &[String]) -> Result<Splices, &'static str> {
        if words.first().is_none_or(|program| crate::launch::program_name(program) != "mcpwarrant") {
            return Err(
                "this program has another name, and an entry can only start it as `mcpwarrant`: rename it",
            );
        }
        let fields = self.fields_of(server)?;
        let mut words: Vec<_> = words.iter().map(|word| quoted(word)).collect();
        if let Some(wrapper) = &server.wrapper {
            let [program, verb] = [0, 1].map(|index| wrapper.words[index].place.span);
            let items = fields.arguments().ok_or(CANNOT_EDIT)?.items();
            let item = items.iter().find(|item| item.span == verb).ok_or(CANNOT_EDIT)?;
            return Ok(vec![
                (program.range(), words.remove(0)),
                (verb.range(), words.join(&fields.between_items(item))),
            ]);
        }
        if let Connection::Endpoint(_) = server.connection {
            return wrap_url(&fields, server, words);
        }
        words.push(quoted("--"));
        let (value, own) = (&fields.launch.value, server.connection.words());
        if value.is_array() {
            return Ok(vec![fields.before_first(value, &words)]);
        }
        let (program, written) = (words.remove(0), fields.written(value));
        let is_one_word = value.as_str() == Some(&own[0].text) && written.starts_with(['"', '\'']);
        let own = own.iter().take_while(|word| word.place.span == value.span);
        words.extend(own.map(|word| if is_one_word { written.to_owned() } else { quoted(&word.text) }));
        let end = value.span.end();
        let arguments = match fields.object.member("args") {
            Some(arguments) if arguments.value.is_array() => fields.before_first(&arguments.value, &words),
            Some(_) => return Err("its `args` are not a list"),
            None => (
                end..end,
                format!("{}{}[{}]", fields.between_members(), fields.key("args"), words.join(", ")),
            ),
        };
        Ok(vec![(value.span.range(), program), arguments])
    }

    /// Takes the variables `names` out of the entry, and names `file` as its `envFile`.
    pub fn use_env_file(
        &self,
        server: &ServerEntry,
        names: &[&str],
        file: &str,
    ) -> Result<Splices, &'static str> {
        let fields = self.fields_of(server)?;
        let env = fields.object.member("env").ok_or(CANNOT_EDIT)?;
        let (start, added) = (env.key_span.start(), fields.key("envFile") + &quoted(file));
        let is_moved = |member: &Member| names.contains(&&*member.key);
        if env.value.members().iter().all(is_moved) {
            return Ok(vec![(start..env.value.span.end(), added)]);
        }
        Ok([fields.remove(&env.value, is_moved), vec![(start..start, added + &fields.between_members())]]
            .concat())
    }

    /// Whether the entry could take an `envFile` of ours, with nothing of its own lost.
    pub fn has_room_for_env_file(&self, server: &ServerEntry) -> bool {
        self.fields_of(server).is_ok_and(|fields| {
            let has_comment = |env: &mcpwarrant_model::Node| {
                let mut gaps = env.members().iter().scan(env.span.start(), |at, member| {
                    Some(std::mem::replace(at, member.value.span.end())..member.key_span.start())
                });
                let tail = env.members().last().map(|last| last.value.span.end()..env.span.end());
                gaps.by_ref().chain(tail).any(|gap| fields.text.get(gap).is_none_or(|gap| gap.contains('/')))
            };
            fields.object.member("envFile").is_none()
                && fields.object.get("env").is_some_and(|env| !has_comment(env))
        })
    }
}

/// The map of headers becomes the map of variables, so that no value moves.
fn wrap_url(
    fields: &Fields<'_>,
    server: &ServerEntry,
    mut words: Vec<String>,
) -> Result<Splices, &'static str> {
    let (headers, kind) =
        (fields.first_of(&HEADERS), fields.first_of(&TYPES).filter(|kind| kind.value.as_str().is_some()));
    let has_remote_type = kind.is_some_and(|kind| kind.value.as_str() == Some("remote"));
    let [command, variables, local] = match &*fields.launch.key {
        _ if has_remote_type => ["command", "environment", "local"],
        "uri" => ["cmd", "envs", "stdio"],
        _ => ["command", "env", "stdio"],
    };
    let mut splices = Splices::from_iter(kind.map(|kind| (kind.value.span.range(), quoted(local))));
    if let Some(headers) = headers {
        splices.push((headers.key_span.range(), fields.name(variables)));
        // Some clients write an empty map of variables into each entry.
        splices.extend(fields.remove(fields.object, |member| VARIABLES.contains(&&*member.key)));
    }
    words.extend(
        server.connection.settings().iter().map(|header| quoted(&format!("--header-env={}", header.name))),
    );
    words.extend((server.declared_transport == Some(Transport::Sse)).then(|| quoted("--sse")));

    // A client with `env_vars` passes on only the variables named there, so the proxy's variables must be added.
    let proxies = Vec::from_iter(PROXY_VARIABLES.iter().map(|name| quoted(name))).join(", ");
    let mut after_url = String::new();
    if let Some(bearer) = fields.object.member("bearer_token_env_var") {
        let (variable, end) = (bearer.value.as_str().ok_or(CANNOT_EDIT)?, bearer.value.span.end());
        splices.extend([
            (bearer.key_span.start()..bearer.value.span.start(), fields.key("env_vars") + "["),
            (end..end, format!(", {proxies}]")),
        ]);
        words.push(quoted(&format!("--token-env={variable}")));
    } else if known::profile(server.client).has_env_vars_key {
        after_url = format!("{}{}[{proxies}]", fields.between_members(), fields.key("env_vars"));
    }

    let opening = match has_remote_type {
        true => fields.key(command),
        false => {
            [fields.key(command), words.remove(0), fields.between_members(), fields.key("args")].concat()
        }
    };
    let url = &fields.launch.value;
    let quote = if fields.written(url).starts_with(['"', '\'']) { "" } else { "\"" };
    splices.push((
        fields.launch.key_span.start()..url.span.start(),
        format!("{opening}[{}, {quote}", words.join(", ")),
    ));
    splices.push((url.span.end()..url.span.end(), format!("{quote}]{after_url}")));
    Ok(splices)
}
