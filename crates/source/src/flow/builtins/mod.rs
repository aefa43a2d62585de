//! Carries out what the tables in `library` say that a function does.

mod checks;
mod collections;
mod functions;
mod paths;
mod texts;

pub(super) use paths::{host_taint, is_open_ended};

use super::Flow;
use super::value::{Args, Outside, Value};
use crate::library::Does;
use crate::project::Site;

/// A call of a library's function.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub does: Does,
    pub name: &'a str,
    pub at: Site<'a>,
    /// The receiver of a method of the language's own values, or else the first argument.
    pub subject: Value<'a>,
    /// The arguments after the subject.
    pub args: Args<'a>,
    /// The arguments as they were written.
    pub written: Args<'a>,
    pub receiver: Value<'a>,
    /// The function, unless it is a method of the language's own values.
    pub callee: Option<&'a Outside<'a>>,
}

impl<'a> Call<'a> {
    pub(super) fn function(does: Does, callee: &'a Outside<'a>, written: Args<'a>, at: Site<'a>) -> Self {
        let receiver = callee.parent.map_or(Value::Unknown, Value::Outside);
        let (subject, args) = (written.get(0), written.after(1));
        Self { does, name: callee.name, at, subject, args, written, receiver, callee: Some(callee) }
    }

    pub(super) fn method(
        does: Does,
        subject: Value<'a>,
        name: &'a str,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Self {
        Self { does, name, at, subject, args, written: args, receiver: subject, callee: None }
    }

    pub(super) fn property(does: Does, subject: Value<'a>, name: &'a str, at: Site<'a>) -> Self {
        Self::method(does, subject, name, Args::default(), at)
    }

    pub(super) fn is_method(&self) -> bool {
        self.callee.is_none()
    }

    /// Returns the subject and the arguments after it.
    pub(super) fn operands(&self) -> Vec<Value<'a>> {
        let subject = (self.is_method() || !self.written.values.is_empty()).then_some(self.subject);
        subject.into_iter().chain(self.args.values.iter().copied()).collect()
    }

    /// Returns the expression that a method's receiver, or the written argument at `index`, came from.
    fn target(&self, index: Option<usize>) -> Option<Site<'a>> {
        let (callee, arguments) = self.at.expr.call()?;
        index.map_or(callee.owner(), |index| arguments.get(index)).map(|expr| self.at.to(expr))
    }
}

