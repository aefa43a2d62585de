//! Decides whether a tool may be called, a prompt got or a resource read.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Class, Member, Node, Part, Trait, Value};

use super::{Checks, Guard, Request};
use crate::agent::INTAKES;
use crate::catalog::Entry;
use crate::refusal::Refusal;
use crate::{Verdict, arguments, locked, outgoing};

/// The methods that use something, and the list that it must be on.
pub(super) const USES: [(&str, Option<Part>); 4] = [
    ("tools/call", Some(Part::Tool)),
    ("prompts/get", Some(Part::Prompt)),
    ("resources/read", None),
    ("resources/subscribe", None),
];

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// The calls of the last minute, by the second in which they were made.
#[derive(Default)]
pub(super) struct Rate(VecDeque<(Instant, usize)>);

impl Rate {
    fn count(&mut self) {
        match self.0.back_mut().filter(|(start, _)| start.elapsed() < SECOND) {
            Some((_, count)) => *count += 1,
            None => self.0.push_back((Instant::now(), 1)),
        }
    }

    /// How long it takes until there are fewer than `most`.
    fn wait(&mut self, most: usize) -> Option<Duration> {
        let left = |start: &Instant| (MINUTE + SECOND).checked_sub(start.elapsed());
        while self.0.pop_front_if(|(start, _)| left(start).is_none()).is_some() {}
        left(&self.0.front().filter(|_| self.0.iter().map(|(_, count)| count).sum::<usize>() >= most)?.0)
    }
}

impl Request {
    pub(super) fn part(&self) -> Option<Part> {
        USES.iter().find(|(method, _)| *method == self.method())?.1
    }

