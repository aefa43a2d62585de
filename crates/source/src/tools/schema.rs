//! Reads a tool's parameters from Zod, JSON Schema, Python annotations or a Go struct.

use crate::project::{Binding, Project};
use crate::scopes::ExprRef;
use crate::syntax::{Expr, Kind, Language, Slot};
use crate::words::has_word;

const MAX_DEPTH: usize = 4;
const MAX_NODES: usize = 2_000;

#[derive(Clone)]
pub(crate) struct Parameter<'a> {
    pub name: String,
    /// The name of the variable or field in the code, which can differ from the name in the schema.
    pub alias: &'a str,
    pub at: ExprRef<'a>,
    pub kind: &'static str,
    pub description: Option<(String, ExprRef<'a>)>,
    /// Whether the schema rules out a hostile string, as an enum or a number does.
    pub is_constrained: bool,
    pub fields: Vec<Parameter<'a>>,
}

/// Returns whether a regex that must match the whole value allows only harmless characters.
pub(crate) fn is_safe_pattern(pattern: &str) -> bool {
    let bare = pattern.replace("\\.", "").replace("\\$", "");
    let outside_classes: String =
        bare.split('[').map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)).collect();
    !outside_classes.contains('.')
        && !["[^", "\\S", "\\s", "\\W", "\\D", " "].iter().any(|open| bare.contains(open))
}

fn json_type(name: &str) -> Option<&'static str> {
    match name.to_lowercase().trim_end_matches(char::is_numeric) {
        "number" | "float" | "bigint" | "decimal" | "confloat" => Some("number"),
        "integer" | "int" | "uint" | "conint" | "positiveint" => Some("integer"),
        "boolean" | "bool" => Some("boolean"),
        "array" | "list" => Some("array"),
        "object" | "dict" | "record" => Some("object"),
        "string" | "str" => Some("string"),
        _ => None,
    }
}

struct Reader<'p, 'a> {
    project: &'p Project<'a>,
    nodes: usize,
}

pub(crate) fn parameters<'a>(project: &Project<'a>, schema: ExprRef<'a>) -> Vec<Parameter<'a>> {
    Reader { project, nodes: 0 }.parameter("", schema, 0).fields
}

/// Reads a Python function's parameters, except for the context that the framework passes in.
pub(super) fn of_slots<'a>(project: &Project<'a>, at: ExprRef<'a>, slots: &'a [Slot]) -> Vec<Parameter<'a>> {
    Reader { project, nodes: 0 }.slots(at, slots, 0)
}

/// Reads an option of `mcp-go`, such as `WithString(name, Description(…), Enum(…))`.
pub(super) fn of_option<'a>(
    project: &Project<'a>,
    at: ExprRef<'a>,
    kind: &str,
    values: &'a [Expr],
) -> Option<Parameter<'a>> {
    let name = at.to(values.first()?);
    let mut parameter = Parameter { kind: json_type(kind)?, ..Parameter::new(&project.text(name)?, name) };
    let option = |wanted: &str| {
        let mut calls = values.iter().filter_map(Expr::call);
        Some(at.to(calls.find(|(callee, _)| callee.last_name() == wanted)?.1.first()?))
    };
    parameter.description = option("Description").and_then(|text| Some((project.text(text)?, text)));
    parameter.is_constrained = option("Enum").is_some() || has_word("number integer boolean", parameter.kind);
    Some(parameter)
}

impl<'a> Parameter<'a> {
    fn new(name: &str, at: ExprRef<'a>) -> Self {
        Self {
            name: name.to_owned(),
            alias: "",
            at,
            kind: "",
            description: None,
            is_constrained: false,
            fields: Vec::new(),
        }
    }

    fn typed(&mut self, name: &str) {
        let Some(kind) = json_type(name) else { return };
        self.kind = if self.kind.is_empty() { kind } else { self.kind };
        self.is_constrained |= has_word("number integer boolean", kind);
    }
}

