//! Decides whether a client may call a tool, get a prompt or read a resource.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Class, Member, Node, Part, Trait, Value};

use super::{Checks, Guard, Request};
use crate::agent::RISKY_READS;
use crate::catalog::Entry;
use crate::refusal::Refusal;
use crate::{Verdict, arguments, locked, outgoing};

/// The guard checks these methods. Each comes with the list that must contain the name in the request.
pub(super) const CHECKED_METHODS: [(&str, Option<Part>); 4] = [
    ("tools/call", Some(Part::Tool)),
    ("prompts/get", Some(Part::Prompt)),
    ("resources/read", None),
    ("resources/subscribe", None),
];

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// Counts the calls of the last minute, grouped by second.
#[derive(Default)]
pub(super) struct CallRate(VecDeque<(Instant, usize)>);

impl CallRate {
    fn count(&mut self) {
        match self.0.back_mut().filter(|(start, _)| start.elapsed() < SECOND) {
            Some((_, count)) => *count += 1,
            None => self.0.push_back((Instant::now(), 1)),
        }
    }

    /// Returns how long to wait until fewer than `limit` calls count, or `None` if that is already so.
    fn wait(&mut self, most: usize) -> Option<Duration> {
        let left = |start: &Instant| (MINUTE + SECOND).checked_sub(start.elapsed());
        while self.0.pop_front_if(|(start, _)| left(start).is_none()).is_some() {}
        left(&self.0.front().filter(|_| self.0.iter().map(|(_, count)| count).sum::<usize>() >= most)?.0)
    }
}

impl Request {
    pub(super) fn part(&self) -> Option<Part> {
        CHECKED_METHODS.iter().find(|(method, _)| *method == self.method())?.1
    }

    /// Returns a digest that is the same for each round of one call.
    pub(super) fn digest(&self) -> String {
        let subject = self.subject();
        let parts = [subject.method, subject.name, subject.arguments].map(Option::unwrap_or_default);
        crate::digest(parts.join("\0").as_bytes())
    }
}

impl Guard {
    pub(super) fn decide(&mut self, mut request: Request) {
        let entry = match request.part() {
            None => Some(self.resource(&request)),
            Some(part) => {
                let (entry, is_current) = self.look_up(part, request.name());
                if !request.has_waited && (!is_current || entry.is_none()) {
                    self.held.push(request);
                    return self.list(part);
                }
                entry
            }
        };
        let Some(entry) = entry else {
            let noun = request.part().map_or("", Part::noun);
            let cause =
                format!("it lists no {noun} named `{}`", shorten(request.name().unwrap_or_default(), 80));
            return self.refuse_or_log(
                request,
                &Refusal::new("unknown", cause, format!("Use a {noun} from its list")),
            );
        };
        let earlier = self.earlier_round(&request);
        let (is_next_round, is_approved) = (earlier.is_some(), !request.approved.is_empty());
        request.approved.extend(earlier.into_iter().flatten());
        let objections = self.objections(&request, &entry, is_next_round);
        let with =
            |wanted| objections.iter().filter(move |(treatment, _)| *treatment == wanted).map(|(_, why)| why);
        let denial = with(Treatment::Deny).next();
        let concerns: Vec<_> =
            with(Treatment::Ask).filter(|concern| !request.approved.contains(&concern.check)).collect();
        match (denial, concerns.first()) {
            (Some(refusal), _) if !self.settings.is_monitoring => return self.refuse(&request, refusal),
            (None, Some(_)) if !self.settings.is_monitoring => return self.ask(request, &concerns),
            (Some(refusal), _) => self.log(Verdict::Refused, request.subject(), Some(refusal)),
            (None, Some(concern)) => self.log(Verdict::Asked, request.subject(), Some(concern)),
            (None, None) if is_approved => self.log(Verdict::Approved, request.subject(), None),
            (None, None) => self.log(Verdict::Allowed, request.subject(), None),
        }
        // This is recorded before the call, because progress notifications and errors can carry text too.
        let source = || format!("{}/{}", self.settings.name, shorten(&entry.name, 80));
        let noted = RISKY_READS
            .iter()
            .filter(|kind| entry.traits.contains(kind))
            .try_for_each(|kind| self.settings.machine.environment.record_read(*kind, &source()));
        if let Err(why) = noted {
            let cause = format!("the guard cannot record what the agent reads: {why}");
            return self
                .refuse_or_log(request, &Refusal::new("unavailable", cause, "Make that folder writable"));
        }
        if self.settings.rules.calls_per_minute.is_some()
            && request.part() == Some(Part::Tool)
            && !is_next_round
        {
            locked(&self.shared).calls.count();
        }
        if let Some(arguments) = request.arguments().filter(|_| self.writes_local_file(&request, &entry)) {
            let shared = &mut *locked(&self.shared);
            let digests = outgoing::secret_digests(arguments, &shared.credentials).into_iter();
            digests.for_each(|digest| super::asking::remember(&mut shared.written, digest));
        }
        self.forward(request, Some(&entry));
    }

