//! Models what the functions of standard libraries and MCP SDKs return when they receive a tainted value.

use super::Flow;
use super::calls::Args;
use super::guards::{risks_of, test};
use super::value::{Piece, Risks, Taint, Value};
use crate::project::Binding;
use crate::scopes::ExprRef;
use crate::syntax::Language;
use crate::words::has_word;

/// These functions pass on the taint of their first argument.
const PASS_THROUGH: &str = "String str string list tuple set sorted reversed dict Buffer.from Array.from Object.values Object.entries Object.keys \
                       Object.fromEntries Promise.resolve Promise.all JSON.parse json.loads decodeURIComponent decodeURI structuredClone \
                       URL url.URL url.Parse urllib.parse.urlparse urllib.parse.urlsplit urllib.parse.unquote os.fspath textwrap.dedent \
                       os.path.expanduser os.path.expandvars os.path.dirname path.dirname filepath.Dir filepath.FromSlash url.fileURLToPath \
                       strings.TrimSpace strings.ToLower strings.ToUpper strings.Trim strings.TrimPrefix strings.TrimSuffix copy.deepcopy";
/// These functions join a path and leave any `..` in it.
const PATH_JOINS: &str = "os.path.join pathlib.Path pathlib.PurePath";
/// These functions join a path and resolve `..` in it.
const PATH_RESOLVERS: &str = "path.join path.resolve path.normalize path.posix.join path.posix.normalize path.Join path.Clean filepath.Join filepath.Clean filepath.Abs \
     filepath.EvalSymlinks os.path.abspath os.path.realpath os.path.normpath fs.realpath fs.realpathSync fs.promises.realpath";
const QUOTING: [(&str, Risks); 3] = [
    (
        "encodeURIComponent urllib.parse.quote urllib.parse.quote_plus urllib.parse.urlencode url.QueryEscape url.PathEscape",
        Risks::OPTION.complement(),
    ),
    ("path.basename path.extname os.path.basename filepath.Base path.Base", Risks::PATH),
    ("JSON.stringify json.dumps repr strconv.Quote", Risks::CODE),
];
/// These functions throw unless they get a harmless value, such as a number.
const STRICT_PARSERS: &str = "int float uuid.UUID ipaddress.ip_address ipaddress.ip_network ipaddress.IPv4Address ipaddress.IPv6Address";
/// These methods call their callback with each item, or with the result of a promise.
const CALLBACK_METHODS: &str = "map flatMap forEach filter find some every then";
const NON_STRING_METHODS: &str = "indexOf lastIndexOf endsWith endswith localeCompare charCodeAt count exists is_file is_dir is_absolute stat startsWith";