    /// The same for each round of one call.
    pub(super) fn digest(&self) -> String {
        let about = self.about();
        let parts = [about.method, about.name, about.arguments].map(Option::unwrap_or_default);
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
            return self
                .object(request, &Refusal::new("unknown", cause, format!("Use a {noun} from its list")));
        };
        let earlier = self.earlier_round(&request);
        let (goes_on, is_approved) = (earlier.is_some(), !request.approved.is_empty());
        request.approved.extend(earlier.into_iter().flatten());
        let objections = self.objections(&request, &entry, goes_on);
        let denial = objections
            .iter()
            .find(|(treatment, _)| *treatment == Treatment::Deny)
            .map(|(_, refusal)| refusal);
        let doubts: Vec<_> = objections
            .iter()
            .filter(|(treatment, doubt)| {
                *treatment == Treatment::Ask && !request.approved.contains(&doubt.check)
            })
            .map(|(_, doubt)| doubt)
            .collect();
        match (denial, doubts.first()) {
            (Some(refusal), _) if !self.settings.only_records => return self.refuse(&request, refusal),
            (None, Some(_)) if !self.settings.only_records => return self.ask(request, &doubts),
            (Some(refusal), _) => self.log(Verdict::Refused, request.about(), Some(refusal)),
            (None, Some(doubt)) => self.log(Verdict::Asked, request.about(), Some(doubt)),
            (None, None) => self.log(
                if is_approved { Verdict::Approved } else { Verdict::Allowed },
                request.about(),
                None,
            ),
        }
        // Noted before the call, since its progress and its errors can carry text as well as its result.
        let source = || format!("{}/{}", self.settings.name, shorten(&entry.name, 80));
        let noted = INTAKES
            .iter()
            .filter(|kind| entry.traits.contains(kind))
            .try_for_each(|kind| self.settings.machine.surroundings.take_in(*kind, &source()));
        if let Err(why) = noted {
            return self.object(
                request,
                &Refusal::new(
                    "unavailable",
                    format!("what the agent takes in cannot be noted: {why}"),
                    "Make that folder writable",
                ),
            );
        }
        if self.settings.rules.calls_per_minute.is_some() && request.part() == Some(Part::Tool) && !goes_on {
            locked(&self.ward).calls.count();
        }
        if let Some(arguments) = request.arguments().filter(|_| self.writes_local_file(&request, &entry)) {
            let ward = &mut *locked(&self.ward);
            let digests = outgoing::secret_digests(arguments, &ward.credentials).into_iter();
            digests.for_each(|digest| super::asking::remember(&mut ward.written, digest));
        }
        self.pass_on(request, Some(&entry));
    }

    /// A resource is taken to hold what the server's tools return, and both kinds if that is not known.
    /// An app's page is for the client to render, so the agent takes in nothing by it.
    fn resource(&self, request: &Request) -> Entry {
        let uri = request.arguments().and_then(Node::as_str).unwrap_or_default();
        let is_on_the_web = url::Url::parse(uri).is_ok_and(|url| url.scheme().starts_with("http"));
        let ward = &mut *locked(&self.ward);
        let tools = &ward.catalog.list(Part::Tool).entries;
        let is_offered =
            |kind: &Trait| tools.values().any(|tool| tool.traits.contains(kind)) || tools.is_empty();
        let traits = if is_on_the_web {
            vec![Trait::UntrustedInput, Trait::WayOut]
        } else if uri.starts_with(crate::results::PAGE_SCHEME) {
            Vec::new()
        } else {
            INTAKES.into_iter().filter(is_offered).collect()
        };
        Entry {
            name: "resources".to_owned(),
            refusal: None,
            class: Class::ScopedRead,
            traits,
            is_for_page: false,
            asks: None,
            schema: None,
            output_schema: None,
        }
    }

    fn objections(&self, request: &Request, entry: &Entry, goes_on: bool) -> Vec<(Treatment, Refusal)> {
        if let Some(refusal) = entry.refusal.clone().or_else(|| {
            entry.schema.as_ref().and_then(|schema| self.check_headers(request, Some(schema)).err())
        }) {
            return vec![(Treatment::Deny, refusal)];
        }
        let (settings, is_way_out) = (&self.settings, entry.traits.contains(&Trait::WayOut));
        // The address of a resource is held against the lists only if it is a file's or the web's.
        let address = request.arguments().filter(|_| request.part().is_none()).map(|uri| {
            let is_placed = is_way_out
                || uri
                    .as_str()
                    .is_some_and(|uri| url::Url::parse(uri).is_ok_and(|url| url.scheme() == "file"));
            (
                is_placed,
                Node::new(
                    0..0,
                    Value::Object(
                        [Member { key: "resource".into(), key_span: uri.span, value: uri.clone() }].into(),
                    ),
                ),
            )
        });
        let (is_placed, arguments) = address
            .as_ref()
            .map_or((true, request.arguments()), |(is_placed, node)| (*is_placed, Some(node)));
        let asked = |key| {
            Refusal::new(
                "ask",
                format!("the policy wants each call of this {} tool approved", entry.class.name()),
                format!("Or change {}", settings.key(key)),
            )
        };
        // A client that shows pages keeps such a tool from the model, so no planted order can steer the call.
        let is_by_page = entry.is_for_page && self.shows_pages;
        let credentials = locked(&self.ward).credentials.clone();
        let all = [
            (Treatment::Deny, arguments.and_then(outgoing::mask)),
            (
                Treatment::Deny,
                arguments
                    .filter(|_| is_placed)
                    .and_then(|arguments| arguments::unlisted(arguments, is_way_out, settings)),
            ),
            (
                Treatment::Deny,
                (request.part() == Some(Part::Tool) && !goes_on).then(|| self.too_many()).flatten(),
            ),
            (
                settings.rules.secrets.unwrap_or(Treatment::Deny),
                arguments.and_then(|arguments| {
                    outgoing::secret(
                        arguments,
                        &credentials,
                        self.writes_local_file(request, entry),
                        settings,
                    )
                }),
            ),
            (
                settings.rules.trifecta.unwrap_or(Treatment::Ask),
                (is_way_out && !is_by_page).then(|| self.trifecta()).flatten(),
            ),
            (Treatment::Ask, entry.asks.map(asked)),
            (
                Treatment::Ask,
                request.about().arguments.filter(|_| entry.class >= Class::Write).and_then(outgoing::warning),
            ),
        ];
        all.into_iter().filter_map(|(treatment, refusal)| Some((treatment, refusal?))).collect()
    }

    /// A secret that the agent has made up, such as a test's, does no harm there.
    fn writes_local_file(&self, request: &Request, entry: &Entry) -> bool {
        entry.class >= Class::Write
            && !entry.traits.contains(&Trait::WayOut)
            && request
                .arguments()
                .is_some_and(|arguments| outgoing::names_local_file(&entry.name, arguments, &self.settings))
    }

    fn too_many(&self) -> Option<Refusal> {
        let most = self.settings.rules.calls_per_minute?.get();
        let wait = locked(&self.ward).calls.wait(most)?;
        let next =
            format!("Wait {} s, or raise {}", wait.as_secs() + 1, self.settings.key("calls-per-minute"));
        Some(Refusal::new("rate", format!("it has had its {} for this minute", counted(most, "call")), next))
    }

    fn trifecta(&self) -> Option<Refusal> {
        let [untrusted, private] = INTAKES.map(|kind| self.settings.machine.surroundings.source_of(kind));
        let cause = format!(
            "this call can send data out, and the agent has read untrusted text (`{}`) and private data (`{}`)",
            untrusted?, private?
        );
        Some(Refusal::new(
            "trifecta",
            cause,
            "If the user wants it, they can start a new conversation and run `mcpwarrant guard clear`",
        ))
    }

    /// What the user approved of a call that was let through, if this brings the input that the server wanted for it.
    fn earlier_round(&self, request: &Request) -> Option<Checks> {
        request.message.param("inputResponses").or(request.message.param("requestState"))?;
        let (digest, rounds) = (request.digest(), &mut locked(&self.ward).rounds);
        Some(rounds.remove(rounds.iter().position(|(known, _)| *known == digest)?)?.1)
    }
}