    /// Makes an entry for a resource. It is assumed to hold the kinds of content that the server's tools return, or
    /// both kinds if no tool is known. The page of an MCP App holds neither, because the model does not read it.
    fn resource(&self, request: &Request) -> Entry {
        let uri = request.arguments().and_then(Node::as_str).unwrap_or_default();
        let is_on_the_web = url::Url::parse(uri).is_ok_and(|url| url.scheme().starts_with("http"));
        let shared = &mut *locked(&self.shared);
        let tools = &shared.catalog.list(Part::Tool).entries;
        let is_offered =
            |kind: &Trait| tools.values().any(|tool| tool.traits.contains(kind)) || tools.is_empty();
        let traits = if is_on_the_web {
            vec![Trait::UntrustedInput, Trait::WayOut]
        } else if uri.starts_with(crate::results::PAGE_SCHEME) {
            Vec::new()
        } else {
            RISKY_READS.into_iter().filter(is_offered).collect()
        };
        Entry {
            name: "resources".to_owned(),
            refusal: None,
            class: Class::ScopedRead,
            traits,
            is_app_only: false,
            asks: None,
            parameters: None,
            schema: None,
            output_schema: None,
        }
    }

    fn objections(&self, request: &Request, entry: &Entry, is_next_round: bool) -> Vec<(Treatment, Refusal)> {
        let header_mismatch = || self.check_headers(request, Some(entry.schema.as_ref()?)).err();
        if let Some(refusal) = entry.refusal.clone().or_else(header_mismatch) {
            return vec![(Treatment::Deny, refusal)];
        }
        let (settings, is_way_out) = (&self.settings, entry.traits.contains(&Trait::WayOut));
        let uri = request.arguments().filter(|_| request.part().is_none());
        let uri_as_arguments = uri.map(|uri| {
            let member = Member { key: "resource".into(), key_span: uri.span, value: uri.clone() };
            Node::new(0..0, Value::Object([member].into()))
        });
        let arguments = uri_as_arguments.as_ref().or(request.arguments());
        // The allow lists apply to the URI of a resource only if it is a web or `file:` URL.
        let is_file = |uri: &str| url::Url::parse(uri).is_ok_and(|url| url.scheme() == "file");
        let lists_apply = uri.is_none_or(|uri| is_way_out || uri.as_str().is_some_and(is_file));
        let asked = |key| {
            let cause =
                format!("the policy requires approval for each call of this {} tool", entry.class.name());
            Refusal::new("ask", cause, format!("Change {}", settings.key(key)))
        };
        // A client that shows MCP Apps hides an app's own tool from the model, so injected text cannot steer the call.
        let is_from_app = entry.is_app_only && self.shows_apps;
        let credentials = locked(&self.shared).credentials.clone();
        let check_allow_lists = |all| arguments::check_allow_lists(all, entry, settings);
        let secret =
            |all| outgoing::secret(all, &credentials, self.writes_local_file(request, entry), settings);
        let counts_toward_rate = request.part() == Some(Part::Tool) && !is_next_round;
        let all = [
            (Treatment::Deny, arguments.and_then(outgoing::mask)),
            (Treatment::Deny, arguments.filter(|_| lists_apply).and_then(check_allow_lists)),
            (Treatment::Deny, counts_toward_rate.then(|| self.check_rate()).flatten()),
            (settings.rules.secrets.unwrap_or(Treatment::Deny), arguments.and_then(secret)),
            (
                settings.rules.trifecta.unwrap_or(Treatment::Ask),
                (is_way_out && !is_from_app).then(|| self.trifecta()).flatten(),
            ),
            (Treatment::Ask, entry.asks.map(asked)),
            (
                Treatment::Ask,
                request
                    .subject()
                    .arguments
                    .filter(|_| entry.class >= Class::Write)
                    .and_then(outgoing::warning),
            ),
        ];
        all.into_iter().filter_map(|(treatment, refusal)| Some((treatment, refusal?))).collect()
    }

    /// Whether the call only writes local files. A secret that the agent made up, as for a test, is harmless there.
    fn writes_local_file(&self, request: &Request, entry: &Entry) -> bool {
        entry.class >= Class::Write
            && !entry.traits.contains(&Trait::WayOut)
            && request
                .arguments()
                .is_some_and(|arguments| outgoing::names_local_file(&entry.name, arguments, &self.settings))
    }

    fn check_rate(&self) -> Option<Refusal> {
        let most = self.settings.rules.calls_per_minute?.get();
        let wait = locked(&self.shared).calls.wait(most)?;
        let next =
            format!("Wait {} s, or raise {}", wait.as_secs() + 1, self.settings.key("calls-per-minute"));
        Some(Refusal::new(
            "rate",
            format!("it has reached its limit of {} a minute", counted(most, "call")),
            next,
        ))
    }

    fn trifecta(&self) -> Option<Refusal> {
        let [untrusted, private] = RISKY_READS.map(|kind| self.settings.machine.environment.source_of(kind));
        let cause = format!(
            "this call can send data out, and the agent has read untrusted text (`{}`) and private data (`{}`)",
            untrusted?, private?
        );
        let next = "If the user wants it, they can start a new conversation and run `mcpwarrant guard clear`";
        Some(Refusal::new("trifecta", cause, next))
    }

    /// If `request` continues a forwarded call with more input, returns the checks that the user overruled for it.
    fn earlier_round(&self, request: &Request) -> Option<Checks> {
        request.message.param("inputResponses").or(request.message.param("requestState"))?;
        let (digest, rounds) = (request.digest(), &mut locked(&self.shared).rounds);
        Some(rounds.remove(rounds.iter().position(|(known, _)| *known == digest)?)?.1)
    }
}
