//! Puts a guard in front of an entry, and takes it away, by changing as few bytes as will do.

use std::ops::Range;

use mcpwarrant_model::{Connection, Member, Node, Server, Source, Span, Transport};

use crate::document::Syntax;
use crate::entry::{self, Reader};
use crate::wrapping::Line;

const UNSURE: &str = "it is written in a way that cannot be edited safely";
const TYPES: [&str; 3] = ["type", "transportType", "transport"];
const HEADERS: [&str; 2] = ["headers", "http_headers"];
const VARIABLES: [&str; 3] = ["env", "envs", "environment"];
/// The guard has no counterpart of these.
const CLIENTS_OWN: [&str; 6] =
    ["oauth", "auth", "authProviderType", "headersHelper", "env_http_headers", "requestOptions"];

pub type Splices = Vec<(Range<usize>, String)>;

/// `None` if the ranges overlap.
pub fn spliced(text: &str, mut splices: Splices) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    super::splice(text, splices.into_iter())
}

/// The member that has the command or the URL, and the object that it is in.
struct Fields<'a> {
    text: &'a str,
    syntax: Syntax,
    object: &'a Node,
    launch: &'a Member,
}

fn quoted(word: &str) -> String {
    let mut text = String::new();
    mcpwarrant_model::text::write_json_string(word, &mut text);
    text
}

impl<'a> Fields<'a> {
    fn around(source: &'a Source, span: Span) -> Result<Self, &'static str> {
        fn find(node: &Node, span: Span) -> Option<(&Node, &Member)> {
            let is_it = |member: &&Member| {
                member.value.span == span
                    || member.value.items().first().is_some_and(|first| first.span == span)
            };
            let own = node.members().iter().find(is_it).map(|member| (node, member));
            own.or_else(|| super::children(node).find_map(|(_, child)| find(child, span)))
        }
        let (object, launch) = source.root.as_deref().and_then(|root| find(root, span)).ok_or(UNSURE)?;
        Ok(Self {
            text: &source.text,
            syntax: Syntax::of(source.origin.path(), &source.text),
            object,
            launch,
        })
    }

    fn first_of(&self, keys: &[&str]) -> Option<&'a Member> {
        keys.iter().find_map(|key| self.object.member(key))
    }

    fn written(&self, node: &Node) -> &'a str {
        &self.text[node.span.range()]
    }

    fn name(&self, key: &str) -> String {
        if self.syntax == Syntax::Json { quoted(key) } else { key.to_owned() }
    }

    fn key(&self, key: &str) -> String {
        self.name(key) + if self.syntax == Syntax::Toml { " = " } else { ": " }
    }

    /// A line break and what comes before `at` on its line.
    fn new_line_like(&self, at: usize) -> (&'static str, &'a str) {
        (
            if self.text.contains("\r\n") { "\r\n" } else { "\n" },
            self.text[..at].rsplit('\n').next().unwrap_or_default(),
        )
    }

    fn between_members(&self) -> String {
        let (end, before) = self.new_line_like(self.launch.key_span.start());
        match self.syntax {
            Syntax::Json if before.trim().is_empty() => format!(",{end}{before}"),
            Syntax::Toml if before.trim().is_empty() => format!("{end}{before}"),
            Syntax::Yaml | Syntax::FrontMatter if !self.written(self.object).starts_with('{') => {
                format!("{end}{}", " ".repeat(before.len()))
            }
            _ => ", ".to_owned(),
        }
    }

    /// `words` are written out already.
    fn before_first(&self, list: &Node, words: &[String]) -> (Range<usize>, String) {
        let Some(first) = list.items().first().map(|first| first.span.start()) else {
            return (list.span.range(), format!("[{}]", words.join(", ")));
        };
        let between = match self.new_line_like(first) {
            (end, before) if before.trim() == "-" => format!("{end}{before}"),
            (end, before) if before.trim().is_empty() => format!(",{end}{before}"),
            _ => ", ".to_owned(),
        };
        (first..first, words.iter().map(|word| format!("{word}{between}")).collect())
    }
}

/// `guard` is our program, `guard` and its flags.
pub fn wrap(source: &Source, server: &Server, guard: &[String]) -> Result<Splices, &'static str> {
    let words = server.connection.words();
    let fields =
        Fields::around(source, words.first().ok_or("its entry does not say how it starts")?.place.span)?;
    let mut guard: Vec<_> = guard.iter().map(|word| quoted(word)).collect();
    if let Connection::Endpoint(_) = server.connection {
        return wrap_url(&fields, server, guard);
    }
    guard.push(quoted("--"));
    let value = &fields.launch.value;
    if value.is_array() {
        return Ok(vec![fields.before_first(value, &guard)]);
    }
    let (program, written) = (guard.remove(0), fields.written(value));
    let is_one_word = value.as_str() == Some(&words[0].text) && written.starts_with(['"', '\'']);
    let own = words.iter().take_while(|word| word.place.span == value.span);
    guard.extend(own.map(|word| if is_one_word { written.to_owned() } else { quoted(&word.text) }));
    let end = value.span.end();
    let arguments = match fields.object.member("args") {
        Some(arguments) if arguments.value.is_array() => fields.before_first(&arguments.value, &guard),
        Some(_) => return Err("its `args` are no list"),
        None => {
            (end..end, format!("{}{}[{}]", fields.between_members(), fields.key("args"), guard.join(", ")))
        }
    };
    Ok(vec![(value.span.range(), program), arguments])
}