impl<'a> Flow<'_, 'a> {
    pub(super) fn library(
        &mut self,
        at: ExprRef<'a>,
        path: &str,
        receiver: Option<&Value<'a>>,
        args: &Args<'a>,
    ) -> Value<'a> {
        let (name, first) = (at.expr.call().map_or("", |(callee, _)| callee.last_name()), args.get(0));
        if let Some(value) = self.with_callbacks(at, path, name, receiver, args) {
            return value;
        }
        match (name, receiver) {
            ("get_access_token" | "TokenInfoFromContext", _) => return self.token(at),
            ("get_http_headers", _) => return Taint::headers(at).into(),
            ("bool" | "Boolean", _) if matches!(first, Value::Test(_)) => return first,
            ("assert", None) => {
                self.establish(&first);
                return Value::default();
            }
            (_, Some(Value::Request)) => return self.go_request_method(at, name, args),
            _ if !args.all().chain(receiver).any(Value::is_tainted)
                && !matches!(receiver, Some(Value::List(_)))
                && name != "append"
                && !path.starts_with("strings.Builder") =>
            {
                let is_path = has_word(PATH_JOINS, path) || has_word(PATH_RESOLVERS, path);
                return if is_path {
                    Value::Text([Piece::Unknown].into())
                } else {
                    Value::Plain(Binding::Expr(at))
                };
            }
            _ => {}
        }
        if let Some((_, risks)) = QUOTING.into_iter().find(|(list, _)| has_word(list, path)) {
            return Value::text(first.taints().into_iter().map(Piece::Tainted)).made_safe(risks);
        }
        let rest = args.values.get(1..).unwrap_or_default();
        match path {
            "URL"
                if args.values.len() > 1
                    && self.pieces(&first).first().is_some_and(|start| start.taint().is_none()) =>
            {
                Value::default()
            }
            _ if has_word(PASS_THROUGH, path) => first,
            _ if has_word(PATH_JOINS, path) => self.path_of(&args.values, false, at),
            _ if has_word(PATH_RESOLVERS, path) => self.path_of(&args.values, true, at),
            "Object.assign" | "typing.cast" => args.values.iter().cloned().fold(Value::default(), Value::or),
            "path.relative" | "filepath.Rel" => rest.first().cloned().unwrap_or_default(),
            "os.path.relpath" => first,
            "urllib.parse.urljoin" => args.get(1),
            _ if has_word(STRICT_PARSERS, path) => {
                self.establish(&test(&first, Risks::all(), None));
                Value::default()
            }
            "os.path.commonpath" | "filepath.IsLocal" => test(&first, Risks::PATH, None),
            "os.path.commonprefix" => self.prefix(&first.item(), &Value::default(), at),
            "shlex.join" | "subprocess.list2cmdline" => {
                self.join_list(&first, &Value::fixed(" "), at).made_safe(Risks::SHELL)
            }
            "shlex.split" | "strings.Fields" | "strings.Split" => self.words(&first),
            "strings.Join" => self.join_list(&first, &args.get(1), at),
            "fmt.Sprintf" | "util.format" => self.formatted(&first, rest, at),
            "strings.HasPrefix" => self.prefix(&first, &args.get(1), at),
            "strings.Contains" | "strings.ContainsAny" | "slices.Contains" => {
                self.membership(&first, &args.get(1), at)
            }
            "strings.ReplaceAll" | "strings.Replace" => self.replaced(&first, &args.get(1)),
            "re.sub" => self.replaced(&args.get(2), &first),
            "re.match" | "re.search" | "re.fullmatch" | "regexp.MatchString" => {
                self.matching(&first, &args.get(1), name == "fullmatch")
            }
            "append" => Value::list(
                self.spread(&first)
                    .into_iter()
                    .filter(|item| matches!(first, Value::List(_)) || item.is_tainted())
                    .chain(rest.iter().map(|item| item.built_at(at))),
            ),
            "json.Unmarshal" => self.decoded_into(at, 1, first),
            "all" | "any" => first.item(),
            _ => self.method(at, name, receiver.unwrap_or(&Value::default()), args),
        }
    }

    /// Runs the callbacks that are passed to a library, because the library may call them.
    fn with_callbacks(
        &mut self,
        at: ExprRef<'a>,
        path: &str,
        name: &str,
        receiver: Option<&Value<'a>>,
        args: &Args<'a>,
    ) -> Option<Value<'a>> {
        let item = receiver
            .filter(|_| has_word(CALLBACK_METHODS, name))
            .map(|receiver| if name == "then" { receiver.clone() } else { receiver.item() });
        let is_deferred = path.ends_with("to_thread")
            || path.ends_with("run_sync")
            || has_word("run_in_executor partial submit", name);
        let mut result = None;
        for (index, value) in args.all().enumerate() {
            let later = || args.values.iter().skip(index + 1).cloned().collect();
            let deferred = || Args { values: later(), keywords: args.keywords.clone() };
            let (function, frame) = match value {
                Value::Closure(function, frame) => (*function, Some(*frame)),
                Value::Plain(Binding::Expr(found))
                    if found.expr.function().is_some()
                        && (is_deferred || item.as_ref().is_some_and(Value::matters)) =>
                {
                    (*found, None)
                }
                Value::Plain(Binding::Library(inner)) if is_deferred => {
                    self.sink(at, inner, &deferred());
                    continue;
                }
                _ => continue,
            };
            let passed = if is_deferred {
                deferred()
            } else {
                Args { values: Vec::from_iter(item.clone()), keywords: Vec::new() }
            };
            result = Some(self.enter(function, frame, None, &passed, None));
        }
        Some(match (name, result?) {
            ("map" | "flatMap", value) => Value::list(self.spread(&value)),
            ("filter", Value::Test(facts)) => {
                receiver?.made_safe(facts.iter().map(|fact| fact.safe).collect())
            }
            ("filter", _) => receiver?.clone(),
            ("find", _) if receiver?.is_tainted() => receiver?.item(),
            ("find" | "some" | "every", Value::Test(facts)) => Value::Test(
                facts.iter().map(|fact| super::SafetyFact { when: None, ..fact.clone() }).collect(),
            ),
            ("replace" | "replaceAll" | "sub", _) => return None,
            (_, value) => value,
        })
    }

    /// Evaluates the request accessors of the community's Go SDK, `mcp-go`.
    fn go_request_method(&mut self, at: ExprRef<'a>, name: &str, args: &Args<'a>) -> Value<'a> {
        let all = Self::arguments(at);
        match (name, self.fixed(&args.get(0))) {
            ("GetArguments" | "GetRawArguments", _) => all.into(),
            ("BindArguments", _) => self.decoded_into(at, 0, all.into()),
            (_, Some(key)) if name.contains("String") => self.field_of(&all, &key, at),
            _ => Value::default(),
        }
    }

    fn decoded_into(&mut self, at: ExprRef<'a>, index: usize, value: Value<'a>) -> Value<'a> {
        let Some(target) = at.expr.call().and_then(|(_, arguments)| arguments.get(index)) else {
            return Value::default();
        };
        let class = if let Value::Record(record) = self.eval(at.to(target)) { record.class } else { None };
        let fields = class.map(|class| crate::tools::parameters(self.project, class)).unwrap_or_default();
        let closed =
            fields.iter().filter(|field| field.is_constrained).map(|field| (field.alias, Value::default()));
        self.assign(at.to(target), Value::record(None, closed.collect(), Some(value)), false);
        Value::default()
    }

    fn method(&mut self, at: ExprRef<'a>, name: &str, receiver: &Value<'a>, args: &Args<'a>) -> Value<'a> {
        let (first, owner) = (args.get(0), at.expr.callee().owner().map_or(at, |owner| at.to(owner)));
        let is_python = self.project.language(at) == Language::Python;
        match name {
            "parse" | "parseAsync" | "safeParse" | "safeParseAsync" | "model_validate" | "parse_obj" => {
                self.validated(owner, &first)
            }
            "push" | "append" | "extend" | "unshift" | "insert" | "WriteString" => {
                self.append_to(owner, name, receiver, args, at)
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
                test(receiver, Risks::all(), Some(true))
            }
            "test" | "match" | "fullmatch" | "search" | "MatchString" if !receiver.is_tainted() => {
                self.matching(receiver, &first, name == "fullmatch")
            }
            "match" => self.matching(&first, receiver, false),
            "join" if is_python => self.join_list(&first, receiver, at),
            "join" => self.join_list(receiver, &first, at),
            "format" => self.formatted(receiver, &Vec::from_iter(args.all().cloned()), at),
            "concat" if matches!(receiver, Value::List(_)) => {
                Value::list([receiver].into_iter().chain(&args.values).flat_map(|part| self.spread(part)))
            }
            "concat" => self.joined([receiver].into_iter().chain(&args.values).cloned().collect(), at),
            "joinpath" => {
                self.path_of(&Vec::from_iter([receiver].into_iter().chain(&args.values).cloned()), false, at)
            }
            "resolve" if receiver.is_tainted() => self.path_of(std::slice::from_ref(receiver), true, at),
            "split" if self.fixed(&first).is_none_or(|between| between.trim().is_empty()) => {
                self.words(receiver)
            }
            "slice" if matches!(receiver, Value::List(_)) => {
                Value::list(self.spread(receiver).into_iter().skip(1))
            }
            "replace" | "replaceAll" if receiver.is_tainted() => self.replaced(receiver, &first),
            "replace" | "replaceAll" => self.joined(vec![receiver.clone(), args.get(1)], at),
            "sub" | "ReplaceAllString" => self.replaced(&args.get(usize::from(name == "sub")), receiver),
            "get" | "pop" | "Get" | "header" if receiver.is_tainted() => self.indexed(receiver, &first, at),
            "set" | "Set" | "Add" | "setHeader" | "add_header" => {
                self.note_header(&self.fixed(&first).unwrap_or_default(), &args.get(1), at);
                Value::default()
            }
            "items" => receiver.item(),
            _ if receiver.is_tainted()
                && !has_word(NON_STRING_METHODS, name)
                && !name.starts_with("read")
                && !matches!(receiver, Value::Record(_)) =>
            {
                self.path_method(at, name, receiver, args);
                receiver.clone()
            }
            _ => {
                self.path_method(at, name, receiver, args);
                self.checked_by_name(name, args, Value::Plain(Binding::Expr(at)), false)
            }
        }
    }

    pub(super) fn establish(&mut self, check: &Value<'a>) {
        if let Value::Test(facts) = check {
            self.facts.extend(facts.iter().cloned());
        }
    }

    /// Adds the arguments to a list or a string builder, and updates its variable.
    fn append_to(
        &mut self,
        owner: ExprRef<'a>,
        name: &str,
        receiver: &Value<'a>,
        args: &Args<'a>,
        at: ExprRef<'a>,
    ) -> Value<'a> {
        let added = args
            .values
            .iter()
            .skip(usize::from(name == "insert"))
            .flat_map(|value| if name == "extend" { self.spread(value) } else { vec![value.clone()] });
        let added: Vec<_> = added.map(|item| item.built_at(at)).collect();
        let whole = match (name, receiver) {
            ("WriteString", Value::Text(_)) => self.joined([vec![receiver.clone()], added].concat(), at),
            ("WriteString", _) => self.joined(added, at),
            ("unshift" | "insert", Value::List(items)) => {
                Value::list(added.into_iter().chain(items.iter().cloned()))
            }
            (_, Value::List(items)) => Value::list(items.iter().cloned().chain(added)),
            _ => return Value::default(),
        };
        owner.expr.name().into_iter().for_each(|variable| self.set(variable, whole.clone(), false));
        Value::default()
    }

    fn join_list(&self, list: &Value<'a>, between: &Value<'a>, at: ExprRef<'a>) -> Value<'a> {
        let mut parts: Vec<_> =
            self.spread(list).into_iter().flat_map(|item| [item, between.clone()]).collect();
        parts.pop();
        let rejoin =
            |taint: &Taint<'a>| Taint { built: taint.built.or(Some(at)), is_split: false, ..taint.clone() };
        Value::text(parts.iter().flat_map(|part| self.pieces(&part.map(&rejoin))))
    }

    /// Fills each `%s` or `{}` in `template` with the next value.
    pub(super) fn formatted(&self, template: &Value<'a>, values: &[Value<'a>], at: ExprRef<'a>) -> Value<'a> {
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

    pub(super) fn path_of(&self, parts: &[Value<'a>], resolves: bool, at: ExprRef<'a>) -> Value<'a> {
        // Cleaning a path that starts at the root leaves no `..` in it.
        if let [only] = parts
            && resolves
            && matches!(&self.pieces(only)[..], [Piece::Fixed(root), Piece::Tainted(_)] if &**root == "/")
        {
            return Value::text([Piece::Unknown]);
        }
        // If a path is only joined to the working directory, the caller still controls all of it.
        let is_start = |part: &&Value<'a>| {
            let call = part.binding().at().and_then(|made| made.expr.call());
            call.is_some_and(|(callee, _)| has_word("cwd getcwd", callee.last_name()))
        };
        let parts = parts.iter().skip_while(is_start);
        let parts: Vec<_> = parts.flat_map(|part| [Value::fixed("/"), part.clone()]).skip(1).collect();
        let built = |taint: &Taint<'a>| taint.built.filter(|_| parts.len() == 1).or(Some(at));
        Value::text(parts.iter().flat_map(|part| self.pieces(part))).map(&|taint| Taint {
            is_resolved: taint.is_resolved || resolves,
            built: built(taint),
            ..taint.clone()
        })
    }

    /// Splits a command line at its spaces. A tainted part can become several words.
    fn words(&self, line: &Value<'a>) -> Value<'a> {
        let each = |piece: Piece<'a>| match piece {
            Piece::Fixed(text) => text.split_whitespace().map(Value::fixed).collect(),
            Piece::Unknown => vec![Value::default()],
            Piece::Tainted(taint) => vec![Taint { is_split: true, ..taint }.into()],
        };
        Value::list(self.pieces(line).into_iter().flat_map(each))
    }

    fn replaced(&self, value: &Value<'a>, pattern: &Value<'a>) -> Value<'a> {
        value.made_safe(match self.pattern(pattern) {
            Some(text) if text.starts_with("[^") || text.starts_with(r"\W") || text.starts_with(r"\D") => {
                Risks::all()
            }
            // Escaping a double quote leaves `$(…)` as it was.
            Some(text) if text.trim_matches(['[', ']', '\\']) == "\"" => Risks::SQL | Risks::CODE,
            // Taking `../` out of `....//` leaves `../`.
            Some(text) if text.replace('\\', "").trim_start_matches("^(").starts_with("../") => {
                Risks::empty()
            }
            Some(text) => risks_of(&text),
            None => Risks::all(),
        })
    }
}