impl<'a> Flow<'a> {
    /// Returns the result of the call, or `None` if it turns out not to be what its name suggested.
    pub(super) fn apply(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        use Does::*;
        // A method of a library's object only shares its name with ours, unless it gets something of interest.
        let is_foreign = call.is_method()
            && (call.subject.is_opaque()
                || self.class_of(call.subject).is_some_and(|_| call.subject.text().is_none()));
        let is_of_interest = |value: Value<'a>| {
            matches!(value, Value::Function(_) | Value::ToolName) || self.is_tainted(value)
        };
        let keeps_object = matches!(call.does, Same | Or | Unwrap | IsMissing | IsPresent | Subclasses)
            && call.subject.outside().is_none();
        let is_builder = matches!(call.does, ToText | Append) && call.subject.object().is_some();
        if is_foreign && !keeps_object && !is_builder && !call.args.all().any(is_of_interest) {
            return None;
        }
        match call.does {
            Same if call.is_method() && call.args.all().any(|value| value.closure().is_some()) => {
                self.in_branch(<_>::default(), &[], |flow| {
                    flow.run_callbacks(call.args, call.at).unwrap_or_default()
                });
                Some(call.subject)
            }
            Same => Some(call.subject),
            Decodes => Some(self.decoded(call.subject)),
            Cast => call.written.values.last().copied(),
            Separator | Environment | Options | GuardsRequests => None,
            Harmless => Some(Value::Unknown),
            Truth => Some(self.truth(call.subject)),
            Present => Some(Value::Present),
            ToText
            | NewText
            | Lower
            | Upper
            | Trim
            | Slice
            | Concat
            | Format
            | AppendFormat
            | JoinList
            | JoinListOrPath
            | Split
            | Words
            | Replace { .. }
            | ReplacePattern
            | Substitute(_)
            | Escapes(_)
            | Encodes(_)
            | Cut
            | Regex => self.apply_to_text(call),
            JoinPath { .. }
            | ResolvesToText
            | SplitPath
            | ParseUrlInto
            | FileName
            | Relative(_)
            | Parents
            | ParseUrl
            | JoinUrl(_)
            | Host
            | Scheme => self.apply_to_path(call),
            NewList | ListOf | NewMap | MapOf | Append | Appended | Extend | Prepend | Splice | Put | Get
            | TryGet | Keys | Values | Entries | Zip | Merge | Item | Flatten | Length | IsEmpty => {
                self.apply_to_collection(call)
            }
            Each | Map | FlatMap | Filter | Find | Any | All | Reduce | IndexBy => self.apply_callback(call),
            Or | Unwrap | IsMissing | IsPresent | Then | Bind | Partial | Calls(_) | Applies | Defers
            | Promises | Wraps | GetMember | SetMember | HasMember | Define | IsInstance | ClassOf
            | Members | Subclasses | Instance | Import | ExportAll | Setting | Option | Flag
            | DecodesInto(_) | Validates | TypeName => self.apply_to_value(call),
            ParsesStrictly | ParsesOrReports | ToNumber | IsNotNumber | Exits | Assert | Equals
            | Contains | ContainsAny | IndexOf | StartsWith | EndsWith | Matches(_) | Matcher | IsUpper
            | IsWord | IsAbsolute | IsWithin | RequiresWithin | IsLocal | CommonPath | IsAddress
            | LooksUp | IsPrivateHost => self.apply_check(call),
            Shell | Spawn | SpawnLine | AddWords | Input | Code | PageScript | Read | Write | Open | Move
            | Request(_) | Navigate | Client | Query | Log | Print | SetHeader => self.apply_sink(call),
            Registers(_) | SetsHandler | Server | Mounts | Listens { .. } => self.apply_sdk(call),
            Token => Some(self.token(call.at)),
            Headers => Some(self.headers(call.at)),
            Header => {
                let headers = self.headers(call.at);
                Some(self.indexed(headers, call.subject, call.at))
            }
        }
    }

    /// Calls a method on a value that may be missing, if the method is about that, or does not run in that case.
    pub(super) fn call_on_choices(
        &mut self,
        receiver: Value<'a>,
        name: &'a str,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Option<Value<'a>> {
        match self.library().method(name) {
            Some(does @ (Does::Or | Does::Unwrap | Does::IsMissing | Does::IsPresent)) => {
                self.apply(Call::method(does, receiver, name, args, at))
            }
            Some(
                Does::Same
                | Does::ToText
                | Does::Trim
                | Does::Lower
                | Does::Map
                | Does::Then
                | Does::Any
                | Does::Filter,
            ) if receiver
                .options()
                .all(|option| option.object().is_none() || self.library().enforces_types)
                && args.values.is_empty() =>
            {
                Some(self.each(receiver, |flow, receiver| flow.call_method(receiver, name, args, at)))
            }
            Some(
                does @ (Does::StartsWith
                | Does::EndsWith
                | Does::Contains
                | Does::IndexOf
                | Does::Equals
                | Does::Matches(_)
                | Does::IsWord
                | Does::IsWithin
                | Does::IsAbsolute),
            ) if receiver.options().any(|option| option.text().is_some()) => {
                self.apply(Call::method(does, receiver, name, args, at))
            }
            Some(Does::Map | Does::Then | Does::Any | Does::Filter | Does::Same) => None,
            _ => {
                let there = self.only(receiver, |choice| !choice.value.is_null());
                (!there.is_same(receiver)).then(|| self.call_method(there, name, args, at))
            }
        }
    }
}
