//! Evaluates names and calls that belong to a library, or to an object that is unknown.

use mcpwarrant_redact::secret::name_words;
use mcpwarrant_syntax::{Kind, Language};

use super::Flow;
use super::builtins::Call;
use super::choices::Outcome;
use super::safety::{Fact, Risks, Safety};
use super::value::{Args, Outside, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;
use crate::tools::{Role, role_of};

const MAX_LINKS: usize = 64;
/// A method of an unknown object is looked up by its name, if no more than this many classes have one.
const MAX_CANDIDATES: usize = 4;
/// Libraries also use these method names, so they are not looked up by name.
const COMMON_METHODS: &str = "get set add has delete push pop append update parse write read send close open start stop join split \
    replace format map filter find keys values items then catch log info debug warn error test match toString execute query run \
    post put patch request create list search load save on emit Get Set Run new from into default clone String Error constructor";
const CHECK_WORDS: &str =
    "validate valid assert check ensure safe allowed verify guard within inside confine";
/// Words in the name of a check, and the risks that such a check may rule out.
const CHECK_SUBJECTS: [(&str, Risks); 4] = [
    ("path paths dir directory file filename filepath root", Risks::PATH),
    ("url uri host hostname ssrf endpoint domain", Risks::URL),
    ("sql query identifier ident table literal", Risks::QUERY),
    ("shell command cmd arg args flag option", Risks::SHELL.union(Risks::OPTION)),
];

impl<'a> Flow<'a> {
    /// Adds a link to the chain `parent`.
    pub(crate) fn link(
        &self,
        parent: Option<&'a Outside<'a>>,
        name: &'a str,
        args: Option<Args<'a>>,
        at: Site<'a>,
    ) -> Value<'a> {
        let parent = parent.map(|parent| {
            if parent.length < MAX_LINKS { parent } else { parent.links().last().unwrap_or(parent) }
        });
        let length = parent.map_or(1, |parent| parent.length + 1);
        Value::Outside(self.arena.alloc(Outside { name, parent, args, at, length }))
    }

    /// Returns a library's module, with one link for each part of its name.
    pub(super) fn library_module(&self, module: &'a str, at: Site<'a>) -> Value<'a> {
        let separators: &[char] = match self.project.unit(at).language {
            Language::Python | Language::Java | Language::CSharp => &['.'],
            _ => &['/', ':'],
        };
        let is_version =
            |part: &str| part.strip_prefix('v').is_some_and(|digits| digits.parse::<u8>().is_ok());
        let parts = module
            .trim_start_matches("node:")
            .split(separators)
            .filter(|part| !part.is_empty() && !is_version(part));
        parts.fold(Value::Unknown, |parent, part| self.link(parent.outside(), part, None, at))
    }

    pub(super) fn outside_member(
        &mut self,
        outside: &'a Outside<'a>,
        name: &'a str,
        at: Site<'a>,
    ) -> Value<'a> {
        let given = outside.args.and_then(|args| {
            let of_record = || {
                self.objects[args.get(0).object()?]
                    .fields
                    .get(name)
                    .filter(|_| outside.name.to_lowercase().contains("tool"))
            };
            args.keywords.iter().find(|(key, _)| *key == name).map(|(_, value)| *value).or_else(of_record)
        });
        match (given, self.library().of_outside(outside)) {
            (Some(value), _) => value,
            _ if name == "default" => Value::Outside(outside),
            (_, Some(Does::Environment)) => self.setting(Value::Null),
            (_, Some(Does::Options)) if let Some(default) = self.options.get(name) => *default,
            _ if name.eq_ignore_ascii_case("name")
                && let Some(name) = self.declared_name(outside) =>
            {
                name
            }
            _ => self.link(Some(outside), name, None, at),
        }
    }

    pub(super) fn call_outside(
        &mut self,
        callee: &'a Outside<'a>,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Value<'a> {
        let does = self
            .library()
            .of_outside(callee)
            .or_else(|| self.library().of_any_object(callee.name).filter(|_| callee.parent.is_some()));
        if let Some(value) = does.and_then(|does| self.apply(Call::function(does, callee, args, at))) {
            return value;
        }
        // A library has wrapped one of the project's functions.
        let wrapped = callee
            .args
            .and_then(|given| given.values.iter().copied().find(|value| value.closure().is_some()));
        match wrapped {
            Some(function) => self.call_value(function, args, at),
            None => self.call_unknown(Some(callee), callee.name, args, at),
        }
    }

    /// Calls a method that the project does not define for this receiver.
    pub(super) fn call_library_method(
        &mut self,
        receiver: Value<'a>,
        name: &'a str,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Value<'a> {
        let (library, class) = (self.library(), self.class_of(receiver));
        // A class stands for its own schema.
        if matches!(receiver, Value::Class(_)) && name.contains("schema") {
            return receiver;
        }
        let of_object = receiver.object().and_then(|id| self.objects[id].outside);
        let base =
            class.filter(|_| receiver.text().is_none()).and_then(|class| self.outside_bases(class).next());
        let parent = receiver.outside().or(of_object).or(base);
        let is_foreign =
            parent.is_some() || receiver.is_opaque() || (class.is_some() && receiver.text().is_none());
        let unknown = || self.link(None, "", None, at).outside();
        let callee =
            if is_foreign { self.link(parent.or_else(unknown), name, None, at).outside() } else { None };

        let call = |does| Some(Call { receiver, ..Call::function(does, callee?, args, at) });
        let exact: Option<Call<'a>> = callee.and_then(|callee| library.of_outside(callee)).and_then(call);
        if let Some(value) = exact.and_then(|call| self.apply(call)) {
            return value;
        }
        if let Some(value) = self.accessor(receiver, name, args, at) {
            return value;
        }
        let is_module = parent.is_some_and(|parent| {
            parent.links().all(|link| link.args.is_none()) && !parent.root().is_empty() && base.is_none()
        });
        let any: Option<Call<'a>> = library.of_any_object(name).and_then(call);
        let method = library.method(name).map(|does| Call::method(does, receiver, name, args, at));
        if let Some(value) = any.into_iter().chain(method).find_map(|call| self.apply(call)) {
            return value;
        }
        if let Some(value) = self.call_extension(receiver, name, args, at) {
            return value;
        }
        match receiver {
            Value::Null => Value::Null,
            Value::Object(id) if self.objects[id].is_match => self.objects[id].rest.unwrap_or_default(),
            Value::Text(_) | Value::ToolName => {
                let is_question = ["is", "has", "Is", "Has", "exists", "stat", "read"]
                    .iter()
                    .any(|start| name.starts_with(start));
                if is_question || (receiver.fixed().is_some() && args.all().next().is_some()) {
                    Value::Unknown
                } else {
                    receiver
                }
            }
            Value::Object(id) if self.objects[id].is_process || self.objects[id].is_list => {
                self.run_callbacks(args, at);
                receiver
            }
            _ if is_foreign
                && !is_module
                && !has_word(COMMON_METHODS, name)
                && self.is_worth_a_guess(args)
                && let Some(value) = self.call_by_name(name, MAX_CANDIDATES, args, at) =>
            {
                value
            }
            _ => self.call_unknown(callee, name, args, at),
        }
    }

    /// Returns whether a method of an unknown object should be looked up by its name.
    fn is_worth_a_guess(&self, args: Args<'a>) -> bool {
        !self.request.is_running
            || args.all().any(|value| self.is_tainted(value) || value.closure().is_some())
    }

    /// Evaluates `thing.name()` or `thing.getName()` as a field, in the languages whose records are read that way.
    fn accessor(
        &mut self,
        receiver: Value<'a>,
        name: &'a str,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Option<Value<'a>> {
        (self.library().enforces_types && args.all().next().is_none()).then_some(())?;
        let bare = name
            .strip_prefix("get")
            .or(name.strip_prefix("Get"))
            .filter(|bare| bare.starts_with(char::is_uppercase));
        let field = bare.map_or(name, |bare| {
            let (first, rest) = bare.split_at(bare.ceil_char_boundary(1));
            self.intern(&(first.to_lowercase() + rest))
        });
        let is_field = match (receiver, receiver.bare()) {
            (_, Some(taint)) => {
                taint.part == super::Part::Request
                    || taint.shape.is_some_and(|shape| shape.field(field).is_some())
            }
            (Value::Object(id), _) => {
                self.objects[id].is_pair && has_word("key value", field)
                    || self.objects[id].class.is_some_and(|class| self.slot(class, field).is_some())
            }
            (Value::Outside(outside), _) => field == "name" && self.declared_name(outside).is_some(),
            _ => false,
        };
        (is_field && self.library().method(name).is_none_or(|does| does != Does::Same))
            .then(|| self.member(receiver, field, at))
    }

    /// Calls a C# extension method.
    fn call_extension(
        &mut self,
        receiver: Value<'a>,
        name: &'a str,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Option<Value<'a>> {
        let owners = self
            .project
            .owners_of(name, at.file)
            .filter(|_| self.project.unit(at).language == Language::CSharp);
        let class = Vec::from_iter(owners.take(MAX_CANDIDATES)).into_iter().find(|owner| {
            let mut methods = owner
                .class()
                .into_iter()
                .flat_map(|class| &class.members)
                .filter(|slot| slot.target.name() == Some(name));
            methods.any(|slot| {
                slot.value
                    .function()
                    .and_then(|method| method.parameters.first())
                    .is_some_and(|first| first.decorators.iter().any(|mark| mark.name() == Some("this")))
            })
        });
        let (class, values) = (self.class_at(class?)?, [&[receiver], args.values].concat());
        Some(self.call_method(
            Value::Class(class),
            name,
            Args { keywords: args.keywords, ..self.args(&values) },
            at,
        ))
    }

    /// Calls the method `name` of each class that has one, if there are at most `most`.
    pub(super) fn call_by_name(
        &mut self,
        name: &'a str,
        most: usize,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Option<Value<'a>> {
        // Each tool may have a method of this name, and running all of them would mix them up.
        let most = match self.leads_to_sdk(name) {
            _ if self.request.is_dispatching
                && matches!(role_of(name), Some(Role::Runs(_)))
                && !self.request.is_matched =>
            {
                1
            }
            true => 300,
            false => most,
        };
        let owners = Vec::from_iter(self.project.owners_of(name, at.file).take(most + 1));
        if owners.is_empty()
            || owners.len() > most
            || self.depth > 1_500
            || (!self.request.is_running && most < 300 && owners.len() > 1)
        {
            self.note_lost(name, args);
            return None;
        }
        let mut branches = Vec::new();
        for owner in owners {
            let Some(class) = self.class_at(owner) else { continue };
            let Some(member) = self.slots(class, name).find(|member| {
                member.slot.value.function().is_some_and(|own| !super::functions::is_abstract(own))
            }) else {
                continue;
            };
            let fits = member.slot.value.function().is_some_and(|own| {
                own.parameters.len() >= args.values.len().min(2)
                    || own.parameters.iter().any(|slot| slot.target.name().is_none())
            });
            if !fits || self.calls.iter().any(|call| call.closure.at.key() == member.value().key()) {
                continue;
            }
            let this = self.instance_of(class);
            if let Some(closure) = self.method(member, this) {
                branches.push(
                    self.in_branch(Outcome::default(), &[], |flow| flow.enter(closure, args, Some(at))),
                );
            }
        }
        (!branches.is_empty()).then(|| self.merge(branches))
    }

    /// Calls something whose code we do not have.
    pub(super) fn call_unknown(
        &mut self,
        callee: Option<&'a Outside<'a>>,
        name: &'a str,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Value<'a> {
        if args.all().any(|value| self.is_tainted(value)) {
            self.check_unknown_call(callee, name, args, at);
            self.note_named_check(name, args);
        }
        if callee.is_none_or(|callee| callee.root().is_empty()) {
            self.note_lost(name, args);
        }
        self.note_unknown_call(callee, args);
        match (self.run_callbacks(args, at), callee) {
            (Some(result), _) if self.is_tainted(result) || self.class_of(result).is_some() => result,
            (_, Some(callee)) => self.link(Some(callee), name, Some(args), at),
            _ => Value::Unknown,
        }
    }

    /// Runs the functions that are written out among the arguments, because a library may call them.
    pub(crate) fn run_callbacks(&mut self, args: Args<'a>, at: Site<'a>) -> Option<Value<'a>> {
        let is_inline = |closure: &&super::Closure<'a>| {
            closure.at.file == at.file
                && at.expr.span.range().contains(&closure.at.expr.span.start())
                && matches!(at.expr.kind, Kind::Call(..))
        };
        let is_recent = |closure: &&super::Closure<'a>| {
            self.request.is_running && closure.frame >= self.request.first_frame
        };
        let callbacks = Vec::from_iter(
            args.all()
                .filter_map(Value::closure)
                .filter(|closure| is_inline(closure) || is_recent(closure))
                .filter(|closure| self.request.is_running || self.is_leading(closure)),
        );
        callbacks.into_iter().map(|closure| self.enter(closure, self.unknown_args(), None)).last()
    }

    /// Notes that a function which is named like a check has seen a value. That raises a doubt, and proves nothing.
    fn note_named_check(&mut self, name: &str, args: Args<'a>) {
        let words = name_words(name);
        let has = |list| words.iter().any(|word| has_word(list, word));
        if !has(CHECK_WORDS)
            || has("exists exist installed available output call")
            || has("ensure") && words.len() < 3
        {
            return;
        }
        let named: Risks =
            CHECK_SUBJECTS.into_iter().filter(|(list, _)| has(list)).map(|(_, risks)| risks).collect();
        let safety =
            Safety { unread_check: if named.is_empty() { Risks::HARMS } else { named }, ..Safety::NONE };
        let taints = Vec::from_iter(args.all().flat_map(|value| self.taints(value)));
        self.facts.extend(taints.into_iter().map(|taint| Fact::new(taint.subject, safety)));
    }
}
