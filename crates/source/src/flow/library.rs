//! What the standard libraries and the SDKs make of a value.

use super::Flow;
use super::calls::Given;
use super::guards::{harms_of, test};
use super::value::{Harms, Origin, Piece, Taint, Value};
use crate::project::{Thing, among};
use crate::scopes::At;
use crate::syntax::{Expr, Language};

/// Each gives back its first argument, as far as a caller's say in it goes.
const PASSING: &str = "String str string list tuple set sorted reversed dict Buffer.from Array.from Object.values Object.entries Object.keys \
                       Object.fromEntries Promise.resolve Promise.all JSON.parse json.loads decodeURIComponent decodeURI structuredClone \
                       URL url.URL url.Parse urllib.parse.urlparse urllib.parse.urlsplit urllib.parse.unquote os.fspath textwrap.dedent \
                       os.path.expanduser os.path.expandvars os.path.dirname path.dirname filepath.Dir filepath.FromSlash url.fileURLToPath \
                       strings.TrimSpace strings.ToLower strings.ToUpper strings.Trim strings.TrimPrefix strings.TrimSuffix copy.deepcopy";
/// Each joins a path, and those of the second list resolve `..` in it.
const PATHS: [&str; 2] = [
    "os.path.join pathlib.Path pathlib.PurePath",
    "path.join path.resolve path.normalize path.posix.join path.posix.normalize path.Join path.Clean filepath.Join filepath.Clean filepath.Abs \
     filepath.EvalSymlinks os.path.abspath os.path.realpath os.path.normpath fs.realpath fs.realpathSync fs.promises.realpath",
];
const QUOTING: [(&str, Harms); 3] = [
    (
        "encodeURIComponent urllib.parse.quote urllib.parse.quote_plus urllib.parse.urlencode url.QueryEscape url.PathEscape",
        Harms::OPTION.complement(),
    ),
    ("path.basename path.extname os.path.basename filepath.Base path.Base", Harms::PATH),
    ("JSON.stringify json.dumps repr strconv.Quote", Harms::CODE),
];
/// Each throws at anything but a plain value.
const STRICT: &str = "int float uuid.UUID ipaddress.ip_address ipaddress.ip_network ipaddress.IPv4Address ipaddress.IPv6Address";
/// Each calls its function with an item, or with what came before.
const WITH_ITEMS: &str = "map flatMap forEach filter find some every then";
const NO_TEXT: &str = "indexOf lastIndexOf endsWith endswith localeCompare charCodeAt count exists is_file is_dir is_absolute stat startsWith";

