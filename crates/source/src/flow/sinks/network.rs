//! Checks outgoing requests for a host that the caller chooses, and notes where the server listens.

use mcpwarrant_analysis::{Argument, Role};
use mcpwarrant_model::Act;
use mcpwarrant_syntax::Expr;

use super::Sink;
use crate::flow::builtins::{Call, host_taint, is_open_ended};
use crate::flow::value::Piece;
use crate::flow::{Args, Flow, Origin, Outside, Risks, Taint, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;

/// A client is given the address of its service under one of these names.
const BASES: &str =
    "baseURL baseUrl base_url prefixUrl BaseURL BaseAddress apiUrl api_url api_base endpoint_url";
const REQUEST_METHODS: &str = "get post put patch delete head fetch Get Post GetAsync GetStringAsync";
/// A name such as `source` may be an address, which is enough for a value that is requested.
const MIN_ADDRESS_PROBABILITY: f32 = 0.2;

pub(crate) struct Listener<'a> {
    pub at: Site<'a>,
    /// Whether it listens on all interfaces under default settings.
    pub is_open: bool,
}

fn is_address(taint: &Taint<'_>) -> bool {
    let name = taint.name().rsplit('.').next().unwrap_or_default().replace('-', "_");
    Argument::named(&name).probability_of(Role::Address) >= MIN_ADDRESS_PROBABILITY
}

impl<'a> Flow<'a> {
    pub(super) fn apply_to_network(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { written, at, .. } = call;
        if call.does == Does::Client {
            let base = self.option(written, BASES).or(call
                .subject
                .options()
                .any(|option| option.text().is_some())
                .then_some(call.subject))?;
            self.check_address(base, |_| true, at);
            return None;
        }
        let position = match call.does {
            Does::Request(position) if position < written.values.len() => position,
            _ => 0,
        };
        let named = self
            .option(written, "url uri URL hostname host")
            .filter(|_| written.get(position).options().all(|option| option.text().is_none()));
        let url = named.unwrap_or(if call.is_method() { call.subject } else { written.get(position) });
        let options = Vec::from_iter(
            call.callee.into_iter().flat_map(Outside::links).filter_map(|link| link.args).chain([written]),
        );
        let base = options.iter().find_map(|args| self.option(*args, BASES));
        let agents = options
            .iter()
            .filter_map(|args| self.option(*args, "agent httpAgent httpsAgent dispatcher transport"));
        let is_guarded = agents
            .chain([call.receiver])
            .flat_map(Value::options)
            .any(|agent| self.refuses_private_addresses(agent));
        if !is_guarded {
            // A client that has a base URL is given only a path.
            self.check_address(
                url,
                |taint| base.is_none() || is_address(taint) && !taint.name().contains("endpoint"),
                at,
            );
        }
        if !written.values.is_empty() || named.is_some() || call.is_method() {
            self.note_host(base.unwrap_or(url));
        }
        self.pass_on(written.all());
        for taint in
            self.option(written, "headers").into_iter().flat_map(|all| self.taints(all)).collect::<Vec<_>>()
        {
            if taint.origin == Origin::Headers {
                self.hit(Sink::Forwarded, Risks::empty(), taint, at, at, None);
            }
        }
        self.run_callbacks(written, at);
        // In these languages the result is a request that is still being built.
        Some(match call.callee.filter(|_| self.library().enforces_types) {
            Some(callee) => self.link(Some(callee), "request", Some(Args::default()), at),
            None => Value::Unknown,
        })
    }