/// The map of headers becomes the map of variables, so that no value moves.
fn wrap_url(fields: &Fields<'_>, server: &Server, mut guard: Vec<String>) -> Result<Splices, &'static str> {
    let (headers, kind) =
        (fields.first_of(&HEADERS), fields.first_of(&TYPES).filter(|kind| kind.value.as_str().is_some()));
    if server.transport == Some(Transport::Ws) {
        return Err("the guard does not speak WebSocket");
    }
    if fields.first_of(&CLIENTS_OWN).is_some() || (headers.is_some() && fields.first_of(&VARIABLES).is_some())
    {
        return Err("its client logs in for it; use `mcpwarrant login`, and remove those settings first");
    }
    let is_opencode = kind.is_some_and(|kind| kind.value.as_str() == Some("remote"));
    let [command, variables, local] = match &*fields.launch.key {
        _ if is_opencode => ["command", "environment", "local"],
        "uri" => ["cmd", "envs", "stdio"],
        _ => ["command", "env", "stdio"],
    };
    let mut splices = Splices::from_iter(kind.map(|kind| (kind.value.span.range(), quoted(local))));
    splices.extend(headers.map(|headers| (headers.key_span.range(), fields.name(variables))));
    guard.extend(
        server.connection.settings().iter().map(|header| quoted(&format!("--header-env={}", header.name))),
    );
    guard.extend((server.transport == Some(Transport::Sse)).then(|| quoted("--sse")));
    if let Some(bearer) = fields.object.member("bearer_token_env_var") {
        let (variable, end) = (bearer.value.as_str().ok_or(UNSURE)?, bearer.value.span.end());
        splices.extend([
            (bearer.key_span.start()..bearer.value.span.start(), fields.key("env_vars") + "["),
            (end..end, "]".to_owned()),
        ]);
        guard.push(quoted(&format!("--token-env={variable}")));
    }
    let opening = match is_opencode {
        true => fields.key(command),
        false => {
            [fields.key(command), guard.remove(0), fields.between_members(), fields.key("args")].concat()
        }
    };
    let url = &fields.launch.value;
    let quote = if fields.written(url).starts_with(['"', '\'']) { "" } else { "\"" };
    splices.push((
        fields.launch.key_span.start()..url.span.start(),
        format!("{opening}[{}, {quote}", guard.join(", ")),
    ));
    splices.push((url.span.end()..url.span.end(), format!("{quote}]")));
    Ok(splices)
}

/// Goes by the wrapped entry alone, so the result means what the first did, and may be spelled otherwise.
pub fn unwrap(source: &Source, server: &Server) -> Result<Splices, &'static str> {
    let fields = Fields::around(source, server.guard.as_ref().ok_or(UNSURE)?.program.span)?;
    let value = &fields.launch.value;
    let list = if value.is_array() { value } else { fields.object.get("args").ok_or(UNSURE)? };
    let reader = Reader { source: server.place.source };
    let words = Vec::from_iter(reader.word(value).into_iter().chain(reader.words(Some(list))));
    let line = Line::of(&words).ok_or(UNSURE)?;
    let at = list.items().iter().position(|item| item.span == line.target[0].place.span).ok_or(UNSURE)?;
    let (first, target) = (list.items()[0].span.start(), &list.items()[at]);
    if line.is_url {
        return unwrap_url(&fields, server, &line, target);
    }
    if value.is_array() {
        return Ok(vec![(first..target.span.start(), String::new())]);
    }
    let arguments = match list.items().get(at + 1) {
        Some(next) => (first..next.span.start(), String::new()),
        None => (
            fields.object.member("args").ok_or(UNSURE)?.key_span.start()..list.span.end(),
            fields.key("args") + "[]",
        ),
    };
    Ok(vec![(value.span.range(), fields.written(target).to_owned()), arguments])
}

fn unwrap_url(
    fields: &Fields<'_>,
    server: &Server,
    line: &Line<'_>,
    url: &Node,
) -> Result<Splices, &'static str> {
    let mut after =
        fields.object.members().iter().skip_while(|member| member.key_span != fields.launch.key_span);
    let last = if fields.launch.value.is_array() {
        after.next()
    } else {
        after.nth(1).filter(|next| next.key == "args")
    };
    let is_sse = server.transport == Some(Transport::Sse);
    let key = entry::url_keys(server.client).find(|key| !is_sse || *key != "httpUrl").unwrap_or("url");
    let mut splices = vec![(
        fields.launch.key_span.start()..last.ok_or(UNSURE)?.value.span.end(),
        fields.key(key) + fields.written(url),
    )];
    splices.extend(fields.first_of(&TYPES).map(|kind| {
        let name = match kind.value.as_str() {
            Some("local") => "remote",
            _ if is_sse => "sse",
            _ if key == "uri" => "streamable_http",
            _ => "http",
        };
        (kind.value.span.range(), quoted(name))
    }));
    let headers = fields.first_of(&VARIABLES).filter(|_| line.value("--header-env").is_some());
    splices.extend(headers.map(|headers| {
        (headers.key_span.range(), fields.name(HEADERS[usize::from(fields.syntax == Syntax::Toml)]))
    }));
    let bearer = fields.object.member("env_vars").zip(line.value("--token-env"));
    splices.extend(bearer.map(|(member, variable)| {
        (
            member.key_span.start()..member.value.span.end(),
            fields.key("bearer_token_env_var") + &quoted(&variable),
        )
    }));
    Ok(splices)
}