impl<'a> Flow<'_, 'a> {
    pub(super) fn library(
        &mut self,
        at: At<'a>,
        path: &str,
        receiver: Option<&Value<'a>>,
        given: &Given<'a>,
    ) -> Value<'a> {
        let (name, first) = (at.expr.call().map_or("", |(callee, _)| callee.last_name()), given.get(0));
        if let Some(value) = self.with_callbacks(at, path, name, receiver, given) {
            return value;
        }
        match (name, receiver) {
            ("get_access_token" | "TokenInfoFromContext", _) => return self.token(at),
            ("get_http_headers", _) => {
                return Taint::new(
                    Origin::Headers,
                    "headers",
                    at,
                    "the request's headers are read".to_owned(),
                )
                .into();
            }
            ("bool" | "Boolean", _) if matches!(first, Value::Test(_)) => return first,
            ("assert", None) => {
                self.establish(&first);
                return Value::default();
            }
            (_, Some(Value::Request)) => return self.of_request(at, name, given),
            _ if !given.all().chain(receiver).any(Value::is_chosen)
                && !matches!(receiver, Some(Value::List(_)))
                && name != "append"
                && !path.starts_with("strings.Builder") =>
            {
                let is_path = PATHS.iter().any(|list| among(list, path));
                return if is_path {
                    Value::Text([Piece::Open].into())
                } else {
                    Value::Plain(Thing::Expr(at))
                };
            }
            _ => {}
        }
        if let Some((_, harms)) = QUOTING.into_iter().find(|(list, _)| among(list, path)) {
            return Value::text(first.taints().into_iter().map(Piece::Chosen)).made_safe(harms);
        }
        let rest = given.values.get(1..).unwrap_or_default();
        match path {
            "URL"
                if given.values.len() > 1
                    && self.pieces(&first).first().is_some_and(|start| start.taint().is_none()) =>
            {
                Value::default()
            }
            _ if among(PASSING, path) => first,
            _ if among(PATHS[0], path) || among(PATHS[1], path) => {
                self.path_of(&given.values, among(PATHS[1], path), at)
            }
            "Object.assign" | "typing.cast" => given.values.iter().cloned().fold(Value::default(), Value::or),
            "path.relative" | "filepath.Rel" => rest.first().cloned().unwrap_or_default(),
            "os.path.relpath" => first,
            "urllib.parse.urljoin" => given.get(1),
            _ if among(STRICT, path) => {
                self.establish(&test(&first, Harms::all(), None));
                Value::default()
            }
            "os.path.commonpath" | "filepath.IsLocal" => test(&first, Harms::PATH, None),
            "os.path.commonprefix" => self.prefix(&first.item(), &Value::default(), at),
            "shlex.join" | "subprocess.list2cmdline" => {
                self.glued(&first, &Value::fixed(" "), at).made_safe(Harms::SHELL)
            }
            "shlex.split" | "strings.Fields" | "strings.Split" => self.words(&first),
            "strings.Join" => self.glued(&first, &given.get(1), at),
            "fmt.Sprintf" | "util.format" => self.formatted(&first, rest, at),
            "strings.HasPrefix" => self.prefix(&first, &given.get(1), at),
            "strings.Contains" | "strings.ContainsAny" | "slices.Contains" => {
                self.membership(&first, &given.get(1), at)
            }
            "strings.ReplaceAll" | "strings.Replace" => self.replaced(&first, &given.get(1)),
            "re.sub" => self.replaced(&given.get(2), &first),
            "re.match" | "re.search" | "re.fullmatch" | "regexp.MatchString" => {
                self.matching(&first, &given.get(1), name == "fullmatch")
            }
            "append" => Value::list(
                self.spread(&first)
                    .into_iter()
                    .filter(|item| matches!(first, Value::List(_)) || item.is_chosen())
                    .chain(rest.iter().map(|item| item.built_at(at))),
            ),
            "json.Unmarshal" => self.decoded_into(at, 1, first),
            "all" | "any" => first.item(),
            _ => self.method(at, name, receiver.unwrap_or(&Value::default()), given),
        }
    }

    /// Runs the functions that a library is given, since it may.
    fn with_callbacks(
        &mut self,
        at: At<'a>,
        path: &str,
        name: &str,
        receiver: Option<&Value<'a>>,
        given: &Given<'a>,
    ) -> Option<Value<'a>> {
        let item = receiver
            .filter(|_| among(WITH_ITEMS, name))
            .map(|receiver| if name == "then" { receiver.clone() } else { receiver.item() });
        let is_deferred = path.ends_with("to_thread")
            || path.ends_with("run_sync")
            || among("run_in_executor partial submit", name);
        let mut result = None;
        for (index, value) in given.all().enumerate() {
            let (function, frame) = match value {
                Value::Closure(function, frame) => (*function, Some(*frame)),
                Value::Plain(Thing::Expr(found))
                    if found.expr.function().is_some()
                        && (is_deferred || item.as_ref().is_some_and(Value::matters)) =>
                {
                    (*found, None)
                }
                Value::Plain(Thing::Outside(inner)) if is_deferred => {
                    self.sink(
                        at,
                        inner,
                        &Given {
                            values: given.values.iter().skip(index + 1).cloned().collect(),
                            keywords: given.keywords.clone(),
                        },
                    );
                    continue;
                }
                _ => continue,
            };
            let values = if is_deferred {
                given.values.iter().skip(index + 1).cloned().collect()
            } else {
                item.iter().cloned().collect()
            };
            result = Some(self.enter(
                function,
                frame,
                None,
                &Given { values, keywords: given.keywords.iter().filter(|_| is_deferred).cloned().collect() },
                None,
            ));
        }
        Some(match (name, result?) {
            ("map" | "flatMap", value) => Value::list(self.spread(&value)),
            ("filter", Value::Test(facts)) => {
                receiver?.made_safe(facts.iter().fold(Harms::empty(), |all, fact| all | fact.safe))
            }
            ("filter", _) => receiver?.clone(),
            ("find", _) if receiver?.is_chosen() => receiver?.item(),
            ("find" | "some" | "every", Value::Test(facts)) => {
                Value::Test(facts.iter().map(|fact| super::Fact { when: None, ..fact.clone() }).collect())
            }
            ("replace" | "replaceAll" | "sub", _) => return None,
            (_, value) => value,
        })
    }

    /// The accessors of the community's Go SDK.
    fn of_request(&mut self, at: At<'a>, name: &str, given: &Given<'a>) -> Value<'a> {
        let all = Self::arguments(at);
        match (name, self.fixed(&given.get(0))) {
            ("GetArguments" | "GetRawArguments", _) => all.into(),
            ("BindArguments", _) => self.decoded_into(at, 0, all.into()),
            (_, Some(key)) if name.contains("String") => self.field_of(&all, &key, at),
            _ => Value::default(),
        }
    }

    fn decoded_into(&mut self, at: At<'a>, index: usize, value: Value<'a>) -> Value<'a> {
        if let Some(target) =
            at.expr.call().and_then(|(_, arguments)| arguments.get(index)).map(|target| at.to(target))
        {
            let closed = match self.eval(target) {
                Value::Record(record) => record
                    .class
                    .map(|class| crate::tools::parameters(self.project, class))
                    .unwrap_or_default(),
                _ => Vec::new(),
            };
            let fields = closed
                .iter()
                .filter(|field| field.is_closed)
                .map(|field| (field.alias, Value::default()))
                .collect();
            self.assign(target, Value::record(None, fields, Some(value)), false);
        }
        Value::default()
    }

    fn method(&mut self, at: At<'a>, name: &str, receiver: &Value<'a>, given: &Given<'a>) -> Value<'a> {
        let (first, owner) = (
            given.get(0),
            at.expr.call().and_then(|(callee, _)| callee.owner()).map_or(at, |owner| at.to(owner)),
        );
        let is_python = self.project.language(at) == Language::Python;
        match name {
            "parse" | "parseAsync" | "safeParse" | "safeParseAsync" | "model_validate" | "parse_obj" => {
                self.validated(owner, &first)
            }
            "push" | "append" | "extend" | "unshift" | "insert" | "WriteString" => {
                self.grown(owner, name, receiver, given, at)
            }
            "includes" | "has" | "indexOf" => self.membership(receiver, &first, owner),
            "startsWith" | "startswith" => self.prefix(receiver, &first, at),
            "is_relative_to" => self.containment(receiver, at),
            "relative_to" => {
                // It throws if the path is elsewhere.
                self.establish(&self.containment(receiver, at));
                receiver.clone()
            }
            "isalnum" | "isdigit" | "isalpha" | "isidentifier" | "isnumeric" => {
                test(receiver, Harms::all(), Some(true))
            }
            "test" | "match" | "fullmatch" | "search" | "MatchString" if !receiver.is_chosen() => {
                self.matching(receiver, &first, name == "fullmatch")
            }
            "match" => self.matching(&first, receiver, false),
            "join" if is_python => self.glued(&first, receiver, at),
            "join" => self.glued(receiver, &first, at),
            "format" => self.formatted(receiver, &Vec::from_iter(given.all().cloned()), at),
            "concat" if matches!(receiver, Value::List(_)) => {
                Value::list([receiver].into_iter().chain(&given.values).flat_map(|part| self.spread(part)))
            }
            "concat" => self.joined([receiver].into_iter().chain(&given.values).cloned().collect(), at),
            "joinpath" => {
                self.path_of(&Vec::from_iter([receiver].into_iter().chain(&given.values).cloned()), false, at)
            }
            "resolve" if receiver.is_chosen() => self.path_of(std::slice::from_ref(receiver), true, at),
            "split" if self.fixed(&first).is_none_or(|between| between.trim().is_empty()) => {
                self.words(receiver)
            }
            "slice" if matches!(receiver, Value::List(_)) => {
                Value::list(self.spread(receiver).into_iter().skip(1))
            }
            "replace" | "replaceAll" if receiver.is_chosen() => self.replaced(receiver, &first),
            "replace" | "replaceAll" => self.joined(vec![receiver.clone(), given.get(1)], at),
            "sub" | "ReplaceAllString" => self.replaced(&given.get(usize::from(name == "sub")), receiver),
            "get" | "pop" | "Get" | "header" if receiver.is_chosen() => self.indexed(receiver, &first, at),
            "set" | "Set" | "Add" | "setHeader" | "add_header" => {
                self.note_header(&self.fixed(&first).unwrap_or_default(), &given.get(1), at);
                Value::default()
            }
            "items" => receiver.item(),
            _ if receiver.is_chosen()
                && !among(NO_TEXT, name)
                && !name.starts_with("read")
                && !matches!(receiver, Value::Record(_)) =>
            {
                self.path_method(at, name, receiver, given);
                receiver.clone()
            }
            _ => {
                self.path_method(at, name, receiver, given);
                self.checked_by_name(name, given, Value::Plain(Thing::Expr(at)), false)
            }
        }
    }

    pub(super) fn establish(&mut self, check: &Value<'a>) {
        if let Value::Test(facts) = check {
            self.facts.extend(facts.iter().cloned());
        }
    }

    /// A list or a builder, after something is added to it.
    fn grown(
        &mut self,
        owner: At<'a>,
        name: &str,
        receiver: &Value<'a>,
        given: &Given<'a>,
        at: At<'a>,
    ) -> Value<'a> {
        let added = given
            .values
            .iter()
            .skip(usize::from(name == "insert"))
            .flat_map(|value| if name == "extend" { self.spread(value) } else { vec![value.clone()] });
        let added: Vec<_> = added.map(|item| item.built_at(at)).collect();
        let whole = match (name, receiver) {
            ("WriteString", _) => self.joined(
                [receiver.clone()]
                    .into_iter()
                    .filter(|text| matches!(text, Value::Text(_)))
                    .chain(added)
                    .collect(),
                at,
            ),
            ("unshift" | "insert", Value::List(items)) => {
                Value::list(added.into_iter().chain(items.iter().cloned()))
            }
            (_, Value::List(items)) => Value::list(items.iter().cloned().chain(added)),
            _ => return Value::default(),
        };
        owner.expr.name().into_iter().for_each(|variable| self.set(variable, whole.clone(), false));
        Value::default()
    }

    fn glued(&self, list: &Value<'a>, between: &Value<'a>, at: At<'a>) -> Value<'a> {
        let mut parts: Vec<_> =
            self.spread(list).into_iter().flat_map(|item| [item, between.clone()]).collect();
        parts.pop();
        Value::text(parts.iter().flat_map(|part| {
            self.pieces(&part.map(&|taint| Taint {
                built: taint.built.or(Some(at)),
                is_split: false,
                ..taint.clone()
            }))
        }))
    }

    /// `template` with a value for each `%s` or `{}`.
    pub(super) fn formatted(&self, template: &Value<'a>, values: &[Value<'a>], at: At<'a>) -> Value<'a> {
        let Some(text) = self.fixed(template) else {
            return self.joined([template].into_iter().chain(values).cloned().collect(), at);
        };
        let (mut parts, mut values, mut rest) = (Vec::new(), values.iter(), &*text);
        while let Some(start) = rest.find(['%', '{']).filter(|_| parts.len() < 100) {
            let end = if rest[start..].starts_with('{') {
                rest[start..].find('}').map(|end| start + end + 1)
            } else {
                rest[start + 1..].chars().next().map(|verb| start + 1 + verb.len_utf8())
            };
            let Some(end) = end else { break };
            let value = match &rest[start..end] {
                "%%" => Value::fixed("%"),
                "%d" | "%f" | "%t" => values.next().map(|_| Value::default()).unwrap_or_default(),
                _ => values.next().cloned().unwrap_or_default(),
            };
            parts.extend([Value::fixed(&rest[..start]), value]);
            rest = &rest[end..];
        }
        parts.extend([Value::fixed(rest)].into_iter().chain(values.cloned()));
        Value::text(parts.iter().flat_map(|part| self.pieces(&part.built_at(at))))
    }

    pub(super) fn path_of(&self, parts: &[Value<'a>], resolves: bool, at: At<'a>) -> Value<'a> {
        // Cleaning a path that starts at the root leaves no `..` in it.
        if let [only] = parts
            && resolves
            && matches!(&self.pieces(only)[..], [Piece::Fixed(root), Piece::Chosen(_)] if &**root == "/")
        {
            return Value::text([Piece::Open]);
        }
        // A path that is made absolute from the working folder is still the caller's from its start.
        let is_start = |part: &&Value<'a>| {
            part.thing()
                .at()
                .and_then(|made| made.expr.call())
                .is_some_and(|(callee, _): (&Expr, _)| among("cwd getcwd", callee.last_name()))
        };
        let parts: Vec<_> = parts
            .iter()
            .skip_while(is_start)
            .flat_map(|part| [Value::fixed("/"), part.clone()])
            .skip(1)
            .collect();
        let built = |taint: &Taint<'a>| taint.built.filter(|_| parts.len() == 1).or(Some(at));
        Value::text(parts.iter().flat_map(|part| self.pieces(part))).map(&|taint| Taint {
            is_resolved: taint.is_resolved || resolves,
            built: built(taint),
            ..taint.clone()
        })
    }

    /// A command line, split at its spaces. Whatever a caller put into it can be several words.
    fn words(&self, line: &Value<'a>) -> Value<'a> {
        let each = |piece: Piece<'a>| match piece {
            Piece::Fixed(text) => text.split_whitespace().map(Value::fixed).collect(),
            Piece::Open => vec![Value::default()],
            Piece::Chosen(taint) => vec![Taint { is_split: true, ..taint }.into()],
        };
        Value::list(self.pieces(line).into_iter().flat_map(each))
    }

    fn replaced(&self, value: &Value<'a>, pattern: &Value<'a>) -> Value<'a> {
        value.made_safe(match self.pattern(pattern) {
            Some(text) if text.starts_with("[^") || text.starts_with(r"\W") || text.starts_with(r"\D") => {
                Harms::all()
            }
            // Escaping a double quote leaves `$(…)` as it was.
            Some(text) if text.trim_matches(['[', ']', '\\']) == "\"" => Harms::SQL | Harms::CODE,
            // Taking `../` out of `....//` leaves `../`.
            Some(text) if text.replace('\\', "").trim_start_matches("^(").starts_with("../") => {
                Harms::empty()
            }
            Some(text) => harms_of(&text),
            None => Harms::all(),
        })
    }
}