impl<'a> Reader<'_, 'a> {
    fn parameter(&mut self, name: &str, schema: ExprRef<'a>, depth: usize) -> Parameter<'a> {
        let mut parameter = Parameter::new(name, schema);
        self.read(&mut parameter, schema, depth);
        parameter
    }

    fn slots(&mut self, at: ExprRef<'a>, slots: &'a [Slot], depth: usize) -> Vec<Parameter<'a>> {
        let is_given = |slot: &&Slot| {
            let is_context = |expr: &Expr| {
                expr.last_name().ends_with("Context") || has_word("Depends CurrentContext", expr.last_name())
            };
            !slot.annotation.has(&is_context)
                && !slot.value.has(&is_context)
                && slot.value.function().is_none()
                && slot.target.name() != Some("ctx")
        };
        let each = |slot: &'a Slot| {
            let alias = slot.target.name()?;
            let mut parameter = Parameter {
                alias,
                at: at.to(&slot.target),
                ..self.parameter(alias, at.to(&slot.annotation), depth + 1)
            };
            match slot.value.text().filter(|_| self.project.language(at) == Language::Go) {
                Some(tags) => {
                    let tag = |key: &str| tags.split_once(&format!("{key}:\""))?.1.split('"').next();
                    parameter.name =
                        tag("json").and_then(|json| json.split(',').next()).unwrap_or(alias).to_owned();
                    parameter.description =
                        tag("jsonschema").map(|text| (text.to_owned(), at.to(&slot.value)));
                }
                None if slot.value.call().is_some() => {
                    self.read(&mut parameter, at.to(&slot.value), depth + 1)
                }
                None => {}
            }
            Some(parameter)
        };
        slots.iter().filter(is_given).filter_map(each).collect()
    }

    fn describe(&self, parameter: &mut Parameter<'a>, text: Option<ExprRef<'a>>) {
        let found = text.and_then(|at| Some((self.project.text(at)?, self.project.plain(at))));
        parameter.description = parameter.description.take().or(found);
    }

    /// Adds what `schema` says to `parameter`.
    fn read(&mut self, parameter: &mut Parameter<'a>, schema: ExprRef<'a>, depth: usize) {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return;
        }
        let at = match (self.project.resolve(schema), schema.expr.owner()) {
            (Binding::Expr(at), _) => at,
            (_, Some(owner)) if schema.expr.last_name() == "shape" => {
                return self.read(parameter, schema.to(owner), depth);
            }
            _ if matches!(schema.expr.kind, Kind::Index(_)) => schema,
            _ => {
                parameter.is_constrained |= has_word("UUID datetime date", schema.expr.last_name());
                return parameter.typed(schema.expr.last_name());
            }
        };
        match &at.expr.kind {
            Kind::Call(callee, arguments) => self.call(parameter, at, callee, arguments, depth),
            Kind::Record(..)
                if at.field("type Type").is_some_and(|kind| kind.expr.text().is_some())
                    || at
                        .field("properties Properties enum")
                        .is_some_and(|field| field.expr.call().is_none()) =>
            {
                self.json_schema(parameter, at, depth)
            }
            Kind::Record(..) => self.properties(parameter, at, depth),
            Kind::Class(class) if class.bases.iter().any(|base| base.last_name().ends_with("Enum")) => {
                parameter.is_constrained = true
            }
            Kind::Class(class) => {
                for base in &class.bases {
                    if self.project.resolve(at.to(base)).at().is_some() {
                        self.read(parameter, at.to(base), depth + 1);
                    }
                }
                parameter.fields.extend(self.slots(at, &class.members, depth));
                let methods = class.members.iter().filter_map(|slot| slot.value.function());
                let checks =
                    methods.filter(|method| method.body.has(&|inner| matches!(inner.kind, Kind::Throw(_))));
                let decorators = checks.flat_map(|method| &method.decorators).filter_map(Expr::call);
                let checked: Vec<_> = decorators
                    .filter(|(callee, _)| callee.last_name().ends_with("validator"))
                    .flat_map(|(_, names)| names)
                    .filter_map(Expr::text)
                    .take(64)
                    .collect();
                for field in &mut parameter.fields {
                    field.is_constrained |= checked.contains(&field.alias);
                }
            }
            Kind::Index(sides) if sides[0].last_name() == "Literal" => parameter.is_constrained = true,
            Kind::Index(sides) => {
                parameter.typed(sides[0].last_name());
                match (&sides[1].kind, sides[0].last_name()) {
                    (Kind::List(parts) | Kind::Sequence(parts), "Annotated") => {
                        parts.iter().for_each(|part| self.read(parameter, at.to(part), depth))
                    }
                    _ => self.read(parameter, at.to(&sides[1]), depth),
                }
            }
            Kind::Binary(_, sides) => self.either(parameter, at, &sides[..], depth),
            Kind::List(parts) => self.either(parameter, at, parts, depth),
            Kind::Text(_) => self.describe(parameter, Some(at)),
            _ => {}
        }
    }

    /// Reads a union. It is constrained only if every alternative is.
    fn either(
        &mut self,
        parameter: &mut Parameter<'a>,
        at: ExprRef<'a>,
        alternatives: &'a [Expr],
        depth: usize,
    ) {
        let mut closed = Vec::new();
        for alternative in alternatives.iter().filter(|alternative| !alternative.is_nothing()) {
            let was_closed = std::mem::take(&mut parameter.is_constrained);
            self.read(parameter, at.to(alternative), depth);
            closed.push(was_closed || parameter.is_constrained);
        }
        parameter.is_constrained = !closed.is_empty() && !closed.contains(&false);
    }

    fn properties(&mut self, parameter: &mut Parameter<'a>, record: ExprRef<'a>, depth: usize) {
        let Kind::Record(_, fields) = &record.expr.kind else { return };
        for field in fields {
            match &field.kind {
                Kind::Pair(name, value) => parameter.fields.push(Parameter {
                    at: record.to(field),
                    ..self.parameter(name, record.to(value), depth + 1)
                }),
                Kind::Spread(more) => self.read(parameter, record.to(more), depth),
                _ => {}
            }
        }
    }

    fn json_schema(&mut self, parameter: &mut Parameter<'a>, at: ExprRef<'a>, depth: usize) {
        parameter.typed(at.field("type Type").and_then(|kind| kind.expr.text()).unwrap_or_default());
        self.keywords(parameter, at);
        at.field("properties Properties")
            .into_iter()
            .for_each(|record| self.properties(parameter, self.project.plain(record), depth));
        at.field("items Items").into_iter().for_each(|items| self.read(parameter, items, depth + 1));
    }

    /// Reads the keywords that JSON Schema and pydantic's `Field` share.
    fn keywords(&self, parameter: &mut Parameter<'a>, at: ExprRef<'a>) {
        self.describe(parameter, at.field("description Description"));
        parameter.is_constrained |= at.field("enum Enum const").is_some()
            || at.field("pattern Pattern regex").is_some_and(|pattern| self.closes(pattern));
    }

    fn closes(&self, pattern: ExprRef<'a>) -> bool {
        let written = match &self.project.plain(pattern).expr.kind {
            Kind::Regex(text) => Some(text.to_string()),
            _ => self.project.text(pattern),
        };
        written.is_none_or(|text| text.starts_with('^') && text.ends_with('$') && is_safe_pattern(&text))
    }

    /// Reads one call of a Zod chain, pydantic's `Field`, or a conversion to JSON Schema.
    fn call(
        &mut self,
        parameter: &mut Parameter<'a>,
        at: ExprRef<'a>,
        callee: &'a Expr,
        arguments: &'a [Expr],
        depth: usize,
    ) {
        let (name, first) = (callee.last_name(), arguments.first().map(|first| at.to(first)));
        match (name, first) {
            ("describe", text) => self.describe(parameter, text),
            ("regex", Some(pattern)) => parameter.is_constrained |= self.closes(pattern),
            _ if has_word("enum nativeEnum literal uuid datetime date cuid ulid ipv4 base64", name) => {
                parameter.is_constrained = true
            }
            ("object" | "strictObject" | "looseObject" | "extend", Some(shape)) => {
                self.properties(parameter, self.project.plain(shape), depth)
            }
            _ if has_word("default catch refine superRefine transform pick omit min max", name) => {}
            ("or", Some(other)) => {
                let is_constrained = self.parameter("", other, depth + 1).is_constrained;
                callee.owner().into_iter().for_each(|owner| self.read(parameter, at.to(owner), depth));
                return parameter.is_constrained &= is_constrained;
            }
            _ => {
                parameter.typed(name);
                self.keywords(parameter, at);
                let inner = arguments
                    .iter()
                    .filter(|argument| argument.text().is_none() && !matches!(argument.kind, Kind::Pair(..)))
                    .map(|argument| at.to(argument));
                let made = self.project.result(Binding::Expr(at)).at().filter(|_| arguments.is_empty());
                inner
                    .take(if has_word("string number", name) { 0 } else { 2 })
                    .chain(made)
                    .for_each(|inner| self.read(parameter, inner, depth));
            }
        }
        callee.owner().into_iter().for_each(|owner| self.read(parameter, at.to(owner), depth));
    }
}