    /// Returns whether a client or its agent checks each address that it connects to.
    fn refuses_private_addresses(&self, agent: Value<'a>) -> bool {
        if agent.outside().is_some_and(|made| self.library().of_outside(made) == Some(Does::GuardsRequests)) {
            return true;
        }
        let made = agent
            .object()
            .map(|id| self.objects[id].at)
            .or(agent.outside().filter(|made| made.args.is_some()).map(|made| made.at));
        let is_hook =
            |expr: &Expr| expr.field("Control DialContext lookup ConnectCallback Transport").is_some();
        let tests_address = |at: Site<'a>| {
            ["IsPrivate", "isPrivate", "isBlocked", "unicast"]
                .iter()
                .any(|word| self.project.unit(at).file.text.contains(word))
        };
        made.is_some_and(|at| at.expr.has(&is_hook) && tests_address(at))
    }

    /// Checks a call that looks like a request, or that makes a client for an address.
    pub(super) fn check_unknown_client(
        &mut self,
        callee: Option<&'a Outside<'a>>,
        name: &str,
        args: Args<'a>,
        at: Site<'a>,
    ) {
        let has_any =
            |text: &str, words: &[&str]| words.iter().any(|word| text.to_lowercase().contains(word));
        let is_imported = callee.is_some_and(|callee| !callee.root().is_empty());
        let written = at.expr.callee().last_name();
        let is_client =
            is_imported && written.starts_with(char::is_uppercase) && has_any(written, &["client", "api"]);
        if let Some(base) =
            self.option(args, BASES).filter(|_| is_imported && !has_any(name, &["result", "response"]))
        {
            self.check_address(base, |_| true, at);
        } else if is_client {
            let named = self.option(args, "url host endpoint node uri");
            args.values
                .iter()
                .copied()
                .chain(named)
                .for_each(|value| self.check_address(value, is_address, at));
        } else if has_word(REQUEST_METHODS, name)
            && has_any(at.expr.callee().owner_name(), &["http", "session", "client"])
        {
            self.check_address(args.get(0), |taint| has_any(taint.name(), &["url", "uri"]), at);
        }
    }

    /// Handles an assignment to a field of a library's object.
    pub(in crate::flow) fn configure_outside(
        &mut self,
        outside: &'a Outside<'a>,
        name: &str,
        value: Value<'a>,
        at: Site<'a>,
    ) {
        self.pass_on([value].into_iter());
        match name {
            _ if has_word(BASES, name) => self.check_address(value, |_| true, at),
            "CommandText" => drop(self.check_query(value, true, at)),
            "host" if outside.name == "settings" => self.start.default_host = Some(value),
            _ => {}
        }
    }

    fn check_address(&mut self, url: Value<'a>, is_meant: impl Fn(&Taint<'a>) -> bool, at: Site<'a>) {
        for text in self.texts(url) {
            let Some(taint) = host_taint(text).filter(|taint| {
                !taint.subject.is_empty() && (text.pieces[0].fixed().is_some() || is_meant(taint))
            }) else {
                continue;
            };
            let safety = self.safety(taint);
            // A name without dots or slashes stays inside the domain that follows it.
            let is_label = safety.lacks("/#?@")
                && text.pieces.iter().skip(2).filter_map(Piece::fixed).any(|rest| rest.starts_with('.'));
            if taint.origin == Origin::Argument
                && !is_label
                && (!safety.risks.contains(Risks::URL) || safety.absent == 1)
            {
                self.act(Act::FetchesAnyUrl);
            }
            if self.is_open_to(taint, Risks::URL)
                && !is_label
                && !(taint.origin == Origin::Header && taint.name().eq_ignore_ascii_case("host"))
            {
                self.hit(Sink::Url, Risks::URL, taint, at, at, None);
            }
        }
    }

    /// Notes the host that `url` has under default settings.
    fn note_host(&mut self, url: Value<'a>) {
        let host = |url: Value<'a>| {
            let start = url
                .text()?
                .pieces
                .first()?
                .fixed()
                .filter(|start| !is_open_ended(start) || url.fixed().is_some())?;
            start
                .split_once("://")?
                .1
                .split(['/', '?', '#', ':'])
                .next()
                .filter(|host| !host.is_empty() && !host.contains(['@', ' ', '{']))
        };
        let hosts = Vec::from_iter(url.defaults().filter(|url| !url.is_null()).map(host));
        if hosts.is_empty() || hosts.contains(&None) {
            self.act(Act::ContactsUnknownHost);
        }
        hosts.into_iter().flatten().for_each(|host| self.contact(host));
    }

    pub(crate) fn note_listener(
        &mut self,
        callee: &'a Outside<'a>,
        args: Args<'a>,
        is_open: bool,
        at: Site<'a>,
    ) {
        let given = Vec::from_iter([args].into_iter().chain(callee.links().filter_map(|link| link.args)));
        let named = given
            .iter()
            .find_map(|args| self.option(*args, "host hostname Addr"))
            .or(self.start.default_host);
        let is_script = self.project.unit(at).language.is_script();
        let positional = args
            .values
            .get(usize::from(is_script))
            .copied()
            .filter(|host| host.closure().is_none() && !host.is_null());
        let is_everywhere = |host: Value<'a>| match host.text().map(|text| text.shown()) {
            Some(host) => {
                ["0.0.0.0", "[::]", "://*", "://+"].iter().any(|all| host.contains(all))
                    || host.starts_with(':')
            }
            None => host.is_null() && is_open,
        };
        let is_socket_file = args.get(0).fixed().is_some_and(|path| is_script && path.contains('/'));
        let is_open = named
            .or(positional)
            .map_or(is_open && !is_socket_file, |host| host.defaults().any(is_everywhere));
        let is_local = args.keyword("transport").unwrap_or(args.get(0)).fixed() == Some("stdio");
        if !is_local {
            self.listeners.push(Listener { at, is_open });
        }
    }
}
