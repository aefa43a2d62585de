//! Recognises sinks, which are the library calls where a tainted value can do harm, and records each [`Hit`].

mod commands;
mod effects;
mod files;
mod leaks;
mod network;
mod purpose;
mod queries;

use std::hash::BuildHasher;

pub(crate) use effects::Effects;
pub(crate) use network::Listener;

use super::builtins::Call;
use super::taint::Step;
use super::value::Piece;
use super::{Args, Flow, Origin, Outside, Risks, Taint, Text, Value};
use crate::library::Does;
use crate::project::Site;

const MAX_HITS: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sink {
    Shell,
    /// The caller names the program.
    Program,
    Code,
    /// The value can be read as an option.
    Option(Options),
    Sql,
    /// A query in another language.
    Query,
    /// `is_below` is set if the value is appended to a folder of the server's, and unset if it is the whole path.
    Path {
        writes: bool,
        is_below: bool,
    },
    /// The value is the folder, or the start of the name, of a file that the server names.
    Folder,
    /// A path check can be bypassed, for this reason.
    WeakCheck(&'static str),
    Url,
    Forwarded,
    Logged,
    Stdout,
}

/// What the options of a program can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Options {
    Dangerous,
    Unknown,
    Harmless,
}

/// Why a hit may be harmless after all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Doubt {
    UnreadCheck,
    UnreadSchema,
    /// The text goes to a program or a page that we know little about.
    UnknownReader,
}

pub(crate) struct Hit<'a> {
    pub sink: Sink,
    /// Where the fix goes.
    pub at: Site<'a>,
    pub call: Site<'a>,
    /// The index of the handler that was running.
    pub handler: Option<usize>,
    pub taint: Option<&'a Taint<'a>>,
    pub doubt: Option<Doubt>,
}

impl<'a> Hit<'a> {
    /// Returns the steps that the value took, from the last one back to its source.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &'a Step<'a>> {
        std::iter::successors(self.taint.map(|taint| taint.trail), |step| step.before)
    }
}

/// A taint in a text, with what comes before it.
#[derive(Clone, Copy)]
struct Hole<'a> {
    taint: &'a Taint<'a>,
    before: &'a [Piece<'a>],
    after: &'a [Piece<'a>],
    /// The quotation mark that is open at this point.
    quote: Option<char>,
}

impl<'a> Hole<'a> {
    fn all(text: &'a Text<'a>, marks: &str) -> Vec<Self> {
        let (mut quote, mut holes) = (None, Vec::new());
        for (index, piece) in text.pieces.iter().enumerate() {
            holes.extend(piece.taint().map(|taint| Self {
                taint,
                before: &text.pieces[..index],
                after: &text.pieces[index + 1..],
                quote,
            }));
            let mut characters = piece.fixed().unwrap_or_default().chars();
            while let Some(character) = characters.next() {
                match quote {
                    _ if character == '\\' => drop(characters.next()),
                    Some(open) if open == character => quote = None,
                    None if marks.contains(character) => quote = Some(character),
                    _ => {}
                }
            }
        }
        holes
    }

    fn text_before(&self) -> &'a str {
        self.before.last().and_then(Piece::fixed).unwrap_or_default()
    }
}

impl<'a> Flow<'a> {
    pub(super) fn apply_sink(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        match call.does {
            Does::Read | Does::Write | Does::Open | Does::Move => self.apply_to_file(call),
            Does::Request(_) | Does::Navigate | Does::Client => self.apply_to_network(call),
            Does::Query => {
                self.check_query_call(call.name, call.written, true, call.at);
                None
            }
            Does::Log | Does::Print => {
                if call.does == Does::Print
                    && self.request.is_running
                    && call.written.keyword("file").is_none()
                {
                    self.add_hit(Hit {
                        sink: Sink::Stdout,
                        at: call.at,
                        call: call.at,
                        handler: None,
                        taint: None,
                        doubt: None,
                    });
                }
                self.log(call.at, call.written);
                Some(Value::Unknown)
            }
            Does::SetHeader => {
                self.note_header(call.subject.fixed()?, call.args.get(0), call.at);
                None
            }
            _ => self.apply_to_process(call),
        }
    }

    /// Looks for the sinks that show in the arguments of a call that we know nothing else about.
    pub(super) fn check_unknown_call(
        &mut self,
        callee: Option<&'a Outside<'a>>,
        name: &'a str,
        args: Args<'a>,
        at: Site<'a>,
    ) {
        self.check_query_call(name, args, false, at);
        self.check_unknown_client(callee, name, args, at);
        self.check_unknown_writer(name, args, at);
        self.check_git_call(args, at);
    }

    /// Returns each text that `value` may be. One that needs a setting is left out if another holds the same taint.
    fn texts(&self, value: Value<'a>) -> Vec<&'a Text<'a>> {
        // A sink reads all of each text.
        let pieces = value.options().filter_map(Value::text).flat_map(|text| text.pieces);
        self.work.update(|work| work + pieces.filter_map(Piece::fixed).map(str::len).sum::<usize>() / 16);
        let usual = Vec::from_iter(value.defaults().filter_map(Value::text));
        let is_news = |text: &&Text<'a>| {
            text.taints().any(|taint| {
                !usual.iter().flat_map(|usual| usual.taints()).any(|known| known.subject == taint.subject)
            })
        };
        let configured =
            value.choices().filter(|choice| choice.is_configured()).filter_map(|choice| choice.value.text());
        usual.iter().copied().chain(configured.filter(is_news)).collect()
    }

    /// Returns the value that has one of `names` among the keywords of a call, or in a record of options.
    pub(crate) fn option(&self, args: Args<'a>, names: &str) -> Option<Value<'a>> {
        let records = args.values.iter().flat_map(|value| value.options()).filter_map(Value::object);
        let mut fields =
            records.flat_map(|id| names.split(' ').filter_map(move |name| self.objects[id].fields.get(name)));
        args.keyword(names).or_else(|| fields.next())
    }

    fn is_open_to(&self, taint: &Taint<'a>, harm: Risks) -> bool {
        matches!(taint.origin, Origin::Argument | Origin::Header) && !self.safety(taint).risks.contains(harm)
    }

    /// Records that `taint` does `harm` at `call`, and that the fix belongs at `at`.
    fn hit(
        &mut self,
        sink: Sink,
        harm: Risks,
        taint: &'a Taint<'a>,
        at: Site<'a>,
        call: Site<'a>,
        doubt: Option<Doubt>,
    ) {
        let safety = self.safety(taint);
        let doubts = [(safety.unread_schema, Doubt::UnreadSchema), (safety.unread_check, Doubt::UnreadCheck)];
        let own = doubts
            .into_iter()
            .find(|(risks, _)| !harm.is_empty() && (*risks - safety.risks).contains(harm))
            .map(|(_, doubt)| doubt);
        self.add_hit(Hit {
            sink,
            at,
            call,
            handler: self.request.handler,
            taint: Some(taint),
            doubt: own.or(doubt),
        });
    }

    fn add_hit(&mut self, hit: Hit<'a>) {
        self.results.sinks += usize::from(!matches!(hit.sink, Sink::Logged | Sink::Stdout));
        let key = (hit.sink, hit.at.key(), hit.handler, hit.taint.map(Taint::name), hit.doubt);
        if self.hits.len() < MAX_HITS
            && self.seen_hits.insert(foldhash::fast::FixedState::default().hash_one(key))
        {
            self.hits.push(hit);
        }
    }
}
